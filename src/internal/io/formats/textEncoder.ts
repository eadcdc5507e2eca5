/** What the writers of text share: records become bytes in pieces of bounded size, by way of columns where they can. */
import type * as Schema from "effect/Schema"
import { ValueError } from "../../../DataflowError.ts"
import { batchOfRecords, toRecords } from "../../container/columnar.ts"
import { layoutOfSchema, sameLayout } from "../../container/layout.ts"
import { rowReaderOf } from "../../container/rows.ts"
import { type ColumnBatch, open } from "../../container/table.ts"
import { TextBuffer } from "./columns/buffer.ts"
import { ColumnPrinter, type Dialect } from "./columns/printer.ts"
import { type Encoder, NO_BYTES } from "./encoding.ts"

/** A piece ends with the first record that takes it past this. */
const PIECE_BYTES = 1 << 18

/** An encoder that writes `line` of each record. With a `dialect`, usual records are spelled so without it. */
export const textEncoder = <A>(
  schema: Schema.Codec<A, unknown>,
  header: string,
  line: (record: A) => string,
  dialect: Dialect | undefined
): Encoder<A> => {
  const out = new TextBuffer()
  const printer = dialect && ColumnPrinter.make(schema.ast, dialect)
  const layout = printer && layoutOfSchema(schema)
  const fill = (from: number, length: number, batch: ColumnBatch | undefined, recordAt: (row: number) => A): number => {
    let row = from
    for (; row < length && out.length < PIECE_BYTES; row++) {
      if (batch === undefined || !printer!.print(out, row)) out.text(line(recordAt(row)))
    }
    return row
  }
  function* pieces(length: number, batch: ColumnBatch | undefined, recordAt: (row: number) => A): Iterable<Uint8Array> {
    if (batch !== undefined) printer!.bind(batch)
    for (let row = 0; row < length; yield out.take()) row = fill(row, length, batch, recordAt)
  }
  const columnsOf = (records: ReadonlyArray<A>): ColumnBatch | undefined => {
    try {
      return layout && batchOfRecords(layout, records)
    } catch (error) {
      // The Schema will say what is wrong.
      if (error instanceof ValueError) return undefined
      throw error
    }
  }
  const write = (records: ReadonlyArray<A>) => pieces(records.length, columnsOf(records), (row) => records[row])
  return {
    header: new TextEncoder().encode(header),
    write,
    writeColumns(columns) {
      const batch = open(columns)
      if (layout === undefined || !sameLayout(batch.layout, layout)) return write(toRecords(columns))
      return pieces(batch.length, batch, (row) => rowReaderOf(layout)(batch, row) as A)
    },
    flush: () => NO_BYTES,
    state: () => "",
    footer: () => NO_BYTES
  }
}
