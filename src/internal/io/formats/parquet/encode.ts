/** Writes Parquet, a row group at a time, with hyparquet-writer. */
import type * as Schema from "effect/Schema"
import { ByteWriter, ParquetWriter } from "hyparquet-writer"
import { type NamedType, PRECISION, type ScalarKind } from "../../../container/arrow/index.ts"
import { blockWriter } from "../blocks.ts"
import type { ColumnOptions } from "../columnDialect.ts"
import type { Encoding } from "../encoding.ts"

type SchemaElement = ParquetWriter["schema"][number]

const ELEMENTS: Record<ScalarKind, Omit<SchemaElement, "name">> = {
  Float: { type: "DOUBLE" },
  Integer: { type: "INT64" },
  Boolean: { type: "BOOLEAN" },
  Text: { type: "BYTE_ARRAY", converted_type: "UTF8" },
  Json: { type: "BYTE_ARRAY", converted_type: "JSON" },
  Binary: { type: "BYTE_ARRAY" },
  Timestamp: {
    type: "INT64",
    converted_type: "TIMESTAMP_MILLIS",
    logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MILLIS" }
  },
  Micros: {
    type: "INT64",
    converted_type: "TIMESTAMP_MICROS",
    logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MICROS" }
  }
}

const elementsOf = ([name, type]: NamedType): Array<SchemaElement> => {
  const node = { name, repetition_type: type.nullable ? "OPTIONAL" : "REQUIRED" } as const
  switch (type.kind) {
    case "List":
      return [
        { ...node, converted_type: "LIST", num_children: 1 },
        { name: "list", repetition_type: "REPEATED", num_children: 1 },
        ...elementsOf(["element", type.item])
      ]
    case "Map":
      return [
        { ...node, converted_type: "MAP", num_children: 1 },
        { name: "key_value", repetition_type: "REPEATED", num_children: 2 },
        ...elementsOf(["key", type.key]),
        ...elementsOf(["value", type.value])
      ]
    case "Struct":
      return [{ ...node, num_children: type.fields.length }, ...type.fields.flatMap(elementsOf)]
    case "Decimal": {
      const digits = { precision: PRECISION, scale: type.scale }
      return [{ ...node, type: "FIXED_LEN_BYTE_ARRAY", type_length: 16, converted_type: "DECIMAL", ...digits }]
    }
    default:
      return [{ ...node, ...ELEMENTS[type.kind] }]
  }
}

/** The writer would print a JSON column's text as JSON once more, so only the footer tells it from other text. */
const asText = (element: SchemaElement): SchemaElement =>
  element.converted_type === "JSON" ? { ...element, converted_type: "UTF8" } : element

/** The footer's entries for the row groups so far hold bigints, bytes and any number, which JSON does not. */
const toState = (_: string, value: unknown): unknown => {
  if (typeof value === "bigint") return { bigint: String(value) }
  if (value instanceof Uint8Array) return { bytes: Array.from(value) }
  const odd = typeof value === "number" && (!Number.isFinite(value) || Object.is(value, -0))
  return odd ? { number: value === 0 ? "-0" : String(value) } : value
}

const fromState = (_: string, value: { bigint?: string; bytes?: Array<number>; number?: string } | null): unknown => {
  if (value?.bigint !== undefined) return BigInt(value.bigint)
  if (value?.bytes !== undefined) return Uint8Array.from(value.bytes)
  return value?.number === undefined ? value : Number(value.number)
}

/** The writer's dictionaries take -0 for 0. */
const hasNegativeZero = (value: unknown): boolean =>
  typeof value === "object" && value !== null && !(value instanceof Uint8Array)
    ? (Array.isArray(value) ? value : Object.values(value)).some(hasNegativeZero)
    : Object.is(value, -0)

export const parquetEncoding =
  <A>(schema: Schema.Codec<A, unknown>, rowGroupRows: number, options: ColumnOptions): Encoding<A> => (path, state) => {
    const writer = blockWriter(schema, options, rowGroupRows, path, state)
    const { columns, progress } = writer
    const elements = [{ name: "root", num_children: columns.length }, ...columns.flatMap(elementsOf)]
    const bytes = new ByteWriter()
    const file = new ParquetWriter({ writer: bytes, schema: elements.map(asText) })
    const drain = (): Uint8Array => {
      const written = bytes.getBytes().slice()
      bytes.index = 0
      return written
    }
    const header = drain()
    if (progress !== undefined) [bytes.offset, file.num_rows, file.row_groups] = JSON.parse(progress, fromState)
    const rowGroup = (data: Array<Array<unknown>>): Uint8Array => {
      const columnData = columns.map(([name], i) => ({
        name,
        data: data[i],
        offsetIndex: false,
        ...hasNegativeZero(data[i]) && { encoding: "PLAIN" as const }
      }))
      // It returns a promise only for a writer that flushes.
      void file.write({ columnData, rowGroupSize: data[0].length })
      return drain()
    }
    return {
      header,
      write: (records) => writer.write(records, rowGroup),
      flush: () => writer.flush(rowGroup),
      state: () => writer.state(JSON.stringify([bytes.offset, file.num_rows, file.row_groups], toState)),
      footer: () => {
        file.schema = elements
        void file.finish()
        return drain()
      }
    }
  }
