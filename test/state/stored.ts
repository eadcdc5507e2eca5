/**
 * The programs whose checkpoints are kept in test/fixtures/states-v1 and states-v2. Between them they have every state that a built-in
 * operator declares. A program that has a checkpoint must not change, so this file shares nothing with other tests.
 */
import { Effect, Schema, Stream as EffectStream } from "effect"
import {
  Aggregate,
  Arrangement,
  Collection,
  Join,
  Keyed,
  Operator,
  Sink,
  Source,
  Stream,
  Timestamp,
  Window
} from "effect-dataflow"
import { join } from "node:path"

export const folder = join(import.meta.dirname, "../fixtures/states-v1")
export const folders = { 1: folder, 2: join(folder, "../states-v2") }

const Event = Schema.Struct({
  at: Schema.Int,
  key: Schema.String,
  value: Schema.Int,
  price: Schema.Number,
  big: Schema.BigInt,
  note: Schema.NullOr(Schema.String)
})
type Event = typeof Event.Type
type Events = Stream.Stream<Event, unknown>

/** A little out of order. */
const events = Array.from({ length: 48 }, (_, i): Event => ({
  at: i + i * 5 % 7,
  key: ["a", "b", "c", "d", "é"][i * i % 11 % 5],
  value: i * 7 % 10,
  price: i % 9 === 0 ? 1e17 : i / 10,
  big: BigInt(i) << 60n,
  note: i % 3 === 0 ? null : `n${i % 4}`
}))

/** The position of the checkpoints. */
export const middle = 26

/** What a program reads. */
export interface Inputs {
  readonly events: Events
  /** The same events, all at time 0. */
  readonly untimed: Events
  readonly recording: boolean
}

/** The events stop in the middle while a checkpoint is being recorded. */
export const inputs = (recording: boolean, onRead: (from: number) => void = () => {}): Inputs => {
  const source = Source.make({
    name: "events",
    schema: Event,
    position: Schema.Int,
    partitions: Effect.succeed(["only"]),
    read: (_, { from = 0 }: { readonly from: number | undefined }) => {
      onRead(from)
      return EffectStream.range(from, events.length - 1, 1).pipe(
        EffectStream.tap((i) => recording && i === middle ? Effect.never : Effect.void),
        EffectStream.map((i) => ({ records: [events[i]], position: i + 1 }))
      )
    }
  })
  return {
    events: Stream.fromSource(source, { eventTime: "at", disorder: 8 }),
    untimed: Stream.fromSource(source),
    recording
  }
}

const print = (record: unknown): string =>
  JSON.stringify(record, (_, value) =>
    typeof value === "bigint"
      ? `${value}n`
      : value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a < b ? -1 : 1))
      : value)

/** Its state is all of its output, so that a checkpoint is complete in itself. */
export const listSink = (onFinish: (lines: ReadonlyArray<string>) => void) =>
  Sink.make<unknown, ReadonlyArray<string>>({
    name: "list",
    state: Schema.Array(Schema.String),
    open: ({ from = [] }) =>
      Effect.sync(() => {
        const lines = [...from]
        return {
          write: (records) => Effect.sync(() => void lines.push(...records.map(print))),
          prepare: Effect.sync(() => [...lines]),
          commit: () => Effect.void,
          finish: Effect.sync(() => onFinish(lines.toSorted()))
        }
      })
  })

const invertible = {
  count: Aggregate.count,
  notes: Aggregate.countOf<Event>("note"),
  total: Aggregate.sum<Event, "value">("value"),
  price: Aggregate.sum<Event, "price">("price"),
  big: Aggregate.sum<Event, "big">("big"),
  mean: Aggregate.mean<Event, "price">("price")
}
const others = {
  values: Aggregate.countDistinct<Event>("value"),
  min: Aggregate.min<Event, "value">("value"),
  max: Aggregate.max<Event, "note">("note"),
  first: Aggregate.first<Event, "value", "at">("value", { by: "at" }),
  last: Aggregate.last<Event, "note", "at">("note", { by: "at" }),
  top: Aggregate.top<Event, "at">(2, { by: "value", value: "at" }),
  bottom: Aggregate.bottom<Event, "at">(2, { by: "price", value: "at" }),
  squares: Aggregate.make({
    state: Schema.Int,
    schema: Schema.Int,
    initial: () => 0,
    add: (sum, { value }: Event) => sum + value * value,
    merge: (a, b) => a + b,
    result: (sum) => sum
  })
}
const everything = { key: "key", aggregate: { ...invertible, ...others } } as const
const totals = { key: "key", aggregate: { total: invertible.total } } as const

/** At their own times, so that some wait for the frontier. */
const timed = (events: Events): Events => Stream.delay(events, ({ at }) => at)
/** At the end of their ten, so that several share a time. */
const coarse = (events: Events): Events => Stream.delay(events, ({ at }) => at - at % 10 + 10)
const only = (events: Events, parity: number): Events => Stream.filter(events, ({ value }) => value % 2 === parity)

const Row = Schema.Struct({ key: Schema.String, value: Schema.Int })
type Row = typeof Row.Type
const rows = (events: Events) =>
  Collection.map(Collection.fromStream(timed(events)), ({ key, value }): Row => ({ key, value }), { schema: Row })
const settled = <A, T>(collection: Collection.Collection<A, unknown, never, T>) =>
  Stream.withTime(Collection.consolidate(collection))

/** Inserts a record at two incomparable times. While recording it stays at their join, where the record is then due. */
const crossed = (recording: boolean) =>
  Operator.source(
    {
      name: "crossed",
      timestamp: Timestamp.product(Timestamp.number, Timestamp.number),
      output: { schema: Collection.updateSchema(Schema.String) }
    },
    ({ context, output }) => {
      const capability = output.initial([0, 0])
      let sent = context.worker > 0
      const restore = () => void (sent = true)
      context.state({ name: "sent", schema: Schema.Int, placement: "anywhere", save: () => [], restore })
      return () => {
        if (!sent) { for (const time of [[0, 1], [1, 0]] as const) output.session(capability, time).give(["a", 1]) }
        sent = true
        if (recording) capability.downgrade([1, 1])
        else capability.drop()
      }
    }
  )

const sides = { on: "key", time: { left: "at", right: "at" } } as const

export const programs: Record<string, (inputs: Inputs) => Stream.Stream<unknown, unknown, never, unknown>> = {
  "from-iterable": ({ events, recording }) =>
    Stream.concat(
      Stream.map(events, ({ at }) => at, { schema: Schema.Int }),
      Stream.fromIterable(Array.from({ length: 400 }, (_, i) => i), { schema: Schema.Int }).pipe(
        Stream.tap(() => recording ? Effect.sleep(100) : Effect.void),
        Stream.filter((n) => n % 20 === 0)
      )
    ),
  aggregate: ({ events }) => Stream.withTime(Stream.aggregate(coarse(events), everything)),
  count: ({ events }) => Stream.withTime(Stream.count(coarse(events))),
  accumulate: ({ events }) =>
    Stream.accumulate(coarse(events), { schema: Schema.Int, initial: () => 0, add: (sum, { value }) => sum + value }),
  distinct: ({ events }) => Stream.distinct(Stream.map(coarse(events), ({ key }) => key, { schema: Schema.String })),
  "state-machine": ({ events }) =>
    Stream.stateMachine(timed(events), {
      key: "key",
      by: "value",
      state: Schema.Int,
      initial: () => 0,
      step: (sum, { key, value }) => [sum + value, [`${key} ${sum + value}`]]
    }),
  reclock: ({ events }) => Stream.withTime(Stream.reclock(timed(events), timed(only(events, 0)))),
  "window-tumbling": ({ events }) => Window.tumbling(events, 10, everything),
  "window-sliding": ({ events }) => Window.sliding(events, 12, { ...totals, slide: 5, offset: 1 }),
  "window-session": ({ events }) => Window.session(events, 4, totals),
  "window-count": ({ events }) => Window.count(events, 3, { ...totals, slide: 2 }),
  "keyed-process": ({ events }) =>
    Keyed.process(events, {
      key: "key",
      state: Schema.Int,
      initial: () => 0,
      expireAfter: 9,
      onRecord: (cell, { at, value }) => {
        cell.state += value
        cell.setTimer(at + 6)
      },
      onTimer: (cell) => cell.emit(`${cell.key} ${cell.time} ${cell.state}`)
    }),
  "keyed-deduplicate": ({ events }) => Keyed.deduplicate(events, { key: "key", within: 12 }),
  "collection-consolidate": ({ events }) => settled(rows(events)),
  "collection-distinct": ({ events }) => settled(Collection.distinct(rows(events))),
  "collection-threshold": ({ events }) => settled(Collection.threshold(rows(events), (count) => count % 2)),
  "collection-count": ({ events }) => settled(Collection.count(rows(events))),
  "collection-sums": ({ events }) =>
    settled(Collection.aggregate(Collection.fromStream(timed(events)), { key: "key", aggregate: invertible })),
  "collection-aggregate": ({ events }) =>
    settled(Collection.aggregate(Collection.fromStream(timed(events)), everything)),
  "collection-open-time": ({ untimed }) => settled(Collection.aggregate(Collection.fromStream(untimed), totals)),
  "collection-partial-order": ({ recording }) => settled(Collection.distinct(crossed(recording))),
  "collection-top": ({ events }) => settled(Collection.topK(rows(events), { key: "key", by: "value", limit: 2 })),
  "collection-reduce": ({ events }) =>
    settled(Collection.reduce(rows(events), {
      key: "key",
      reduce: (key, group) => [[{ key, value: group.length }, 1]],
      schema: Row
    })),
  "collection-upserts": ({ events }) =>
    settled(Collection.fromUpserts(
      Stream.map(timed(events), ({ key, value }) => [key, value === 0 ? undefined : { key, value }] as const, {
        schema: Collection.upsertSchema(Schema.String, Row)
      })
    )),
  "collection-arrange": ({ events }) => settled(Arrangement.toCollection(Arrangement.make(rows(events), "key"))),
  "collection-join": ({ events }) =>
    settled(Collection.join(rows(only(events, 0)), rows(only(events, 1)), { on: "key" })),
  "collection-full-join": ({ events }) =>
    settled(Collection.join(rows(only(events, 0)), rows(only(events, 1)), { on: "key", kind: "full" })),
  "collection-semi-joins": ({ events }) =>
    settled(Collection.concat(
      Collection.semiJoin(rows(events), rows(only(events, 1)), { on: "value" }),
      Collection.antiJoin(rows(events), rows(only(events, 0)), { on: "key" })
    )),
  "collection-iterate": ({ events }) =>
    settled(
      Collection.iterate(
        rows(events),
        (current) =>
          Collection.map(current, ({ key, value }): Row => ({ key, value: value >> 1 }), { schema: Row }).pipe(
            Collection.concat(current),
            Collection.distinct()
          )
      )
    ),
  "collection-keep-empty": ({ events }) =>
    settled(
      Collection.aggregate(Collection.fromStream(timed(events)), { aggregate: totals.aggregate, keepEmpty: true })
    ),
  "window-all": ({ events }) => Window.all(events, everything),
  "join-window": ({ events }) => Join.window(only(events, 0), only(events, 1), { ...sides, size: 10, kind: "full" }),
  "join-interval": ({ events }) =>
    Join.interval(only(events, 0), only(events, 1), { ...sides, before: 5, after: 5, kind: "full" }),
  "join-as-of": ({ events }) => Join.asOf(only(events, 0), only(events, 1), { ...sides, kind: "left" }),
  "join-during": ({ events }) =>
    Join.during(only(events, 0), only(events, 1), { ...sides, until: ({ at }) => at + 15, aggregate: totals.aggregate })
}
