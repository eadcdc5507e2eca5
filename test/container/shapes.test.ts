import { BigDecimal, DateTime, Duration, Option, Schema } from "effect"
import { Columnar, Container, type Vectors } from "effect-dataflow"
import { growingDictionary } from "effect-dataflow/internal/container/dictionary"
import { compileKernel, type Step } from "effect-dataflow/internal/container/kernel"
import { vectors } from "effect-dataflow/internal/container/vectors"
import { expect, it } from "vitest"
import { random } from "../support/random.ts"
import { Point } from "./everyKind.ts"
import { build, finish } from "./generate.ts"
import { fieldsAgree, givesBack } from "./shapes.ts"

const seeds = Number(process.env.SEEDS ?? 120)
const options = Container.makeOptions()

it("gives back what went in, for Schemas of every kind", () => {
  for (let seed = 0; seed < seeds; seed++) givesBack(seed)
})

it("selects and routes by a field of every kind", () => {
  for (let seed = 0; seed < seeds / 2; seed++) fieldsAgree(seed)
})

const select = <A>(
  schema: Schema.Schema<A>,
  records: ReadonlyArray<A>,
  selectors: ReadonlyArray<Vectors.Selector>,
  before: ReadonlyArray<Step> = [],
  kind: Container.Factory = Container.columnar
) => {
  const [from, to] = [kind(schema, options), vectors(selectors)(undefined, options)]
  const [kernel, builder] = [compileKernel(from, [...before, { _tag: "Select", selectors }], to), to.builder!()]
  for (const batch of build(from, records)) while (!kernel.run(batch, builder)) continue
  return finish(builder)[0]
}

const Sale = Schema.Struct({
  n: Schema.Int,
  shop: Schema.String,
  at: Schema.Option(Schema.DateTimeUtc),
  price: Schema.NullOr(Schema.BigDecimal),
  wait: Schema.Duration
})
const sales = Array.from({ length: 300 }, (_, n): typeof Sale.Type => ({
  n,
  shop: `s${n % 3}`,
  at: n % 5 === 0 ? Option.none() : Option.some(DateTime.makeUnsafe(n)),
  price: n % 4 === 0 ? null : BigDecimal.make(BigInt(-n), 2),
  wait: Duration.seconds(n)
}))
const isKept = ({ n }: typeof Sale.Type) => n % 7 > 0

it.each([false, true])(
  "takes decimals, spans and strings from columns without making them (filtered: %s)",
  (filter) => {
    const selectors = [
      { select: "price", packed: true },
      { select: "wait", packed: true },
      { select: "shop", coded: true }
    ]
    const { coded, columns } = select(Sale, sales, selectors, filter ? [{ _tag: "Filter", f: isKept }] : [])
    const kept = filter ? sales.filter(isKept) : sales
    expect(columns).toEqual([
      Float64Array.from(kept, ({ n }) => n % 4 === 0 ? NaN : -n * 32 + 2),
      Float64Array.from(kept, ({ n }) => n * 1000),
      []
    ])
    expect(Array.from(coded![2]!.codes, (code) => coded![2]!.dictionary[code])).toEqual(kept.map(({ shop }) => shop))
  }
)

it.each([
  BigDecimal.make(2n ** 47n, 0),
  BigDecimal.make(2n ** 60n, 0),
  BigDecimal.make(1n, 32),
  BigDecimal.make(1n, -1)
])(
  "gives a batch with %s as values",
  (price) => {
    const records = sales.with(9, { ...sales[9], price, wait: Duration.nanos(1n) })
    const { columns } = select(Sale, records, [{ select: "price", packed: true }, { select: "wait", packed: true }])
    expect(columns).toEqual([records.map(({ price }) => price), records.map(({ wait }) => wait)])
  }
)

it("packs optional integers, but not optional numbers, which may be NaN themselves", () => {
  const Row = Schema.Struct({ int: Schema.Option(Schema.Int), float: Schema.NullOr(Schema.Number) })
  const rows = Array.from({ length: 300 }, (_, n) => ({
    int: n % 2 === 0 ? Option.none() : Option.some(n),
    float: null
  }))
  expect(select(Row, rows, [{ select: "int", packed: true }, { select: "float", packed: true }]).columns)
    .toEqual([Float64Array.from(rows, (_, n) => n % 2 === 0 ? NaN : n), rows.map(() => null)])
})

it("gives instants as milliseconds from any container, with and without a closure before", () => {
  const Row = Schema.Struct({
    zoned: Schema.DateTimeZoned,
    date: Schema.optional(Schema.Date),
    either: Schema.Union([Schema.Number, Schema.DateTimeUtc, Schema.String]),
    option: Schema.Option(Schema.DateTimeUtc)
  })
  const selectors = Object.keys(Row.fields).map((select) => ({ select, numeric: true, instant: true }))
  for (const length of [6, 300]) {
    const rows = Array.from({ length }, (_, n) => ({
      zoned: DateTime.makeZonedUnsafe(n, { timeZone: 3_600_000 }),
      ...n % 2 === 0 && { date: new Date(n) },
      either: [n, DateTime.makeUnsafe(n), "soon"][n % 3],
      option: n % 4 === 0 ? Option.none() : Option.some(DateTime.makeUnsafe(n))
    }))
    const expected = [() => true, (n: number) => n % 2 === 0, (n: number) => n % 3 < 2, (n: number) => n % 4 > 0]
      .map((has) => Float64Array.from(rows, (_, n) => has(n) ? n : NaN))
    for (const kind of [Container.columnar, Container.array] as Array<Container.Factory>) {
      for (const before of [[], [{ _tag: "Inspect", f: () => {} }]] as Array<Array<Step>>) {
        expect(select(Row, rows, selectors, before, kind).columns).toEqual(expected)
      }
    }
  }
})

it("gives from columns what closures give from records, however many rows a turn of the loop takes", () => {
  const Row = Schema.Struct({ a: Schema.Int, b: Schema.Number })
  const closures: Array<(row: { a: number; b: number }) => number> = [
    ({ a }) => a % 3,
    (row) => Object.keys(row).length,
    (row) => ++row.a,
    (row) => row.b
  ]
  for (let seed = 0; seed < 60; seed++) {
    const rng = random(seed)
    const [filters, selects] = [rng.list(2, () => rng.pick(closures)), rng.list(2, () => rng.pick(closures))]
    const length = rng.below(40)
    const rows = () => Array.from({ length }, (_, a) => ({ a, b: a / 2 }))
    const selectors = [...selects, "a"].map((select) => ({ select, numeric: true }))
    const batch = select(Row, rows(), selectors, filters.map((f) => ({ _tag: "Filter", f })))
    const expected = rows().filter((row) => filters.every((f) => f(row))).map((
      row
    ) => [...selects.map((f) => f(row)), row.a])
    expect(Array.from(batch?.columns[0] ?? [], (_, row) => batch.columns.map((column) => column[row]))).toEqual(
      expected
    )
  }
})

it("makes and reads columns of classes, instants and unions", () => {
  expect(Columnar.toRecords(Columnar.make(Point, { x: Float64Array.of(1, 2), label: ["a", undefined] })))
    .toStrictEqual([new Point({ x: 1, label: "a" }), new Point({ x: 2 })])
  const at = Float64Array.of(5, 6)
  const timed = Columnar.make(Schema.Struct({ at: Schema.DateTimeUtc }), { at })
  expect(Columnar.values(timed, "at")).toEqual([DateTime.makeUnsafe(5), DateTime.makeUnsafe(6)])
  expect(Columnar.numbers(timed, "at").buffer).toBe(at.buffer)
  const Event = Schema.TaggedUnion({ A: { n: Schema.Int }, B: { on: Schema.Boolean, n: Schema.Int } })
  const events = Columnar.fromRecords(Event, [{ _tag: "B", on: true, n: 7 }, { _tag: "A", n: 8 }])
  expect([Columnar.numbers(events, "n"), Columnar.values(events, "_tag")]).toEqual([Float64Array.of(7, 8), ["B", "A"]])
})

it("gives users a dictionary that never changes, although a source's own grows", () => {
  const dictionary = growingDictionary<string>()
  const batchOf = (word: string) =>
    Columnar.make(Schema.Struct({ word: Schema.String }), {
      word: { codes: Uint32Array.of(dictionary.push(word) - 1), dictionary }
    })
  const first = Columnar.coded(batchOf("a"), "word").dictionary
  expect([Columnar.coded(batchOf("b"), "word").dictionary, first]).toEqual([["a", "b"], ["a"]])
})
