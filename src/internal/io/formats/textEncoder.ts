/** What the writers of text share: records become bytes in pieces of bounded size, by way of columns where they can. */
import type * as Schema from "effect/Schema"
import { ValueError } from "../../../DataflowError.ts"
import { batchOfRecords, layoutOfSchema, open, rowReaderOf, toRecords } from "../../container/index.ts"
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
  const fill = (from: number, length: number, isBound: boolean, recordAt: (row: number) => A): number => {
    for (let row = from;; row++) {
      if (isBound) row = printer!.print(out, row, length, PIECE_BYTES)
      if (row === length || out.length >= PIECE_BYTES) return row
      out.text(line(recordAt(row)))
    }
  }
  function* pieces(length: number, isBound: boolean, recordAt: (row: number) => A): Iterable<Uint8Array> {
    for (let row = 0; row < length; yield out.take()) row = fill(row, length, isBound, recordAt)
  }
  const bindRecords = (records: ReadonlyArray<A>): boolean => {
    try {
      return printer?.bind(batchOfRecords(layoutOfSchema(schema), records)) ?? false
    } catch (error) {
      // The Schema will say what is wrong.
      if (error instanceof ValueError) return false
      throw error
    }
  }
  const write = (records: ReadonlyArray<A>) => pieces(records.length, bindRecords(records), (row) => records[row])
  return {
    header: new TextEncoder().encode(header),
    write,
    writeColumns(columns) {
      const batch = open(columns)
      if (printer?.bind(batch) !== true) return write(toRecords(columns))
      return pieces(batch.length, true, (row) => rowReaderOf(batch.layout)(batch, row) as A)
    },
    flush: () => NO_BYTES,
    state: () => "",
    footer: () => NO_BYTES
  }
}
