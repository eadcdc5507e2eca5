import { BigDecimal, DateTime, Duration, Effect, Equal, Hash, Order, Schema, SchemaTransformation } from "effect"
import { Aggregate, Collection, DataflowError, Key, Stream, Value, Window } from "effect-dataflow"
import { describe, expect, it } from "vitest"
import { deployment } from "../support/deployments.ts"
import { exactly } from "../support/schemas.ts"

const zoned = (millis: number, timeZone: string) => DateTime.makeZonedUnsafe(millis, { timeZone })
const count = { n: Aggregate.count }

class Word {
  readonly text: string
  constructor(text: string) {
    this.text = text
  }
}

class EqualWord extends Word {
  [Equal.symbol](that: Word) {
    return this.text.toLowerCase() === that.text.toLowerCase()
  }
  [Hash.symbol]() {
    return Hash.string(this.text.toLowerCase())
  }
}

const declare = (Type: typeof Word) =>
  Schema.instanceOf(Type, {
    identifier: "Word",
    toCodec: () =>
      Schema.link<Word>()(
        Schema.String,
        SchemaTransformation.transform({ decode: (text) => new Type(text), encode: (word) => word.text })
      )
  })
const lower = (word: Word) => word.text.toLowerCase()
const Caseless = declare(Word).pipe(Schema.overrideToEquivalence(() => (a, b) => lower(a) === lower(b)))

describe.each([["array", 1], ["array", 3], ["columnar", 1], ["columnar", 3]] as const)("%s on %i", (kind, workers) => {
  const rows = async <A, E>(stream: Stream.Stream<A, E>) =>
    await Effect.runPromise(Effect.provide(Stream.runCollect(stream), deployment(kind, workers, 2)))
  const printed = async <A, E>(stream: Stream.Stream<A, E>) => (await rows(stream)).map((row) => exactly(row)).sort()
  const column = <A>(schema: Schema.Schema<A>, values: ReadonlyArray<A>) =>
    Stream.fromIterable(values.map((x) => ({ x })), { schema: Schema.Struct({ x: schema }) })
  const expectBothWays = async <A>(
    schema: Schema.Schema<A>,
    values: Array<A>,
    flow: (stream: Stream.Stream<{ readonly x: A }>) => Stream.Stream<unknown>,
    expected: Array<unknown>
  ) => {
    for (const arrivals of [values, values.toReversed()]) {
      expect(await printed(flow(column(schema, arrivals)))).toEqual(expected.map((row) => exactly(row)).sort())
    }
  }
  const extremes = (stream: Stream.Stream<{ readonly x: unknown }>) =>
    Stream.aggregate(stream, { aggregate: { min: Aggregate.min("x"), max: Aggregate.max("x") } })
  const counts = (stream: Stream.Stream<{ readonly x: unknown }>) =>
    Stream.aggregate(stream, { key: "x", aggregate: count })

  it("takes the least and greatest decimal, span and zoned time", async () => {
    const [nine, ten, most] = [BigDecimal.make(9n, 0), BigDecimal.make(10n, 0), BigDecimal.make(10050n, 2)]
    await expectBothWays(Schema.BigDecimal, [nine, ten, most], extremes, [{ min: nine, max: most }])
    const [long, short] = [Duration.seconds(100), Duration.nanos(5n)]
    await expectBothWays(Schema.Duration, [long, short], extremes, [{ min: short, max: long }])
    const [tokyo, lima] = [zoned(0, "Asia/Tokyo"), zoned(3_600_000, "America/Lima")]
    await expectBothWays(Schema.DateTimeZoned, [tokyo, lima], extremes, [{ min: tokyo, max: lima }])
  })

  it("counts equal values as one key, and reports the same one whichever came first", async () => {
    const second = Duration.seconds(1)
    await expectBothWays(Schema.Duration, [second, Duration.nanos(1_000_000_000n)], counts, [{ x: second, n: 2 }])
    const decimals = [BigDecimal.make(150n, 2), BigDecimal.make(1500n, 3)]
    await expectBothWays(Schema.BigDecimal, decimals, counts, [{ x: BigDecimal.make(15n, 1), n: 2 }])
    const times = [zoned(0, "Europe/Oslo"), zoned(0, "Europe/Oslo"), zoned(0, "Asia/Tokyo"), zoned(1, "Europe/Oslo")]
    const expected = [{ x: times[2], n: 3 }, { x: times[3], n: 1 }]
    await expectBothWays(Schema.DateTimeZoned, times, counts, expected)
    const windowed = (stream: Stream.Stream<{ readonly x: unknown }>) =>
      Stream.map(Window.tumbling(stream, 10, { key: "x", aggregate: count, time: () => 0 }), ({ n, x }) => ({ n, x }))
    await expectBothWays(Schema.DateTimeZoned, times, windowed, expected)
  })

  it("groups a declared type by its own equality, and sorts it only by an order that it was given", async () => {
    for (const [schema, Type] of [[Caseless, Word], [declare(EqualWord), EqualWord]] as const) {
      const words = ["b", "a", "B", "C"].map((text) => new Type(text))
      await expectBothWays(schema, words, counts, [{ x: words[1], n: 1 }, { x: words[2], n: 2 }, { x: words[3], n: 1 }])
      const refusal = await Effect.runPromise(Effect.flip(Stream.runCollect(extremes(column(schema, words)))))
      expect(refusal).toBeInstanceOf(DataflowError.GraphError)
      expect(refusal.message).toMatch(/Word has no known order; give its Schema one with Value.withOrder/)
      const ordered = Value.withOrder(schema, Order.mapInput(Order.String, lower))
      await expectBothWays(ordered, words, extremes, [{ min: words[1], max: words[3] }])
    }
  })

  it("keys and aggregates a narrowed union by its member's fields", async () => {
    const Event = Schema.TaggedUnion({ Buy: { sku: Schema.String, units: Schema.Int }, View: { page: Schema.String } })
    const events = Stream.fromIterable<typeof Event.Type>([
      { _tag: "Buy", sku: "a", units: 2 },
      { _tag: "View", page: "/" },
      { _tag: "Buy", sku: "a", units: 3 },
      { _tag: "Buy", sku: "b", units: 1 }
    ], { schema: Event })
    const expected = [{ sku: "a", units: 5 }, { sku: "b", units: 1 }].map((row) => exactly(row))
    const buys = Stream.filter(events, Event.guards.Buy)
    expect(await printed(Stream.aggregate(buys, { key: "sku", aggregate: { units: Aggregate.sum("units") } })))
      .toEqual(expected)
    const table = Collection.filter(Collection.fromStream(events), Event.guards.Buy)
    const totals = Collection.aggregate(table, { key: ["sku"], aggregate: { units: Aggregate.sum("units") } })
    expect(await printed(Stream.map(totals, ([row]) => row))).toEqual(expected)
    expect(() => Key.resolve("sk" as "_tag", Event)).toThrow(`the fields are "_tag", "sku", "units", "page"`)
  })
})

it("hashes a declared type by the hash that it was given", () => {
  const hash = Value.hash(Caseless.pipe(Value.withHash((word: Word) => Value.hash()(lower(word)))))
  expect(new Set(["a", "A", "b"].map((text) => hash(new Word(text)))).size).toBe(2)
})
