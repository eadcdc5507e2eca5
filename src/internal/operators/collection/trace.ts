/**
 * The history of a collection on one worker, indexed by key, for any number of readers.
 *
 * Batches are numbered as they are added, and each reader sees exactly those that it has acknowledged, which is how a join
 * meets each pair of updates once. So a batch stays apart, as fresh, until every reader has acknowledged it. Then it
 * settles, and is merged with another of about its size, which leaves a logarithmic number of batches to search.
 */
import { antichain } from "../../../Frontier.ts"
import type { Timestamp } from "../../../Timestamp.ts"
import { Batch } from "./batch.ts"
import { Keys } from "./keys.ts"
import { type Layout, layoutOf } from "./layout.ts"
import { advanceTimes, Merge } from "./merge.ts"
import { Stage } from "./stage.ts"
import type { AnySchema, SavedRow } from "./update.ts"

/** What a trace asks of a reader. */
export interface Hold {
  /** How many batches it has acknowledged. */
  readonly position: number
  /** It is reading the settled batches through, so they must stay as they are. */
  readonly catchingUp: boolean
  /** It will ask only about times at or after one of these. */
  needs(): ReadonlyArray<unknown>
}

/** Each row that settles pays for this many rows of every merge, so a merge ends before the next of its size begins. */
const fuelPerRow = 4
const leastFuel = 32

export class Trace {
  readonly timestamp: Timestamp<unknown>
  readonly layout: Layout
  readonly keys: Keys
  readonly holds: Array<Hold> = []
  /** Called when there may be something new to compact. */
  onUntidy: () => void = () => {}
  /** After a restore, a time from which the history is known to be exact. */
  floor: unknown
  private readonly settled: Array<Batch> = []
  private readonly fresh: Array<Batch> = []
  /** The number of the first fresh batch. */
  private firstFresh: number = 0
  /** By the logarithm of its size, the settled batch that waits for another to merge with. */
  private readonly waiting: Array<Batch | undefined> = Array.from({ length: 33 }, () => undefined)
  private readonly merges: Array<Merge> = []
  private readonly spareStages: Array<Stage> = []

  constructor(timestamp: Timestamp<unknown>, key: AnySchema, record: AnySchema) {
    this.timestamp = timestamp
    this.layout = layoutOf(record)
    this.keys = new Keys(key)
    this.floor = timestamp.minimum
  }

  /** How many updates it holds. */
  get size(): number {
    let size = 0
    for (const batch of this.settled) size += batch.length
    for (const batch of this.fresh) size += batch.length
    return size
  }

  stage(): Stage {
    return this.spareStages.pop() ?? new Stage(this.layout, this.keys)
  }

  /** Adds a stage's updates at this time, and takes the stage back. Gives their batch, unless they all cancel. */
  add(stage: Stage, time: unknown): Batch | undefined {
    const batch = this.seal(stage, time)
    if (batch.length === 0) return undefined
    this.fresh.push(batch)
    return batch
  }

  /** What a reader at this position sees. It lasts until the trace next changes. */
  through(position: number): ReadonlyArray<Batch> {
    const count = position - this.firstFresh
    return count === 0 ? this.settled : [...this.settled, ...this.fresh.slice(0, count)]
  }

  /** Takes in the batches that every reader has acknowledged. */
  settle(): void {
    let position = this.firstFresh + this.fresh.length
    for (const hold of this.holds) position = Math.min(position, hold.catchingUp ? 0 : hold.position)
    if (position <= this.firstFresh) return
    for (; this.firstFresh < position; this.firstFresh++) {
      const batch = this.fresh.shift()!
      this.place(batch)
      this.work(leastFuel + fuelPerRow * batch.length)
    }
    this.onUntidy()
  }

  /** Starts to merge all that is not being merged into one compacted batch, if that would change anything. */
  tidy(): void {
    const idle = this.waiting.filter((batch) => batch !== undefined).reverse()
    if (idle.length === 0) return
    if (this.merges.length > 0) this.onUntidy()
    const frontier = this.frontier()
    const { times } = idle[0]
    if (idle.length === 1 && advanceTimes(this.timestamp, times, frontier).times.length === times.length) return
    this.waiting.fill(undefined)
    const smallest = idle.pop()!
    this.merges.push(new Merge(smallest, idle.pop() ?? new Batch(this.layout, 0, []), this.timestamp, frontier, idle))
  }

  /** Gives each merge this much fuel. True if more would get more done. */
  work(fuel: number): boolean {
    const { merges } = this
    if (merges.length === 0 || this.holds.some((hold) => hold.catchingUp)) return false
    for (let i = 0; i < merges.length;) {
      const merge = merges[i]
      if (!merge.work(fuel)) {
        i++
        continue
      }
      remove(merges, merge)
      remove(this.settled, merge.left)
      remove(this.settled, merge.right)
      this.place(merge.finish(this.keys), merge.rest)
    }
    return merges.length > 0
  }

  /** Every update, with the id of its key. */
  *rows(): Generator<readonly [row: SavedRow, key: number]> {
    for (const batch of [...this.settled, ...this.fresh]) {
      for (let row = 0; row < batch.length; row++) {
        yield [[this.layout.read(batch, row), batch.times[batch.stamps[row]], batch.numbers[row]], batch.keys[row]]
      }
    }
  }

  /** Loads saved updates, as ones that every reader has seen. `keyOf` gives the key of the one at a position. */
  restore(rows: ReadonlyArray<SavedRow>, keyOf: (position: number) => unknown): void {
    const { timestamp } = this
    const order = rows.map((_, i) => i).sort((a, b) => timestamp.compare(rows[a][1], rows[b][1]))
    for (let i = 0; i < order.length;) {
      const time = rows[order[i]][1]
      const stage = this.stage()
      for (; i < order.length && timestamp.compare(rows[order[i]][1], time) === 0; i++) {
        stage.add(this.keys.acquire(keyOf(order[i])), rows[order[i]][0], rows[order[i]][2])
      }
      this.floor = timestamp.lattice!.join(this.floor, time)
      this.place(this.seal(stage, time))
    }
    this.onUntidy()
  }

  private seal(stage: Stage, time: unknown): Batch {
    if (this.spareStages.length < 4) this.spareStages.push(stage)
    return stage.seal(time)
  }

  private place(batch: Batch, rest?: Array<Batch>): void {
    if (batch.length > 0) this.settled.push(batch)
    let partner = rest?.pop()
    if (partner === undefined) {
      if (batch.length === 0) return
      const level = 32 - Math.clz32(batch.length)
      partner = this.waiting[level]
      this.waiting[level] = partner === undefined ? batch : undefined
      if (partner === undefined) return
    }
    this.merges.push(new Merge(partner, batch, this.timestamp, this.frontier(), rest))
  }

  private frontier(): ReadonlyArray<unknown> {
    const times = this.holds.length === 1 ? this.holds[0].needs() : this.holds.flatMap((hold) => hold.needs())
    return times.length < 2 ? times : antichain(this.timestamp, times)
  }
}

/** Removes an item, if it is there, without keeping the order. */
export const remove = <A>(items: Array<A>, item: A): void => {
  const at = items.lastIndexOf(item)
  if (at < 0) return
  items[at] = items[items.length - 1]
  items.pop()
}
