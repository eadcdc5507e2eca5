/** What a Parquet column's stored values mean. */
import type { DecodedArray, SchemaElement } from "hyparquet"
import { convert, DEFAULT_PARSERS } from "hyparquet/src/convert.js"
import { Cell } from "../../../container/arrow/index.ts"
import type { Hint } from "./hints.ts"

const UNIT_NANOS: Readonly<Record<string, number>> = { MILLIS: 1e6, MICROS: 1e3, NANOS: 1 }

/** The Julian day of the epoch, from which `INT96` counts. */
const EPOCH_DAY = 2_440_588n

const textOf = (bytes: Uint8Array): unknown => Cell.textCell(bytes, 0, bytes.length)

const mapped = <T>(stored: ArrayLike<T>, make: (stored: T) => unknown): Cell.Cells => ({
  length: stored.length,
  at: (index) => make(stored[index])
})

/** Big-endian integers of any length. */
const integerCells = (stored: ReadonlyArray<Uint8Array>): Cell.Cells => {
  const numbers = (): Float64Array | undefined => {
    const values = new Float64Array(stored.length)
    for (let i = 0; i < values.length; i++) {
      const bytes = stored[i]
      let value = bytes[0] << 24 >> 24
      for (let at = 1; at < bytes.length; at++) value = value * 256 + bytes[at]
      if (Math.abs(value) > Number.MAX_SAFE_INTEGER) return undefined
      values[i] = value
    }
    return values
  }
  const signed = (bytes: Uint8Array): bigint =>
    BigInt.asIntN(8 * bytes.length, bytes.reduce((value, byte) => value << 8n | BigInt(byte), 0n))
  return { ...mapped(stored, signed), bulk: { kind: "Integer", numbers } }
}

/** The logical type says what the older converted type does, and more. */
const meaningOf = ({ converted_type, logical_type }: SchemaElement): readonly [kind: string, unit: string] => {
  const [kind, unit] = (converted_type ?? "").split("_")
  return logical_type === undefined
    ? [kind, unit]
    : [logical_type.type, "unit" in logical_type ? logical_type.unit : ""]
}

export const cellsOf = (stored: DecodedArray, element: SchemaElement, hint: Hint): Cell.Cells => {
  const { logical_type: logical, type } = element
  const [kind, unit] = meaningOf(element)
  const counts = stored instanceof BigInt64Array || stored instanceof Int32Array ? stored : undefined
  const bytes = stored as ReadonlyArray<Uint8Array>
  if (kind === "DECIMAL") {
    const scale = logical?.type === "DECIMAL" ? logical.scale : element.scale ?? 0
    return Cell.decimalCells(counts === undefined ? integerCells(bytes) : Cell.numberCells(counts), scale)
  }
  if (counts !== undefined) {
    if (kind === "TIMESTAMP") return Cell.instantCells(counts, UNIT_NANOS[unit], hint.zone)
    if (kind === "DATE") return Cell.instantCells(counts, Cell.DAY_NANOS)
    if (kind === "TIME") return Cell.spanCells(counts, UNIT_NANOS[unit])
    if (hint.unitNanos !== undefined) return Cell.spanCells(counts, hint.unitNanos)
  }
  if (type === "INT96") {
    const nanosOf = (value: bigint): bigint =>
      ((value >> 64n) - EPOCH_DAY) * BigInt(Cell.DAY_NANOS) + BigInt.asIntN(64, value)
    return mapped(stored as ArrayLike<bigint>, (value) => Cell.instantOf(nanosOf(value), hint.zone))
  }
  if (kind === "STRING" || kind === "UTF8") return mapped(bytes, textOf)
  if (kind === "JSON") return mapped(bytes, (value) => Cell.jsonCell(textOf(value)))
  const values = convert(stored, { element, parsers: DEFAULT_PARSERS, utf8: false } as Parameters<typeof convert>[1])
  if (!Array.isArray(values)) return Cell.numberCells(values)
  // A view would keep its whole page alive, in a record and on its way to another thread.
  return mapped(values, (value) => value instanceof Uint8Array ? new Uint8Array(value) : value)
}
