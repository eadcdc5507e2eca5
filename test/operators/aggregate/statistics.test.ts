import { BigDecimal, Duration, Effect, Option, Schema } from "effect"
import { Aggregate, Collection, Key, Source, Stream, Window, Wire } from "effect-dataflow"
import { codecOf } from "effect-dataflow/internal/value/codec"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, expectTypeOf, it } from "vitest"
import { everywhere } from "../../support/deployments.ts"
import { type Random, random } from "../../support/random.ts"

const seeds = Number(process.env.SEEDS ?? 3)

const X = Schema.Struct({ x: Schema.Number })

/** The result for some values of the field `x`, in one group. */
const of = <V, B>(schema: Schema.Schema<V>, aggregate: Aggregate.Aggregate<{ x: V }, B>, values: ArrayLike<V>): B => {
  const table = Aggregate.plan(aggregate, { schema: Schema.Struct({ x: schema }) as never }).table()
  table.reserve(1)
  table.addTo(0, [values], values.length)
  return table.result(0)
}

const unit = ({ below }: Random) => (below(2 ** 26) * 2 ** 26 + below(2 ** 26) + 1) / 2 ** 52

const distributions: Record<string, (rng: Random) => number> = {
  skewed: (rng) => unit(rng) ** -3,
  signed: (rng) => Math.tan(3.14 * (unit(rng) - 0.5)),
  constant: () => 1234.567,
  "mostly zero": (rng) => rng.pick([0, -0, 0, -unit(rng)]),
  "whole": (rng) => rng.below(3000) - 500,
  "far from zero": (rng) => 1e15 + rng.below(9) / 4,
  "of every size": (rng) =>
    rng.pick([1, -1]) * rng.pick([unit(rng) * 2 ** (rng.below(2090) - 1066), Number.MAX_VALUE, 5e-324 * rng.below(999)])
}

/** Works in decimal from the definition, and leaves the one rounding to the parser of numbers. */
const exactVariance = (values: ReadonlyArray<number>, divisor: number): number => {
  const scaled = values.map((value) => {
    let [whole, shift] = [value, 1074n]
    for (; !Number.isInteger(whole); shift--) whole *= 2
    return BigInt(whole) << shift
  })
  const [n, sum] = [BigInt(values.length), scaled.reduce((a, b) => a + b)]
  const deviations = scaled.reduce((total, value) => total + (n * value - sum) ** 2n, 0n)
  return Number(`${deviations * 5n ** 2148n / (n * n * BigInt(divisor))}e-2148`)
}

describe.each(Object.entries(distributions))("%s values", (_, draw) => {
  it("have quantiles within 1%", () => {
    for (let seed = 0; seed < seeds; seed++) {
      const rng = random(seed)
      const values = Float64Array.from({ length: [1, 100, 5000][seed % 3] }, () => draw(rng))
      const sorted = values.toSorted()
      for (const percent of [0, 1, 7, 25, 50, 90, 99, 100]) {
        const exact = sorted[Math.max(0, Math.ceil(percent * values.length / 100) - 1)]
        const found = of(Schema.Number, Aggregate.quantile("x", percent / 100), values)
        expect(Math.abs(found - exact), `${found} for ${exact}`).toBeLessThanOrEqual(0.01 * Math.abs(exact))
        if (Number.isInteger(exact)) {
          expect(found).toSatisfy(Math.abs(exact) > 128 ? Number.isInteger : (x) => x === exact)
        }
      }
    }
  })

  it("have their exact variance", () => {
    for (let seed = 0; seed < seeds; seed++) {
      const rng = random(seed)
      const values = Array.from({ length: [2, 30, 400][seed % 3] }, () => draw(rng))
      const exact = exactVariance(values, values.length - 1)
      expect(of(Schema.Number, Aggregate.variance("x"), values)).toBe(exact)
      expect(of(Schema.Number, Aggregate.variance("x", { population: true }), new Float64Array(values)))
        .toBe(exactVariance(values, values.length))
      if (exact < Infinity) expect(of(Schema.Number, Aggregate.stddev("x"), values)).toBe(Math.sqrt(exact))
    }
  })

  it("give one answer however they are split, merged, stored and taken away", () => {
    const invertible = {
      p90: Aggregate.quantile<typeof X.Type, "x">("x", 0.9),
      v: Aggregate.variance<typeof X.Type, "x">("x")
    }
    for (const fields of [invertible, { n: Aggregate.approxDistinct<typeof X.Type>("x") }]) {
      const plan = Aggregate.plan(Aggregate.all(fields as Aggregate.Fields<typeof X.Type>), { schema: X })
      const codec = codecOf(plan.partial)
      for (let seed = 0; seed < seeds; seed++) {
        const rng = random(seed)
        const values = Array.from({ length: [5, 600, 2500][seed % 3] }, () => draw(rng))
        const [whole, parts] = [plan.table(), plan.table()]
        whole.reserve(2)
        parts.reserve(5)
        whole.addTo(0, [new Float64Array(values)], values.length)
        parts.add(Int32Array.from(values, () => rng.below(4)), [values.toReversed()], values.length)
        const weighted = (group: number, some: Array<number>, weight: number) =>
          parts.addWeighted(new Int32Array(some.length).fill(group), [some], some.map(() => weight), some.length)
        if (plan.invertible) {
          const others = [NaN, Infinity, 1e200, 0.1, draw(rng)]
          weighted(0, others, 3)
          for (const group of [1, 2, 3]) weighted(group, others, -1)
        }
        for (const group of [2, 0]) parts.merge(4, parts, group)
        for (const group of [3, 1]) {
          const writer = new Wire.Writer()
          codec.write(writer, parts.partial(group))
          parts.mergePartial(4, codec.read(new Wire.Reader(writer.written())))
        }
        expect(parts.result(4)).toEqual(whole.result(0))
        if (!plan.invertible) continue
        weighted(4, values, -1)
        expect(parts.partial(4)).toEqual(whole.partial(1))
      }
    }
  })

  it("are counted about rightly", () => {
    const rng = random(1)
    const values = Array.from({ length: 20_000 }, () => draw(rng))
    const exact = new Set(values).size
    expect(Math.abs(of(Schema.Number, Aggregate.approxDistinct("x"), values) - exact)).toBeLessThan(0.04 * exact)
  })
})

it("estimates distinct values with a standard error under 2%, and no bias, in bounded state", () => {
  const kinds: Array<[Schema.Schema<unknown>, (i: number) => unknown]> = [
    [Schema.Int, (i) => i],
    [Schema.String, (i) => `user${i}`],
    [Schema.BigInt, BigInt],
    [Schema.Date, (i) => new Date(1000 * i)],
    [Schema.Tuple([Schema.Int, Schema.Int]), (i) => [i >> 5, i & 31]]
  ]
  const errors = [513, 2000, 9000, 25_000, 20_000 * seeds].flatMap((length, trial) =>
    kinds.map(([schema, make]) => {
      const values = Array.from({ length }, (_, i) => make(1e6 * trial + i))
      expect(of(schema, Aggregate.approxDistinct("x"), values.slice(0, 512))).toBe(512)
      return of(schema, Aggregate.approxDistinct("x"), values) / length - 1
    })
  )
  expect(Math.hypot(...errors) / Math.sqrt(errors.length)).toBeLessThan(0.015)
  expect(Math.abs(errors.reduce((a, b) => a + b) / errors.length)).toBeLessThan(0.006)

  const fields = { n: Aggregate.approxDistinct<typeof X.Type>("x"), q: Aggregate.quantile<typeof X.Type, "x">("x", 1) }
  const table = Aggregate.plan(Aggregate.all(fields), { schema: X }).table()
  table.reserve(1)
  table.addTo(0, [Float64Array.from({ length: 100_000 }, (_, i) => i)], 100_000)
  expect(table.bytesAt!(0)).toBeLessThan(50_000)
})

it("takes the odd values and the odd ranks", () => {
  const hundred = Array.from({ length: 100 }, (_, i) => i + 1)
  expect(hundred.map((n) => of(Schema.Int, Aggregate.quantile("x", n / 100), hundred))).toEqual(hundred)
  const odd = [NaN, -Infinity, 0.1, Infinity]
  expect([0, 0.5, 0.75, 1].map((q) => of(Schema.Number, Aggregate.quantile("x", q), odd))).toEqual([
    -Infinity,
    0.1,
    Infinity,
    NaN
  ])
  expect([odd, [1], [-1e300, 1e300, 0]].map((xs) => of(Schema.Number, Aggregate.stddev("x"), xs))).toEqual([
    NaN,
    null,
    expect.toSatisfy((x) => Math.abs(x / 1e300 - 1) < 1e-15)
  ])
  expect(of(Schema.Number, Aggregate.approxDistinct("x"), [0, -0, NaN, NaN])).toBe(2)
  expect(() => of(Schema.BigInt, Aggregate.quantile("x", 1), [10n ** 400n])).toThrow("from 1e-300 to 1e300")
})

it("has quantiles of durations of every size within 1%", () => {
  const median = (span: Duration.Duration) => of(Schema.Duration, Aggregate.quantile("x", 0.5), [span])
  for (let size = 1; size < 1e20; size = Math.ceil(size * 1.37)) {
    for (const nanos of [size, -size, 999_999 + size]) {
      const found = Number(Duration.toNanosUnsafe(median(Duration.nanos(BigInt(nanos)))))
      expect(Math.abs(found / nanos - 1)).toBeLessThanOrEqual(0.01)
    }
  }
  for (const span of [Duration.zero, Duration.millis(1), Duration.millis(127), Duration.infinity]) {
    expect(median(span)).toEqual(span)
  }
})

const Row = Schema.Struct({
  at: Schema.Int,
  maybe: Schema.NullOr(Schema.Int),
  option: Schema.Option(Schema.Number),
  big: Schema.BigInt,
  price: Schema.BigDecimal,
  span: Schema.optional(Schema.Duration),
  never: Schema.NullOr(Schema.Number)
})
type Row = typeof Row.Type

const rows = [10, 20, 30, undefined].map((n, at): Row => ({
  at,
  maybe: n ?? null,
  option: Option.fromUndefinedOr(n),
  big: 2n ** 80n + BigInt(n ?? 20),
  price: BigDecimal.fromStringUnsafe(["0.1", "0.20", "0.3", "0.2"][at]),
  span: n === undefined ? undefined : at === 0 ? Duration.nanos(10_000_000n) : Duration.millis(n),
  never: null
}))

const aggregate = {
  maybe: Aggregate.quantile<Row, "maybe">("maybe", 0.5),
  option: Aggregate.quantile((row: Row) => row.option, 1),
  big: Aggregate.quantile<Row, "big">("big", 0.5),
  price: Aggregate.quantile<Row, "price">("price", 0),
  span: Aggregate.quantile<Row, "span">("span", 0.5),
  never: Aggregate.quantile<Row, "never">("never", 0.5),
  ofMaybe: Aggregate.variance((row: Row) => row.maybe),
  ofOption: Aggregate.stddev<Row, "option">("option"),
  ofBig: Aggregate.variance<Row, "big">("big", { population: true }),
  ofPrice: Aggregate.variance(Key.make((row: Row) => row.price, Schema.BigDecimal), { population: true }),
  ofSpan: Aggregate.stddev<Row, "span">("span"),
  ofNever: Aggregate.stddev<Row, "never">("never")
}
const distinct = {
  prices: Aggregate.approxDistinct<Row>("price"),
  spans: Aggregate.approxDistinct<Row>("span"),
  options: Aggregate.approxDistinct((row: Row) => row.option),
  pairs: Aggregate.approxDistinct<Row>(["big", "never"])
}
const results = {
  ...{ maybe: 20, option: 30, big: 1.21e24, price: BigDecimal.make(1n, 1), span: Duration.millis(20), never: null },
  ...{ ofMaybe: 100, ofOption: 10, ofBig: 50, ofPrice: 0.005, ofSpan: Duration.millis(10), ofNever: null }
}
const counts = { prices: 3, spans: 3, options: 3, pairs: 3 }

it("takes every kind of value, in every window", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const events = Stream.fromSource(Source.fromIterable(rows, { schema: Row }), { eventTime: "at" })
      const options = { aggregate: { ...aggregate, ...distinct } }
      const windows = [
        Window.all(events, options),
        Window.calendar(events, "year", options),
        Window.sliding(events, 5, { ...options, slide: 1 }).pipe(Stream.filter(({ start }) => start === 0)),
        Window.session(events, 5, options),
        Window.count(events, 4, options)
      ] as [Stream.Stream<unknown, unknown>, ...Array<Stream.Stream<unknown, unknown>>]
      const found = yield* Stream.runCollect(Stream.concatAll(windows))
      expect(found).toEqual(windows.map(() => expect.objectContaining({ ...results, ...counts })))
    })
  ))

it("follows a collection's removals", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const extra = { ...rows[0], at: 9, maybe: 99, price: BigDecimal.make(-50n, 1), span: Duration.seconds(9) }
      const updates = [...rows, extra].map((row) => [row, 1] as const)
      const removal = [{ ...extra, price: BigDecimal.make(-5n, 0) }, -1] as const
      const collection = Testing.fromTimedInput([{ time: 0, records: updates }, { time: 1, records: [removal] }], {
        schema: Schema.Tuple([Row, Schema.Int])
      })
      for (const [fields, row] of [[aggregate, results], [{ ...aggregate, ...distinct }, { ...results, ...counts }]]) {
        const changes = yield* Stream.runCollect(
          Collection.aggregate(collection, { aggregate: fields as typeof aggregate })
        )
        expect(changes.map(([, count]) => count).sort((a, b) => a - b)).toEqual([-1, 1, 1])
        expect(changes).toContainEqual([row, 1])
      }
    })
  ))

it("has the types of its results", () => {
  expectTypeOf<Aggregate.Results<typeof aggregate>>().toEqualTypeOf<{
    readonly maybe: number | null
    readonly option: number | null
    readonly big: number
    readonly price: BigDecimal.BigDecimal
    readonly span: Duration.Duration | null
    readonly never: number | null
    readonly ofMaybe: number | null
    readonly ofOption: number | null
    readonly ofBig: number | null
    readonly ofPrice: number | null
    readonly ofSpan: Duration.Duration | null
    readonly ofNever: number | null
  }>()
})

it("refuses what has no such answer", () => {
  class Name {}
  const NameSchema = Schema.instanceOf(Name, { toEquivalence: () => () => true })
  const refusals: Array<[Schema.Schema<unknown>, Aggregate.Aggregate<never, unknown>, string]> = [
    [Schema.Int, Aggregate.quantile<typeof X.Type, "x">("x", 99), "q must be from 0 to 1"],
    [Schema.Int, Aggregate.quantile<typeof X.Type, "x">("x", NaN), "q must be from 0 to 1"],
    [Schema.Date, Aggregate.quantile<typeof X.Type, "x">("x", 1), `have a quantile, but the field "x" is`],
    [Schema.Duration, Aggregate.variance<typeof X.Type, "x">("x"), "would be a duration squared"],
    [Schema.Unknown, Aggregate.stddev<typeof X.Type, "x">("x"), "a Duration needs a Schema"],
    [NameSchema, Aggregate.approxDistinct<typeof X.Type>("x"), "give it Value.withHash"]
  ]
  for (const [schema, aggregate, message] of refusals) {
    expect(() => of(schema, aggregate as Aggregate.Aggregate<unknown, unknown>, [Duration.zero])).toThrow(message)
  }
})

it("takes Options from functions with no Schema, beside an aggregate that cannot retract", async () => {
  const Item = Schema.Struct({ n: Schema.Int })
  const odd = ({ n }: typeof Item.Type) => n % 2 === 1 ? Option.some(n) : Option.none()
  const items = Stream.fromIterable([1, 2, 3, 4].map((n) => [{ n }, 1] as const), {
    schema: Schema.Tuple([Item, Schema.Int])
  })
  const totals = Collection.aggregate(items, {
    aggregate: {
      most: Aggregate.max("n"),
      sum: Aggregate.sum(odd),
      some: Aggregate.countOf(odd),
      distinct: Aggregate.countDistinct(odd),
      last: Aggregate.last("n", { by: odd })
    }
  })
  expect(await Effect.runPromise(Stream.runCollect(totals))).toEqual([[{
    most: 4,
    sum: 4,
    some: 2,
    distinct: 2,
    last: 3
  }, 1]])
})
