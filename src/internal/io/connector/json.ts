/** Single records as JSON text, spelled as in files. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { converterOf, decoderOf } from "../formats/convert.ts"
import { encoderOf, type Store } from "../formats/encoding.ts"
import { Problem } from "../formats/errors.ts"
import { parseJson, quoteLongIntegers } from "../formats/jsonValue.ts"
import { spellingOf } from "../formats/spelling.ts"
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

/** Gives the record that some text holds, or a `Problem`. */
export const parser = <A>(schema: Schema.Codec<A, unknown>): (text: string) => A | Problem => {
  const [convert, decode] = [converterOf(schema.ast, spellingOf({}, "")), decoderOf(schema.ast)]
  const parse = (text: string): A | Problem => {
    const raw = parseJson(text)
    const value = raw instanceof Problem ? raw : convert(raw)
    return value instanceof Problem ? value : decode(value) as A | Problem
  }
  return (text) => {
    const record = parse(text)
    // `JSON.parse` rounds long integers, which a bigint or a string field then refuses.
    return record instanceof Problem && /\d{16}/.test(text) ? parse(quoteLongIntegers(text)) : record
  }
}
