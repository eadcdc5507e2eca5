/** Writes Parquet, a row group at a time, with hyparquet-writer. */
import type * as Schema from "effect/Schema"
import { ByteWriter, ParquetWriter } from "hyparquet-writer"
import type { DataType, Scalar } from "../dataType.ts"
import { Blocks, columnsOf, eachField, type Encoding, recordEncoder, toBinary } from "../encoding.ts"
import { concat } from "../utf8.ts"

type SchemaElement = ParquetWriter["schema"][number]
type Element = Omit<SchemaElement, "name">

const TIMESTAMP: Element = {
  type: "INT64",
  converted_type: "TIMESTAMP_MILLIS",
  logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MILLIS" }
}

const ELEMENTS: Record<Scalar | "Other", Element> = {
  Number: { type: "DOUBLE" },
  Int: { type: "INT64" },
  BigInt: { type: "INT64" },
  Boolean: { type: "BOOLEAN" },
  String: { type: "BYTE_ARRAY", converted_type: "UTF8" },
  Date: TIMESTAMP,
  Millis: TIMESTAMP,
  Other: { type: "BYTE_ARRAY", converted_type: "JSON" }
}

const elementsOf = (name: string, type: DataType): Array<SchemaElement> => {
  const node = { name, repetition_type: type.nullable || type.kind === "Other" ? "OPTIONAL" : "REQUIRED" } as const
  switch (type.kind) {
    case "List":
      return [
        { ...node, converted_type: "LIST", num_children: 1 },
        { name: "list", repetition_type: "REPEATED", num_children: 1 },
        ...elementsOf("element", type.item)
      ]
    case "Struct":
      return [{ ...node, num_children: type.fields.length }, ...type.fields.flatMap((f) => elementsOf(f.name, f.type))]
    default:
      return [{ ...node, ...ELEMENTS[type.kind] }]
  }
}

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
  typeof value === "object" && value !== null
    ? (Array.isArray(value) ? value : Object.values(value)).some(hasNegativeZero)
    : Object.is(value, -0)

export const parquetEncoding =
  <A>(schema: Schema.Codec<A, unknown>, rowGroupRows: number): Encoding<A> => (path, state) => {
    const columns = columnsOf(schema, path)
    const bytes = new ByteWriter()
    const file = new ParquetWriter({
      writer: bytes,
      schema: [{ name: "root", num_children: columns.length }, ...columns.flatMap((c) => elementsOf(c.name, c.type))]
    })
    const drain = (): Uint8Array => {
      const written = bytes.getBytes().slice()
      bytes.index = 0
      return written
    }
    const header = drain()
    if (state !== undefined) [bytes.offset, file.num_rows, file.row_groups] = JSON.parse(state, fromState)
    const encode = recordEncoder<Array<unknown>>(schema, eachField(columns, toBinary((json) => json)), path)
    const blocks = new Blocks<A>(encode, rowGroupRows, (data) => {
      const columnData = columns.map(({ name }, i) => ({
        name,
        data: data[i],
        offsetIndex: false,
        ...hasNegativeZero(data[i]) && { encoding: "PLAIN" as const }
      }))
      // It returns a promise only for a writer that flushes.
      void file.write({ columnData, rowGroupSize: data[0].length })
      return drain()
    })
    return {
      header,
      write: (records) => concat(blocks.write(records)),
      flush: () => blocks.flush(),
      state: () => JSON.stringify([bytes.offset, file.num_rows, file.row_groups], toState),
      footer: () => {
        void file.finish()
        return drain()
      }
    }
  }
