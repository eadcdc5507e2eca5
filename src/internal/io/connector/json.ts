/** Single records as JSON text, spelled as in files. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { RowError } from "../../../Source.ts"
import {
  type Content,
  decodeUtf8,
  encoderOf,
  invalidText,
  jsonReaders,
  lenient,
  LF,
  Problem,
  Progress,
  type ReadOptions,
  spellingOf,
  type Store
} from "../formats/index.ts"
import { type ConnectorError, fail } from "./error.ts"

/** Encodes records by the Schema and then gives them to `print`. One that cannot be written fails them all. */
export const printer = (
  target: string,
  schema: Schema.Codec<unknown, unknown>,
  print: Store
): (records: ReadonlyArray<unknown>) => Effect.Effect<Array<string>, ConnectorError> => {
  const encode = encoderOf(schema)
  return (records) =>
    Effect.suspend(() => {
      const texts: Array<string> = []
      for (const record of records) {
        const encoded = encode(record)
        const text = encoded instanceof Problem ? encoded : print(encoded)
        if (text instanceof Problem) {
          return fail(target, "Invalid", `cannot write ${text.path === "" ? "a record" : text.path}: ${text.reason}`)
        }
        texts.push(text as string | undefined ?? "null")
      }
      return Effect.succeed(texts)
    })
}

/** One record as JSON, and where it came from. */
export interface Message {
  readonly data: Uint8Array
  readonly subject: string
  readonly seq: number
}

/** Reads the records of some messages. */
export type Parser<A> = (
  messages: ReadonlyArray<Message>
) => Content<A> & { readonly rejected: ReadonlyArray<RowError>; locate(row: number): Pick<RowError, "source" | "line"> }

/** Longer messages are not worth a copy. */
const MOST_COPIED = 1 << 16

export const parser = <A>(schema: Schema.Codec<A, unknown>, options: ReadOptions = {}): Parser<A> => {
  const progress = new Progress<A>("", options)
  const { general, quick: quickOf } = jsonReaders<A>(schema.ast, spellingOf({}, ""), [])
  const quick = quickOf(progress)
  const lines = new Uint8Array(MOST_COPIED + 1)
  /** The generated reader takes lines, so the message is made the last one of a buffer that it knows. */
  const isUsual = (data: Uint8Array): boolean => {
    if (quick === undefined || data.length > MOST_COPIED || data.includes(LF)) return false
    lines.set(data, progress.at = MOST_COPIED - data.length)
    quick(lines)
    return progress.at === lines.length
  }
  lines[MOST_COPIED] = LF
  return (messages) => {
    const rejected: Array<RowError> = []
    for (const [index, { data, seq, subject }] of messages.entries()) {
      progress.line = index
      if (isUsual(data)) continue
      const text = decodeUtf8(data)
      const record = text === undefined ? invalidText : general(text)
      if (record instanceof Problem) rejected.push(record.at(subject, seq, text ?? lenient.decode(data)))
      else progress.records.push(record, index)
    }
    const { lines: indices, ...content } = progress.records.take()
    const locate = (row: number) => ({ source: messages[indices[row]].subject, line: messages[indices[row]].seq })
    return { ...content, rejected, locate }
  }
}
