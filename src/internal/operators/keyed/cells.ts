/**
 * Each key's state and timers. A cell has one place in the heap that counts, at or before its next timer or its expiry,
 * so putting those off costs nothing.
 */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import type { Context } from "../../../Operator.ts"
import { Heap } from "../record/heap.ts"
import type { Instant } from "../record/millis.ts"
import { checkedTime } from "./batch.ts"
import type { Emit } from "./drive.ts"
import type { Event } from "./waiting.ts"

/** One key's state and timers. It may be used only during the call that it is passed to. */
export interface Cell<K, S, B> {
  readonly key: K
  /** The event time of the record or the timer, in milliseconds. */
  readonly time: number
  state: S
  emit(record: B): void
  /** Asks for `onTimer` at an event time, once however often it is set. A time that has come fires after this record. */
  setTimer(time: Instant): void
  /** Cancels the timer at this time, or else all of them. */
  clearTimer(time?: Instant): void
  /** Forgets the key's state and timers when this call returns. */
  forget(): void
}

type AnyCell = Cell<unknown, unknown, unknown>

export interface Behaviour {
  readonly keySchema: Schema.Schema<unknown>
  readonly state: Schema.Schema<unknown>
  /** In milliseconds, or `Infinity`. */
  readonly expireAfter: number
  readonly initial: (key: unknown) => unknown
  readonly onRecord: (cell: AnyCell, record: unknown) => void
  readonly onTimer: ((cell: AnyCell) => void) | undefined
}

/** Timers that always set another would never let a run end. */
const mostAfterEnd = 10_000

class KeyCell implements AnyCell {
  declare readonly key: unknown
  declare state: unknown
  declare private readonly cells: Cells
  time: number = NaN
  /** Earliest first. */
  timers: Array<number> = []
  expiry: number = Infinity
  /** The time of its place in the heap. */
  placed: number = Infinity
  forgotten: boolean = false
  /** How many timers its timers have set since the last record of all. */
  afterEnd: number = 0

  constructor(cells: Cells, key: unknown, state: unknown) {
    this.cells = cells
    this.key = key
    this.state = state
  }

  emit(record: unknown): void {
    this.checkInUse()
    this.cells.emit(this.time, record)
  }

  setTimer(when: Instant): void {
    this.checkInUse()
    const { cells, timers } = this
    const time = Math.max(checkedTime(when), this.time)
    if (cells.behaviour.onTimer === undefined) throw new Error("a timer was set, but there is no onTimer")
    if (cells.firing && time === this.time) throw new Error(`the timer at ${time} set one that is not later`)
    if (cells.ended && this.expiry === Infinity && ++this.afterEnd > mostAfterEnd) {
      throw new Error(
        `a key's timers have set ${mostAfterEnd} more since the input ended; stop setting them, or give expireAfter`
      )
    }
    const at = timers.findLastIndex((timer) => timer <= time)
    if (at < 0 || timers[at] !== time) timers.splice(at + 1, 0, time)
  }

  clearTimer(when?: Instant): void {
    this.checkInUse()
    const at = when === undefined ? -1 : this.timers.indexOf(checkedTime(when))
    if (when === undefined) this.timers = []
    else if (at >= 0) this.timers.splice(at, 1)
  }

  forget(): void {
    this.checkInUse()
    this.forgotten = true
  }

  private checkInUse(): void {
    if (this.cells.current !== this) throw new Error("a cell was used after the call that it was passed to")
  }
}

export class Cells {
  readonly behaviour: Behaviour
  emit: Emit = () => {}
  current: KeyCell | undefined = undefined
  firing: boolean = false
  /** No record is left. */
  ended: boolean = false
  private readonly keys: Key.Index<unknown>
  private readonly cells: Array<KeyCell | undefined> = []
  private readonly due: Heap<KeyCell> = new Heap()

  constructor(behaviour: Behaviour, context: Context<number>) {
    const { keySchema: key, state } = behaviour
    this.behaviour = behaviour
    this.keys = Key.index(key)
    context.state({
      name: "cells",
      schema: Schema.Struct({ key, state, timers: Schema.Array(Schema.Number), expiry: Schema.Number }),
      placement: { key: "key" },
      save: () =>
        this.cells.filter((cell) => cell !== undefined)
          .map(({ expiry, key, state, timers }) => ({ key, state, timers, expiry })),
      restore: (entries) => {
        for (const { expiry, key, state, timers } of entries) {
          const cell = this.cells[this.keys.intern(key)] = new KeyCell(this, key, state)
          this.settle(Object.assign(cell, { timers: [...timers], expiry }))
        }
      }
    })
  }

  get size(): number {
    return this.keys.size
  }

  /** Whether a timer or an expiry may be due by this time. */
  isDue(time: number): boolean {
    return this.due.all.length > 0 && this.due.earliest <= time
  }

  apply({ key, record, time }: Event): void {
    const { behaviour, keys } = this
    const id = keys.intern(key)
    const cell = this.cells[id] ??= new KeyCell(this, keys.keyAt(id), behaviour.initial(keys.keyAt(id)))
    cell.time = time
    cell.expiry = time + behaviour.expireAfter
    this.current = cell
    behaviour.onRecord(cell, record)
    this.settle(cell)
  }

  /** Takes the earliest place in the heap. A timer fires before an expiry of the same time. */
  fire(): void {
    const time = this.due.earliest
    const cell = this.due.pop()
    if (cell.forgotten || cell.placed !== time) return
    cell.placed = Infinity
    if (cell.timers[0] === time) {
      cell.time = cell.timers.shift()!
      this.current = cell
      this.firing = true
      this.behaviour.onTimer?.(cell)
      this.firing = false
    }
    if (cell.expiry <= time) cell.forgotten = true
    this.settle(cell)
  }

  private settle(cell: KeyCell): void {
    this.current = undefined
    if (cell.forgotten) {
      this.cells[this.keys.remove(cell.key)] = cell.state = undefined
      return
    }
    const next = cell.timers.length > 0 ? Math.min(cell.timers[0], cell.expiry) : cell.expiry
    if (next < cell.placed) this.due.push(cell.placed = next, cell)
  }
}
