import type { Timestamp } from "../../../Timestamp.ts"

/**
 * A count for each time, sorted by the timestamp's total order, with no zeros. Counts may be negative.
 *
 * The live entries are `start` to `end`. Times mostly come in at the back and leave at the front, and both are O(1).
 */
export class Counts<T> {
  declare readonly timestamp: Timestamp<T>
  readonly times: Array<T> = []
  readonly counts: Array<number> = []
  start: number = 0
  end: number = 0

  constructor(timestamp: Timestamp<T>) {
    this.timestamp = timestamp
  }

  get isEmpty(): boolean {
    return this.start === this.end
  }

  get(time: T): number {
    const at = this.search(time)
    return at < 0 ? 0 : this.counts[at]
  }

  /** Adds `delta`, and returns the new count. */
  update(time: T, delta: number): number {
    const at = this.search(time)
    if (at < 0) {
      if (delta !== 0) this.insert(~at, time, delta)
      return delta
    }
    const count = this.counts[at] += delta
    if (count === 0) this.remove(at)
    return count
  }

  clear(): void {
    this.start = this.end = 0
  }

  *entries(): Iterable<readonly [time: T, count: number]> {
    for (let i = this.start; i < this.end; i++) yield [this.times[i], this.counts[i]]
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
