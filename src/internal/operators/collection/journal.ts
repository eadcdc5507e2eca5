/** What checkpoints hold of a trace: each batch is written once, and goes on standing for what it is merged into. */
import type * as Operator from "../../../Operator.ts"
import { footprint } from "../../state/index.ts"
import type { RowSource, UpdateBatch } from "./updateBatch.ts"

/** Makes the row that checkpoints hold for a row of a batch. */
export type RowReader<Row> = (batch: UpdateBatch, row: number) => Row

const sampledEvery = 64

/** Estimates the memory of batches. What their rows hold on the heap is sampled. */
export class SizeEstimator {
  private heapBytes: number = 0
  private rowsUntilSample: number = 0

  /** Of each row from `from` on, of which there must be some. */
  bytesPerRow(batch: UpdateBatch, from: number): number {
    const { columns, length, others } = batch
    if (others.length > 0 && (this.rowsUntilSample -= length - from) < 0) {
      this.heapBytes = Math.round(others.reduce((bytes, column) => bytes + footprint(column[from + length >>> 1]), 0))
      this.rowsUntilSample = sampledEvery
    }
    return (batch.stamped ? 8 : 4) + (columns.width + 1) * (batch.wide ? 8 : 4) + this.heapBytes
  }
}

class JournalRows<Row> implements Operator.Rows<Row>, RowSource {
  declare readonly length: number
  declare readonly bytes: number
  declare batch: UpdateBatch
  declare private readonly read: RowReader<Row>
  from: number = 0

  constructor(batch: UpdateBatch, bytes: number, read: RowReader<Row>) {
    this.length = batch.length
    this.bytes = bytes
    this.batch = batch
    this.read = read
  }

  rowAt(row: number): Row {
    return this.read(this.batch, this.from + row)
  }
}

export class Journal<Row> {
  private readonly batches: Operator.Batches<Row>
  private readonly read: RowReader<Row>
  private readonly sizes: SizeEstimator = new SizeEstimator()

  constructor(batches: Operator.Batches<Row>, read: RowReader<Row>) {
    this.batches = batches
    this.read = read
  }

  add(batch: UpdateBatch): void {
    batch.held = this.batches.add(this.rowsOf(batch))
  }

  /** `merged` takes the place of these parts. */
  replace(parts: ReadonlyArray<Operator.HeldRows>, merged: UpdateBatch): void {
    if (merged.length > 0) merged.held = this.batches.replace(parts, this.rowsOf(merged))
    else for (const part of parts) part.drop()
  }

  private rowsOf(batch: UpdateBatch): Operator.Rows<Row> {
    return batch.source = new JournalRows(batch, batch.length * this.sizes.bytesPerRow(batch, 0), this.read)
  }
}
