/** Writes NDJSON and JSON arrays. */
import type * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { type DataType, dataTypeOf } from "./dataType.ts"
import {
  eachField,
  eachItem,
  type Encoding,
  NO_BYTES,
  recordEncoder,
  type Store,
  toDate,
  toJsonValue
} from "./encoding.ts"
import { Problem } from "./errors.ts"

const utf8 = new TextEncoder()

const after = <T>(store: (value: unknown) => T | Problem, print: (stored: T) => string): Store => (value) => {
  const stored = store(value)
  return stored instanceof Problem ? stored : print(stored)
}

/** `String` and `JSON.stringify` both drop the sign of -0. */
export const printNumber = (value: unknown): string => Object.is(value, -0) ? "-0" : String(value)

const printerOf = (type: DataType): Store => {
  switch (type.kind) {
    case "Number":
    case "Int":
      return (value) => Number.isFinite(value) ? printNumber(value) : `"${printNumber(value)}"`
    case "BigInt":
      return (value) => `"${value as bigint}"`
    case "Date":
    case "Millis":
      return after(toDate, (date) => `"${date.toISOString()}"`)
    case "List":
      return after(
        eachItem(toJsonText(type.item)),
        (items) => `[${items.map((item) => item as string ?? "null").join(",")}]`
      )
    case "Struct": {
      const keys = type.fields.map(({ name }) => `${JSON.stringify(name)}:`)
      return after(eachField(type.fields, toJsonText), (texts) => {
        let members = ""
        for (let i = 0; i < keys.length; i++) {
          if (texts[i] !== undefined) members += (members === "" ? "" : ",") + keys[i] + (texts[i] as string)
        }
        return `{${members}}`
      })
    }
    case "Other":
      return after(toJsonValue(type), (json) => JSON.stringify(json))
    default:
      return (value) => JSON.stringify(value)
  }
}

/** An encoded value as JSON text, or `undefined` for `undefined`. */
export const toJsonText = (type: DataType): Store => {
  const print = printerOf(type)
  return (value) => value === undefined ? undefined : value === null ? "null" : print(value)
}

const textOf = (schema: Schema.Codec<unknown, unknown>, path: string): (record: unknown) => string => {
  const print = toJsonText(dataTypeOf(SchemaAST.toEncoded(schema.ast)))
  return recordEncoder(schema, (value) => print(value) ?? "null", path)
}

export const ndjsonEncoding = <A>(schema: Schema.Codec<A, unknown>): Encoding<A> => (path) => {
  const text = textOf(schema, path)
  return {
    header: NO_BYTES,
    write: (records) => utf8.encode(records.map((record) => `${text(record)}\n`).join("")),
    flush: () => NO_BYTES,
    state: () => "",
    footer: () => NO_BYTES
  }
}

export const jsonEncoding = <A>(schema: Schema.Codec<A, unknown>): Encoding<A> => (path, state) => {
  const text = textOf(schema, path)
  let separator = state ?? ""
  const element = (record: A): string => {
    const line = `${separator}\n${text(record)}`
    separator = ","
    return line
  }
  return {
    header: utf8.encode("["),
    write: (records) => utf8.encode(records.map(element).join("")),
    flush: () => NO_BYTES,
    state: () => separator,
    footer: () => utf8.encode("\n]\n")
  }
}
