/** The as-of join. Both sides are taken in order of time, the right first, so each key needs only its latest version. */
import * as Schema from "effect/Schema"
import * as Operator from "../../../Operator.ts"
import { exactOrderOf, shapeOf } from "../../value/index.ts"
import { isAbsent } from "../aggregate/index.ts"
import {
  type Emit,
  formerRecords,
  inRows,
  type KeyedRecord,
  timedAt,
  type TimedBatch,
  type TimedRecord,
  type TimedStream,
  WaitingRecords
} from "../record/index.ts"
import { holdingOf, joined, type Joining, type Matcher, pairFields } from "./joining.ts"
import { type Both, both, type Side } from "./sides.ts"

class Versions implements Matcher {
  private readonly outer: boolean
  private readonly within: number
  private readonly later: (a: TimedRecord, b: TimedRecord) => TimedRecord
  private readonly waiting: Both<WaitingRecords>
  private readonly latest: Operator.Table<unknown, TimedRecord>
  /** The id of each key, once, at the time of a version that it has had. */
  private readonly aging: Operator.OrderedIndex<number>
  private readonly pace: Operator.Pace

  constructor(joining: Joining, within: number, context: Operator.Context<number>) {
    const holdings = both((side) => holdingOf(joining, side, { within: `${within} ms` }))
    const { input, meaning, replicated } = holdings.right
    const order = exactOrderOf(shapeOf(input.schema))
    this.outer = joining.outer.left
    this.within = within
    this.later = (a, b) => (a.time - b.time || order(a.record, b.record)) >= 0 ? a : b
    this.pace = Operator.pace(context)
    this.waiting = both((side) => {
      formerRecords(context, { ...holdings[side], name: side }, {}, (batch) => this.add(side, batch))
      return new WaitingRecords(context, holdings[side])
    })
    const value = Schema.Struct({ time: Schema.Number, record: input.schema })
    const key = joining.keySchema
    this.latest = context.table({ name: "versions", meaning, key, value, merge: this.later, replicated })
    this.aging = context.orderedIndex()
    formerRecords(context, { ...holdings.right, name: `versions within ${within} ms` }, {}, (batch) => {
      batch.times.forEach((_, row) => this.update(batch.keys[row], timedAt(batch, row)))
    })
    context.onRestored(() => {
      while (this.aging.size > 0) this.aging.shift()
      if (within < Infinity) this.latest.ids().forEach((id) => this.aging.insert(this.latest.get(id).time, id))
    })
  }

  add(side: Side, batch: TimedBatch): void {
    this.waiting[side].push(batch)
  }

  *run(frontiers: Both<number>, emit: Emit): Operator.Work<number> {
    const frontier = Math.min(frontiers.left, frontiers.right)
    while (!this.takeBefore(frontier, emit)) yield
    while (frontier - this.aging.earliest > this.within) {
      const id = this.aging.shift()
      const { time } = this.latest.get(id)
      if (frontier - time > this.within) this.latest.remove(id)
      else this.aging.insert(time, id)
      if (this.pace.isDue()) yield
    }
    return Math.min(frontiers.left, this.waiting.left.earliest)
  }

  /** False if it stopped to offer a pause. */
  private takeBefore(frontier: number, emit: Emit): boolean {
    const { left, right } = this.waiting
    while (Math.min(left.earliest, right.earliest) < frontier) {
      if (right.earliest > left.earliest) this.enrich(left.take(), emit)
      else {
        const { key, record, time } = right.take()
        this.update(key, { time, record })
      }
      if (this.pace.isDue()) return false
    }
    return true
  }

  private update(key: unknown, version: TimedRecord): void {
    if (isAbsent(key)) return
    const { latest } = this
    const known = latest.size
    const id = latest.add(key)
    latest.set(id, latest.size > known ? version : this.later(latest.get(id), version))
    if (latest.size > known && this.within < Infinity) this.aging.insert(version.time, id)
  }

  private enrich({ key, record, time }: KeyedRecord, emit: Emit): void {
    const id = isAbsent(key) ? -1 : this.latest.find(key)
    const version = id < 0 ? undefined : this.latest.get(id)
    const matches = version !== undefined && time - version.time <= this.within
    if (matches || this.outer) emit(time, { time, left: record, right: matches ? version.record : null })
  }
}

export const asOfJoin = (joining: Joining, within: number): TimedStream =>
  joined(
    { ...joining, streams: both((side) => inRows(joining.streams[side])) },
    {
      format: { schema: Schema.Struct({ time: Schema.Number, ...pairFields(joining) }), eventTime: "time" },
      exact: joining.inputs.left.timeOf === undefined
    },
    (context) => new Versions(joining, within, context)
  )
