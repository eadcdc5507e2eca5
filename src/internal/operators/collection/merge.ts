/**
 * Merges two batches a little at a time, and compacts them as it goes.
 *
 * Readers promise to ask only about times at or after a frontier. Two times that compare alike with all of those can be
 * taken for one, and the meet of a time's joins with the frontier stands for them all. Updates that then coincide are summed.
 */
import type { Timestamp } from "../../../Timestamp.ts"
import type { Keys } from "./keys.ts"
import { checkDiff } from "./update.ts"
import { compareRecords, UpdateBatch } from "./updateBatch.ts"

/** The distinct times that these become, and the position that each takes among them. With no frontier, none is left. */
export const advanceTimes = (
  timestamp: Timestamp<unknown>,
  times: ReadonlyArray<unknown>,
  frontier: ReadonlyArray<unknown>
): { readonly times: ReadonlyArray<unknown>; readonly stamps: ReadonlyArray<number> } => {
  if (frontier.length === 0) return { times: [], stamps: times.map(() => -1) }
  const [advanced, stamps] = [[] as Array<unknown>, [] as Array<number>]
  let areAlike = true
  for (let i = 0; i < times.length; i++) {
    advanced.push(advance(timestamp, times[i], frontier))
    stamps.push(0)
    areAlike &&= advanced[i] === advanced[0]
  }
  if (areAlike) return { times: advanced.slice(0, 1), stamps }
  const order = times.map((_, i) => i).sort((a, b) => timestamp.compare(advanced[a], advanced[b]))
  const distinct: Array<unknown> = []
  for (const i of order) {
    if (distinct.length === 0 || timestamp.compare(distinct[distinct.length - 1], advanced[i]) !== 0) {
      distinct.push(advanced[i])
    }
    stamps[i] = distinct.length - 1
  }
  return { times: distinct, stamps }
}

const advance = ({ lattice }: Timestamp<unknown>, time: unknown, frontier: ReadonlyArray<unknown>): unknown => {
  let least = lattice!.join(time, frontier[0])
  for (let i = 1; i < frontier.length; i++) least = lattice!.meet(least, lattice!.join(time, frontier[i]))
  return least
}

export class Merge {
  declare readonly left: UpdateBatch
  declare readonly right: UpdateBatch
  /** Batches to merge with the result, last first. */
  declare readonly rest: Array<UpdateBatch> | undefined
  declare private readonly result: UpdateBatch
  /** The new stamps of the left batch's times, and then of the right one's. */
  declare private readonly stamps: ReadonlyArray<number>
  /** By new stamp, the sum so far for the record being merged; and the stamps at which it has had any. */
  declare private readonly sums: Array<number>
  private readonly summed: Array<number> = []
  /** Pairs of a key and a number of its rows that are gone. Readers see both batches to the end, so the keys must last. */
  private readonly dropped: Array<number> = []
  private i: number = 0
  private j: number = 0

  constructor(
    left: UpdateBatch,
    right: UpdateBatch,
    timestamp: Timestamp<unknown>,
    frontier: ReadonlyArray<unknown>,
    rest: Array<UpdateBatch> | undefined
  ) {
    const { stamps, times } = advanceTimes(timestamp, left.times.concat(right.times), frontier)
    this.left = left
    this.right = right
    this.rest = rest
    this.result = new UpdateBatch(
      left.columns,
      times.length === 0 ? 0 : left.length + right.length,
      times,
      times.length > 1,
      left.wide || right.wide
    )
    this.stamps = stamps
    this.sums = times.map(() => 0)
  }

  /** Merges about this many rows. True once all are merged. */
  work(fuel: number): boolean {
    const { left, result, right, stamps } = this
    const offset = left.times.length
    let { i, j } = this
    for (const stop = i + j + fuel; i + j < stop && (i < left.length || j < right.length);) {
      const order = i === left.length
        ? 1
        : j === right.length
        ? -1
        : left.keys[i] - right.keys[j] || compareRecords(left, i, right, j)
      const leftEnd = order <= 0 ? endOfRecord(left, i) : i
      const rightEnd = order >= 0 ? endOfRecord(right, j) : j
      const from = order <= 0 ? left : right
      const row = order <= 0 ? i : j
      const rows = leftEnd - i + rightEnd - j
      if (rows === 1 && result.capacity > 0) {
        result.append(from, row, stamps[from.stampAt(row) + (order <= 0 ? 0 : offset)], from.numbers[row])
      } else {
        this.sum(left, i, leftEnd, 0)
        this.sum(right, j, rightEnd, offset)
        this.flush(from, row, rows)
      }
      i = leftEnd
      j = rightEnd
    }
    this.i = i
    this.j = j
    return i === left.length && j === right.length
  }

  finish(keys: Keys): UpdateBatch {
    const { dropped } = this
    for (let i = 0; i < dropped.length; i += 2) keys.release(dropped[i], dropped[i + 1])
    return this.result.trimmed()
  }

  private sum(batch: UpdateBatch, start: number, end: number, offset: number): void {
    const { stamps, summed, sums } = this
    for (let row = start; row < end; row++) {
      const stamp = stamps[batch.stampAt(row) + offset]
      if (stamp < 0) continue
      if (sums[stamp] === 0) summed.push(stamp)
      sums[stamp] = checkDiff(sums[stamp] + batch.numbers[row])
    }
  }

  private flush(from: UpdateBatch, row: number, rows: number): void {
    const { dropped, result, summed, sums } = this
    const before = result.length
    for (let stamp = summed.pop(); stamp !== undefined; stamp = summed.pop()) {
      if (sums[stamp] !== 0) result.append(from, row, stamp, sums[stamp])
      sums[stamp] = 0
    }
    const gone = rows - (result.length - before)
    if (gone === 0) return
    if (dropped.length > 0 && dropped[dropped.length - 2] === from.keys[row]) dropped[dropped.length - 1] += gone
    else dropped.push(from.keys[row], gone)
  }
}

/** The row after the last that has this row's key and record. */
const endOfRecord = (batch: UpdateBatch, row: number): number => {
  let end = row + 1
  if (!batch.stamped) return end
  while (end < batch.length && batch.keys[end] === batch.keys[row] && compareRecords(batch, row, batch, end) === 0) {
    end++
  }
  return end
}
