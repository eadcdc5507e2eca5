import { Counts } from "./counts.ts"
import type { Level } from "./topology.ts"

/** A change to the count of a time at a location. */
export interface Update {
  readonly location: number
  readonly time: unknown
  readonly delta: number
}

/** A worker's changes since it last told anyone. What cancels out, as a record sent and read here does, is never told. */
export class ChangeBatch {
  private readonly changes: ReadonlyArray<Counts<unknown>>
  private readonly touched: Array<number> = []

  constructor(levels: ReadonlyArray<Level>) {
    this.changes = levels.map((level) => new Counts(level.timestamp))
  }

  get isEmpty(): boolean {
    return this.touched.length === 0
  }

  update(location: number, time: unknown, delta: number): void {
    const counts = this.changes[location]
    if (counts.isEmpty) this.touched.push(location)
    counts.update(time, delta)
  }

  drain(): Array<Update> {
    const updates: Array<Update> = []
    for (let location = this.touched.pop(); location !== undefined; location = this.touched.pop()) {
      const changes = this.changes[location]
      for (let index = 0, block = changes.block(0); block !== undefined; block = changes.block(++index)) {
        for (let i = block.start; i < block.end; i++) {
          updates.push({ location, time: block.times[i], delta: block.counts[i] })
        }
      }
      changes.clear()
    }
    return updates
  }
}
