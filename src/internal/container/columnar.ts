/** The container that stores records column by column. */
import type * as Schema from "effect/Schema"
import { Lease, releaseLeased, retainLeased } from "./allocator.ts"
import { Batcher } from "./batcher.ts"
import { decodeTable, encodeTable } from "./codec.ts"
import { gather, partitionBatch } from "./gather.ts"
import { type Layout, layoutOfSchema, sameLayout } from "./layout.ts"
import { makeOptions, type Options } from "./options.ts"
import { readRows, rowReaderOf, rowWriterOf, writeRows } from "./rows.ts"
import { ColumnBatch, open } from "./table.ts"
import { TableWriter } from "./tableWriter.ts"
import type { Columns, Container } from "./types.ts"

/** Records in pooled typed arrays, one for each field of the Schema. */
export const columnar = <A>(schema: Schema.Schema<A> | undefined, options: Options): Container<A, Columns<A>> => {
  if (schema === undefined) throw new TypeError("columns need the Schema of their records: give the stream one")
  const allocator = options.allocator
  let compiled: Layout | undefined
  const layout = (): Layout => compiled ??= layoutOfSchema(schema)
  return {
    name: "columnar",
    count: countOf,
    read: toRecords,
    view: open,
    builder: () => new ColumnsBuilder<A, Columns<A>>(layout(), options, itself, releaseColumns),
    partition: (columns, targets, parts) => partitionBatch(open(columns), targets, parts, allocator),
    encode: (columns, writer) => encodeTable(layout(), conform(open(columns), layout()), writer, allocator),
    decode: (reader) =>
      Lease.use(allocator, (lease) => new ColumnBatch(layout(), decodeTable(layout(), reader, lease), lease)),
    retain: retainColumns,
    release: releaseColumns
  }
}

const itself = (batch: ColumnBatch): ColumnBatch => batch
const countOf = (columns: Columns<unknown>): number => open(columns).length
const retainColumns = (columns: Columns<unknown>): void => retainLeased(open(columns))
const releaseColumns = (columns: Columns<unknown>): void => releaseLeased(open(columns))

export const toRecords = <A>(columns: Columns<A>): Array<A> => {
  const batch = open(columns)
  return readRows(batch.layout, batch)
}

/** A batch that is never recycled. */
export const batchOfRecords = (layout: Layout, records: ReadonlyArray<unknown>): ColumnBatch => {
  const { allocator } = makeOptions()
  const writer = new TableWriter(layout, allocator)
  writeRows(writer, records)
  return new ColumnBatch(layout, writer.seal(new Lease(allocator)), undefined)
}

/** Two Schemas of one type may order their fields differently. */
export const conform = (batch: ColumnBatch, layout: Layout): ColumnBatch =>
  sameLayout(batch.layout, layout) ? batch : batchOfRecords(layout, toRecords(batch))

/** Fewer rows than this are not worth a batch of their own. */
const fewestGathered = 32

/** Writes records into columns, and has `close` make the container. */
export class ColumnsBuilder<A, C> extends Batcher<A, C> {
  readonly writer: TableWriter
  private readonly options: Options
  private readonly close: (batch: ColumnBatch) => C
  protected readonly discard: (container: C) => void
  private write: ((writer: TableWriter, record: A) => void) | undefined = undefined

  constructor(layout: Layout, options: Options, close: (batch: ColumnBatch) => C, discard: (container: C) => void) {
    super(options.batchSize, layout)
    this.writer = new TableWriter(layout, options.allocator)
    this.options = options
    this.close = close
    this.discard = discard
  }

  get length(): number {
    return this.writer.length
  }

  push(record: A): void {
    const writer = this.writer
    const write = this.write ??= rowWriterOf(writer.layout)
    writer.reserve(writer.length + 1)
    try {
      write(writer, record)
    } catch (error) {
      writer.rewind()
      throw error
    }
    if (writer.length >= this.batchSize) this.settle()
  }

  /** Adds the rows that `choose` lists, from a batch of the same layout. It is given room for `most`. */
  pushRows(batch: ColumnBatch, most: number, choose: (rows: Uint32Array) => number): void {
    const { allocator } = this.options
    allocator.withIndices(most, (rows) => {
      const count = choose(rows)
      if (count < fewestGathered) {
        const read = rowReaderOf(batch.layout)
        for (let i = 0; i < count; i++) this.push(read(batch, rows[i]) as A)
        return
      }
      const gathered = (lease: Lease): ColumnBatch =>
        new ColumnBatch(this.writer.layout, gather(batch, rows, 0, count, lease), lease)
      this.append(() => this.close(Lease.use(allocator, gathered)))
    })
  }

  protected seal(): C {
    const writer = this.writer
    return this.close(
      Lease.use(this.options.allocator, (lease) => new ColumnBatch(writer.layout, writer.seal(lease), lease))
    )
  }

  protected discardOpen(): void {
    this.writer.release()
  }
}
