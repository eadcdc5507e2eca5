/** Calls the user's functions with a key's state and timers, and puts back what they leave. */
import type * as Operator from "../../../Operator.ts"
import type { Mutable } from "../../value/index.ts"
import { type Emit, eventTimeOf, type Instant, type KeyedRecord } from "../record/index.ts"
import type { KeyedLogic } from "./inOrder.ts"
import { type KeyedStates, statesTable } from "./states.ts"
import { type Schedule, scheduleFields, Timers } from "./timers.ts"

/** One key's state and timers. It may be used only during the call that it is passed to. */
export interface Cell<K, S, B> {
  readonly key: K
  /** The event time of the record or the timer, in milliseconds. */
  readonly time: number
  /** Assign to it, or change it in place: its fields, and its own arrays, maps and sets. */
  get state(): Mutable<S>
  set state(state: S)
  /** Sends a result. */
  emit(record: B): void
  /** Asks for `onTimer` at an event time, once however often it is set. A time that has come fires after this record. */
  setTimer(time: Instant): void
  /** Cancels the timer at this time, or else all of them. */
  clearTimer(time?: Instant): void
  /** Forgets the key's state and timers when this call returns. */
  forget(): void
}

type AnyCell = Cell<unknown, unknown, unknown>

export interface Behaviour extends KeyedStates {
  /** In milliseconds, or `Infinity`. */
  readonly expireAfter: number
  readonly initial: (key: unknown) => unknown
  readonly onRecord: (cell: AnyCell, record: unknown) => void
  readonly onTimer: ((cell: AnyCell) => void) | undefined
}

/** Timers that always set another would never let a run end. */
const mostAfterEnd = 10_000

class OpenCell implements AnyCell {
  declare readonly key: unknown
  declare readonly time: number
  declare state: unknown
  /** The key's id among the states. */
  declare readonly id: number
  declare private readonly cells: Cells
  /** The key's id among the timers, or -1 until they are opened. */
  schedule: number = -1
  forgotten: boolean = false

  constructor(cells: Cells, id: number, key: unknown, time: number, state: unknown) {
    this.cells = cells
    this.id = id
    this.key = key
    this.time = time
    this.state = state
  }

  emit(record: unknown): void {
    this.checkInUse()
    this.cells.emit(this.time, record)
  }

  setTimer(when: Instant): void {
    this.checkInUse()
    const { cells } = this
    const time = Math.max(eventTimeOf(when), this.time)
    if (cells.behaviour.onTimer === undefined) throw new Error("a timer was set, but there is no onTimer")
    if (cells.firing && time === this.time) throw new Error(`the timer at ${time} set one that is not later`)
    if (cells.ended && cells.behaviour.expireAfter === Infinity) cells.countAfterEnd(this.id)
    cells.timers.schedules.add(this.openSchedule(), time)
  }

  clearTimer(when?: Instant): void {
    this.checkInUse()
    const { schedules } = this.cells.timers
    if (when === undefined) schedules.removeAll(this.openSchedule())
    else schedules.remove(this.openSchedule(), eventTimeOf(when))
  }

  forget(): void {
    this.checkInUse()
    this.forgotten = true
  }

  openSchedule(): number {
    return this.schedule < 0 ? this.schedule = this.cells.timers.open(this.key) : this.schedule
  }

  private checkInUse(): void {
    if (this.cells.current !== this) throw new Error("a cell was used after the call that it was passed to")
  }
}

export class Cells implements KeyedLogic {
  readonly behaviour: Behaviour
  readonly timers: Timers
  emit: Emit = () => {}
  current: OpenCell | undefined = undefined
  firing: boolean = false
  ended: boolean = false
  private readonly states: Operator.Table<unknown, unknown>
  /** By id, how many timers its timers have set since the last record of all. */
  private readonly afterEnd: Map<number, number> = new Map()

  constructor(behaviour: Behaviour, context: Operator.Context<number>) {
    this.behaviour = behaviour
    this.states = statesTable<Schedule>(context, behaviour, {
      name: "cells",
      fields: scheduleFields,
      restore: (key, schedule) => this.timers.schedules.mergePartial(this.timers.open(key), schedule)
    })
    this.timers = new Timers(context, behaviour.keySchema, behaviour.meaning)
  }

  isDue(time: number): boolean {
    return this.timers.isDue(time)
  }

  apply({ key, record, time }: KeyedRecord): void {
    const { behaviour, states } = this
    const known = states.size
    const id = states.add(key)
    const canonical = states.keyAt(id)
    const state = states.size > known ? behaviour.initial(canonical) : states.get(id)
    const cell = this.current = new OpenCell(this, id, canonical, time, state)
    if (behaviour.expireAfter < Infinity) {
      const schedule = cell.openSchedule()
      this.timers.schedules.expiries[schedule] = time + behaviour.expireAfter
    }
    behaviour.onRecord(cell, record)
    this.settle(cell)
  }

  /** A timer fires before an expiry of the same time. */
  fire(): void {
    const { states, timers, timers: { earliest: time, schedules } } = this
    const schedule = timers.openEarliest()
    if (schedule < 0) return
    const rings = schedules.earliest(schedule) === time
    if (!rings && schedules.expiries[schedule] > time) return timers.settle(schedule)
    const id = states.add(timers.table.keyAt(schedule))
    const cell = this.current = new OpenCell(this, id, states.keyAt(id), time, states.get(id))
    cell.schedule = schedule
    if (rings) {
      schedules.remove(schedule, time)
      this.firing = true
      this.behaviour.onTimer?.(cell)
      this.firing = false
    }
    if (schedules.expiries[schedule] <= time) cell.forgotten = true
    this.settle(cell)
  }

  countAfterEnd(id: number): void {
    const count = (this.afterEnd.get(id) ?? 0) + 1
    if (count <= mostAfterEnd) return void this.afterEnd.set(id, count)
    throw new Error(
      `a key's timers have set ${mostAfterEnd} more since the input ended; stop setting them, or give expireAfter`
    )
  }

  private settle(cell: OpenCell): void {
    const { states, timers } = this
    this.current = undefined
    if (!cell.forgotten) states.set(cell.id, cell.state)
    else {
      if (timers.table.size > 0) timers.schedules.reset(cell.openSchedule())
      states.remove(cell.id)
    }
    if (cell.schedule >= 0) timers.settle(cell.schedule)
  }
}
