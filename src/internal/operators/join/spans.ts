/**
 * The open spans of `Join.during`, in arrays. A span's number is the entry of its left record, and its group.
 *
 * A right record is tried against all the linked spans of its key. While a key has few spans they are all linked, so its
 * records can be added in any order. A key with more is crowded: its further spans are linked only when they start, and
 * its records must come in order of time, so that each meets hardly any span that it is not in.
 */
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../../Aggregate.ts"
import type * as Operator from "../../../Operator.ts"
import { gatherF64, gatherValues } from "../../container/index.ts"
import { withRoom } from "../../state/index.ts"
import type { KeyedRecord } from "../record/index.ts"

/** A batch of right records. */
export interface RightColumns {
  readonly keys: ArrayLike<unknown>
  readonly times: Float64Array
  readonly columns: Aggregate.Batch
}

/** What is stored of a span that has a right record. Its left record is stored apart, as that does not change. */
export interface FilledSpan {
  readonly start: number
  readonly end: number
  readonly state: unknown
}

/** Records that are still to be added, each with its span. */
export interface Matches {
  readonly spans: Array<number>
  readonly records: Array<unknown>
}

const none = -1
const gatheredAtOnce = 2048
const fewSpans = 32

export class Spans implements Operator.Accumulators<ReadonlyArray<FilledSpan>> {
  readonly results: Aggregate.Table<unknown>
  /** By span. */
  starts: Float64Array = new Float64Array(0)
  ends: Float64Array = new Float64Array(0)
  /** 1 once it has a right record. */
  filled: Uint8Array = new Uint8Array(0)
  private owners: Int32Array = new Int32Array(0)
  private next: Int32Array = new Int32Array(0)
  private previous: Int32Array = new Int32Array(0)
  /** By the id of each key. A linked span adds 1 to its key's load, and any other more than `fewSpans`. */
  private firsts: Int32Array = new Int32Array(0)
  private loads: Float64Array = new Float64Array(0)
  /**
   * Most keys have one span, which a record then finds in one place: by the id of its key plus one, that span's start, end
   * and number. The number is `none` for a key that has had several, and the place of no key holds no time.
   */
  private soles: Float64Array = new Float64Array(3)
  private readonly keys: Operator.Table<unknown, ReadonlyArray<FilledSpan>>
  /** By the id of each key, and then by start and end. Spans that share all three hold the same records. */
  private readonly restored: Map<number, Map<string, { readonly state: unknown; used: boolean }>> = new Map()
  private ids: Int32Array = new Int32Array(0)
  /** The matches that are still to be added: each one's row of the batch, and its span. */
  private readonly rows: Uint32Array = new Uint32Array(gatheredAtOnce)
  private readonly groups: Int32Array = new Int32Array(gatheredAtOnce)
  /** The rows among those last tried whose keys have had several spans. */
  private readonly others: Uint32Array = new Uint32Array(gatheredAtOnce)
  private otherCount: number = 0
  private readonly numbers: ReadonlyArray<Float64Array>

  constructor(
    context: Operator.Context<number>,
    key: Schema.Schema<unknown>,
    plan: Aggregate.Plan<unknown, unknown>,
    meaning: Readonly<Record<string, string>>
  ) {
    const value = Schema.Array(Schema.Struct({ start: Schema.Number, end: Schema.Number, state: plan.partial }))
    this.results = plan.table()
    this.numbers = plan.columns.map(() => new Float64Array(gatheredAtOnce))
    this.keys = context.table({ name: "results", meaning, aggregates: plan.aggregates, key, value, accumulators: this })
  }

  /** Makes room for the spans below `limit`. */
  reserveSpans(limit: number): void {
    if (limit <= this.starts.length) return
    this.starts = withRoom(this.starts, limit)
    const { length } = this.starts
    this.ends = withRoom(this.ends, length)
    this.filled = withRoom(this.filled, length)
    this.owners = withRoom(this.owners, length)
    this.next = withRoom(this.next, length)
    this.previous = withRoom(this.previous, length)
    this.results.reserve(length)
  }

  /** False if the span is not linked yet: `start` it when its time comes. */
  open(span: number, key: unknown, start: number, end: number): boolean {
    const id = this.owners[span] = this.keys.add(key)
    const stored = this.restored.size === 0 ? undefined : this.restored.get(id)?.get(`${start} ${end}`)
    this.starts[span] = start
    this.ends[span] = end
    this.filled[span] = 0
    if (stored !== undefined) {
      this.results.mergePartial(span, stored.state)
      this.filled[span] = 1
      stored.used = true
    }
    this.soles[3 * id + 3] = start
    this.soles[3 * id + 4] = end
    this.soles[3 * id + 5] = this.loads[id] === 0 ? span : none
    const waits = this.loads[id] >= fewSpans && stored === undefined
    this.loads[id] += 1 + fewSpans
    if (!waits) this.start(span)
    return !waits
  }

  start(span: number): void {
    const id = this.owners[span]
    const first = this.next[span] = this.firsts[id]
    if (first !== none) this.previous[first] = span
    this.previous[span] = none
    this.firsts[id] = span
    this.loads[id] -= fewSpans
  }

  /** Takes a linked span from its key. Its results stay until they are reset. */
  end(span: number): void {
    const id = this.owners[span]
    const before = this.previous[span]
    const after = this.next[span]
    this.keys.change(id)
    if (before === none) this.firsts[id] = after
    else this.next[before] = after
    if (after !== none) this.previous[after] = before
    if (--this.loads[id] === 0) this.keys.remove(id)
  }

  /** Adds each record whose time is in `[from, until)` to its spans, but gives the rows of those whose keys are crowded. */
  add({ columns, keys, times }: RightColumns, from: number, until: number): Array<number> {
    const [ids, crowded] = [this.idsOf(keys, times.length), [] as Array<number>]
    for (let row = 0; row < times.length; row += gatheredAtOnce) {
      const count = this.matchSoles(ids, times, row, Math.min(times.length, row + gatheredAtOnce), from, until)
      this.addGathered(columns, count)
      if (this.otherCount > 0) this.addToSeveral(ids, times, columns, crowded)
    }
    return crowded
  }

  /** Notes the spans that hold one record, once those that start by its time are linked. Gives how many it tried. */
  matchOne({ key, record, time }: KeyedRecord, matches: Matches): number {
    const id = this.keys.find(key)
    if (id < 0) return 0
    this.keys.change(id)
    let tried = 0
    for (let span = this.firsts[id]; span !== none; span = this.next[span], tried++) {
      if (time < this.starts[span] || time >= this.ends[span]) continue
      this.filled[span] = 1
      matches.spans.push(span)
      matches.records.push(record)
    }
    return tried
  }

  /** Takes a span's results from a version 1 checkpoint, before it is opened. */
  restore(key: unknown, span: FilledSpan): void {
    this.mergePartial(this.keys.add(key), [span])
  }

  /** Called once every restored left record has been opened. False if stored results were left without a span. */
  finishRestoring(): boolean {
    const allUsed = [...this.restored.values()].every((spans) => [...spans.values()].every(({ used }) => used))
    this.restored.clear()
    for (const id of this.keys.ids()) if (this.loads[id] === 0) this.keys.remove(id)
    return allUsed
  }

  // The rest is how the table of keys reads and restores its values.

  reserve(limit: number): void {
    const { length } = this.firsts
    this.firsts = withRoom(this.firsts, limit).fill(none, length)
    this.loads = withRoom(this.loads, limit)
    this.soles = withRoom(this.soles, 3 * limit + 3)
  }

  partial(id: number): ReadonlyArray<FilledSpan> {
    const spans: Array<FilledSpan> = []
    for (let span = this.firsts[id]; span !== none; span = this.next[span]) {
      if (this.filled[span] === 0) continue
      spans.push({ start: this.starts[span], end: this.ends[span], state: this.results.partial(span) })
    }
    return spans
  }

  mergePartial(id: number, spans: ReadonlyArray<FilledSpan>): void {
    const known = this.restored.get(id) ?? this.restored.set(id, new Map()).get(id)!
    for (const { end, start, state } of spans) known.set(`${start} ${end}`, { state, used: false })
  }

  /** A key is removed only when it has no spans. */
  reset(): void {}

  private idsOf(keys: ArrayLike<unknown>, length: number): Int32Array {
    const ids = this.ids = withRoom(this.ids, length)
    this.keys.findAll(keys, length, ids)
    this.keys.changeAll(ids, length)
    return ids
  }

  /** Gathers the matches of keys that have one span, and gives their number. The rows of other keys go in `others`. */
  private matchSoles(
    ids: Int32Array,
    times: Float64Array,
    first: number,
    last: number,
    from: number,
    until: number
  ): number {
    const { groups, others, rows, soles } = this
    let count = 0
    let otherCount = 0
    for (let row = first; row < last; row++) {
      const at = 3 * ids[row] + 3
      const time = times[row]
      const span = soles[at + 2] | 0
      if (time < from || time >= until) continue
      if (span === none) others[otherCount++] = row
      else {
        rows[count] = row
        groups[count] = span
        // Whether it is inside cannot be predicted, so it is counted and not branched on.
        count += +(time >= soles[at]) & +(time < soles[at + 1])
      }
    }
    this.otherCount = otherCount
    return count
  }

  private addToSeveral(
    ids: Int32Array,
    times: Float64Array,
    columns: Aggregate.Batch,
    crowded: Array<number>
  ): void {
    const { ends, firsts, groups, loads, next, rows, starts } = this
    let count = 0
    for (const row of this.others.subarray(0, this.otherCount)) {
      const isCrowded = loads[ids[row]] > fewSpans
      if (isCrowded) crowded.push(row)
      for (let span = isCrowded ? none : firsts[ids[row]]; span !== none; span = next[span]) {
        rows[count] = row
        groups[count] = span
        if ((count += +(times[row] >= starts[span]) & +(times[row] < ends[span])) < gatheredAtOnce) continue
        this.addGathered(columns, count)
        count = 0
      }
    }
    this.addGathered(columns, count)
  }

  private addGathered(columns: Aggregate.Batch, count: number): void {
    const { filled, groups, rows } = this
    for (let at = 0; at < count; at++) filled[groups[at]] = 1
    const gathered = columns.map((column, at) => {
      if (!(column instanceof Float64Array)) return gatherValues(column, rows, 0, count)
      return gatherF64(column, rows, 0, count, this.numbers[at])
    })
    this.results.add(groups, gathered, count)
  }
}
