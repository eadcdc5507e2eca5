/** Writes Arrow IPC, a record batch at a time, with flechette. */
import * as Arrow from "@uwdata/flechette"
import type * as Schema from "effect/Schema"
import type { DataType, NamedType } from "../dataType.ts"
import { Blocks, columnsOf, eachField, type Encoding, recordEncoder, toBinary } from "../encoding.ts"
import { concat } from "../utf8.ts"
import { type Block, describe, END_OF_STREAM, MAGIC, prefixOf, writeFooter } from "./frames.ts"

/** The field metadata by which Arrow marks text as JSON. */
export const EXTENSION = ["ARROW:extension:name", "arrow.json"] as const

const typeOf = (type: DataType): Arrow.DataType => {
  switch (type.kind) {
    case "Number":
      return Arrow.float64()
    case "Int":
    case "BigInt":
      return Arrow.int64()
    case "Boolean":
      return Arrow.bool()
    case "Date":
    case "Millis":
      return Arrow.timestamp(Arrow.TimeUnit.MILLISECOND, "UTC")
    case "List":
      return Arrow.list(fieldOf({ name: "item", type: type.item }))
    case "Struct":
      return Arrow.struct(type.fields.map(fieldOf))
    default:
      return Arrow.utf8()
  }
}

/** The children of an empty struct are written as nulls, so every field is nullable. */
const fieldOf = ({ name, type }: NamedType): Arrow.Field =>
  Arrow.field(name, typeOf(type), true, type.kind === "Other" ? new Map([EXTENSION]) : null)

const metadataLengthOf = (message: Uint8Array): number => 8 + prefixOf(message).length

export const arrowEncoding =
  <A>(
    schema: Schema.Codec<A, unknown>,
    format: "file" | "stream",
    batchRows: number
  ): Encoding<A> =>
  (path, state) => {
    const columns = columnsOf(schema, path)
    const fields = columns.map(fieldOf)
    const streamOf = (data: ReadonlyArray<Array<unknown>>): Uint8Array => {
      const children = fields.map((field, i) => Arrow.columnFromArray(data[i] ?? [], field.type))
      return Arrow.tableToIPC(new Arrow.Table({ fields }, children), { format: "stream" }) as Uint8Array
    }
    const empty = streamOf([])
    const described = empty.subarray(0, metadataLengthOf(empty))
    const header = format === "file" ? concat([MAGIC, new Uint8Array(2), described]) : described
    const written: Array<Block> = state === undefined ? [] : JSON.parse(state)
    const encode = recordEncoder<Array<unknown>>(schema, eachField(columns, toBinary(JSON.stringify)), path)
    const blocks = new Blocks<A>(encode, batchRows, (data) => {
      const message = streamOf(data).subarray(described.length, -END_OF_STREAM.length)
      const last = written.at(-1)
      const offset = last === undefined ? header.length : last.offset + last.metadataLength + last.bodyLength
      const { bodyLength } = describe(message)
      if (format === "file") written.push({ offset, metadataLength: metadataLengthOf(message), bodyLength })
      return message
    })
    return {
      header,
      write: (records) => concat(blocks.write(records)),
      flush: () => blocks.flush(),
      state: () => JSON.stringify(written),
      footer: () => format === "file" ? concat([END_OF_STREAM, writeFooter(described, written)]) : END_OF_STREAM
    }
  }
