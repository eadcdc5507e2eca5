/**
 * Aggregates over spans that the left records define. Right records stay in their vectors until the left frontier has
 * passed them, when every span that can hold them is known, and no pair is ever built. Left records stay in their
 * batches until the right ones reach them, so that the open spans are few however far ahead the left input is.
 */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../../Aggregate.ts"
import type * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Stream from "../../../Stream.ts"
import { misfit } from "../../value/plain.ts"
import { isMissing } from "../aggregate/cells.ts"
import { type AnyKey, columnOf, typesOf } from "../aggregate/column.ts"
import { type Grouping, grouping } from "../aggregate/groups.ts"
import { Backlog, Crowd, type Run } from "../keyed/backlog.ts"
import {
  type AnyStream,
  asRows,
  type Batch,
  batchesOf,
  batchOf,
  inPieces,
  Loans,
  rangeOf,
  readerOf,
  type Side
} from "../keyed/batch.ts"
import { drive, type Emit, type Work } from "../keyed/drive.ts"
import { type Event, eventAt, eventFields } from "../keyed/waiting.ts"
import { eventTimes, timestamp } from "../record/eventTimes.ts"
import { timeOf } from "../record/frontiers.ts"
import { Heap } from "../record/heap.ts"
import { expectedTime, isTime, millisOf } from "../record/millis.ts"
import { type Both, contractOf, type Joining } from "./sides.ts"
import { Spans, type Vectors } from "./spans.ts"

/** Right records, of which those before `least` have been added to their spans. */
interface Pending extends Vectors {
  least: number
  readonly greatest: number
  readonly release: () => void
}

/** Left records by the ends of their spans, with each one's span or -1. */
interface Opened extends Run {
  readonly batch: Batch
  readonly spans: Int32Array
}

/** A batch of at least this size is let go once only a sixteenth of its spans are open. */
const leastToShrink = 64

class During {
  readonly lefts: Heap<Batch> = new Heap()
  readonly rights: Heap<Pending> = new Heap()
  private readonly closing: Backlog<Opened> = new Backlog()
  private readonly crowd: Crowd = new Crowd()
  private readonly spans: Spans
  private readonly side: Side
  private readonly row: Grouping["row"]
  private readonly until: Aggregate.Column<unknown>

  constructor(
    { keySchema, sides }: Joining,
    { plan, row }: Grouping,
    until: Aggregate.Column<unknown>,
    context: Operator.Context<number>
  ) {
    this.spans = new Spans(keySchema, plan)
    this.side = sides.left
    this.row = row
    this.until = until
    this.declareSpans(context, sides.left, plan)
    this.declareLefts(context, sides.left)
    this.declareRights(context, sides.right, plan)
    context.reportSize(() =>
      [...this.lefts.all, ...this.rights.all].reduce((size, { times }) => size + times.length, this.closing.size)
    )
  }

  *run(frontiers: Both<number>, emit: Emit): Work {
    const { lefts, rights, spans } = this
    while (rights.earliest < frontiers.left) {
      const batch = rights.pop()
      this.openUpTo(batch.greatest)
      spans.add(batch, batch.least, frontiers.left)
      if (batch.greatest < frontiers.left) batch.release()
      else rights.push(batch.least = frontiers.left, batch)
      yield* this.closeUpTo(Math.min(frontiers.left, frontiers.right, rights.earliest), emit)
      yield
    }
    const frontier = Math.min(frontiers.left, frontiers.right)
    this.openUpTo(frontier)
    yield* this.closeUpTo(frontier, emit)
    this.compact()
    return Math.min(frontiers.left, lefts.earliest, this.closing.earliest)
  }

  private openUpTo(time: number): void {
    while (this.lefts.all.length > 0 && this.lefts.earliest <= time) {
      const batch = this.lefts.pop()
      const { field, get } = this.until
      this.open(batch, batch.numbers(field) ?? batch.records().map((record) => get(record)))
    }
  }

  /** Gives the span of each row. */
  private open(batch: Batch, untils: ArrayLike<unknown>): Int32Array {
    const { keys, times } = batch
    const [ends, spans] = [new Float64Array(times.length), new Int32Array(times.length)]
    for (let i = 0; i < times.length; i++) {
      const end = millisOf(untils[i])
      if (!isTime(end)) throw misfit(`\`until\` to give an event time, which is ${expectedTime}`, untils[i])
      const isSpan = end > times[i] && !isMissing(keys[i])
      ends[i] = isSpan ? end : times[i]
      // Adding zero turns -0 into 0.
      spans[i] = isSpan ? this.spans.open(keys[i], times[i] + 0, end) : -1
    }
    this.closing.push({ batch, spans, times: ends, least: rangeOf(ends, -Infinity).least })
    return spans
  }

  private *closeUpTo(time: number, emit: Emit): Generator<void> {
    while (this.closeSome(time, emit)) yield
  }

  /** True if it stopped to offer a pause. */
  private closeSome(time: number, emit: Emit): boolean {
    const { closing, spans, spans: { accumulators: { table }, ends, filled, starts } } = this
    for (let left = 1024; left > 0; left--) {
      if (closing.size === 0 || closing.earliest > time) return false
      const row = closing.pop()
      const { batch, times: { length } } = closing.run
      const span = closing.run.spans[row]
      if (span >= 0) {
        const end = ends[span]
        if (filled[span] === 1) {
          emit(end, this.row(null, table, span, { start: starts[span], end, left: batch.recordAt(row) }))
        }
        spans.free(span)
      }
      if (closing.remaining === 0) batch.release()
      else if (closing.remaining === length >> 4 && length >= leastToShrink) this.shrink(closing.run, closing.popRest())
    }
    return true
  }

  /** So that one long span does not hold a whole batch. */
  private shrink({ batch, spans, times }: Opened, rows: ReadonlyArray<number>): void {
    const records = rows.map((row) => batch.recordAt(row))
    const [starts, ends] = [batch.times, times].map((all) => new Float64Array(rows.map((row) => all[row])))
    const kept = new Int32Array(rows.map((row) => spans[row]))
    this.closing.push({
      batch: batchOf(this.side, records, starts, -Infinity),
      spans: kept,
      times: ends,
      least: ends[0]
    })
    batch.release()
  }

  /** Moves the left records of small batches into large ones. */
  private compact(): void {
    const { closing, lefts, side } = this
    const waiting = this.crowd.takeSmall(lefts, ({ times }) => times.length).flatMap((batch) => {
      const events = Array.from(batch.times, (_, row) => eventAt(batch, row))
      batch.release()
      return events
    })
    for (const [batch] of batchesOf(side, waiting)) lefts.push(batch.least, batch)
    const opened = closing.takeSmall(
      ({ batch, spans, times }, row) => ({ ...eventAt(batch, row), span: spans[row], end: times[row] }),
      ({ batch }) => batch.release()
    )
    for (const [batch, piece] of batchesOf(side, opened)) {
      const [spans, ends] = [Int32Array.from(piece, ({ span }) => span), Float64Array.from(piece, ({ end }) => end)]
      closing.push({ batch, spans, times: ends, least: rangeOf(ends, -Infinity).least })
    }
  }

  private declareSpans(context: Operator.Context<number>, side: Side, plan: Aggregate.Plan<unknown, unknown>): void {
    const { spans, spans: { accumulators: { table } } } = this
    context.state({
      name: "spans",
      schema: Schema.Struct({ ...eventFields(side), end: Schema.Number, state: Schema.Array(plan.partial) }),
      placement: { key: "key" },
      save: () =>
        this.closing.map((opened, row) => {
          const span = opened.spans[row]
          if (span < 0) return []
          const state = spans.filled[span] === 1 ? [table.partial(span)] : []
          return [{ ...eventAt(opened.batch, row), end: spans.ends[span], state }]
        }).flat(),
      restore: (entries) => {
        for (const [batch, piece] of batchesOf(side, entries)) {
          this.open(batch, piece.map(({ end }) => end)).forEach((span, row) => {
            spans.filled[span] = piece[row].state.length
            for (const partial of piece[row].state) table.mergePartial(span, partial)
          })
        }
      }
    })
  }

  private declareLefts(context: Operator.Context<number>, side: Side): void {
    context.state<Event>({
      name: "left",
      schema: Schema.Struct(eventFields(side)),
      placement: { key: "key" },
      save: () => this.lefts.all.flatMap((batch) => Array.from(batch.times, (_, row) => eventAt(batch, row))),
      restore: (events) => batchesOf(side, events).forEach(([batch]) => this.lefts.push(batch.least, batch))
    })
  }

  private declareRights(context: Operator.Context<number>, side: Side, plan: Aggregate.Plan<unknown, unknown>): void {
    const values: Schema.Schema<ReadonlyArray<unknown>> = Schema.Tuple(plan.columns.map(({ schema }) => schema))
    context.state({
      name: "right",
      schema: Schema.Struct({ key: side.keySchema, time: Schema.Number, values }),
      placement: { key: "key" },
      save: () =>
        this.rights.all.flatMap(({ columns, keys, least, times }) =>
          Array.from(times, (time, i) => ({ key: keys[i], time, values: columns.map((column) => column[i]) }))
            .filter(({ time }) => time >= least)
        ),
      restore: (entries) => {
        for (const piece of inPieces(entries)) {
          const times = Float64Array.from(piece, ({ time }) => time)
          const columns = plan.columns.map((_, column) => piece.map(({ values }) => values[column]))
          const keys = piece.map(({ key }) => key)
          this.rights.push(times[0], { keys, times, columns, ...rangeOf(times, -Infinity), release: () => {} })
        }
      }
    })
  }
}

export const duringJoin = (joining: Joining, until: AnyKey, aggregate: Aggregate.Fields<unknown>): AnyStream => {
  const { name, sides, streams } = joining
  const ends = columnOf(until, streams.left)
  const header = { start: Schema.Number, end: Schema.Number, left: sides.left.schema }
  const eventTime = sides.right.timeField ?? streams.right.eventTime
  const aggregates = grouping(undefined, aggregate, { schema: streams.right.schema, eventTime }, header)
  const width = aggregates.plan.columns.length
  const clock = eventTimes(sides.right.timeField ?? sides.right.timeOf ?? timestamp, streams.right)
  const key = sides.right.key as Key.Key<unknown>
  const numeric = typesOf(sides.right.keySchema).has("number") && "usually"
  return Operator.binary(
    streams.left,
    Stream.select(Stream.exchange(streams.right, key), [
      ...aggregates.selectors,
      { select: key, numeric },
      ...clock.selectors
    ]),
    {
      name,
      contracts: { left: contractOf(sides.left) },
      output: asRows({ schema: aggregates.rowSchema, eventTime: "end" })
    },
    ({ context, left, output, right }) =>
      Effect.map(Loans.make, (loans) => {
        const read = readerOf(sides.left, left, loans)
        const during = new During(joining, aggregates, ends, context)
        return drive(context, output, { exact: false, checked: true }, (emit) => {
          left.forEach((message) => {
            const batch = read(message)
            during.lefts.push(batch.least, batch)
          })
          right.forEach((message) => {
            const { columns, length } = message.container
            // A reader reuses its buffer, and these times are kept.
            const times = clock.reader()(message).subarray(0, length)
            const range = rangeOf(times, message.time)
            const release = loans.keep(message)
            during.rights.push(range.least, {
              keys: columns[width],
              times,
              columns: columns.slice(0, width),
              ...range,
              release
            })
          })
          return during.run({ left: timeOf(left), right: timeOf(right) }, emit)
        })
      })
  )
}
