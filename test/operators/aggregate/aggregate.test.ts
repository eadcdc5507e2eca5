import { Schema } from "effect"
import { Aggregate, Wire } from "effect-dataflow"
import { codecOf } from "effect-dataflow/internal/value/codec"
import { expect, it } from "vitest"
import { type Random, random } from "../../support/random.ts"

const Row = Schema.Struct({ at: Schema.Int, x: Schema.Number, tag: Schema.NullOr(Schema.String), big: Schema.BigInt })
type Row = typeof Row.Type

/** Sums in decimal, and leaves the one rounding to the parser of numbers. */
const exactSum = (values: Array<number>): number => {
  if (!values.every(Number.isFinite)) return values.filter((x) => !Number.isFinite(x)).reduce((a, b) => a + b)
  const scaled = (value: number) => {
    let [whole, shift] = [value, 1074n]
    for (; !Number.isInteger(whole); shift--) whole *= 2
    return BigInt(whole) << shift
  }
  return Number(`${values.reduce((sum, value) => sum + scaled(value), 0n) * 5n ** 1074n}e-1074`)
}

const rowsOf = ({ below, list, pick }: Random): Array<Row> => {
  const spread = pick([1, 60, 2000])
  const special = pick([[0], [-0, 2 ** -53, 1], [Number.MAX_VALUE, Number.MIN_VALUE], [Infinity, NaN]])
  const number = () => below(3) === 0 ? pick(special) : below(2 ** 30) / 3e8 * 2 ** (below(spread) - spread / 2)
  const row = (): Row => ({
    at: below(4),
    x: pick([1, -1]) * number(),
    tag: pick([null, "", "a", "b"]),
    big: BigInt(below(9) - 4) << 70n
  })
  return [row(), ...list(20, row)]
}

const invertible = {
  n: Aggregate.count,
  tags: Aggregate.countOf((row: Row) => row.tag),
  kinds: Aggregate.countDistinct((row: Row) => row.tag),
  sum: Aggregate.sum<Row, "x">("x"),
  mean: Aggregate.mean((row: Row) => row.x),
  big: Aggregate.sum((row: Row) => row.big),
  histogram: Aggregate.make({
    state: Schema.mutable(Schema.Array(Schema.Int)),
    schema: Schema.Array(Schema.Int),
    initial: () => [0, 0, 0, 0],
    add: (counts, row: Row) => (counts[row.at]++, counts),
    remove: (counts, row) => (counts[row.at]--, counts),
    merge: (counts, other) => counts.map((count, at) => count + other[at]),
    result: (counts) => counts
  })
}

const invertibleOracle = (rows: Array<Row>) => {
  const sum = exactSum(rows.map((row) => row.x))
  const tags = rows.map((row) => row.tag).filter((tag) => tag !== null)
  return {
    n: rows.length,
    tags: tags.length,
    kinds: new Set(tags).size,
    sum,
    mean: sum / rows.length,
    big: rows.reduce((total, row) => total + row.big, 0n),
    histogram: [0, 1, 2, 3].map((at) => rows.filter((row) => row.at === at).length)
  }
}

const records = { schema: Row, eventTime: "at" }
const everything = Aggregate.plan(
  Aggregate.all({
    ...invertible,
    min: Aggregate.min("x"),
    max: Aggregate.max("x"),
    maxTag: Aggregate.max("tag"),
    first: Aggregate.first("tag"),
    last: Aggregate.last("tag"),
    top: Aggregate.top(3, { by: "at", value: "tag" })
  }) satisfies Aggregate.Aggregate<Row, unknown>,
  records
)

const oracle = (rows: Array<Row>) => {
  const numbers = rows.map((row) => row.x).filter((x) => !Number.isNaN(x))
  const tagged = rows.filter((row) => row.tag !== null).sort((a, b) => a.tag! < b.tag! ? -1 : 1)
  const byTime = tagged.toSorted((a, b) => a.at - b.at)
  return {
    ...invertibleOracle(rows),
    min: numbers.length === 0 ? NaN : Math.min(...numbers) + 0,
    max: Math.max(...rows.map((row) => row.x)) + 0,
    maxTag: tagged.at(-1)?.tag ?? null,
    first: byTime.at(0)?.tag ?? null,
    last: byTime.at(-1)?.tag ?? null,
    top: tagged.toSorted((a, b) => b.at - a.at).slice(0, 3).map((row) => row.tag)
  }
}

const batchOf = (plan: Aggregate.Plan<Row, unknown>, rows: Array<Row>, typed: boolean): Aggregate.Batch =>
  plan.columns.map(({ field, get }) => typed && field === "x" ? Float64Array.from(rows, (row) => row.x) : rows.map(get))

it("gives the oracle's results however records are batched, merged and sent", () => {
  const codec = codecOf(everything.partial)
  const [total, part] = [everything.table(), everything.table()]
  for (let seed = 0; seed < 300; seed++) {
    const rng = random(seed)
    const rows = rowsOf(rng)
    total.clear()
    total.reserve(3)
    part.reserve(2)
    for (const left = [...rows]; left.length > 0;) {
      const some = left.splice(rng.below(left.length), 1 + rng.below(8))
      const batch = batchOf(everything, some, rng.below(2) === 0)
      part.reset(1)
      if (rng.below(2) === 0) part.addTo(1, batch, some.length)
      else part.add(new Int32Array(some.length).fill(1), batch, some.length)
      if (rng.below(2) === 0) total.merge(2, part, 1)
      else {
        const writer = new Wire.Writer()
        codec.write(writer, part.partial(1))
        total.mergePartial(2, codec.read(new Wire.Reader(writer.written())))
      }
    }
    expect(total.result(2), `seed ${seed}`).toEqual(oracle(rows))
    expect(Schema.is(everything.schema)(total.result(2))).toBe(true)
  }
})

it("takes records away exactly", () => {
  const plan = Aggregate.plan(Aggregate.all(invertible), records)
  expect([plan.invertible, everything.invertible]).toEqual([true, false])
  for (let seed = 0; seed < 150; seed++) {
    const rng = random(seed)
    const [kept, removed] = [rowsOf(rng), rowsOf(rng)]
    const table = plan.table()
    table.reserve(1)
    for (const [rows, weight] of [[removed, -1], [kept, 3], [removed, 3], [removed, -2]] as const) {
      table.addWeighted(new Int32Array(rows.length), batchOf(plan, rows, true), rows.map(() => weight), rows.length)
    }
    expect(table.result(0), `seed ${seed}`).toEqual(invertibleOracle([...kept, ...kept, ...kept]))
  }
})

it("refuses to add up what is not a number, or a mix of numbers and bigints", () => {
  const sum = (...values: Array<unknown>) => {
    const table = Aggregate.plan(Aggregate.sum((value: number) => value), {}).table()
    table.reserve(1)
    table.addTo(0, [values], values.length)
    return table.result(0)
  }
  expect(sum(null, undefined)).toBeNull()
  expect(() => sum(1, "2")).toThrow(`got "2"`)
  expect(() => sum(1, 2n)).toThrow("cannot mix")
})
