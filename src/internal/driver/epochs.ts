import * as Schema from "effect/Schema"
import { hasPassed } from "../../Frontier.ts"
import type { Timestamp } from "../../Timestamp.ts"
import { Counts } from "../engine/progress/index.ts"
import type { Batches, Context, HeldRows } from "../state/index.ts"

/** All the records of one time. */
export interface Epoch<A, T = number> {
  readonly time: T
  readonly records: ReadonlyArray<A>
}

export type AnyEpoch = Epoch<unknown, unknown>

const none: Array<never> = []

/** The records of times that may not be complete yet. Times may come in any order. */
export class OpenEpochs {
  private readonly timestamp: Timestamp<unknown>
  /** The batches that have come since the last take. */
  private fresh: Array<AnyEpoch> = []
  /** The times of the others in order, each with its key in `batches` for a count. */
  private readonly keys: Counts<unknown>
  private readonly batches: Map<number, Array<ReadonlyArray<unknown>>> = new Map()
  private opened: number = 0

  constructor(timestamp: Timestamp<unknown>) {
    this.timestamp = timestamp
    this.keys = new Counts(timestamp)
  }

  get isEmpty(): boolean {
    return this.fresh.length === 0 && this.keys.isEmpty
  }

  add(time: unknown, records: ReadonlyArray<unknown>): void {
    this.fresh.push({ time, records })
  }

  /** Removes the epochs that a frontier has passed, and gives them earliest first. The result must not be changed. */
  takeBefore(frontier: ReadonlyArray<unknown>): ReadonlyArray<AnyEpoch> {
    if (this.isEmpty) return none
    const { fresh } = this
    this.fresh = []
    if (this.keys.isEmpty && this.areEpochs(fresh, frontier)) return fresh
    for (const { records, time } of fresh) {
      const key = this.keys.get(time)
      if (key !== 0) this.batches.get(key)!.push(records)
      else this.batches.set(this.keys.update(time, ++this.opened), [records])
    }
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

  /** Small commits leave one batch for each time, in order, and those are epochs as they are. */
  private areEpochs(batches: ReadonlyArray<AnyEpoch>, frontier: ReadonlyArray<unknown>): boolean {
    const { timestamp } = this
    for (let at = 0; at < batches.length; at++) {
      const { time } = batches[at]
      if (!hasPassed(timestamp, frontier, time)) return false
      if (at > 0 && timestamp.compare(batches[at - 1].time, time) >= 0) return false
    }
    return true
  }
}

/** Open epochs that are part of their operator's state, from when `store` is called. */
export class StoredEpochs extends OpenEpochs {
  private readonly stored: Batches<readonly [time: unknown, record: unknown]>
  /** For each time, how to drop its batches from the state. */
  private readonly held: OpenEpochs
  private stores: boolean = false

  constructor(context: Context<unknown>, record: Schema.Schema<unknown>, placement: "first" | "anywhere") {
    super(context.timestamp)
    this.held = new OpenEpochs(context.timestamp)
    this.stored = context.batches({
      name: "incomplete times",
      schema: Schema.Tuple([context.timestamp.schema, record]),
      placement,
      restore: (rows) => {
        this.store()
        const byTime = new OpenEpochs(context.timestamp)
        for (const [time, record] of rows) byTime.add(time, [record])
        for (const { records, time } of byTime.takeBefore([])) this.add(time, records)
      }
    })
  }

  store(): void {
    this.stores = true
  }

  override add(time: unknown, records: ReadonlyArray<unknown>): void {
    super.add(time, records)
    if (!this.stores) return
    this.held.add(time, [this.stored.add({ length: records.length, rowAt: (row) => [time, records[row]] })])
  }

  override takeBefore(frontier: ReadonlyArray<unknown>): ReadonlyArray<AnyEpoch> {
    if (this.stores) {
      for (const { records } of this.held.takeBefore(frontier)) for (const rows of records) (rows as HeldRows).drop()
    }
    return super.takeBefore(frontier)
  }
}
