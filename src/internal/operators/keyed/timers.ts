/**
 * Each key's timers and expiry. A key has one place in the index of due times that counts, at or before its next timer
 * or its expiry, so putting those off costs nothing.
 */
import * as Schema from "effect/Schema"
import * as Operator from "../../../Operator.ts"
import { withRoom } from "../../state/index.ts"

/** What is stored for a key that has a timer or an expiry. */
export interface Schedule {
  readonly timers: ReadonlyArray<number>
  readonly expiry: number
}

export const scheduleFields = { timers: Schema.Array(Schema.Number), expiry: Schema.Number }

/** Schedules by id. Most keys have at most one timer, which needs no index. */
class Schedules implements Operator.Accumulators<Schedule> {
  /** `Infinity` for none. */
  expiries: Float64Array = new Float64Array(0)
  private singles: Float64Array = new Float64Array(0)
  private readonly several: Map<number, Operator.OrderedIndex<null>> = new Map()

  reserve(limit: number): void {
    const { length } = this.singles
    this.singles = withRoom(this.singles, limit).fill(Infinity, length)
    this.expiries = withRoom(this.expiries, limit).fill(Infinity, length)
  }

  /** `Infinity` if it has no timer. */
  earliest(id: number): number {
    return this.indexOf(id)?.earliest ?? this.singles[id]
  }

  add(id: number, time: number): void {
    const single = this.singles[id]
    if (single === Infinity || single === time) return void (this.singles[id] = time)
    let index = this.indexOf(id)
    if (index === undefined) {
      this.several.set(id, index = Operator.orderedIndex())
      index.insert(single, null)
      this.singles[id] = NaN
    }
    const cursor = index.from(time)
    if (cursor.done || cursor.time !== time) index.insert(time, null)
  }

  remove(id: number, time: number): void {
    const index = this.indexOf(id)
    const cursor = index?.from(time)
    if (cursor?.done === false && cursor.time === time) cursor.remove()
    if (this.singles[id] === time || index?.size === 0) this.removeAll(id)
  }

  removeAll(id: number): void {
    if (this.indexOf(id) !== undefined) this.several.delete(id)
    this.singles[id] = Infinity
  }

  partial(id: number): Schedule {
    const timers = this.singles[id] < Infinity ? [this.singles[id]] : []
    for (const cursor = this.indexOf(id)?.from(-Infinity); cursor?.done === false; cursor.next()) {
      timers.push(cursor.time)
    }
    return { timers, expiry: this.expiries[id] }
  }

  mergePartial(id: number, { expiry, timers }: Schedule): void {
    for (const timer of timers) this.add(id, timer)
    const known = this.expiries[id]
    this.expiries[id] = known === Infinity ? expiry : Math.max(known, expiry)
  }

  reset(id: number): void {
    this.removeAll(id)
    this.expiries[id] = Infinity
  }

  bytesAt(id: number): number {
    return 24 + (this.indexOf(id)?.bytes ?? 0)
  }

  /** A key that has an index has `NaN` for its single timer. */
  private indexOf(id: number): Operator.OrderedIndex<null> | undefined {
    return Number.isNaN(this.singles[id]) ? this.several.get(id) : undefined
  }
}

/** Change a key's `schedules` between `open` and `settle`. */
export class Timers {
  readonly schedules: Schedules = new Schedules()
  readonly table: Operator.Table<unknown, Schedule>
  private readonly due: Operator.OrderedIndex<number>
  /** By id, the time of its place in `due`. Its other places there are stale. */
  private placed: Float64Array = new Float64Array(0)

  constructor(context: Operator.Context<number>, key: Schema.Schema<unknown>, meaning: Record<string, string>) {
    const value = Schema.Struct(scheduleFields)
    this.table = context.table<unknown, Schedule>({ name: "timers", meaning, key, value, accumulators: this.schedules })
    this.due = context.orderedIndex()
    context.onRestored(() => this.table.ids().forEach((id) => this.settle(id)))
  }

  /** Whether a timer or an expiry may be due by this time. */
  isDue(time: number): boolean {
    return this.due.size > 0 && this.due.earliest <= time
  }

  get earliest(): number {
    return this.due.earliest
  }

  open(key: unknown): number {
    return this.table.add(key)
  }

  /** Takes the earliest place, and opens its key. Gives -1 for a place that was stale. */
  openEarliest(): number {
    const time = this.due.earliest
    const id = this.due.shift()
    if (this.placed[id] !== time) return -1
    this.placed[id] = Infinity
    this.table.change(id)
    return id
  }

  settle(id: number): void {
    const { length } = this.placed
    if (id >= length) this.placed = withRoom(this.placed, id + 1).fill(Infinity, length)
    const next = Math.min(this.schedules.earliest(id), this.schedules.expiries[id])
    if (next === Infinity) {
      this.placed[id] = Infinity
      this.table.remove(id)
    } else if (next < this.placed[id]) this.due.insert(this.placed[id] = next, id)
    if (this.due.size > 2 * this.table.size + 64) this.dropStale()
  }

  /** Keys that are forgotten long before they are due must not leave their places to pile up. */
  private dropStale(): void {
    const kept = new Set<number>()
    for (const cursor = this.due.from(-Infinity); !cursor.done;) {
      if (this.placed[cursor.value] !== cursor.time || kept.has(cursor.value)) cursor.remove()
      else {
        kept.add(cursor.value)
        cursor.next()
      }
    }
  }
}
