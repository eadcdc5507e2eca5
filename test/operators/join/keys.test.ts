/** Every kind of value as a key, a join key, a sort key and an event time. */
import { BigDecimal, DateTime, Duration, Effect, Option, Schema } from "effect"
import { Aggregate, Join, Keyed, Source, Stream } from "effect-dataflow"
import { expect, it } from "vitest"
import { deployment } from "../../support/deployments.ts"

type Lines = Stream.Stream<string, unknown>

const layers = (["array", "columnar"] as const).flatMap((name) => [deployment(name, 1), deployment(name, 3)])

const expectEverywhere = async (streams: ReadonlyArray<Lines>, expected: ReadonlyArray<string>) => {
  for (const layer of layers) {
    const all = Stream.runCollect(Stream.concatAll([streams[0], ...streams.slice(1)]))
    expect((await Effect.runPromise(Effect.provide(all, layer))).sort()).toEqual(expected.toSorted())
  }
}

/** Record `n` has the `n`th key, at time `n`. */
const keyed = (key: Schema.Schema<unknown>, keys: ReadonlyArray<unknown>) =>
  Stream.fromSource(
    Source.fromIterable(keys.map((key, n) => ({ at: n, n, one: 1, key })), {
      schema: Schema.Struct({ at: Schema.Number, n: Schema.Int, one: Schema.Int, key })
    }),
    { eventTime: "at" }
  )

type Keyed = ReturnType<typeof keyed>

const line = (name: string) => ({ left, right }: { left: { n: number }; right: { n: number } }) =>
  `${name} ${left.n} ${right.n}`

/** The right keys must differ. They count as first in time, so that each join finds the same pairs. */
const expectPairs = (left: Keyed, right: Keyed, pairs: ReadonlyArray<string>) => {
  const time = { left: ({ at }: { at: number }) => at + 500, right: ({ at }: { at: number }) => at + 500 }
  const earlier = { ...time, right: "at" } as const
  const later = { left: "at", right: time.right } as const
  const aggregate = { n: Aggregate.max<{ n: number }, "n">("n") }
  return expectEverywhere([
    Stream.map(Join.window(left, right, { on: "key", size: 1000 }), line("window")),
    Stream.map(Join.window(left, right, { on: ["one", "key"], size: 1000 }), line("parts")),
    Stream.map(Join.interval(left, right, { on: "key", before: 1000, after: 1000 }), line("interval")),
    Stream.map(Join.asOf(left, right, { on: "key", time: earlier }), line("asOf")),
    Stream.map(
      Join.during(left, right, { on: "key", time: later, until: () => 1000, aggregate }),
      ({ left, n }) => `during ${left.n} ${n}`
    )
  ], ["window", "parts", "interval", "asOf", "during"].flatMap((name) => pairs.map((pair) => `${name} ${pair}`)))
}

class Point extends Schema.Class<Point>("Point")({ x: Schema.Int, y: Schema.Int }) {}
const Signal = Schema.TaggedUnion({ Off: {}, On: { level: Schema.Int } })
const decimal = BigDecimal.fromStringUnsafe
const utc = (millis: number) => DateTime.makeUnsafe(millis)
const zoned = (millis: number, timeZone: string) => DateTime.makeZonedUnsafe(millis, { timeZone })

/** A Schema, a value, another that is equal to it, and a greater one. */
const kinds: Record<string, readonly [Schema.Schema<unknown>, unknown, unknown, unknown]> = {
  number: [Schema.Number, 0, -0, 0.5],
  bigint: [Schema.BigInt, 9n, 9n, 10n ** 30n],
  bytes: [Schema.Uint8Array, Uint8Array.of(9), Uint8Array.of(9), Uint8Array.of(10)],
  Date: [Schema.Date, new Date(9), new Date(9), new Date(10)],
  DateTimeUtc: [Schema.DateTimeUtc, utc(9), utc(9), utc(10)],
  DateTimeZoned: [Schema.DateTimeZoned, zoned(0, "Asia/Tokyo"), zoned(0, "Asia/Tokyo"), zoned(1, "America/Lima")],
  Duration: [Schema.Duration, Duration.seconds(9), Duration.nanos(9_000_000_000n), Duration.seconds(10)],
  BigDecimal: [Schema.BigDecimal, decimal("9"), decimal("9.00"), decimal("10")],
  Option: [Schema.Option(Schema.BigDecimal), ...["9", "9.0", "10"].map((text) => Option.some(decimal(text)))] as never,
  Class: [Point, new Point({ x: 9, y: 1 }), new Point({ x: 9, y: 1 }), new Point({ x: 10, y: 1 })],
  union: [Signal, { _tag: "On", level: 9 }, { _tag: "On", level: 9 }, { _tag: "On", level: 10 }],
  array: [Schema.Array(Schema.Duration), [Duration.millis(1)], [Duration.micros(1000n)], [Duration.millis(2)]],
  set: [Schema.ReadonlySet(Schema.Int), new Set([1, 2]), new Set([2, 1]), new Set([3, 4])]
}

it.each(Object.keys(kinds))("takes %s as a key, a join key and a sort key", async (name) => {
  const [schema, value, same, greater] = kinds[name]
  // Enough for the records to stay in their columns.
  const left = keyed(schema, [greater, ...Array.from({ length: 40 }, (_, n) => n === 1 ? same : value)])
  await expectPairs(left, keyed(schema, [same, greater]), [
    "0 1",
    ...Array.from({ length: 40 }, (_, n) => `${n + 1} 0`)
  ])

  const records = keyed(schema, [greater, value, same])
  const counter = { state: Schema.Int, initial: () => 0 }
  const atOnce = Stream.delayBatch(records, () => 10)
  await expectEverywhere(
    [
      Stream.map(Keyed.deduplicate(records, { key: "key", within: 10 }), ({ n }) => `kept ${n}`),
      Keyed.process(records, {
        ...counter,
        key: "key",
        onRecord: (cell, { n }) => cell.emit(`${n} is ${++cell.state}`)
      }),
      Stream.stateMachine(records, {
        ...counter,
        key: "key",
        step: (seen, { n }) => [seen + 1, [`${n} after ${seen}`]]
      }),
      Stream.stateMachine(atOnce, {
        ...counter,
        key: "one",
        by: "key",
        step: (at, { n }) => [at + 1, [`${n} at ${at}`]]
      })
    ],
    [
      "kept 0",
      "kept 1",
      "0 is 1",
      "1 is 1",
      "2 is 2",
      "0 after 0",
      "1 after 0",
      "2 after 1",
      "1 at 0",
      "2 at 1",
      "0 at 2"
    ]
  )
})

it("joins a nullable DateTime with a plain one", () =>
  expectPairs(keyed(Schema.NullOr(Schema.DateTimeUtc), [null, utc(5)]), keyed(Schema.DateTimeUtc, [utc(4), utc(5)]), [
    "1 1"
  ]))

it("joins an Option with its value, and none with nothing", async () => {
  const options = keyed(Schema.Option(Schema.Int), [Option.none(), Option.some(7)])
  await expectPairs(options, keyed(Schema.NullOr(Schema.Int), [7, null]), ["1 0"])
  await expectPairs(options, options, ["1 1"])
  await expectEverywhere(
    [
      Stream.map(
        Join.window(options, options, { on: "key", size: 9, kind: "full" }),
        (p) => `${p.left?.n} ${p.right?.n}`
      )
    ],
    ["1 1", "0 undefined", "undefined 0"]
  )
})

it("joins a Date with a DateTime of the same instant", () =>
  expectPairs(keyed(Schema.Date, [new Date(4), new Date(5)]), keyed(Schema.DateTimeUtc, [utc(5)]), ["1 0"]))

it("refuses keys that cannot meet, and an order that is not known", async () => {
  const [spans, texts] = [keyed(Schema.Duration, []), keyed(Schema.String, [])]
  const urls = keyed(Schema.instanceOf(WeakRef), [])
  const refused: Array<readonly [Stream.Stream<unknown, unknown>, RegExp]> = [
    [Join.asOf(spans, texts, { on: "key" }), /keys can never be equal/],
    [Join.window(spans, keyed(Schema.BigDecimal, []), { on: ["n", "key"], size: 1 }), /keys can never be equal/],
    [
      Stream.stateMachine(urls, { key: "n", by: "key", state: Schema.Int, initial: () => 0, step: () => [0, []] }),
      /order/
    ]
  ]
  for (const [stream, message] of refused) {
    const error = await Effect.runPromise(Effect.flip(Stream.runDrain(stream)))
    expect(error).toMatchObject({ _tag: "GraphError", message: expect.stringMatching(message) })
  }
})

it.each(
  [
    ["Date", Schema.Date, (millis: number) => new Date(millis)],
    ["DateTimeUtc", Schema.DateTimeUtc, utc],
    [
      "DateTimeZoned",
      Schema.DateTimeZoned,
      (millis: number) => zoned(millis, millis % 2 ? "Asia/Tokyo" : "America/Lima")
    ]
  ] as const
)("takes a %s in a class as an event time", (_, at, instant) => {
  class Visit
    extends Schema.Class<Visit>("Visit")({ id: Schema.Int, at: at as Schema.Codec<Date | DateTime.DateTime> })
  {}
  const times = Array.from({ length: 40 }, (_, n) => n ^ 1)
  const visits = Stream.fromSource(
    Source.fromIterable(times.map((time) => new Visit({ id: time >> 1, at: instant(time) })), { schema: Visit }),
    { eventTime: "at", disorder: 1 }
  )
  const steps = Stream.stateMachine(visits, {
    key: "id",
    state: Schema.Int,
    initial: () => 0,
    step: (n) => [n + 1, [n]]
  })
  const odd = times.filter((time) => time % 2 === 1)
  return expectEverywhere(
    [
      Stream.map(Join.interval(visits, visits, { on: "id", before: -1, after: 1 }), ({ time }) => `pair ${time}`),
      Stream.map(Keyed.deduplicate(visits, { key: "id", within: 2 }), (visit) => `kept ${visit instanceof Visit}`),
      Stream.map(Stream.withTime(steps), ({ record, time }) => `step ${record} at ${time}`)
    ],
    [...odd.flatMap((time) => [`pair ${time}`, "kept true"]), ...times.map((time) => `step ${time % 2} at ${time}`)]
  )
})
