import type { Timestamp } from "../../../Timestamp.ts"
import { partitionPoint } from "../../value/index.ts"

/** Putting a time in the middle of a block moves up to this many others. */
const blockSize = 256

/**
 * A count for each time, sorted by the timestamp's total order, with no zeros. Counts may be negative.
 *
 * The earliest entries are `start` to `end` of the two arrays, and mostly there are no others. Times mostly come in at
 * the back and leave at the front, and both are O(1). Past `blockSize` entries the rest are in `later` blocks, so that
 * no order of arrival is quadratic.
 */
export class Counts<T> {
  declare readonly timestamp: Timestamp<T>
  times: Array<T> = []
  counts: Array<number> = []
  start: number = 0
  end: number = 0
  /** In order. None is empty or has later blocks itself, and there are none while this block is empty. */
  private later: Array<Counts<T>> | undefined = undefined

  constructor(timestamp: Timestamp<T>) {
    this.timestamp = timestamp
  }

  get isEmpty(): boolean {
    return this.start === this.end
  }

  /** The blocks in order, of which this is number 0. */
  block(index: number): Counts<T> | undefined {
    return index === 0 ? this : this.later?.[index - 1]
  }

  get(time: T): number {
    const block = this.block(this.blockOf(time))!
    const at = block.search(time)
    return at < 0 ? 0 : block.counts[at]
  }

  /** The earliest time whose count is above zero. */
  firstPositive(): T | undefined {
    for (let index = 0, block = this.block(0); block !== undefined; block = this.block(++index)) {
      for (let i = block.start; i < block.end; i++) if (block.counts[i] > 0) return block.times[i]
    }
    return undefined
  }

  /** Adds `delta`, and returns the new count. */
  update(time: T, delta: number): number {
    if (this.later === undefined && this.end - this.start < blockSize) return this.add(time, delta)
    const index = this.blockOf(time)
    const block = this.block(index)!
    const count = block.add(time, delta)
    if (block.isEmpty) this.dropBlock(index)
    else if (block.end - block.start > blockSize) (this.later ??= []).splice(index, 0, block.splitOff())
    return count
  }

  clear(): void {
    this.start = this.end = 0
    this.later = undefined
  }

  *entries(): Iterable<readonly [time: T, count: number]> {
    for (let index = 0, block = this.block(0); block !== undefined; block = this.block(++index)) {
      for (let i = block.start; i < block.end; i++) yield [block.times[i], block.counts[i]]
    }
  }

  private blockOf(time: T): number {
    const { later, timestamp } = this
    if (later === undefined) return 0
    return partitionPoint(0, later.length, (i) => timestamp.compare(later[i].times[later[i].start], time) <= 0)
  }

  protected splitOff(): Counts<T> {
    const upper = new Counts(this.timestamp)
    const middle = (this.start + this.end) >>> 1
    upper.times = this.times.slice(middle, this.end)
    upper.counts = this.counts.slice(middle, this.end)
    upper.end = this.end - middle
    this.end = middle
    return upper
  }

  private dropBlock(index: number): void {
    const [{ counts, end, start, times }] = this.later!.splice(Math.max(0, index - 1), 1)
    if (index === 0) Object.assign(this, { times, counts, start, end })
    if (this.later!.length === 0) this.later = undefined
  }

  private add(time: T, delta: number): number {
    if (this.start === this.end) {
      this.times[this.start = 0] = time
      this.end = delta === 0 ? 0 : 1
      return this.counts[0] = delta
    }
    const at = this.times[this.start] === time ? this.start : this.search(time)
    if (at < 0) {
      if (delta !== 0) this.insert(~at, time, delta)
      return delta
    }
    const count = this.counts[at] += delta
    if (count === 0) this.remove(at)
    return count
  }

  /** The index of `time`, or the complement of where it would go. */
  private search(time: T): number {
    let low = this.start
    let high = this.end
    while (low < high) {
      const middle = (low + high) >>> 1
      const order = this.timestamp.compare(this.times[middle], time)
      if (order === 0) return middle
      if (order < 0) low = middle + 1
      else high = middle
    }
    return ~low
  }

  private insert(at: number, time: T, count: number): void {
    const { counts, times } = this
    if (at === this.start && at > 0) at = --this.start
    else {
      for (let i = this.end++; i > at; i--) {
        times[i] = times[i - 1]
        counts[i] = counts[i - 1]
      }
    }
    times[at] = time
    counts[at] = count
  }

  private remove(at: number): void {
    const { counts, times } = this
    if (at - this.start < this.end - at) {
      for (let i = at; i > this.start; i--) {
        times[i] = times[i - 1]
        counts[i] = counts[i - 1]
      }
      this.start++
    } else {
      this.end--
      for (let i = at; i < this.end; i++) {
        times[i] = times[i + 1]
        counts[i] = counts[i + 1]
      }
    }
    const size = this.end - this.start
    if (this.start <= size + 8) return
    for (let i = 0; i < size; i++) {
      times[i] = times[this.start + i]
      counts[i] = counts[this.start + i]
    }
    this.start = 0
    this.end = size
  }
}
