import { BigDecimal, DateTime, Duration, Option, Schema } from "effect"
import { Aggregate, Key, Wire } from "effect-dataflow"
import { codecOf } from "effect-dataflow/internal/value/codec"
import { expect, expectTypeOf, it } from "vitest"
import { type Random, random } from "../../support/random.ts"

const Row = Schema.Struct({
  price: Schema.Option(Schema.BigDecimal),
  span: Schema.NullOr(Schema.Duration),
  n: Schema.Option(Schema.Int)
})
type Row = typeof Row.Type

const rowsOf = ({ below, list, pick }: Random): Array<Row> => {
  const digits = () => BigInt(below(2000) - 1000) * pick([1n, 1n, 10n, 2n ** 43n, 10n ** 30n])
  const spans = [
    () => null,
    () => Duration.nanos(digits()),
    () => Duration.millis(Number(digits())),
    () => Duration.millis(below(9))
  ]
  const scales = pick([[2], [0, 1, 2], [-3, 0, 18, 40]])
  return list(12, () => ({
    price: below(5) === 0 ? Option.none() : Option.some(BigDecimal.make(digits(), pick(scales))),
    span: pick(spans)(),
    n: below(3) === 0 ? Option.none() : Option.some(below(5) - 2)
  }))
}

const sums = Aggregate.plan(
  Aggregate.all({
    price: Aggregate.sum("price"),
    meanPrice: Aggregate.mean("price"),
    span: Aggregate.sum("span"),
    meanSpan: Aggregate.mean("span"),
    n: Aggregate.sum("n"),
    ns: Aggregate.countOf("n"),
    kinds: Aggregate.countDistinct("n")
  }) satisfies Aggregate.Aggregate<Row, unknown>,
  { schema: Row }
)

/** Decimals show their scale, and spans their nanoseconds. */
const shown = (results: object) =>
  Object.entries(results).map(([name, value]) => [
    name,
    BigDecimal.isBigDecimal(value)
      ? [value.value, value.scale]
      : Duration.isDuration(value)
      ? Duration.toNanosUnsafe(value)
      : value
  ])

const oracle = (rows: Array<Row>) => {
  const prices = rows.flatMap(({ price }) => Option.toArray(price))
  const spans = rows.flatMap(({ span }) => span === null ? [] : [Duration.toNanosUnsafe(span)])
  const ns = rows.flatMap(({ n }) => Option.toArray(n))
  const price = BigDecimal.normalize(BigDecimal.sumAll(prices))
  const span = spans.reduce((a, b) => a + b, 0n)
  const divided = (sum: BigDecimal.BigDecimal, count: number) =>
    BigDecimal.divideUnsafe(sum, BigDecimal.fromBigInt(BigInt(count)))
  return shown({
    price: prices.length === 0 ? null : price,
    meanPrice: prices.length === 0 ? null : BigDecimal.normalize(divided(price, prices.length)),
    span: spans.length === 0 ? null : span,
    meanSpan: spans.length === 0
      ? null
      : BigDecimal.scale(BigDecimal.round(divided(BigDecimal.fromBigInt(span), spans.length), { scale: 0 }), 0).value,
    n: ns.length === 0 ? null : ns.reduce((a, b) => a + b),
    ns: ns.length,
    kinds: new Set(ns).size
  })
}

it("sums decimals, durations and options exactly, through merges and retractions", () => {
  const codec = codecOf(sums.partial)
  const [total, part] = [sums.table(), sums.table()]
  total.reserve(1)
  part.reserve(1)
  const empty = total.partial(0)
  const add = (rows: Array<Row>, weight: number) => {
    part.reset(0)
    const batch = sums.columns.map(({ get }) => rows.map(get))
    part.addWeighted(new Int32Array(rows.length), batch, rows.map(() => weight), rows.length)
    const writer = new Wire.Writer()
    codec.write(writer, part.partial(0))
    total.mergePartial(0, codec.read(new Wire.Reader(writer.written())))
  }
  for (let seed = 0; seed < 200; seed++) {
    const rng = random(seed)
    const [kept, removed] = [rowsOf(rng), rowsOf(rng)]
    for (const [rows, weight] of [[removed, -1], [kept, 3], [removed, 1]] as const) add(rows, weight)
    expect(shown(total.result(0)), `seed ${seed}`).toEqual(oracle([...kept, ...kept, ...kept]))
    add(kept.toReversed(), -3)
    expect(total.partial(0)).toEqual(empty)
  }
})

const of = <A, B>(schema: Schema.Schema<A>, aggregate: Aggregate.Aggregate<{ v: A }, B>, values: Array<NoInfer<A>>) => {
  const plan = Aggregate.plan(aggregate, { schema: Schema.Struct({ v: schema }) as Schema.Schema<{ v: A }> })
  const table = plan.table()
  table.reserve(1)
  table.addTo(0, plan.columns.map(({ get }) => values.map((v) => get({ v }))), values.length)
  expect(Schema.is(plan.schema)(table.result(0))).toBe(true)
  return table.result(0)
}

it("takes packed decimals, with NaN for an absent one", () => {
  const table = Aggregate.plan(Aggregate.mean<Row, "price">("price"), { schema: Row }).table()
  table.reserve(1)
  table.add(new Int32Array(3), [Float64Array.of(-150 * 32 + 2, NaN, 2 * 32 + 1)], 3)
  expect(BigDecimal.format(table.result(0)!)).toBe("-0.65")
})

it("gives an infinite sum of durations, unless the signs differ", () => {
  expect(of(Schema.Duration, Aggregate.sum("v"), [Duration.infinity, Duration.zero])).toBe(Duration.infinity)
  expect(() => of(Schema.Duration, Aggregate.sum("v"), [Duration.infinity, Duration.negativeInfinity]))
    .toThrow(/"v" has infinite durations of both signs/)
})

it("lets a sum of integers pass 53 bits on the way, but not in the end", () => {
  const most = Number.MAX_SAFE_INTEGER
  expect(of(Schema.Int, Aggregate.sum("v"), [most, 2, -4])).toBe(most - 2)
  expect(() => of(Schema.NullOr(Schema.Int), Aggregate.sum("v"), [-most, -1])).toThrow(/sum of the field "v"/)
  expect(of(Schema.Number, Aggregate.sum("v"), [most, 3])).toBe(most + 3)
})

it("chooses among equal values without regard to their order, and keeps their form", () => {
  const forms = [BigDecimal.make(10n, 1), BigDecimal.make(100n, 2)]
  for (const values of [forms, forms.toReversed()]) {
    expect(of(Schema.BigDecimal, Aggregate.min("v"), values).scale).toBe(1)
    expect(of(Schema.BigDecimal, Aggregate.max("v"), values).scale).toBe(2)
    expect(of(Schema.BigDecimal, Aggregate.top(1, { by: "v", value: "v" }), values)[0].scale).toBe(1)
  }
})

it("adds up what options hold, and chooses among them as they are", () => {
  const schema = Schema.Option(Schema.DateTimeUtc)
  const [early, late] = [1, 2].map((millis) => Option.some(DateTime.makeUnsafe(millis)))
  const values = [late, Option.none(), early]
  const least = of(schema, Aggregate.min("v"), values)
  const last = of(schema, Aggregate.last("v", { by: "v" }), values)
  const bottom = of(schema, Aggregate.bottom(3, { by: "v", value: "v" }), values)
  const total = of(Schema.Option(Schema.BigDecimal), Aggregate.sum("v"), [Option.none()])
  const mean = of(Schema.Duration, Aggregate.mean("v"), [Duration.nanos(1n), Duration.nanos(2n)])
  expectTypeOf([least, last]).toEqualTypeOf<Array<Option.Option<DateTime.Utc>>>()
  expectTypeOf(bottom).toEqualTypeOf<ReadonlyArray<Option.Option<DateTime.Utc>>>()
  expectTypeOf(total).toEqualTypeOf<BigDecimal.BigDecimal | null>()
  expectTypeOf(mean).toEqualTypeOf<Duration.Duration>()
  expect([least, last, bottom, total, mean]).toEqual([early, late, [early, late], null, Duration.nanos(2n)])
  expectTypeOf(least).toEqualTypeOf<Option.Option<DateTime.Utc>>()
  expect(of(schema, Aggregate.max("v"), [Option.none()])).toBe(Option.none())
  expect(of(Schema.Int, Aggregate.sum(({ v }) => v > 2 ? Option.none() : Option.some(v)), [1, 3, 2])).toBe(3)
})

it("reads a state in which an earlier version kept a none", () => {
  const table = Aggregate.plan(Aggregate.min<Row, "n">("n"), { schema: Row }).table()
  table.reserve(1)
  for (const stored of [Option.some(4), Option.none()]) table.mergePartial(0, stored)
  expect(table.result(0)).toEqual(Option.some(4))
})

it("says how to sum decimals that a function gives", () => {
  const double = ({ v }: { v: BigDecimal.BigDecimal }) => BigDecimal.sum(v, v)
  const values = [BigDecimal.make(15n, 1)]
  expect(() => of(Schema.BigDecimal, Aggregate.sum(double), values)).toThrow("Key.make(f, Schema.BigDecimal)")
  expect(BigDecimal.format(of(Schema.BigDecimal, Aggregate.sum(Key.make(double, Schema.BigDecimal)), values))).toBe("3")
})

it("says what each aggregate computes", () =>
  expect(
    Aggregate.plan(
      Aggregate.all({
        a: Aggregate.min<Row, "n">("n"),
        b: Aggregate.top<Row, "n">(3, { by: ["span", "n"], value: "n" }),
        c: Aggregate.all({ z: Aggregate.count, y: Aggregate.sum(({ n }: Row) => n) })
      }),
      { schema: Row }
    ).aggregates
  ).toEqual({ a: `min("n")`, b: `top(3, by ["span","n"], of "n")`, c: "all(y: sum(a function), z: count)" }))
