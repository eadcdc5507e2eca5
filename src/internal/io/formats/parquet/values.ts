/** What a Parquet column's stored values mean. */
import type { DecodedArray, ParquetParsers, SchemaElement } from "hyparquet"
import { convert, DEFAULT_PARSERS } from "hyparquet/src/convert.js"
import { Problem } from "../errors.ts"
import { parseJson } from "../jsonValue.ts"
import { Decimal } from "../numbers.ts"
import { millisOf, type Page } from "../pages.ts"
import { decodeUtf8, invalidText } from "../utf8.ts"

const textOf = (bytes: Uint8Array): string | Problem => decodeUtf8(bytes) ?? invalidText

/** hyparquet's own would replace invalid text, and throw on invalid JSON. */
export const parsers: ParquetParsers = {
  ...DEFAULT_PARSERS,
  stringFromBytes: (bytes) => bytes && textOf(bytes),
  jsonFromBytes: (bytes) => {
    const text = textOf(bytes)
    return text instanceof Problem ? text : parseJson(text)
  }
}

const PER_MILLI = { MILLIS: 1, MICROS: 1e3, NANOS: 1e6 }

const signedOf = (bytes: Uint8Array): bigint =>
  BigInt.asIntN(8 * bytes.length, bytes.reduce((value, byte) => value << 8n | BigInt(byte), 0n))

const digitsOf = (stored: unknown): bigint =>
  stored instanceof Uint8Array ? signedOf(stored) : BigInt(stored as number | bigint)

/** The values of a column that is not nested. */
export const valuesOf = (stored: DecodedArray, element: SchemaElement): Pick<Page, "values" | "temporal"> => {
  const { converted_type: converted, logical_type: logical } = element
  const unit = logical?.type === "TIMESTAMP" ? logical.unit : /^TIMESTAMP_(.*)/.exec(converted ?? "")?.[1]
  if (unit !== undefined && stored instanceof BigInt64Array) {
    return { values: millisOf(stored, PER_MILLI[unit as keyof typeof PER_MILLI]), temporal: true }
  }
  if (converted === "DATE" || logical?.type === "DATE") {
    return { values: Float64Array.from(stored as Int32Array, (days) => days * 86_400_000), temporal: true }
  }
  if (converted === "DECIMAL" || logical?.type === "DECIMAL") {
    const scale = logical?.type === "DECIMAL" ? logical.scale : element.scale ?? 0
    return { values: Array.from(stored as ArrayLike<unknown>, (value) => new Decimal(digitsOf(value), scale)) }
  }
  return { values: convert(stored, { element, parsers, utf8: false } as Parameters<typeof convert>[1]) }
}
