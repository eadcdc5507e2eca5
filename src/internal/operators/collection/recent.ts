/** The small batches that a trace has taken lately, one after another. Chains by key stand in for sorting them. */
import type { HeldRows } from "../../state/index.ts"
import { type Columns, UpdateBatch } from "./updateBatch.ts"

/** A larger batch is worth merging on its own. */
export const mostRecentRows = 16

const mostRows = 512
const buckets = 2048
/** Updates to one key cancel only when they are merged, and until then every lookup of that key reads them all. */
const longestChain = 12

export class Recent {
  /** Rows are only ever added, so a reader that has found some may pause. */
  declare rows: UpdateBatch
  /** It should be sorted and merged before any more is added. */
  isFull: boolean = false
  private times: Array<unknown> = []
  private parts: Array<HeldRows> = []
  /** By bucket its last row, and by row the one before in its bucket. Both are one more than the row, or 0. */
  private readonly lasts: Uint16Array = new Uint16Array(buckets)
  private readonly previous: Uint16Array = new Uint16Array(mostRows + mostRecentRows)
  private readonly chainLengths: Uint8Array = new Uint8Array(mostRows + mostRecentRows)

  constructor(columns: Columns) {
    this.rows = new UpdateBatch(columns, mostRecentRows, this.times, true, false)
  }

  /** Takes over a batch of one time, with its references to keys. */
  add(batch: UpdateBatch): void {
    const { chainLengths, lasts, previous } = this
    const rows = this.rows = this.rows.withRoom(batch.length)
    const stamp = this.times.push(batch.times[0]) - 1
    if (batch.wide) rows.widen()
    this.parts.push(batch.held!)
    // The state reads the copy from now on, so that the batch dies young, which costs the collector nothing.
    batch.source!.batch = rows
    batch.source!.from = rows.length
    for (let i = 0; i < batch.length; i++) {
      const bucket = batch.keys[i] & buckets - 1
      const row = rows.length
      const last = previous[row] = lasts[bucket]
      if ((chainLengths[row] = last === 0 ? 1 : chainLengths[last - 1] + 1) >= longestChain) this.isFull = true
      lasts[bucket] = row + 1
      rows.append(batch, i, stamp, batch.numbers[i])
    }
    if (rows.length >= mostRows) this.isFull = true
  }

  /** The last row that has this key, or -1. */
  lastOf(key: number): number {
    return this.follow(this.lasts[key & buckets - 1], key)
  }

  /** The last earlier row that has this row's key, or -1. */
  before(row: number): number {
    return this.follow(this.previous[row], this.rows.keys[row])
  }

  /** Gives up all its rows, and the parts of the state that they came as. */
  take(): readonly [rows: UpdateBatch, parts: ReadonlyArray<HeldRows>] {
    const { parts, rows } = this
    for (let row = 0; row < rows.length; row++) this.lasts[rows.keys[row] & buckets - 1] = 0
    this.parts = []
    this.rows = new UpdateBatch(rows.columns, mostRecentRows, this.times = [], true, false)
    this.isFull = false
    return [rows, parts]
  }

  private follow(link: number, key: number): number {
    const { previous, rows: { keys } } = this
    let next = link
    while (next !== 0 && keys[next - 1] !== key) next = previous[next - 1]
    return next - 1
  }
}
