/**
 * Aggregates over spans that the left records define. Right records stay in their vectors until the left frontier has
 * passed them, when every span that can hold them is known, and no pair is ever built.
 */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../Aggregate.ts"
import * as Key from "../../Key.ts"
import * as Operator from "../../Operator.ts"
import * as Stream from "../../Stream.ts"
import { isMissing } from "../aggregate/cells.ts"
import { type AnyKey, typesOf } from "../aggregate/column.ts"
import { type Grouping, grouping } from "../aggregate/groups.ts"
import { type AnyStream, type Batch, checkedTime, Loans, rangeOf, readerOf } from "../keyed/batch.ts"
import { drive, type Emit, Pace, type Work } from "../keyed/drive.ts"
import { type Event, eventFields } from "../keyed/waiting.ts"
import { Accumulators } from "../window/accumulators.ts"
import { eventTimes, timestamp } from "../window/eventTimes.ts"
import { Heap } from "../window/heap.ts"
import { timeOf } from "../window/stages.ts"
import { type Both, contractOf, type Joining } from "./sides.ts"
import { Timelines } from "./timelines.ts"

interface Span extends Event {
  readonly end: number
  /** `empty` until it has a record. */
  group: number
}

/** A batch of right records, of which those before `from` have been added to their spans. */
interface Pending {
  readonly keys: ArrayLike<unknown>
  readonly times: Float64Array
  readonly columns: Aggregate.Batch
  from: number
  readonly release: () => void
}

const empty = -1
const gatheredAtOnce = 1024

class Spans {
  private readonly row: Grouping["row"]
  private readonly accumulators: Accumulators
  private readonly lines: Timelines<Span>
  private readonly closing: Heap<Span> = new Heap()
  /** By `from`. */
  private readonly pending: Heap<Pending> = new Heap()
  /** The matches that are still to be added: each one's row of the batch, and its span's group. */
  private readonly rows: Int32Array = new Int32Array(gatheredAtOnce)
  private readonly groups: Int32Array = new Int32Array(gatheredAtOnce)
  private readonly numbers: ReadonlyArray<Float64Array>

  constructor({ keySchema, sides }: Joining, { plan, row }: Grouping, context: Operator.Context<number>) {
    this.row = row
    this.accumulators = new Accumulators(plan, false)
    this.lines = new Timelines(keySchema)
    this.numbers = plan.columns.map(() => new Float64Array(gatheredAtOnce))
    const { table } = this.accumulators
    context.state({
      name: "spans",
      schema: Schema.Struct({ ...eventFields(sides.left), end: Schema.Number, state: Schema.Array(plan.partial) }),
      placement: { key: "key" },
      save: () =>
        this.closing.all.map(({ group, ...span }) => ({
          ...span,
          state: group === empty ? [] : [table.partial(group)]
        })),
      restore: (entries) => {
        for (const { end, key, record, state, time } of entries) {
          const group = state.length === 0 ? empty : this.accumulators.acquire()
          if (group !== empty) table.mergePartial(group, state[0])
          this.open({ key, time, record, end, group })
        }
      }
    })
    const values: Schema.Schema<ReadonlyArray<unknown>> = Schema.Tuple(plan.columns.map(({ schema }) => schema))
    context.state({
      name: "waiting",
      schema: Schema.Struct({ key: sides.right.keySchema, time: Schema.Number, values }),
      placement: { key: "key" },
      save: () =>
        this.pending.all.flatMap(({ columns, from, keys, times }) =>
          Array.from(times, (time, i) => ({ key: keys[i], time, values: columns.map((column) => column[i]) }))
            .filter(({ time }) => time >= from)
        ),
      restore: (entries) =>
        this.wait({
          keys: entries.map(({ key }) => key),
          times: Float64Array.from(entries, ({ time }) => time),
          columns: plan.columns.map((_, column) => entries.map(({ values }) => values[column])),
          from: -Infinity,
          release: () => {}
        })
    })
  }

  openAll(batch: Batch, endOf: (record: unknown) => unknown): void {
    const { keys, times } = batch
    batch.records().forEach((record, i) => {
      const end = checkedTime(endOf(record))
      if (end > times[i] && !isMissing(keys[i])) {
        this.open({ key: keys[i], time: times[i] + 0, record, end, group: empty })
      }
    })
    batch.release()
  }

  wait(batch: Pending): void {
    if (batch.from < Infinity) this.pending.push(batch.from, batch)
    else batch.release()
  }

  *run(frontiers: Both<number>, emit: Emit): Work {
    const { accumulators, closing, lines, pending } = this
    while (pending.earliest < frontiers.left) {
      const batch = pending.pop()
      batch.from = this.addBefore(batch, frontiers.left)
      this.wait(batch)
      yield
    }
    const frontier = Math.min(frontiers.left, frontiers.right)
    const hasEnded = (span: Span): boolean => span.end <= frontier
    const pace = new Pace()
    while (closing.all.length > 0 && closing.earliest <= frontier) {
      const { end, group, key, record, time } = closing.pop()
      lines.sweep(key, frontier, hasEnded)
      if (group === empty) continue
      emit(end, this.row(null, accumulators.table, group, { start: time, end, left: record }))
      accumulators.release(group)
      if (pace.isDue()) yield
    }
    return Math.min(frontiers.left, closing.earliest)
  }

  private open(span: Span): void {
    this.lines.insert(span)
    this.closing.push(span.end, span)
  }

  /** Adds a batch's records up to a time, and gives the earliest time of the rest. */
  private addBefore({ columns, from, keys, times }: Pending, until: number): number {
    const { groups, lines, rows } = this
    let rest = Infinity
    let count = 0
    for (let row = 0; row < times.length; row++) {
      const time = times[row]
      if (time >= until) rest = Math.min(rest, time)
      if (time >= until || time < from || isMissing(keys[row])) continue
      const line = lines.of(keys[row])
      for (let at = 0; at < line.length && line[at].time <= time; at++) {
        const span = line[at]
        if (time >= span.end) continue
        if (span.group === empty) span.group = this.accumulators.acquire()
        rows[count] = row
        groups[count] = span.group
        if (++count < gatheredAtOnce) continue
        this.addGathered(columns, count)
        count = 0
      }
    }
    this.addGathered(columns, count)
    return rest
  }

  private addGathered(columns: Aggregate.Batch, count: number): void {
    const { rows } = this
    const gathered = columns.map((column, at) => {
      if (!(column instanceof Float64Array)) return Array.from(rows.subarray(0, count), (row) => column[row])
      const numbers = this.numbers[at]
      for (let i = 0; i < count; i++) numbers[i] = column[rows[i]]
      return numbers
    })
    this.accumulators.add(this.groups, gathered, count)
  }
}

export const duringJoin = (joining: Joining, until: AnyKey, aggregate: Aggregate.Fields<unknown>): AnyStream => {
  const { name, sides, streams } = joining
  const endOf = Key.resolve(until as Key.Key<unknown>, streams.left.schema).get
  const header = { start: Schema.Number, end: Schema.Number, left: sides.left.schema }
  const eventTime = sides.right.timeField ?? streams.right.eventTime
  const aggregates = grouping(undefined, aggregate, { schema: streams.right.schema, eventTime }, header)
  const width = aggregates.plan.columns.length
  const times = eventTimes(sides.right.timeField ?? sides.right.timeOf ?? timestamp, streams.right)
  const key = sides.right.key as Key.Key<unknown>
  const numeric = typesOf(sides.right.keySchema).has("number") && "usually"
  return Operator.binary(
    streams.left,
    Stream.select(Stream.exchange(streams.right, key), [
      ...aggregates.selectors,
      { select: key, numeric },
      ...times.selectors
    ]),
    { name, contracts: { left: contractOf(sides.left) }, output: { schema: aggregates.rowSchema, eventTime: "end" } },
    ({ context, left, output, right }) =>
      Effect.map(Loans.make, (loans) => {
        const read = readerOf(sides.left, left, loans)
        const spans = new Spans(joining, aggregates, context)
        return drive(context, output, false, (emit) => {
          left.forEach((message) => spans.openAll(read(message), endOf))
          right.forEach((message) => {
            const { columns, length } = message.container
            // A reader reuses its buffer, and these times are kept.
            const own = times.reader()(message).subarray(0, length)
            const from = rangeOf(own, message.time).least
            spans.wait({
              keys: columns[width],
              times: own,
              columns: columns.slice(0, width),
              from,
              release: loans.keep(message)
            })
          })
          return spans.run({ left: timeOf(left), right: timeOf(right) }, emit)
        })
      })
  )
}
