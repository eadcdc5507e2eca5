/**
 * Aggregates over spans that the left records define. Right records stay in their vectors until the left frontier has
 * passed them, when every span that can hold them is known, and no pair is ever built. Left records stay in their
 * batches until the right ones reach them, so that the open spans are few however far ahead the left input is.
 *
 * Right records that cannot be added batch by batch are queued, and added in order of time as spans start and end.
 */
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../../Aggregate.ts"
import * as Exchange from "../../../Exchange.ts"
import * as Operator from "../../../Operator.ts"
import { layoutOfSchema, recordConformerOf } from "../../container/index.ts"
import { membersOf, misfit, shapeOf } from "../../value/index.ts"
import { type AnyKey, columnOf, describeKey, type Grouping, grouping, isAbsent } from "../aggregate/index.ts"
import {
  asRows,
  drive,
  type Emit,
  eventTimes,
  expectedTime,
  fewRows,
  formerRecords,
  HeldRecords,
  inMicros,
  isTime,
  millisOf,
  readerOf,
  type Selected,
  type TimedBatch,
  type TimedStream,
  timeOf,
  TimeQueue,
  timestamp,
  WaitingRecords
} from "../record/index.ts"
import { type RightBatch, RightRecords } from "./duringRight.ts"
import { aligner, holdingOf, type Joining } from "./joining.ts"
import { routedSelection } from "./routedSelection.ts"
import type { Both } from "./sides.ts"
import { type Matches, Spans } from "./spans.ts"

interface Stored<B> {
  readonly batch: B
  readonly stored: Operator.HeldRows
}

interface Pending extends Stored<RightBatch> {
  /** How often the left frontier has fallen among its times. */
  visits: number
}

/** Each visit reads a whole batch, so after this many its other records are queued. */
const mostVisits = 16

interface Aggregation {
  readonly grouping: Grouping
  readonly rights: RightRecords
  /** How many of what `until` counts make a millisecond. */
  readonly perMilli: number
  readonly until: Aggregate.Column<unknown>
  readonly meaning: Readonly<Record<string, string>>
}

class During {
  private readonly aggregation: Aggregation
  private readonly pace: Operator.Pace
  private readonly spans: Spans
  /** Left records fit their Schema already, so only the aggregates' results are checked. */
  private readonly results: Aggregate.Table<unknown>
  private readonly lefts: HeldRecords
  /** By their least times. */
  private readonly unopened: Operator.OrderedIndex<Stored<TimedBatch>>
  /** Spans that are not linked by their starts, and all by their ends. */
  private readonly starting: Operator.OrderedIndex<number>
  private readonly ending: TimeQueue
  /** By the time from which their records are still to be added. */
  private readonly pending: Operator.OrderedIndex<Pending>
  private readonly queued: WaitingRecords

  constructor(joining: Joining, aggregation: Aggregation, context: Operator.Context<number>) {
    const { grouping: { plan }, meaning, rights } = aggregation
    const left = holdingOf(joining, "left", meaning)
    const right = { ...holdingOf(joining, "right", rights.meaning), input: rights.input }
    const restoreRight = (batch: TimedBatch): void => this.addRight(rights.withColumns(batch))
    const restored: Array<TimedBatch> = []
    this.aggregation = aggregation
    this.pace = Operator.pace(context)
    this.spans = new Spans(context, joining.keySchema, plan, left.meaning)
    const conform = recordConformerOf(layoutOfSchema(plan.schema))
    this.results = { result: (span) => conform(this.spans.results.result(span)) } as Aggregate.Table<unknown>
    this.lefts = new HeldRecords(context, left, (batch) => restored.push(batch))
    this.queued = new WaitingRecords(context, right, restoreRight)
    this.unopened = context.orderedIndex()
    this.starting = context.orderedIndex()
    this.ending = new TimeQueue(context)
    this.pending = context.orderedIndex()
    rights.declareFormer(context, restoreRight)
    formerRecords(context, { ...left, name: "left" }, {}, (batch) => restored.push(batch))
    const spanFields = { end: Schema.Number, state: Schema.Array(plan.partial) }
    formerRecords(context, { ...left, name: "spans" }, spanFields, (batch, spans) => {
      restored.push(batch)
      spans.forEach(({ end, state, time: start }, row) => {
        if (state.length > 0) this.spans.restore(batch.keys[row], { start, end, state: state[0] })
      })
    })
    context.onRestored(() => {
      for (const batch of restored.splice(0)) this.open({ batch, stored: this.lefts.whole.add(batch) })
      if (!this.spans.finishRestoring()) throw new Error("`until` now gives other ends for the spans that it stored")
    })
  }

  addLeft(batch: TimedBatch): void {
    const left = { batch, stored: this.lefts.whole.add(batch) }
    if (batch.times.length < fewRows) this.open(left)
    else this.unopened.insert(batch.least, left)
  }

  addRight(batch: RightBatch): void {
    this.pending.insert(batch.least, { batch, stored: this.queued.whole.add(batch), visits: 0 })
  }

  *run(frontiers: Both<number>, emit: Emit): Operator.Work<number> {
    const { ending, pending, unopened } = this
    const frontier = Math.min(frontiers.left, frontiers.right)
    for (;;) {
      const until = Math.min(frontier, pending.earliest)
      const reach = pending.earliest < frontiers.left ? pending.first().batch.greatest : until
      while (unopened.size > 0 && unopened.earliest <= reach) {
        if (this.pace.isDue(this.open(unopened.shift()))) yield
      }
      while (!this.sweep(until, emit)) yield
      if (!(pending.earliest < frontiers.left)) break
      if (this.pace.isDue(this.visit(frontiers.left))) yield
    }
    this.lefts.pack()
    return Math.min(frontiers.left, unopened.earliest, ending.earliest)
  }

  /** Gives the number of rows. */
  private open({ batch, stored }: Stored<TimedBatch>): number {
    const { keys, times } = batch
    const { aggregation: { perMilli, until: { field, get } }, lefts, spans } = this
    const untils = batch.numbers(field)
    const entries = lefts.hold(batch, stored)
    const [opened, ends] = [new Int32Array(entries.length), new Float64Array(entries.length)]
    let count = 0
    spans.reserveSpans(lefts.limit)
    for (let row = 0; row < entries.length; row++) {
      // Adding zero turns -0 into 0.
      const start = times[row] + 0
      const until = untils === undefined ? get(batch.recordAt(row)) : untils[row]
      const end = millisOf(until) / perMilli
      const span = entries[row]
      if (!isTime(end)) throw misfit(`\`until\` to give an event time, which is ${expectedTime}`, until)
      if (end <= start || isAbsent(keys[row])) lefts.remove(span)
      else {
        if (!spans.open(span, keys[row], start, end)) this.starting.insert(start, span)
        opened[count] = span
        ends[count++] = end
      }
    }
    this.ending.push(opened, ends, count, lefts.limit)
    return entries.length
  }

  /** Takes the earliest right batch as far as the left frontier. Gives the number of its rows. */
  private visit(frontier: number): number {
    const from = this.pending.earliest
    const pending = this.pending.shift()
    const { batch, batch: { times }, stored } = pending
    const later = this.spans.add(batch, from, frontier)
    const isLast = batch.greatest < frontier || ++pending.visits === mostVisits
    let next = Infinity
    for (let row = 0; batch.greatest >= frontier && row < times.length; row++) {
      if (times[row] < frontier) stored.remove(row)
      else if (isLast) later.push(row)
      else if (times[row] < next) next = times[row]
    }
    if (later.length > 0) this.queued.push(this.aggregation.rights.pick(batch, later))
    if (isLast) stored.drop()
    else this.pending.insert(next, pending)
    return times.length
  }

  /** Starts and ends spans up to a time, and adds the queued records before it. False if it stopped to offer a pause. */
  private sweep(until: number, emit: Emit): boolean {
    const [matches, ended]: [Matches, Array<number>] = [{ spans: [], records: [] }, []]
    const isDone = this.advance(until, matches, ended)
    const { records, spans } = matches
    if (spans.length > 0) {
      this.spans.results.add(new Int32Array(spans), this.aggregation.rights.columnsOf(records), spans.length)
    }
    for (const span of ended) this.close(span, emit)
    return isDone
  }

  /** It only notes matches and spans that have ended, so that the aggregates take all of those records at once. */
  private advance(until: number, matches: Matches, ended: Array<number>): boolean {
    const { ending, queued, spans, starting } = this
    for (let steps = 1;; steps = 1) {
      const now = Math.min(until, queued.earliest)
      if (starting.size > 0 && starting.earliest <= now) spans.start(starting.shift())
      else if (ending.size > 0 && ending.earliest <= now) {
        const span = ending.shift()
        spans.end(span)
        ended.push(span)
      } else if (now === until) return true
      else steps += spans.matchOne(queued.take(), matches)
      if (this.pace.isDue(steps)) return false
    }
  }

  private close(span: number, emit: Emit): void {
    const { lefts, spans } = this
    if (spans.filled[span] === 1) {
      const header = { start: spans.starts[span], end: spans.ends[span], left: lefts.resultAt(span) }
      emit(header.end, this.aggregation.grouping.row(null, this.results, span, header))
    }
    spans.results.reset(span)
    lefts.remove(span)
  }
}

export const duringJoin = (joining: Joining, until: AnyKey, aggregate: Aggregate.Fields<unknown>): TimedStream => {
  const { inputs, name, streams } = joining
  const header = { start: Schema.Number, end: Schema.Number, left: inputs.left.schema }
  const eventTime = inputs.right.timeField ?? streams.right.eventTime
  const aggregates = grouping(undefined, aggregate, { schema: streams.right.schema, eventTime }, header)
  const rights = new RightRecords(inputs.right, aggregates.plan)
  const meaning = { until: describeKey(until) }
  const perMilli = inMicros(streams.left.schema, until) ? 1000 : 1
  const aggregation = { grouping: aggregates, rights, until: columnOf(until, streams.left), perMilli, meaning }
  const clock = eventTimes(inputs.right.timeField ?? inputs.right.timeOf ?? timestamp, streams.right)
  const { key, keySchema } = inputs.right
  const mayBeNumber = membersOf(shapeOf(keySchema)).some(({ _tag }) => _tag === "Number")
  const keys = { select: key, numeric: mayBeNumber && "usually" } as const
  // These values may be stored, by their Schemas.
  const values = aggregates.selectors.map((selector) => ({ ...selector, packed: false }))
  const selected = routedSelection(streams.right, [...values, keys, ...clock.selectors], values.length)
  const align = aligner(joining)
  return Operator.binary(
    streams.left,
    selected.stream,
    {
      name,
      contracts: { left: Exchange.byKey(inputs.left.key), right: selected.contract },
      output: asRows({ schema: aggregates.rowSchema, eventTime: "end" })
    },
    ({ context, left, output, right }) => {
      const [read, during] = [
        readerOf(inputs.left, left, output.fieldsRead?.has("left")),
        new During(joining, aggregation, context)
      ]
      const alignment = align(context, { left, right })
      return drive(context, output, { exact: false, checked: false }, (emit) => {
        alignment.read((side, message) => {
          if (side === "left") return during.addLeft(read(message))
          // A reader reuses its buffer, and these times are kept.
          const selected = message as Selected
          during.addRight(rights.read(selected, clock.reader()(selected).subarray(0, message.count)))
        })
        return during.run({ left: timeOf(left), right: timeOf(right) }, emit)
      })
    }
  )
}
