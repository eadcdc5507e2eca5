/** Decodes the columns of Parquet and Arrow by a Schema, into batches of columns and without making rows. */
import type * as Schema from "effect/Schema"
import type { RowError } from "../../../Source.ts"
import { constantPage, type Dialect, type Page, Read, readerOf } from "../../container/arrow/index.ts"
import { type Allocator, ColumnBatch, type Columns, type Layout, layoutOfSchema, Lease } from "../../container/index.ts"
import { encodedShapeOf } from "../../value/index.ts"
import { rowMapping } from "./blocks.ts"
import { readingDialect } from "./columnDialect.ts"
import { print, Problem } from "./errors.ts"
import { besidesFolders } from "./folders.ts"
import {
  type FieldsRead,
  type RowReader,
  type Selections,
  structRowReader,
  type TableReader,
  tableReader,
  unionRowReader
} from "./pageRecords.ts"
import { type Field, rowsOf } from "./rows.ts"
import type { Spelling } from "./spelling.ts"

/** Decoded rows, and the number of the last of them. */
export type Slice<A> = ({ readonly records: ReadonlyArray<A> } | { readonly columns: Columns<A> }) & {
  readonly end: number
  readonly rejected?: ReadonlyArray<RowError>
  readonly locate: (index: number) => Pick<RowError, "source" | "line">
}

/** The most rows that are decoded one by one because of a bad one among them. */
const SHORT_SLICE = 1 << 13

/** Each slice has a fixed cost, so it has as many rows as stay in the processor's cache while operators run over them. */
const sliceRowsOf = (columns: number): number => SHORT_SLICE * (columns <= 4 ? 4 : columns <= 8 ? 2 : 1)

/** Follows one column through its pages. */
class Cursor {
  private readonly pages: Iterator<Page>
  private page: Page = constantPage(undefined, 0)
  private at: number = 0

  constructor(pages: Iterable<Page>) {
    this.pages = pages[Symbol.iterator]()
  }

  /** Passes `count` rows, and gives the number left in the page that it then stands in: 0 at the column's end. */
  advance(count: number): number {
    this.at += count
    while (this.at >= this.page.length) {
      const next = this.pages.next()
      if (next.done === true) return 0
      this.at -= this.page.length
      this.page = next.value
    }
    return this.page.length - this.at
  }

  select(count: number, lease: Lease | undefined): Read.Selection {
    return new Read.Selection(this.page, this.at, count, lease)
  }
}

/** Decodes the pages of one file. */
export class PageDecoder<A> {
  /** The columns that the Schema names. */
  readonly fields: ReadonlyArray<Field>
  /** A record is nothing but its fields, each read by itself. */
  readonly fieldwise: boolean
  private readonly path: string
  private readonly fieldsRead: FieldsRead
  private readonly layout: Layout
  private readonly dialect: Dialect
  private readonly readTable: TableReader | undefined
  private readonly readRow: RowReader<A>

  constructor(schema: Schema.Codec<A, unknown>, spelling: Spelling, path: string, fieldsRead?: FieldsRead) {
    const rows = rowsOf<A>(schema.ast, spelling, path)
    this.fields = besidesFolders(rows.fields, path)
    this.fieldwise = rows.fieldwise
    this.path = path
    this.fieldsRead = fieldsRead
    this.layout = layoutOfSchema(schema)
    this.dialect = readingDialect(spelling)
    this.readTable = tableReader(
      schema.ast,
      (ast) => ast === schema.ast ? rows : rowsOf(ast, spelling, path),
      this.dialect
    )
    this.readRow = encodedShapeOf(schema.ast)._tag === "Union"
      ? unionRowReader(rows, readerOf(rowMapping(schema, this.dialect, path), this.dialect))
      : structRowReader(rows, this.dialect)
  }

  /**
   * Decodes rows `first + skip` up to `first + length`, given each field's pages from row `first` on, or `undefined` if
   * the file lacks its column. With an allocator, batches are leased from it.
   */
  *decode(
    pages: ReadonlyArray<Iterable<Page> | undefined>,
    first: number,
    length: number,
    skip: number,
    allocator?: Allocator
  ): Generator<Slice<A>> {
    const cursors = pages.map((column) => new Cursor(column ?? [constantPage(undefined, length)]))
    let sliceRows = sliceRowsOf(cursors.length)
    for (let count = skip, done = skip; done < length; done += count) {
      const passed = count
      count = cursors.reduce(
        (most, cursor) => Math.min(most, cursor.advance(passed)),
        Math.min(sliceRows, length - done)
      )
      if (count === 0) throw new Error(`a column ends after ${done} of its ${length} rows`)
      const lease = allocator && new Lease(allocator)
      const [selections, start] = [cursors.map((cursor) => cursor.select(count, lease)), first + done]
      const table = this.readTable?.(selections, this.fieldsRead)
      if (table === undefined && count > SHORT_SLICE) {
        ;[sliceRows, count] = [SHORT_SLICE, 0]
        continue
      }
      yield table === undefined ? this.rowByRow(selections, start, count) : {
        columns: new ColumnBatch(this.layout, table, lease),
        end: start + count,
        locate: (index) => ({ source: this.path, line: start + index + 1 })
      }
    }
  }

  private rowByRow(selections: Selections, first: number, count: number): Slice<A> {
    const records: Array<A> = []
    const lines: Array<number> = []
    const rejected: Array<RowError> = []
    for (let row = 0; row < count; row++) {
      const cells = selections.map((selection) => selection.cell(row))
      const record = this.readRow(cells)
      if (!(record instanceof Problem)) {
        records.push(record)
        lines.push(first + row + 1)
      } else {
        const text = print(Object.fromEntries(this.fields.map(({ name }, at) => [name, this.dialect.stray(cells[at])])))
        rejected.push(record.at(this.path, first + row + 1, text))
      }
    }
    return { records, rejected, end: first + count, locate: (index) => ({ source: this.path, line: lines[index] }) }
  }
}
