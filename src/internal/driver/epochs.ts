import { hasPassed } from "../../Frontier.ts"
import type { Timestamp } from "../../Timestamp.ts"
import { Counts } from "../engine/progress/index.ts"

/** All the records of one time. */
export interface Epoch<A, T = number> {
  readonly time: T
  readonly records: ReadonlyArray<A>
}

/** The records of times that may not be complete yet. Times may come in any order. */
export class OpenEpochs {
  private readonly timestamp: Timestamp<unknown>
  /** The times in order, each with its key in `batches` for a count. */
  private readonly keys: Counts<unknown>
  private readonly batches: Map<number, Array<ReadonlyArray<unknown>>> = new Map()
  private opened: number = 0

  constructor(timestamp: Timestamp<unknown>) {
    this.timestamp = timestamp
    this.keys = new Counts(timestamp)
  }

  get isEmpty(): boolean {
    return this.keys.isEmpty
  }

  add(time: unknown, records: ReadonlyArray<unknown>): void {
    const key = this.keys.get(time)
    if (key !== 0) this.batches.get(key)!.push(records)
    else this.batches.set(this.keys.update(time, ++this.opened), [records])
  }

  /** Removes the epochs that a frontier has passed, and gives them earliest first. */
  takeBefore(frontier: ReadonlyArray<unknown>): Array<Epoch<unknown, unknown>> {
    const complete: Array<readonly [unknown, number]> = []
    for (const entry of this.keys.entries()) {
      if (hasPassed(this.timestamp, frontier, entry[0])) complete.push(entry)
      else if (this.timestamp.total) break
    }
    return complete.map(([time, key]) => {
      const batches = this.batches.get(key)!
      this.batches.delete(key)
      this.keys.update(time, -key)
      return { time, records: batches.length === 1 ? batches[0] : batches.flat() }
    })
  }
}
