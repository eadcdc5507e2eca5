/**
 * The programs whose checkpoints the release wrote to test/fixtures/apart-v1, on two workers, when the events had stopped
 * in the middle. It kept spans in two units, and times in two zones, apart as keys. Never change a program.
 */
import { BigDecimal, DateTime, Duration, Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Collection, Join, Keyed, Sink, Source, Stream, Window } from "effect-dataflow"

const Event = Schema.Struct({
  at: Schema.Int,
  span: Schema.Duration,
  price: Schema.BigDecimal,
  day: Schema.DateTimeZoned
})
type Event = typeof Event.Type
type Events = Stream.Stream<Event, unknown>

const events = Array.from({ length: 24 }, (_, at): Event => {
  const [n, odd] = [at % 3 + 1, at % 2 === 1]
  return {
    at,
    span: odd ? Duration.nanos(BigInt(n) * 1_000_000_000n) : Duration.seconds(n),
    price: odd ? BigDecimal.make(BigInt(n) * 100n, 2) : BigDecimal.make(BigInt(n), 0),
    day: DateTime.makeZonedUnsafe(n, { timeZone: odd ? "Asia/Tokyo" : "America/Lima" })
  }
})

export const middle = 14

export const source = (stops: boolean, onRead: (from: number) => void = () => {}): Events =>
  Stream.fromSource(
    Source.make({
      name: "events",
      schema: Event,
      position: Schema.Int,
      partitions: Effect.succeed(["only"]),
      read: (_, { from = 0 }: { readonly from: number | undefined }) => {
        onRead(from)
        const position = stops ? middle : events.length
        const chunk = EffectStream.make({ records: events.slice(from, position), position })
        return stops ? EffectStream.concat(chunk, EffectStream.never) : chunk
      }
    }),
    { eventTime: "at", disorder: 2 }
  )

/** Equal values print alike. */
const print = (value: unknown): string =>
  Duration.isDuration(value)
    ? `${Duration.toMillis(value)} ms`
    : BigDecimal.isBigDecimal(value)
    ? BigDecimal.format(value)
    : DateTime.isDateTime(value)
    ? DateTime.formatIso(value)
    : typeof value === "object" && value !== null
    ? `{${Object.entries(value).map(([name, part]) => `${name}: ${print(part)}`).sort().join(", ")}}`
    : String(value as number)

/** Gives how many times each record stands in the end. An update counts by its weight. */
export const tally = (onFinish: (counts: Record<string, number>) => void) =>
  Sink.make<unknown, Readonly<Record<string, number>>>({
    name: "tally",
    state: Schema.Record(Schema.String, Schema.Int),
    open: ({ from }) =>
      Effect.sync(() => {
        const counts = { ...from }
        const add = (record: unknown) => {
          const [value, weight] = Array.isArray(record) ? record as [unknown, number] : [record, 1]
          if ((counts[print(value)] = (counts[print(value)] ?? 0) + weight) === 0) delete counts[print(value)]
        }
        return {
          write: (records) => Effect.sync(() => records.forEach(add)),
          prepare: Effect.sync(() => ({ ...counts })),
          commit: () => Effect.void,
          finish: Effect.sync(() => onFinish(counts))
        }
      })
  })

const key = ["span", "price", "day"] as const
const totals = {
  key,
  aggregate: {
    n: Aggregate.count,
    sum: Aggregate.sum<Event, "at">("at"),
    spans: Aggregate.countDistinct<Event>("span")
  }
} as const
const Key = Schema.Struct({ span: Event.fields.span, price: Event.fields.price, day: Event.fields.day })
const rows = (events: Events) => Collection.fromStream(Stream.delay(events, ({ at }) => at))
const keys = (events: Events) =>
  Collection.map(rows(events), ({ day, price, span }) => ({ day, price, span }), { schema: Key })
const atEnd = (events: Events): Events => Stream.delay(events, () => 100)

export const programs: Record<string, (events: Events) => Stream.Stream<unknown, unknown, never, unknown>> = {
  aggregate: (events) => Stream.aggregate(atEnd(events), totals),
  tumbling: (events) => Window.tumbling(events, 100, totals),
  sliding: (events) => Window.sliding(events, 100, { ...totals, slide: 50 }),
  session: (events) => Window.session(events, 50, totals),
  deduplicate: (events) => Stream.filter(Keyed.deduplicate(events, { key, within: 100 }), ({ at }) => at >= middle),
  "interval-join": (events) =>
    Join.interval(events, events, { on: key, before: -middle, after: 100 }).pipe(
      Stream.map(({ left, right }) => `${left.at} ${right.at}`)
    ),
  "collection-aggregate": (events) => Collection.aggregate(rows(events), totals),
  "collection-sums": (events) => Collection.aggregate(rows(events), { key, aggregate: { n: Aggregate.count } }),
  "collection-distinct": (events) => Collection.distinct(keys(events)),
  "collection-join": (events) =>
    Collection.join(
      Collection.filter(rows(events), ({ at }) => at < middle - 4),
      Collection.filter(rows(events), ({ at }) => at >= middle),
      { on: key, select: (left, right) => left.at * 100 + right.at, schema: Schema.Int }
    )
}
