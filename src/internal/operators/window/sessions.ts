/**
 * Session windows. A record stands for the stretch from its time to a gap later, and stretches that overlap are one.
 *
 * A session's id is its group. It has one place in the heap, at an end that it once had, and its group is reused only
 * after that place has come up.
 */
import * as Key from "../../../Key.ts"
import type { Session } from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import { badTime } from "../record/eventTimes.ts"
import { Heap } from "../record/heap.ts"
import { isTime } from "../record/millis.ts"
import { type Emitter, type Entry, keysOf, type Parts, type Store } from "./stages.ts"

/** In place of the key of a session that has been absorbed or sent away. */
const gone = -1
const closedAtOnce = 1024

const pair = new Float64Array(2)

/** `Math.max` with no branch, since whether a record is its session's latest cannot be predicted. */
const later = (a: number, b: number): number => {
  pair[0] = a
  pair[1] = b
  return pair[+(b > a)]
}

export class Sessions implements Store {
  private readonly gap: number
  private readonly parts: Parts
  private readonly keys: Key.Index<unknown>
  /** By the id of each key: its sessions, earliest first. Empty for an id that is not in use. */
  private readonly lists: Array<Array<number>> = []
  /** The last of each list, or `gone`. */
  private readonly latest: Array<number> = []
  private readonly foreign: Array<number> = []
  /** By session. */
  private readonly starts: Array<number> = []
  private readonly ends: Array<number> = []
  private readonly owners: Array<number> = []
  private readonly closing: Heap<number> = new Heap()
  /** Sessions that became one. Their states merge afterwards, as records of the batch may be bound for either. */
  private readonly joined: Array<{ readonly into: number; readonly from: number }> = []

  constructor(gap: number, parts: Parts) {
    this.gap = gap
    this.parts = parts
    this.keys = Key.index(parts.grouping.keySchema)
  }

  add(batch: Vectors, times: Float64Array, timestamp: number): void {
    const { accumulators, grouping } = this.parts
    const { length } = batch
    const keys = keysOf(grouping, batch)
    const groups = accumulators.groupsFor(length)
    if (keys === undefined) groups.fill(this.keys.intern(null), 0, length)
    else this.keys.internAll(keys, length, groups)
    this.assign(times, length, timestamp, groups)
    accumulators.add(groups, batch.columns, length)
    this.mergeJoined()
  }

  merge({ end, key, start, state }: Entry): void {
    this.parts.accumulators.mergePartial(this.cover(this.keys.intern(key), start, end), state)
    this.mergeJoined()
  }

  openFrom(frontier: number): number {
    return frontier
  }

  resultsFrom(frontier: number): number {
    return frontier
  }

  ship(_before: number, output: Session<Entry, unknown>): void {
    for (const id of this.foreign) {
      for (const session of this.lists[id]) {
        output.give(this.entryOf(session))
        this.parts.accumulators.table.reset(session)
        this.owners[session] = gone
      }
      this.lists[id].length = 0
      this.forget(id)
    }
    this.foreign.length = 0
  }

  close(frontier: number, emit: Emitter): boolean {
    const { closing, ends, owners } = this
    const isDue = (): boolean => closing.all.length > 0 && closing.earliest <= frontier
    if (!isDue()) return false
    const output = emit(-Infinity)
    for (let left = closedAtOnce; left > 0 && isDue(); left--) {
      const placed = closing.earliest
      const session = closing.pop()
      const id = owners[session]
      if (id !== gone && ends[session] > placed) {
        closing.push(ends[session], session)
        continue
      }
      if (id !== gone) {
        output.give(this.rowOf(session, true))
        // Sessions close in the order of their ends, so it is its key's first.
        this.lists[id].shift()
        if (this.lists[id].length === 0) this.forget(id)
      }
      this.parts.accumulators.release(session)
    }
    return true
  }

  preview(emit: Emitter): void {
    const { accumulators, isForeign } = this.parts
    const output = emit(-Infinity)
    for (const session of this.closing.all) {
      if (this.owners[session] === gone || !accumulators.hasChanged(session)) continue
      if (!isForeign(this.keys.keyAt(this.owners[session]))) output.give(this.rowOf(session, false))
    }
  }

  *save(): Iterable<Entry> {
    for (const list of this.lists) for (const session of list) yield this.entryOf(session)
  }

  /** Replaces the id of each record's key with its session. Most records only lengthen their key's latest. */
  private assign(times: Float64Array, length: number, timestamp: number, ids: Int32Array): void {
    const { ends, gap, latest, starts } = this
    for (let i = 0; i < length; i++) {
      const time = times[i]
      if (!(time >= timestamp && isTime(time))) throw badTime(time, timestamp)
      const id = ids[i]
      const session = id < latest.length ? latest[id] : gone
      if (session !== gone && time >= starts[session] && time < ends[session]) {
        ends[session] = later(ends[session], time + gap)
        ids[i] = session
      } else ids[i] = this.cover(id, time, time + gap)
    }
  }

  private cover(id: number, start: number, end: number): number {
    const session = this.join(id, start, end)
    this.latest[id] = this.lists[id][this.lists[id].length - 1]
    return session
  }

  /** The session that covers a stretch, made by joining all that overlap it. */
  private join(id: number, start: number, end: number): number {
    const { ends, lists, starts } = this
    const list = id < lists.length ? lists[id] : lists[id] = []
    if (list.length === 0 && this.parts.isForeign(this.keys.keyAt(id))) this.foreign.push(id)
    let at = 0
    for (let high = list.length; at < high;) {
      const middle = at + high >>> 1
      if (ends[list[middle]] <= start) at = middle + 1
      else high = middle
    }
    if (at === list.length || starts[list[at]] >= end) return this.begin(id, at, start, end)
    const session = list[at]
    if (start < starts[session]) starts[session] = start
    if (end <= ends[session]) return session
    ends[session] = end
    while (at + 1 < list.length && starts[list[at + 1]] < end) {
      const [from] = list.splice(at + 1, 1)
      ends[session] = Math.max(end, ends[from])
      this.owners[from] = gone
      this.joined.push({ into: session, from })
    }
    return session
  }

  private begin(id: number, at: number, start: number, end: number): number {
    const session = this.parts.accumulators.acquire()
    const list = this.lists[id]
    this.starts[session] = start
    this.ends[session] = end
    this.owners[session] = id
    if (at === list.length) list.push(session)
    else list.splice(at, 0, session)
    this.closing.push(end, session)
    return session
  }

  private forget(id: number): void {
    this.keys.remove(this.keys.keyAt(id))
    this.latest[id] = gone
  }

  private mergeJoined(): void {
    const { table } = this.parts.accumulators
    if (this.joined.length === 0) return
    for (const { from, into } of this.joined) table.merge(into, table, from)
    this.joined.length = 0
  }

  private entryOf(session: number): Entry {
    const state = this.parts.accumulators.table.partial(session)
    return { key: this.keys.keyAt(this.owners[session]), start: this.starts[session], end: this.ends[session], state }
  }

  private rowOf(session: number, final: boolean): unknown {
    const { accumulators, grouping } = this.parts
    // Adding zero turns -0 into 0, which could otherwise depend on which of them came first.
    const header = { start: this.starts[session] + 0, end: this.ends[session], final }
    return grouping.row(this.keys.keyAt(this.owners[session]), accumulators.table, session, header)
  }
}
