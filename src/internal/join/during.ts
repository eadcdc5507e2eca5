/**
 * Aggregates over spans that the left records define. Right records stay in their vectors until the left frontier has
 * passed them, when every span that can hold them is known, and no pair is ever built. Left records stay in their
 * batches until the right ones reach them, so that the open spans are few however far ahead the left input is.
 */
import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../Aggregate.ts"
import type * as Key from "../../Key.ts"
import * as Operator from "../../Operator.ts"
import * as Stream from "../../Stream.ts"
import { isMissing } from "../aggregate/cells.ts"
import { type AnyKey, columnOf, typesOf } from "../aggregate/column.ts"
import { type Grouping, grouping } from "../aggregate/groups.ts"
import {
  type AnyStream,
  asRows,
  type Batch,
  batchOf,
  checkedTime,
  Loans,
  rangeOf,
  readerOf,
  type Side
} from "../keyed/batch.ts"
import { drive, type Emit, Pace, type Work } from "../keyed/drive.ts"
import { type Event, eventFields } from "../keyed/waiting.ts"
import { eventTimes, timestamp } from "../window/eventTimes.ts"
import { Heap } from "../window/heap.ts"
import { timeOf } from "../window/stages.ts"
import { type Both, contractOf, type Joining } from "./sides.ts"
import { Spans, type Vectors } from "./spans.ts"

/** Right records, of which those before `least` have been added to their spans. */
interface Pending extends Vectors {
  least: number
  readonly greatest: number
  readonly release: () => void
}

type EndOf = (record: unknown) => unknown

class During {
  readonly lefts: Heap<Batch> = new Heap()
  readonly rights: Heap<Pending> = new Heap()
  private readonly spans: Spans
  private readonly row: Grouping["row"]
  private readonly endOf: EndOf

  constructor({ keySchema, sides }: Joining, { plan, row }: Grouping, endOf: EndOf, context: Operator.Context<number>) {
    this.spans = new Spans(keySchema, plan)
    this.row = row
    this.endOf = endOf
    this.declareSpans(context, sides.left, plan)
    this.declareLefts(context, sides.left)
    this.declareRights(context, sides.right, plan)
    context.reportSize(() =>
      [...this.lefts.all, ...this.rights.all].reduce(
        (size, { times }) => size + times.length,
        this.spans.closing.all.length
      )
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
    return Math.min(frontiers.left, lefts.earliest, spans.closing.earliest)
  }

  private openUpTo(time: number): void {
    while (this.lefts.all.length > 0 && this.lefts.earliest <= time) {
      const batch = this.lefts.pop()
      const [{ keys, times }, records] = [batch, batch.records()]
      for (let i = 0; i < records.length; i++) {
        const end = checkedTime(this.endOf(records[i]))
        // Adding zero turns -0 into 0.
        if (end > times[i] && !isMissing(keys[i])) this.spans.open(keys[i], times[i] + 0, end, records[i])
      }
      batch.release()
    }
  }

  private *closeUpTo(time: number, emit: Emit): Generator<void> {
    const { spans, spans: { accumulators: { table }, closing, ends, filled, records, starts } } = this
    const pace = new Pace()
    while (closing.all.length > 0 && closing.earliest <= time) {
      const span = closing.pop()
      const end = ends[span]
      if (filled[span] === 1) emit(end, this.row(null, table, span, { start: starts[span], end, left: records[span] }))
      spans.free(span)
      if (pace.isDue()) yield
    }
  }

  private declareSpans(context: Operator.Context<number>, side: Side, plan: Aggregate.Plan<unknown, unknown>): void {
    const { spans, spans: { accumulators: { table }, closing, records } } = this
    context.state({
      name: "spans",
      schema: Schema.Struct({ ...eventFields(side), end: Schema.Number, state: Schema.Array(plan.partial) }),
      placement: { key: "key" },
      save: () =>
        closing.all.map((span) => ({
          key: spans.keyOf(span),
          time: spans.starts[span],
          record: records[span],
          end: spans.ends[span],
          state: spans.filled[span] === 1 ? [table.partial(span)] : []
        })),
      restore: (entries) => {
        for (const { end, key, record, state, time } of entries.toSorted((a, b) => a.time - b.time)) {
          const span = spans.open(key, time, end, record)
          spans.filled[span] = state.length
          for (const partial of state) table.mergePartial(span, partial)
        }
      }
    })
  }

  private declareLefts(context: Operator.Context<number>, side: Side): void {
    context.state<Event>({
      name: "left",
      schema: Schema.Struct(eventFields(side)),
      placement: { key: "key" },
      save: () =>
        this.lefts.all.flatMap((batch) =>
          batch.records().map((record, i) => ({ key: batch.keys[i], time: batch.times[i], record }))
        ),
      restore: (events) => {
        for (const piece of inPieces(events)) {
          const batch = batchOf(
            side,
            piece.map(({ record }) => record),
            Float64Array.from(piece, ({ time }) => time),
            -Infinity
          )
          this.lefts.push(batch.least, batch)
        }
      }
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

/** Restored entries as batches, in order of time. */
const inPieces = <A extends { readonly time: number }>(entries: ReadonlyArray<A>): Array<Array<A>> =>
  chunksOf(entries.toSorted((a, b) => a.time - b.time), 2048)

export const duringJoin = (joining: Joining, until: AnyKey, aggregate: Aggregate.Fields<unknown>): AnyStream => {
  const { name, sides, streams } = joining
  const endOf = columnOf(until, streams.left).get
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
        const during = new During(joining, aggregates, endOf, context)
        return drive(context, output, false, (emit) => {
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
