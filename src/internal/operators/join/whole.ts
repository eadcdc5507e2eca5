/**
 * The join of two whole inputs. Both are held until one ends. That one is then indexed, and the other's records are looked
 * up and let go as they come, so a long input beside a short one is never held.
 *
 * A resumed run may index the other side. That changes nothing: every pair of held records is still to be given, and a held
 * record that has met one that was let go has its key among the `matched`.
 */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import { isAbsent } from "../aggregate/index.ts"
import { asRows, drive, type Emit, inRows, maxTime, type TimedStream, timeOf } from "../record/index.ts"
import { contractOf, holdingOf, type Joining, pairFields } from "./joining.ts"
import { type Both, both, other, type Side, sides } from "./sides.ts"

/** The timestamp of its results. It is not after any event time, so a window that follows may take theirs from any field. */
const startOfTime = -maxTime

interface Held {
  readonly records: ReadonlyArray<unknown>
  readonly stored: Operator.HeldRows
}

/** The records of the side that has ended, chained by key from the last to the first. */
interface Index {
  readonly side: Side
  readonly keys: Key.Index<unknown>
  readonly records: Array<unknown>
  /** By the id of a key, its last record; and by record, the one before it, or -1. */
  readonly lasts: Array<number>
  readonly previous: Array<number>
}

class WholeJoin {
  private readonly joining: Joining
  private readonly pace: Operator.Pace
  private readonly batches: Both<Operator.Batches<unknown>>
  private readonly held: Both<Array<Held>> = both(() => [])
  /** The keys that both sides have had, where an outer side needs to know. */
  private readonly matched: Operator.Table<unknown, boolean>
  /** The sides that records of the other have been let go against, in this run or one that it resumes. */
  private readonly ended: Set<Side> = new Set()
  private index: Index | undefined = undefined

  constructor(joining: Joining, context: Operator.Context<number>) {
    const { inputs, keySchema: key, meaning } = joining
    this.joining = joining
    this.pace = Operator.pace(context)
    this.batches = both((side) => {
      const { input: _, ...identity } = holdingOf(joining, side, {})
      return context.batches<unknown>({
        ...identity,
        schema: inputs[side].schema,
        placement: { key: Key.make(inputs[side].keyOf, inputs[side].keySchema) },
        restore: (records) => this.hold(side, records)
      })
    })
    const isThere = (): boolean => true
    this.matched = context.table({
      name: "matched",
      meaning,
      key,
      value: Schema.Boolean,
      initial: isThere,
      merge: isThere
    })
    context.state({
      name: "ended",
      schema: Schema.Literals(sides),
      placement: "everywhere",
      save: () => [...this.ended],
      restore: (ended) => ended.forEach((side) => this.ended.add(side))
    })
  }

  add(side: Side, records: ReadonlyArray<unknown>): void {
    if (!this.ended.has(side)) return this.hold(side, records)
    throw new Error(`the ${side} input had ended before the checkpoint, and now has more records; start afresh`)
  }

  *run(hasEnded: Both<boolean>, emit: Emit): Operator.Work<number> {
    const { held, joining: { outer } } = this
    const ended = sides.filter((side) => hasEnded[side])
    if (ended.length === 0) return startOfTime
    const isRightSmaller = ended.length === 2 && this.batches.right.size < this.batches.left.size
    const index = this.index ??= yield* this.indexOf(isRightSmaller ? "right" : ended[0])
    const give = (side: Side, own: unknown, match: unknown): void =>
      emit(startOfTime, side === "left" ? { left: own, right: match } : { left: match, right: own })
    for (const { records, stored } of held[other(index.side)].splice(0)) {
      this.ended.add(index.side)
      yield* this.probe(index, records, give)
      stored.drop()
    }
    if (ended.length < 2) return startOfTime
    for (const record of outer[index.side] ? index.records : []) {
      if (!this.isMatched(this.joining.inputs[index.side].keyOf(record))) give(index.side, record, null)
      if (this.pace.isDue()) yield
    }
    for (const { stored } of held[index.side].splice(0)) stored.drop()
    for (const id of this.matched.ids()) this.matched.remove(id)
    this.index = undefined
    return Infinity
  }

  private hold(side: Side, given: ReadonlyArray<unknown>): void {
    const records = given.slice()
    const stored = this.batches[side].add({ length: records.length, rowAt: (row) => records[row] })
    this.held[side].push({ records, stored })
  }

  private *indexOf(side: Side): Operator.Work<Index> {
    const { inputs, keySchema } = this.joining
    const index: Index = { side, keys: Key.index(keySchema), records: [], lasts: [], previous: [] }
    for (const { records } of this.held[side]) {
      for (const record of records) {
        const key = inputs[side].keyOf(record)
        const id = isAbsent(key) ? -1 : index.keys.intern(key)
        index.previous.push(id >= 0 && id < index.lasts.length ? index.lasts[id] : -1)
        if (id >= 0) index.lasts[id] = index.records.length
        index.records.push(record)
      }
      if (this.pace.isDue(records.length)) yield
    }
    return index
  }

  private *probe(
    index: Index,
    records: ReadonlyArray<unknown>,
    give: (side: Side, own: unknown, match: unknown) => void
  ): Operator.Work {
    const { joining: { inputs, outer }, pace } = this
    const side = other(index.side)
    for (const record of records) {
      const key = inputs[side].keyOf(record)
      const id = isAbsent(key) ? -1 : index.keys.find(key)
      if (id < 0 && outer[side] && !this.isMatched(key)) give(side, record, null)
      if (id >= 0 && outer[index.side]) this.matched.add(key)
      for (let at = id < 0 ? -1 : index.lasts[id]; at >= 0; at = index.previous[at]) {
        give(side, record, index.records[at])
        if (pace.isDue()) yield
      }
      if (pace.isDue()) yield
    }
  }

  private isMatched(key: unknown): boolean {
    return !isAbsent(key) && this.matched.find(key) >= 0
  }
}

export const wholeJoin = (joining: Joining): TimedStream =>
  Operator.binary(
    inRows(joining.streams.left),
    inRows(joining.streams.right),
    {
      name: joining.name,
      contracts: both((side) => contractOf(joining, side)),
      output: asRows({ schema: Schema.Struct({ ...pairFields(joining) }) })
    },
    ({ context, output, ...ports }) => {
      const join = new WholeJoin(joining, context)
      return drive(context, output, { exact: true, checked: false }, (emit) => {
        both((side) => ports[side].forEach(({ records }) => join.add(side, records)))
        return join.run(both((side) => timeOf(ports[side]) === Infinity), emit)
      })
    }
  )
