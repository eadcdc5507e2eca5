/** Writes Arrow IPC, a record batch at a time, with flechette. */
import * as Arrow from "@uwdata/flechette"
import type * as Schema from "effect/Schema"
import { arrowField } from "../../../container/arrow/index.ts"
import { concat } from "../../../value/index.ts"
import { blockWriter } from "../blocks.ts"
import type { ColumnOptions } from "../columnDialect.ts"
import type { Encoding } from "../encoding.ts"
import { type Block, describe, END_OF_STREAM, MAGIC, prefixOf, writeFooter } from "./frames.ts"

const metadataLengthOf = (message: Uint8Array): number => 8 + prefixOf(message).length

export const arrowEncoding =
  <A>(
    schema: Schema.Codec<A, unknown>,
    format: "file" | "stream",
    batchRows: number,
    options: ColumnOptions
  ): Encoding<A> =>
  (path, state) => {
    const writer = blockWriter(schema, options, batchRows, path, state)
    const fields = writer.columns.map(arrowField)
    const streamOf = (data: ReadonlyArray<Array<unknown>>): Uint8Array => {
      const children = fields.map((field, i) => Arrow.columnFromArray(data[i] ?? [], field.type))
      return Arrow.tableToIPC(new Arrow.Table({ fields }, children), { format: "stream" }) as Uint8Array
    }
    const empty = streamOf([])
    const described = empty.subarray(0, metadataLengthOf(empty))
    const header = format === "file" ? concat([MAGIC, new Uint8Array(2), described]) : described
    const written: Array<Block> = JSON.parse(writer.progress ?? "[]")
    const recordBatch = (data: ReadonlyArray<Array<unknown>>): Uint8Array => {
      const message = streamOf(data).subarray(described.length, -END_OF_STREAM.length)
      const last = written.at(-1)
      const offset = last === undefined ? header.length : last.offset + last.metadataLength + last.bodyLength
      const { bodyLength } = describe(message)
      if (format === "file") written.push({ offset, metadataLength: metadataLengthOf(message), bodyLength })
      return message
    }
    return {
      header,
      write: (records) => writer.write(records, recordBatch),
      flush: () => writer.flush(recordBatch),
      state: () => writer.state(JSON.stringify(written)),
      footer: () => format === "file" ? concat([END_OF_STREAM, writeFooter(described, written)]) : END_OF_STREAM
    }
  }
