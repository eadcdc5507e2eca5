/**
 * Session windows. A record stands for the stretch from its time to a gap later, and stretches that overlap are one.
 *
 * A session is an entry of the table, labelled with how many whole gaps lie before the record that began it. Records with
 * one label are less than a gap apart, so two entries with one label and key are parts of the same session.
 */
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../../Aggregate.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import { withRoom } from "../../state/index.ts"
import { keysIn, keysOf, ownerOf, type Packer, type States, Unpacker } from "../aggregate/index.ts"
import { badTime, isTime } from "../record/index.ts"
import { type Span, Spans } from "./spans.ts"
import { type Entry, type Parts, removeEntry, type Results, type Store } from "./store.ts"

const none = -1

const pair = new Float64Array(2)

/** `Math.max` with no branch, since whether a record is its session's latest cannot be predicted. */
const later = (a: number, b: number): number => {
  pair[0] = a
  pair[1] = b
  return pair[+(b > a)]
}

export class Sessions implements Store {
  readonly accumulators: Aggregate.Table<unknown>
  private readonly gap: number
  private readonly parts: Parts
  private readonly spans: Spans
  private readonly table: Operator.SectionedTable<number, unknown, Span>
  /** The keys that have sessions. */
  private readonly keys: Key.Index<unknown>
  /** By the id of each key: its last session or `none`, and if it has had two at once, all by a time in each. */
  private readonly latest: Array<number> = []
  private readonly timelines: Array<Operator.OrderedIndex<number> | undefined> = []
  private foreignKeys: Array<number> = []
  /**
   * The first session of each owned key, at an end that it once had: a key's sessions close in order, so the others need
   * no place yet. A place counts only while `placed` agrees with it.
   */
  private readonly closing: Operator.OrderedIndex<number> = Operator.orderedIndex()
  private placed: Float64Array = new Float64Array(0)
  /** Sessions that became one. Their states merge afterwards, as records of the batch may be bound for either. */
  private readonly joined: Array<{ readonly into: number; readonly from: number }> = []
  private readonly unpacker: Unpacker
  private ids: Int32Array = new Int32Array(0)

  constructor(gap: number, parts: Parts) {
    const { context, grouping, meaning } = parts
    this.gap = gap
    this.parts = parts
    this.spans = new Spans(grouping)
    this.accumulators = this.spans.aggregates
    this.unpacker = new Unpacker(grouping.plan, this.accumulators)
    this.table = context.sectionedTable({ ...this.spans.options, name: "sessions", meaning, label: Schema.Number })
    this.keys = Key.index(grouping.keySchema)
    context.onRestored(() => this.relink())
  }

  get size(): number {
    return this.table.size
  }

  add(batch: Vectors, times: Float64Array, timestamp: number): void {
    const { columns, length } = batch
    const keys = keysOf(this.parts.grouping, batch)
    const ids = this.ids = withRoom(this.ids, length)
    if (keys === undefined) ids.fill(this.keys.intern(null), 0, length)
    else this.keys.internAll(keys, length, ids)
    this.assign(keys, times, length, timestamp, ids)
    this.accumulators.add(ids, columns, length)
    this.settle(keys, ids, length)
  }

  receive(shipment: States): void {
    const [keys, { ends, starts }] = [keysIn(shipment), shipment]
    const ids = this.ids = withRoom(this.ids, keys.length)
    this.keys.internAll(keys, keys.length, ids)
    for (let i = 0; i < keys.length; i++) ids[i] = this.cover(ids[i], keys[i], starts[i], ends[i])
    this.unpacker.merge(shipment, ids)
    this.settle(keys, ids, keys.length)
  }

  /** It is linked afterwards, like any restored session. */
  mergeFormer({ end, key, start, state }: Entry): void {
    const session = this.begin(key, start)
    this.spans.aggregates.mergePartial(session, state)
    this.spans.widen(session, start, end)
  }

  openFrom(frontier: number): number {
    return frontier
  }

  resultsFrom(frontier: number): number {
    return frontier
  }

  ship(_before: number, packer: Packer): Operator.Work {
    const { foreignKeys, latest, parts: { context: { peers } }, spans: { ends, starts }, table } = this
    this.foreignKeys = []
    return this.parts.slicer.each(foreignKeys, (keyId) => {
      while (latest[keyId] !== none) {
        const session = this.firstOf(keyId)
        packer.add(ownerOf(table, session, peers), table.keyAt(session), session, starts[session], ends[session])
        this.removeFirst(keyId, session)
      }
    })
  }

  *close(frontier: number, results: Results): Operator.Work {
    const { closing } = this
    while (closing.size > 0 && closing.earliest <= frontier) {
      this.closeSome(frontier, results.final(closing.earliest))
      yield
    }
  }

  /** A session may be absorbed while this is paused, so each is looked at only in its turn. */
  preview(changed: ReadonlyArray<number>, results: Results): Operator.Work {
    const output = results.early(-Infinity)
    return this.parts.slicer.each(changed, (session) => {
      if (this.table.has(session) && this.owns(session)) output.give(this.rowOf(session, false))
    })
  }

  private closeSome(frontier: number, output: Operator.Session<unknown, unknown>): void {
    const { closing, spans: { ends }, table } = this
    for (let left = this.parts.context.batchSize; left > 0 && closing.size > 0; left--) {
      const place = closing.earliest
      if (place > frontier) return
      const session = closing.shift()
      if (this.placed[session] !== place) continue
      if (ends[session] > place) this.place(session)
      else {
        output.give(this.rowOf(session, true))
        // Sessions close in the order of their ends, so it is its key's first.
        const keyId = this.keys.find(table.keyAt(session))
        this.removeFirst(keyId, session)
        if (this.latest[keyId] !== none) this.place(this.firstOf(keyId))
      }
    }
  }

  /** Replaces the id of each record's key with its session. Most records only lengthen their key's latest. */
  private assign(
    keys: ArrayLike<unknown> | undefined,
    times: Float64Array,
    length: number,
    timestamp: number,
    ids: Int32Array
  ): void {
    const { gap, latest, spans: { ends, starts }, table } = this
    for (let i = 0; i < length; i++) {
      const time = times[i]
      if (!(time >= timestamp && isTime(time))) throw badTime(time, timestamp)
      const keyId = ids[i]
      const session = keyId < latest.length ? latest[keyId] : none
      if (session !== none && time >= starts[session] && time < ends[session]) {
        table.change(session)
        ends[session] = later(ends[session], time + gap)
        ids[i] = session
      } else ids[i] = this.cover(keyId, keys === undefined ? null : keys[i], time, time + gap)
    }
  }

  /** The session that covers a stretch, ready to change. */
  private cover(keyId: number, key: unknown, start: number, end: number): number {
    const found = this.join(keyId, start, end)
    if (found !== none) return found
    const session = this.begin(key, start)
    this.spans.widen(session, start, end)
    this.link(keyId, session)
    return session
  }

  private begin(key: unknown, start: number): number {
    return this.table.section(Math.floor(Math.floor(start) / this.gap)).add(key)
  }

  /** Makes one session of a stretch and all that overlap it. Gives `none`, having done nothing, if none does. */
  private join(keyId: number, start: number, end: number): number {
    const { latest, spans, spans: { ends, starts }, table } = this
    const last = latest[keyId] ?? none
    if (last === none || ends[last] <= start) return none
    const cursor = this.timelines[keyId]?.upTo(start)
    if (cursor !== undefined && (cursor.done || ends[cursor.value] <= start)) cursor.next()
    const into = cursor?.value ?? last
    if (starts[into] >= end) return none
    table.change(into)
    spans.widen(into, start, end)
    if (cursor === undefined) return into
    for (cursor.next(); !cursor.done && starts[cursor.value] < end; cursor.remove()) {
      const from = cursor.value
      spans.widen(into, start, ends[from])
      this.joined.push({ into, from })
      if (from === last) latest[keyId] = into
    }
    return into
  }

  /** Enters a session that overlaps no other of its key's. */
  private link(keyId: number, session: number): void {
    const { latest, spans: { starts }, timelines } = this
    while (latest.length <= keyId) {
      latest.push(none)
      timelines.push(undefined)
    }
    const last = latest[keyId]
    if (last === none || starts[session] < starts[this.firstOf(keyId)]) {
      if (this.owns(session)) this.place(session)
      else if (last === none) this.foreignKeys.push(keyId)
    }
    if (last === none || starts[session] > starts[last]) latest[keyId] = session
    if (last === none) return
    const timeline = timelines[keyId] ??= Operator.orderedIndex()
    if (timeline.size === 0) timeline.insert(starts[last], last)
    timeline.insert(starts[session], session)
  }

  /** Restored sessions of one key overlap if they come from different workers. */
  private relink(): void {
    const { spans: { ends, starts }, table } = this
    for (const section of table.sections()) {
      for (const session of section.ids()) {
        const keyId = this.keys.intern(table.keyAt(session))
        const into = this.join(keyId, starts[session], ends[session])
        if (into === none) this.link(keyId, session)
        else this.joined.push({ into, from: session })
      }
    }
    this.mergeJoined()
  }

  private firstOf(keyId: number): number {
    return this.timelines[keyId]?.first() ?? this.latest[keyId]
  }

  private place(session: number): void {
    this.placed = withRoom(this.placed, session + 1)
    this.closing.insert(this.placed[session] = this.spans.ends[session], session)
  }

  private removeFirst(keyId: number, session: number): void {
    this.timelines[keyId]?.shift()
    this.remove(session)
    if (session !== this.latest[keyId]) return
    this.keys.remove(this.keys.keyAt(keyId))
    this.latest[keyId] = none
    this.timelines[keyId] = undefined
  }

  private remove(session: number): void {
    if (session < this.placed.length) this.placed[session] = NaN
    removeEntry(this.table, session)
  }

  /** Ends the adding of a batch to these sessions. */
  private settle(keys: ArrayLike<unknown> | undefined, ids: Int32Array, length: number): void {
    // The table picks one of equal keys by rule, so it is shown all that a session has.
    if (this.parts.grouping.hasZones) { for (let i = 0; i < length; i++) this.table.sectionAt(ids[i]).add(keys![i]) }
    this.parts.changes?.noteAll(ids, length)
    this.mergeJoined()
  }

  private mergeJoined(): void {
    const { joined, spans: { aggregates } } = this
    if (joined.length === 0) return
    for (const { from, into } of joined) {
      aggregates.merge(into, aggregates, from)
      if (this.parts.grouping.hasZones) this.table.sectionAt(into).add(this.table.keyAt(from))
      this.remove(from)
    }
    joined.length = 0
  }

  private owns(session: number): boolean {
    const { peers, worker } = this.parts.context
    return peers === 1 || ownerOf(this.table, session, peers) === worker
  }

  private rowOf(session: number, final: boolean): unknown {
    const { aggregates, ends, starts } = this.spans
    // Adding zero turns -0 into 0, which could otherwise depend on which of them came first.
    const header = { start: starts[session] + 0, end: ends[session], final }
    return this.parts.grouping.row(this.table.keyAt(session), aggregates, session, header)
  }
}
