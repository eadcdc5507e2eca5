/** Tumbling and sliding windows. A record is added to one pane, and each window merges the panes that it covers. */
import type * as Aggregate from "../../../Aggregate.ts"
import * as Key from "../../../Key.ts"
import type { Session } from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import { badTime } from "../record/eventTimes.ts"
import type { Grid } from "../record/grid.ts"
import { isTime } from "../record/millis.ts"
import { allBetween } from "../record/survey.ts"
import { type Emitter, type Entry, keysOf, type Parts, type Store } from "./stages.ts"

interface Pane {
  readonly start: number
  readonly end: number
  /** The start of the first window that it counts for. Restored state leaves out those that have had it already. */
  readonly from: number
  readonly keys: Key.Index<unknown>
  /** By the id of each key, or `none` for an id that is not in use. */
  readonly groups: Array<number>
  /** The ids of the keys that other workers own. */
  readonly foreign: Array<number>
}

const none = -1
const cacheSize = 128
const mostSpare = 4

/** Within one batch, by the low bits of a key: the key, its pane's start and end, and its group there. */
const recalledKeys = 1024
const recalled = new Float64Array(4 * recalledKeys)
const leastToRecall = 512

/** An entry's `start` is its pane's `from`, and its `end` says which pane that is. */
export class Panes implements Store {
  private readonly grid: Grid
  private readonly parts: Parts
  /** Sorted by start and then `from`. Those before `head` are gone. */
  private panes: Array<Pane> = []
  private head: number = 0
  /** Every window that starts before this has closed. */
  private next: number = -Infinity
  /** Guesses by time, so that a batch whose disorder alternates between panes costs no search and no wrong branches. */
  private readonly cache: Array<Pane | undefined> = Array.from({ length: cacheSize }, () => undefined)
  /** Slots of the cache for each millisecond. */
  private readonly scale: number
  private readonly spare: Array<Key.Index<unknown>> = []
  private readonly merged: { readonly keys: Key.Index<unknown>; readonly table: Aggregate.Table<unknown> }

  constructor(grid: Grid, parts: Parts) {
    this.grid = grid
    this.parts = parts
    this.scale = (grid.size % grid.slide === 0 ? 1 : 16) / grid.slide
    this.merged = { keys: Key.index(parts.grouping.keySchema), table: parts.grouping.plan.table() }
  }

  add(batch: Vectors, times: Float64Array, timestamp: number): void {
    const { accumulators, grouping } = this.parts
    const { length } = batch
    const keys = keysOf(grouping, batch)
    const only = keys === undefined ? this.onlyPane(times, length, timestamp) : undefined
    if (only !== undefined) return accumulators.addTo(this.groupOf(only, null), batch.columns, length)
    const groups = accumulators.groupsFor(length)
    if (keys === undefined) this.assignRuns(times, length, timestamp, groups)
    else this.assign(keys, times, length, timestamp, groups)
    accumulators.add(groups, batch.columns, length)
  }

  merge({ end, key, start, state }: Entry): void {
    const pane = this.paneAt(this.grid.paneStart(end - 1), start)
    this.parts.accumulators.mergePartial(this.groupOf(pane, key), state)
  }

  openFrom(frontier: number): number {
    return isTime(frontier) ? this.grid.paneStart(frontier) : frontier
  }

  resultsFrom(frontier: number): number {
    return isTime(frontier) ? this.grid.firstWindow(frontier) : frontier - this.grid.size
  }

  ship(before: number, session: Session<Entry, unknown>): void {
    const { accumulators } = this.parts
    for (let at = this.head; at < this.panes.length && this.panes[at].start < before; at++) {
      const { end, foreign, from, groups, keys } = this.panes[at]
      for (const id of foreign) {
        const key = keys.keyAt(id)
        session.give({ key, start: from, end, state: accumulators.table.partial(groups[id]) })
        accumulators.release(groups[id])
        groups[id] = none
        keys.remove(key)
      }
      foreign.length = 0
    }
  }

  close(frontier: number, emit: Emitter): boolean {
    const { grid } = this
    if (this.head === this.panes.length) return false
    const start = Math.max(this.next, grid.firstWindow(this.panes[this.head].start))
    const header = { start, end: start + grid.size, final: true }
    if (header.end > frontier) return false
    const panes = this.panesOf(start)
    if (panes.length === 1) this.emitPane(panes[0], header, emit(start))
    else {
      for (const pane of panes) this.mergePane(pane, true)
      this.emitMerged(header, emit(start))
    }
    this.next = start + grid.slide
    this.dropBefore(this.next)
    return true
  }

  preview(emit: Emitter): void {
    const { grid, merged, parts: { accumulators, isForeign } } = this
    let start = this.next
    for (const changed of this.panes.slice(this.head)) {
      if (!changed.groups.some((group) => accumulators.hasChanged(group))) continue
      for (start = Math.max(start, changed.from); start <= changed.start; start += grid.slide) {
        const panes = this.panesOf(start)
        for (const { groups, keys } of panes) {
          keys.forEach((key, id) => {
            if (accumulators.hasChanged(groups[id]) && !isForeign(key)) merged.keys.intern(key)
          })
        }
        for (const pane of panes) this.mergePane(pane, false)
        this.emitMerged({ start, end: start + grid.size, final: false }, emit(start))
      }
    }
  }

  *save(): Iterable<Entry> {
    const { table } = this.parts.accumulators
    for (const { end, from, groups, keys } of this.panes.slice(this.head)) {
      const start = Math.max(from, this.next)
      for (const [id, group] of groups.entries()) {
        if (group !== none) yield { key: keys.keyAt(id), start, end, state: table.partial(group) }
      }
    }
  }

  /** The pane that holds all of these times, unless one is outside it or past its last whole millisecond. */
  private onlyPane(times: Float64Array, length: number, timestamp: number): Pane | undefined {
    const pane = this.cached(times[0], timestamp)
    return allBetween(times, 0, length, pane.start, pane.end - 1) ? pane : undefined
  }

  /** Without keys, a pane has one group. */
  private assignRuns(times: Float64Array, length: number, timestamp: number, groups: Int32Array): void {
    for (let i = 0; i < length;) {
      const pane = this.cached(times[i], timestamp)
      const { end, start } = pane
      const group = pane.keys.size > 0 ? pane.groups[0] : this.groupOf(pane, null)
      do groups[i] = group
      while (++i < length && times[i] >= start && times[i] < end)
    }
  }

  private assign(
    keys: ArrayLike<unknown>,
    times: Float64Array,
    length: number,
    timestamp: number,
    groups: Int32Array
  ): void {
    if (keys instanceof Float64Array && length >= leastToRecall) {
      return this.assignNumbers(keys, times, length, timestamp, groups)
    }
    for (let i = 0; i < length; i++) groups[i] = this.groupOf(this.cached(times[i], timestamp), keys[i])
  }

  /** Numeric keys are mostly ids, close together and often repeated, so their low bits find the last answer. */
  private assignNumbers(
    keys: Float64Array,
    times: Float64Array,
    length: number,
    timestamp: number,
    groups: Int32Array
  ): void {
    recalled.fill(NaN)
    for (let i = 0; i < length; i++) {
      const key = keys[i]
      const time = times[i]
      const at = 4 * (key & recalledKeys - 1)
      if (!(recalled[at] === key && time >= recalled[at + 1] && time < recalled[at + 2])) {
        const pane = this.cached(time, timestamp)
        recalled[at + 3] = this.groupOf(pane, key)
        recalled[at] = key
        recalled[at + 1] = pane.start
        recalled[at + 2] = pane.end
      }
      groups[i] = recalled[at + 3]
    }
  }

  private cached(time: number, timestamp: number): Pane {
    const slot = Math.floor((time - this.grid.offset) * this.scale) & cacheSize - 1
    const pane = this.cache[slot]
    if (pane !== undefined && time >= pane.start && time < pane.end && pane.end > timestamp) return pane
    return this.cache[slot] = this.paneOf(time, timestamp)
  }

  private groupOf(pane: Pane, key: unknown): number {
    const id = pane.keys.intern(key)
    const group = id < pane.groups.length ? pane.groups[id] : none
    return group !== none ? group : this.begin(pane, id, key)
  }

  private begin(pane: Pane, id: number, key: unknown): number {
    if (this.parts.isForeign(key)) pane.foreign.push(id)
    return pane.groups[id] = this.parts.accumulators.acquire()
  }

  private paneOf(time: number, timestamp: number): Pane {
    const { grid } = this
    if (!isTime(time) || grid.paneEnd(time) <= timestamp) throw badTime(time, timestamp)
    return this.paneAt(grid.paneStart(time), grid.firstWindow(time))
  }

  /** The index of the first pane that is not before this one. */
  private search(start: number, from: number): number {
    let [low, high] = [this.head, this.panes.length]
    while (low < high) {
      const middle = low + high >>> 1
      const pane = this.panes[middle]
      if (pane.start < start || (pane.start === start && pane.from < from)) low = middle + 1
      else high = middle
    }
    return low
  }

  private paneAt(start: number, from: number): Pane {
    const at = this.search(start, from)
    const found = this.panes.at(at)
    if (found?.start === start && found.from === from) return found
    const keys = this.spare.pop() ?? Key.index(this.parts.grouping.keySchema)
    const pane = { start, end: this.grid.paneEnd(start), from, keys, groups: [], foreign: [] }
    this.panes.splice(at, 0, pane)
    return pane
  }

  private panesOf(window: number): Array<Pane> {
    return this.panes.slice(this.search(window, -Infinity), this.search(window + this.grid.size, -Infinity))
      .filter((pane) => pane.from <= window)
  }

  /** Merges all of a pane's keys, or only those that `merged` has already. */
  private mergePane({ groups, keys }: Pane, all: boolean): void {
    const { merged, parts: { accumulators } } = this
    merged.table.reserve(merged.keys.limit + keys.size)
    for (let id = 0; id < groups.length; id++) {
      if (groups[id] === none) continue
      const target = all ? merged.keys.intern(keys.keyAt(id)) : merged.keys.find(keys.keyAt(id))
      if (target !== none) merged.table.merge(target, accumulators.table, groups[id])
    }
  }

  private emitPane({ groups, keys }: Pane, header: Record<string, unknown>, session: Session<unknown, unknown>): void {
    const { accumulators: { table }, grouping: { row } } = this.parts
    for (let id = 0; id < groups.length; id++) {
      if (groups[id] !== none) session.give(row(keys.keyAt(id), table, groups[id], header))
    }
  }

  private emitMerged(header: Record<string, unknown>, session: Session<unknown, unknown>): void {
    const { keys, table } = this.merged
    const { row } = this.parts.grouping
    for (let id = 0; id < keys.limit; id++) session.give(row(keys.keyAt(id), table, id, header))
    keys.clear()
    table.clear()
  }

  private dropBefore(time: number): void {
    while (this.head < this.panes.length && this.panes[this.head].start < time) {
      const { groups, keys } = this.panes[this.head++]
      for (const group of groups) if (group !== none) this.parts.accumulators.release(group)
      keys.clear()
      if (this.spare.length < mostSpare) this.spare.push(keys)
    }
    this.cache.fill(undefined)
    if (2 * this.head < this.panes.length) return
    this.panes = this.panes.slice(this.head)
    this.head = 0
  }
}
