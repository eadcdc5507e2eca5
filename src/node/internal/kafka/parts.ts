/** Keys, values and headers as bytes. A Schema of strings is plain text, one of bytes is those, and any other is JSON. */
import type * as Schema from "effect/Schema"
import { type Parser, parser } from "../../../internal/io/connector/index.ts"
import {
  decoderOf,
  decodeUtf8,
  encoderOf,
  invalidText,
  jsonReaders,
  lenient,
  Problem,
  spellingOf,
  toJsonText,
  wellFormed
} from "../../../internal/io/formats/index.ts"
import { encodedShapeOf, presenceOf, type Shape } from "../../../internal/value/index.ts"
import type { RowError } from "../../../Source.ts"
import type { RawMessage } from "./batches.ts"

export type AnyCodec = Schema.Codec<unknown, unknown>

const isText = (shape: Shape): boolean =>
  shape._tag === "String" || (shape._tag === "Constant" && typeof shape.value === "string")

const formOf = (schema: AnyCodec): "text" | "bytes" | "json" => {
  const { present, wrapped } = presenceOf(encodedShapeOf(schema.ast))
  if (wrapped) return "json"
  return present.every(isText) ? "text" : present.every(({ _tag }) => _tag === "Bytes") ? "bytes" : "json"
}

/** Gives a value or a `Problem`. A part that is missing reads as `null` would in JSON. */
export const partReader = (schema: AnyCodec): (bytes: Uint8Array | null) => unknown => {
  const [form, decode] = [formOf(schema), decoderOf(schema.ast)]
  const { general: ofJson } = jsonReaders(schema.ast, spellingOf({}, ""), [])
  return (bytes) => {
    if (bytes === null) {
      const none = ofJson("null")
      return none instanceof Problem ? new Problem("the message has none, and the Schema does not allow null") : none
    }
    // A copy, so that a record does not keep all that was fetched with it.
    if (form === "bytes") return decode(new Uint8Array(bytes))
    const text = decodeUtf8(bytes)
    return text === undefined ? invalidText : form === "text" ? decode(text) : ofJson(text)
  }
}

/** Gives bytes, `undefined` for a value that is absent, or a `Problem`. Without a Schema, a string is text all the same. */
export const partWriter = (schema: AnyCodec): (value: unknown) => Buffer | undefined | Problem => {
  const shape = encodedShapeOf(schema.ast)
  const [isPlain, encode, print] = [
    formOf(schema) !== "json" || shape._tag === "Data",
    encoderOf(schema),
    toJsonText(shape)
  ]
  return (value) => {
    const encoded = encode(value)
    if (encoded instanceof Problem) return encoded
    if (encoded === null || encoded === undefined) return undefined
    if (isPlain && encoded instanceof Uint8Array) return Buffer.from(encoded)
    const text = isPlain && typeof encoded === "string" ? wellFormed(encoded) : print(encoded)
    return typeof text === "string" ? text === "null" && !isPlain ? undefined : Buffer.from(text) : text as Problem
  }
}

/** Reads the records of some messages of one partition. */
export type Decoder<A> = (messages: ReadonlyArray<RawMessage>) => ReturnType<Parser<A>>

/** `source` names the partition in errors, and `read` gives a record or a `Problem`. */
export const oneByOne = <A>(source: string, read: (message: RawMessage) => unknown): Decoder<A> => (messages) => {
  const [records, offsets, rejected]: [Array<A>, Array<number>, Array<RowError>] = [[], [], []]
  for (const message of messages) {
    const record = read(message)
    if (record instanceof Problem) {
      rejected.push(record.at(source, message.offset, message.value === null ? "" : lenient.decode(message.value)))
    } else {
      records.push(record as A)
      offsets.push(message.offset)
    }
  }
  return { records, rejected, locate: (row) => ({ source, line: offsets[row] }) }
}

const NULL = Buffer.from("null")

/** Reads values alone, straight into columns if they are JSON. */
export const valueDecoder = <A>(
  source: string,
  schema: Schema.Codec<A, unknown>,
  fieldsRead: ReadonlySet<string> | undefined
): Decoder<A> => {
  if (formOf(schema) !== "json") {
    const read = partReader(schema)
    return oneByOne(source, ({ value }) => read(value))
  }
  const parse = parser(schema, { fieldsRead })
  return (messages) =>
    parse(messages.map(({ offset, value }) => ({ data: value ?? NULL, subject: source, seq: offset })))
}

/** Gives a struct with a field for each reader, or the first `Problem`. */
export const fieldsReader = <M>(readers: Readonly<Record<string, (message: M) => unknown>>) => {
  const entries = Object.entries(readers)
  return (message: M): Record<string, unknown> | Problem => {
    const fields = entries.map(([name, read]) => [name, read(message)] as const)
    const bad = fields.find(([, value]) => value instanceof Problem)
    return bad === undefined ? Object.fromEntries(fields) : (bad[1] as Problem).within(bad[0])
  }
}

/** Of several headers with one name, the last counts. */
export const headersReader = (schemas: Readonly<Record<string, AnyCodec>>): (message: RawMessage) => unknown =>
  fieldsReader<RawMessage>(Object.fromEntries(
    Object.entries(schemas).map(([name, schema]) => {
      const [wanted, read] = [Buffer.from(name), partReader(schema)]
      return [name, ({ headers }: RawMessage) => read(headers.findLast(([name]) => name?.equals(wanted))?.[1] ?? null)]
    })
  ))
