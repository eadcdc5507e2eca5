/**
 * Pairs the records of one window. Its smaller side is indexed by row number, and the keys of the larger are looked up,
 * so a record that is in no result is never built.
 */
import type * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import type * as Operator from "../../../Operator.ts"
import { youngArray } from "../../container/index.ts"
import { withRoom } from "../../state/index.ts"
import { isAbsent } from "../aggregate/index.ts"
import type { Emit, TimedBatch } from "../record/index.ts"
import { type Both, other } from "./sides.ts"
import { keysOf, lengthOf, narrowed, type Slice } from "./slices.ts"

export interface Window extends Both<ReadonlyArray<Slice>> {
  readonly start: number
  readonly end: number
}

type Give = (indexed: unknown, probing: unknown) => void

const sizeOf = (slices: ReadonlyArray<Slice>): number => slices.reduce((size, slice) => size + lengthOf(slice), 0)

const none = -1

/** In place of a record that has not been built, as it has matched nothing. */
const unmatched = Symbol("unmatched")

export class Pairing {
  private readonly outer: Both<boolean>
  private readonly pace: Operator.Pace
  private readonly keys: Key.Index<unknown>
  /** The least and greatest of the indexed keys that are numbers. */
  private low: number = Infinity
  private high: number = -Infinity
  /** By entry, which is an indexed row: where it is, its record once that is built, and the next entry of its key. */
  private batches: Array<TimedBatch> = youngArray()
  private rows: Int32Array = new Int32Array(0)
  private records: Array<unknown> = youngArray()
  private next: Int32Array = new Int32Array(0)
  /** By the id of each key. */
  private firsts: Int32Array = new Int32Array(0)
  private lasts: Int32Array = new Int32Array(0)
  /** For each row of the probing slice, the id of its key or -1. */
  private ids: Int32Array = new Int32Array(0)
  /** The entry that the probing row goes on from, if it was paused among its matches. */
  private resumed: number = none

  constructor(keySchema: Schema.Schema<unknown>, outer: Both<boolean>, pace: Operator.Pace) {
    this.outer = outer
    this.pace = pace
    this.keys = Key.index(keySchema)
  }

  *pair(window: Window, emit: Emit): Operator.Work {
    const { end, start } = window
    const [outer, pace] = [this.outer, this.pace]
    const indexed = sizeOf(window.left) <= sizeOf(window.right) ? "left" : "right"
    const probing = other(indexed)
    const give: Give = indexed === "left"
      ? (left, right) => emit(start, { start, end, left, right })
      : (right, left) => emit(start, { start, end, left, right })
    for (const slice of window[indexed]) {
      this.index(window, slice, outer[indexed])
      if (pace.isDue(lengthOf(slice))) yield
    }
    for (const whole of window[probing]) {
      const slice = outer[probing] ? whole : narrowed(whole, this.low, this.high)
      this.keys.findAll(keysOf(slice), lengthOf(slice), this.ids = withRoom(this.ids, lengthOf(slice)))
      for (let at = 0; (at = this.probe(window, slice, at, outer[probing], give)) < lengthOf(slice);) yield
      if (pace.isDue(lengthOf(slice))) yield
    }
    for (let entry = 0; outer[indexed] && entry < this.batches.length; entry++) {
      if (this.records[entry] === unmatched) give(this.batches[entry].resultAt(this.rows[entry]), null)
      if (pace.isDue()) yield
    }
    this.clear()
  }

  /** A row whose key is absent is an entry of no key, if it is to be a result. */
  private index({ end, start }: Window, slice: Slice, outer: boolean): void {
    const [{ batch, batch: { keys, times }, rows }, length] = [slice, lengthOf(slice)]
    this.reserve(this.batches.length + length)
    for (let at = 0; at < length; at++) {
      const row = rows === undefined ? at : rows[at]
      const key = keys[row]
      if (!(times[row] >= start && times[row] < end) || (!outer && isAbsent(key))) continue
      const entry = this.batches.push(batch) - 1
      this.records.push(unmatched)
      this.rows[entry] = row
      this.next[entry] = none
      if (outer && isAbsent(key)) continue
      if (typeof key === "number" && key < this.low) this.low = key
      if (typeof key === "number" && key > this.high) this.high = key
      const known = this.keys.size
      const id = this.keys.intern(key)
      if (id === known) this.firsts[id] = entry
      else this.next[this.lasts[id]] = entry
      this.lasts[id] = entry
    }
  }

  /** Stops early to offer a pause, and gives the position to go on from. */
  private probe({ end, start }: Window, slice: Slice, from: number, outer: boolean, give: Give): number {
    const [{ batch, rows }, length, { ids, next, records }] = [slice, lengthOf(slice), this]
    for (let at = from; at < length; at++) {
      if (ids[at] < 0 && !outer) continue
      const row = rows === undefined ? at : rows[at]
      if (!(batch.times[row] >= start && batch.times[row] < end)) continue
      const own = batch.resultAt(row)
      if (ids[at] < 0) {
        give(null, own)
        continue
      }
      let entry = this.resumed === none ? this.firsts[ids[at]] : this.resumed
      this.resumed = none
      while (entry !== none) {
        if (records[entry] === unmatched) records[entry] = this.batches[entry].resultAt(this.rows[entry])
        give(records[entry], own)
        entry = next[entry]
        if (!this.pace.isDue()) continue
        this.resumed = entry
        return entry === none ? at + 1 : at
      }
    }
    return length
  }

  private reserve(entries: number): void {
    this.rows = withRoom(this.rows, entries)
    this.next = withRoom(this.next, entries)
    this.firsts = withRoom(this.firsts, entries)
    this.lasts = withRoom(this.lasts, entries)
  }

  private clear(): void {
    this.keys.clear()
    this.batches = youngArray()
    this.records = youngArray()
    this.low = Infinity
    this.high = -Infinity
  }
}
