/**
 * The history of a collection on one worker, indexed by key, for any number of readers.
 *
 * Batches are numbered as they are added, and each reader sees exactly those that it has acknowledged, which is how a join
 * meets each pair of updates once. So a batch stays apart, as fresh, until every reader has acknowledged it. Then it
 * settles, and is merged with another of about its size, which leaves a logarithmic number of batches to search. Small
 * batches settle into one buffer, which is sorted when it is full.
 */
import { antichain } from "../../../Frontier.ts"
import type { Timestamp } from "../../../Timestamp.ts"
import type { HeldRows } from "../../state/index.ts"
import { lowerBound } from "../../value/index.ts"
import type { Journal } from "./journal.ts"
import { Keys } from "./keys.ts"
import type { Layout } from "./layout.ts"
import { advanceTimes, Merge } from "./merge.ts"
import { mostRecentRows, Recent } from "./recent.ts"
import { groupedByKey, sortedRows } from "./sort.ts"
import { Stage } from "./stage.ts"
import { type AnySchema, checkDiff, type SavedRow } from "./update.ts"
import { UpdateBatch } from "./updateBatch.ts"

/** What a trace asks of a reader. */
export interface Hold {
  /** How many batches it has acknowledged. */
  readonly position: number
  /** It is reading the settled batches through, so they must stay as they are. */
  readonly catchingUp: boolean
  /** It will ask only about times at or after one of these. */
  needs(): ReadonlyArray<unknown>
}

/**
 * The first row whose key is at least this one. Keys are dense ids, so the search starts where the key would be if they
 * were spread evenly, and gallops from there, which mostly touches one stretch of memory.
 */
const firstRowOf = (keys: Int32Array, length: number, key: number): number => {
  if (length === 0 || key <= keys[0]) return 0
  if (key > keys[length - 1]) return length
  let low = Math.floor((key - keys[0]) / (keys[length - 1] - keys[0]) * (length - 1)) | 0
  let high = low
  for (let step = 1; keys[low] >= key; step *= 4) low = Math.max(0, (high = low) - step)
  for (let step = 1; keys[high] < key; step *= 4) high = Math.min(length - 1, (low = high) + step)
  return lowerBound(keys, key, low + 1, high)
}

/** Where one key's rows are: for each `i` below `count`, in `batches[i]` from `starts[i]` up to `ends[i]`. */
export class KeyRows {
  count: number = 0
  readonly batches: Array<UpdateBatch | undefined> = []
  readonly starts: Array<number> = []
  readonly ends: Array<number> = []

  push(batch: UpdateBatch, start: number, end: number): void {
    this.batches[this.count] = batch
    this.starts[this.count] = start
    this.ends[this.count++] = end
  }

  /** Lets go of the batches too, which may be large and merged away. */
  clear(): void {
    while (this.count > 0) this.batches[--this.count] = undefined
  }

  search(batch: UpdateBatch, key: number): void {
    const { keys, length } = batch
    const start = firstRowOf(keys, length, key)
    let end = start
    while (end < length && keys[end] === key) end++
    if (end > start) this.push(batch, start, end)
  }
}

/** Each row that settles pays for this many rows of every merge, so a merge ends before the next of its size begins. */
const fuelPerRow = 4
const leastFuel = 32

export class Trace {
  readonly timestamp: Timestamp<unknown>
  readonly layout: Layout
  readonly keys: Keys
  readonly holds: Array<Hold> = []
  /** Set by the operator that owns the trace, while it is being built. */
  journal: Pick<Journal<unknown>, "add" | "replace"> | undefined = undefined
  /** Called when there may be something new to compact. */
  onUntidy: () => void = () => {}
  /** After a restore, a time from which the history is known to be exact. */
  floor: unknown
  private readonly settled: Array<UpdateBatch> = []
  private recent: Recent | undefined = undefined
  private readonly fresh: Array<UpdateBatch> = []
  /** The number of the first fresh batch. */
  private firstFresh: number = 0
  /** By the logarithm of its size, the settled batch that waits for another to merge with. */
  private readonly waiting: Array<UpdateBatch | undefined> = Array.from({ length: 33 }, () => undefined)
  private readonly merges: Array<Merge> = []
  private readonly empty: UpdateBatch

  constructor(timestamp: Timestamp<unknown>, key: AnySchema, layout: Layout) {
    this.timestamp = timestamp
    this.layout = layout
    this.keys = new Keys(key)
    this.floor = timestamp.minimum
    this.empty = new UpdateBatch(layout, 0, [], false, false)
  }

  /** How many updates it holds. */
  get size(): number {
    let size = this.recent?.rows.length ?? 0
    for (const batch of this.settled) size += batch.length
    for (const batch of this.fresh) size += batch.length
    return size
  }

  stage(time: unknown, capacity: number): Stage {
    return new Stage(this.layout, this.keys, time, capacity)
  }

  /** Adds a stage's updates. Gives their batch, unless they all cancel. */
  add(stage: Stage): UpdateBatch | undefined {
    const batch = stage.seal()
    if (batch.length === 0) return undefined
    this.journal!.add(batch)
    this.fresh.push(batch)
    return batch
  }

  /** All that a reader at this position sees, of which one batch may be unsorted. */
  through(position: number): Array<UpdateBatch> {
    return [...this.settled, this.recent?.rows ?? this.empty, ...this.fresh.slice(0, position - this.firstFresh)]
  }

  /** Adds the rows of a key that a reader at this position sees. */
  find(key: number, position: number, into: KeyRows): void {
    const { fresh, recent, settled } = this
    for (let i = 0; i < settled.length; i++) into.search(settled[i], key)
    for (let row = recent?.lastOf(key) ?? -1; row >= 0; row = recent!.before(row)) into.push(recent!.rows, row, row + 1)
    for (let i = 0; i < position - this.firstFresh; i++) into.search(fresh[i], key)
  }

  /** Whether a reader at this position sees nothing. */
  isEmptyAt(position: number): boolean {
    return this.settled.length === 0 && position === this.firstFresh && (this.recent?.rows.length ?? 0) === 0
  }

  /** Takes in the batches that every reader has acknowledged. */
  settle(): void {
    const { fresh, holds } = this
    let position = this.firstFresh + fresh.length
    for (let i = 0; i < holds.length; i++) position = Math.min(position, holds[i].catchingUp ? 0 : holds[i].position)
    if (position <= this.firstFresh) return
    for (; this.firstFresh < position; this.firstFresh++) {
      const batch = fresh.shift()!
      if (batch.length > mostRecentRows) {
        this.place(batch)
        this.work(leastFuel + fuelPerRow * batch.length)
        continue
      }
      const recent = this.recent ??= new Recent(this.layout)
      recent.add(batch)
      if (recent.isFull) this.sortIn(...recent.take(), this.frontier())
    }
    this.onUntidy()
  }

  /** Starts to merge all that is not being merged into one compacted batch, if that would change anything. */
  tidy(): void {
    if (this.holds.some((hold) => hold.catchingUp)) return
    const frontier = this.frontier()
    if (this.recent !== undefined) this.sortIn(...this.recent.take(), frontier)
    const idle = this.waiting.filter((batch) => batch !== undefined).reverse()
    if (this.merges.length > 0) this.onUntidy()
    if (idle.length === 0) return
    const { times } = idle[0]
    if (idle.length === 1 && advanceTimes(this.timestamp, times, frontier).times.length === times.length) return
    this.waiting.fill(undefined)
    const smallest = idle.pop()!
    this.merges.push(new Merge(smallest, idle.pop() ?? this.empty, this.timestamp, frontier, idle))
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
      this.finish(merge, [merge.left.held, merge.right.held].filter((part) => part !== undefined))
    }
    return merges.length > 0
  }

  /** Loads some saved updates, as ones that every reader has seen. `keyOf` gives the key of the one at a position. */
  restore(saved: ReadonlyArray<SavedRow>, keyOf: (position: number) => unknown): void {
    const { keys, layout, timestamp } = this
    const times: Array<unknown> = []
    const rows = new UpdateBatch(layout, saved.length, times, true, false)
    saved.forEach(([record, time, diff], row) => {
      if (row === 0 || timestamp.compare(time, times[times.length - 1]) !== 0) {
        times.push(time)
        this.floor = timestamp.lattice!.join(this.floor, time)
      }
      const key = keyOf(row)
      layout.write(rows, row, record)
      layout.writeKey?.(rows, row, key)
      rows.setNumber(0, row, checkDiff(diff))
      rows.stamps[row] = times.length - 1
      rows.keys[rows.length++] = keys.acquire(key)
    })
    this.sortIn(rows, [], [timestamp.minimum])
    this.onUntidy()
  }

  /** Settles rows that are in no order. */
  private sortIn(unsorted: UpdateBatch, parts: ReadonlyArray<HeldRows>, frontier: ReadonlyArray<unknown>): void {
    const { length } = unsorted
    if (length === 0) return
    const rows = groupedByKey(unsorted, this.keys.index.limit)
    const order = sortedRows(rows)
    const sorted = rows.blank(length)
    for (let i = 0; i < length; i++) sorted.append(rows, order[i], rows.stamps[order[i]], rows.numbers[order[i]])
    // Merging it with nothing compacts it.
    const merge = new Merge(sorted, this.empty, this.timestamp, frontier, undefined)
    merge.work(length)
    this.finish(merge, parts)
    this.work(leastFuel + fuelPerRow * length)
  }

  private finish(merge: Merge, parts: ReadonlyArray<HeldRows>): void {
    const merged = merge.finish(this.keys)
    this.journal!.replace(parts, merged)
    this.place(merged, merge.rest)
  }

  private place(batch: UpdateBatch, rest?: Array<UpdateBatch>): void {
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
