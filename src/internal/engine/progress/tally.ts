import type { Frontier } from "../../../Frontier.ts"
import type { Timestamp } from "../../../Timestamp.ts"
import { Counts } from "./counts.ts"

/** Told of each time that joins (+1) or leaves (-1) a frontier. */
export interface FrontierListener<T> {
  frontierChanged(time: T, delta: number): void
}

/** Counts of times, and the frontier of those that are positive: timely's `MutableAntichain`. */
export class Tally<T> implements Frontier<T> {
  declare readonly timestamp: Timestamp<T>
  declare readonly counts: Counts<T>
  /** The frontier as of the last `refresh`, sorted, is the first `size` of these. */
  private current: Array<T> = []
  private size: number = 0
  private spare: Array<T> = []
  private snapshot: ReadonlyArray<T> | undefined = undefined
  private stale: boolean = false

  constructor(timestamp: Timestamp<T>) {
    this.timestamp = timestamp
    this.counts = new Counts(timestamp)
  }

  get elements(): ReadonlyArray<T> {
    return this.snapshot ??= this.current.slice(0, this.size)
  }

  get isEmpty(): boolean {
    return this.size === 0
  }

  hasPassed(time: T): boolean {
    for (let i = 0; i < this.size; i++) {
      if (this.timestamp.lessEqual(this.current[i], time)) return false
    }
    return true
  }

  /** Whether the frontier now needs a `refresh`. */
  update(time: T, delta: number): boolean {
    const count = this.counts.update(time, delta)
    if (this.stale || (count > 0) === (count - delta > 0)) return this.stale
    // Only a new time that nothing is before, or the loss of an element, can move the frontier.
    return this.stale = count > 0 ? this.hasPassed(time) : this.contains(time)
  }

  /** Brings the frontier up to date with the counts. */
  refresh(listener: FrontierListener<T>): void {
    if (!this.stale) return
    this.stale = false
    const before = this.current
    const sizeBefore = this.size
    const after = this.current = this.spare
    this.spare = before
    this.snapshot = undefined
    this.size = 0
    this.findLeast()
    for (let i = 0, j = 0; i < sizeBefore || j < this.size;) {
      const order = i === sizeBefore ? 1 : j === this.size ? -1 : this.timestamp.compare(before[i], after[j])
      if (order < 0) listener.frontierChanged(before[i], -1)
      if (order > 0) listener.frontierChanged(after[j], 1)
      if (order <= 0) i++
      if (order >= 0) j++
    }
  }

  private findLeast(): void {
    for (let index = 0, block = this.counts.block(0); block !== undefined; block = this.counts.block(++index)) {
      const { counts, end, start, times } = block
      for (let i = start; i < end; i++) {
        if (counts[i] <= 0 || !this.hasPassed(times[i])) continue
        this.current[this.size++] = times[i]
        if (this.timestamp.total) return
      }
    }
  }

  private contains(time: T): boolean {
    for (let i = 0; i < this.size; i++) {
      if (this.timestamp.compare(this.current[i], time) === 0) return true
    }
    return false
  }
}
