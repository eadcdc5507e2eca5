import { Effect, Metric, Queue, Schema } from "effect"
import { Aggregate, Allocation, Dataflow, Key, Stream, Timestamp, Value } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, expectTypeOf, it } from "vitest"
import { deployment, everywhere } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"

const Sale = Schema.Struct({
  time: Schema.Int,
  shop: Schema.String,
  till: Schema.Int,
  price: Schema.Number,
  tip: Schema.NullOr(Schema.Int)
})
type Sale = typeof Sale.Type

const { below, pick } = random(1)
const sales: Array<Sale> = Array.from({ length: 90 }, (_, i) => ({
  time: Math.floor(i / 30),
  shop: pick(["a", "b", "", "\ud800", "e"]),
  till: below(3),
  price: below(1000) / 8,
  tip: pick([null, null, 0, 1, 2])
}))

/** Deals the records out to the workers, so that every key is on several. */
const spread = <A>(records: ReadonlyArray<A>, schema: Schema.Schema<A>, time: (record: A) => number = () => 0) =>
  Stream.fromBatches(
    ({ peers, worker }) =>
      records.filter((_, i) => i % peers === worker).map((record) => ({ time: time(record), records: [record] })),
    { schema }
  )
const stream = spread(sales, Sale, (sale) => sale.time)

const sorted = <A>(rows: ReadonlyArray<A>) => rows.toSorted(Value.order())
const groupBy = <A>(rows: ReadonlyArray<A>, key: (row: A) => unknown) => {
  const groups = new Map<string, Array<A>>()
  for (const row of rows) groups.set(JSON.stringify(key(row)), [...groups.get(JSON.stringify(key(row))) ?? [], row])
  return [...groups.values()]
}
const gives = async <A, T>(rows: Stream.Stream<A, never, never, T>, expected: ReadonlyArray<NoInfer<A>>) => {
  const check = Effect.map(Stream.runCollect(rows), (got) => expect(sorted(got)).toEqual(sorted(expected)))
  await everywhere(() => check)
  await Effect.runPromise(check.pipe(Effect.provide(Arrow.layer), Effect.provide(deployment("array", 2, 3))))
}
const failure = (rows: Stream.Stream<unknown>) => Effect.runPromise(Effect.flip(Stream.runCollect(rows)))
const counted = { n: Aggregate.count }

describe("aggregate", () => {
  it("agrees with grouping in memory, and infers its rows", () => {
    const rows = stream.pipe(Stream.aggregate({
      key: "shop",
      aggregate: {
        n: Aggregate.count,
        time: Aggregate.min("time"),
        total: Aggregate.sum("price"),
        tips: Aggregate.sum("tip"),
        mean: Aggregate.mean((sale) => 2 * sale.price),
        tills: Aggregate.countDistinct("till"),
        best: Aggregate.top(2, { by: "price", value: "price" }),
        cheapest: Aggregate.bottom(1, { by: ["price", "till", "tip"] }),
        doubled: Aggregate.top(1, { by: (sale) => sale.price, value: (sale) => 2 * sale.price }),
        dearest: Aggregate.last("till", { by: "price" })
      }
    }))
    expectTypeOf(rows).toEqualTypeOf<
      Stream.Stream<{
        readonly shop: string
        readonly n: number
        readonly time: number
        readonly total: number
        readonly tips: number | null
        readonly mean: number
        readonly tills: number
        readonly best: ReadonlyArray<number>
        readonly cheapest: ReadonlyArray<Sale>
        readonly doubled: ReadonlyArray<number>
        readonly dearest: number
      }>
    >()
    return gives(
      rows,
      groupBy(sales, (sale) => [sale.time, sale.shop]).map((group) => {
        const total = group.reduce((sum, sale) => sum + sale.price, 0)
        const byPrice = group.toSorted((a, b) => b.price - a.price || b.till - a.till)
        return {
          shop: group[0].shop,
          n: group.length,
          time: group[0].time,
          total,
          tips: group.reduce<number | null>((sum, { tip }) => tip === null ? sum : (sum ?? 0) + tip, null),
          mean: 2 * total / group.length,
          tills: new Set(group.map((sale) => sale.till)).size,
          best: byPrice.slice(0, 2).map((sale) => sale.price),
          cheapest: byPrice.slice(-1),
          doubled: [2 * byPrice[0].price],
          dearest: byPrice[0].till
        }
      })
    )
  })

  it("takes several fields, a function or nothing as the key, with or without a Schema", async () => {
    const groups = groupBy(sales, (sale) => [sale.time, sale.shop, sale.till])
    const byFields = groups.map((group) => ({ shop: group[0].shop, till: group[0].till, n: group.length }))
    await gives(Stream.aggregate(stream, { key: ["shop", "till"], aggregate: counted }), byFields)
    await gives(
      stream.pipe(Stream.map((sale) => sale), Stream.aggregate({ key: ["shop", "till"], aggregate: counted })),
      byFields
    )
    await gives(
      stream.pipe(Stream.aggregate({ key: (sale) => [sale.shop, sale.till], aggregate: counted })),
      byFields.map(({ n, shop, till }) => ({ key: [shop, till], n }))
    )
    await gives(Stream.aggregate(stream, { aggregate: counted }), [{ n: 30 }, { n: 30 }, { n: 30 }])
  })

  it("counts by bigints, dates, zeros, NaNs and classes", async () => {
    class Point extends Schema.Class<Point>("Point")({ x: Schema.Number }) {}
    const count = <A>(records: Array<A>, schema: Schema.Schema<A>) =>
      Stream.aggregate(spread(records, schema), { key: Key.make((record: A) => record, schema), aggregate: counted })
    await gives(count([1n, 1n, 2n], Schema.BigInt), [{ key: 1n, n: 2 }, { key: 2n, n: 1 }])
    await gives(count([new Date(5), new Date(5)], Schema.Date), [{ key: new Date(5), n: 2 }])
    await gives(count([-0, 0, NaN, NaN], Schema.Number), [{ key: 0, n: 2 }, { key: NaN, n: 2 }])
    await gives(
      Stream.map(
        count([1, 2, 1].map((x) => new Point({ x })), Point),
        ({ key, n }) => [key instanceof Point, key.x, n]
      ),
      [[true, 1, 2], [true, 2, 1]]
    )
  })

  it("keeps zero and the empty string as extremes, and skips nulls", async () => {
    const Row = Schema.Struct({ a: Schema.Int, b: Schema.Int, c: Schema.String, d: Schema.NullOr(Schema.Int) })
    await gives(
      Stream.aggregate(spread([{ a: 5, b: -1, c: "a", d: 10 }, { a: 0, b: 0, c: "", d: null }], Row), {
        aggregate: {
          a: Aggregate.min("a"),
          b: Aggregate.max("b"),
          c: Aggregate.min("c"),
          d: Aggregate.countOf("d"),
          ...counted
        }
      }),
      [{ a: 0, b: 0, c: "", d: 1, n: 2 }]
    )
  })

  it("sums floats to the same bits everywhere", () =>
    gives(
      Stream.aggregate(spread([1e300, 0.1, -1e300, 1e100, 0.2, -1e100, 1e-300, 0.3], Schema.Number), {
        aggregate: { sum: Aggregate.sum((x) => x) }
      }),
      [{ sum: 0.6 }]
    ))

  it("adds up only what a filter keeps, whatever else it is shown", () => {
    const values = [{ x: 1 }, null, { x: "no" }, { x: -5 }, { x: null }, { x: 2 }, 7, { x: 4 }]
    const kept = spread(values, Value.Data).pipe(
      Stream.map((value) => value as { x: number | null } | null),
      Stream.filter((value): value is { x: number | null } => value?.x === null || (value?.x ?? 0) > 0)
    )
    return gives(Stream.aggregate(kept, { aggregate: { x: Aggregate.sum("x"), ...counted } }), [{ x: 7, n: 4 }])
  })

  it("keeps incomparable times apart", () => {
    const timestamp = Timestamp.product(Timestamp.number, Timestamp.number)
    const times = [[0, 1], [1, 0], [0, 1], [1, 1], [0, 1], [1, 0]] as const
    const input = Stream.fromIterable([0, 1, 2, 3, 4, 5], { schema: Schema.Int, timestamp }).pipe(
      Stream.exchange((i) => i),
      Stream.delay((i) => times[i])
    )
    return gives(Stream.count(input), [3, 2, 1])
  })

  it("stays exact when there are too many keys to combine at once", async () => {
    const keys = 300_000
    const ids = Stream.fromBatches(() => [{ time: 0, records: Array.from({ length: keys }, (_, id) => id) }], {
      schema: Schema.Int
    })
    const rows = ids.pipe(
      Stream.aggregate({ key: (id) => id, aggregate: counted }),
      Stream.aggregate({ key: "n", aggregate: { keys: Aggregate.count } })
    )
    expect(await Effect.runPromise(Effect.provide(Stream.runCollect(rows), deployment("columnar", 2))))
      .toEqual([{ n: 2, keys }])
  })

  it.each<[string, Schema.Schema<unknown>, (n: number) => unknown]>([
    ["short strings", Schema.String, (n) => "\0z\x7f~abcd".slice(0, n % 9).replace(/.$/s, "0123456789"[n % 10])],
    ["other strings", Schema.String, (n) => n % 17 === 0 ? pick(["é", "a longer key"]) : `k${n}`],
    ["numbers", Schema.Number, (n) => [-0, 0, NaN, 0.5, 2 ** 40][n] ?? n]
  ])("is the same where %s repeat too seldom to be combined", async (_, key, keyOf) => {
    const Row = Schema.Struct({ time: Schema.Int, key, value: Schema.Number })
    const rows = Array.from({ length: 600 }, (_, i) => ({ time: i >> 7, key: keyOf(below(90)), value: below(64) / 4 }))
    const totals = Stream.aggregate(spread(rows, Row, ({ time }) => time), {
      key: "key",
      aggregate: { time: Aggregate.max("time"), n: Aggregate.count, sum: Aggregate.sum("value") }
    })
    const expected = groupBy(rows, ({ key, time }) => [String(key), time]).map((group) => ({
      key: group[0].key === 0 ? 0 : group[0].key,
      time: group[0].time,
      n: group.length,
      sum: group.reduce((sum, { value }) => sum + value, 0)
    }))
    await gives(totals, expected)
    for (let seed = 0; seed < 12; seed++) {
      const layer = Testing.layerSimulator({ seed, workers: 2 + seed % 3, batchSize: 1 + seed })
      expect(sorted(await Effect.runPromise(Effect.provide(Stream.runCollect(totals), layer)))).toEqual(
        sorted(expected)
      )
    }
  })

  it.each([1, 2])("keeps to a small budget where keys seldom repeat, on %i workers", async (workers) => {
    const records = Array.from({ length: 8000 }, (_, key) => ({ key }))
    const keys = Stream.fromBatches(() => [0, 1].map((time) => ({ time, records })), {
      schema: Schema.Struct({ key: Schema.Int })
    })
    const rows = Stream.runCollect(Stream.aggregate(keys, { key: "key", aggregate: counted }))
    const layers = [deployment("array", workers, 64), Allocation.layerBudget(16_000)] as const
    expect(await Effect.runPromise(Effect.provide(rows, [...layers]))).toHaveLength(2 * records.length)
  })

  it("combines again once one key has all the records", async () => {
    const batches = Array.from({ length: 40 }, (_, time) => ({
      time,
      records: Array.from({ length: 1000 }, (_, i) => ({ key: time === 0 ? i : 0 }))
    }))
    const keys = Stream.fromBatches(() => batches, { schema: Schema.Struct({ key: Schema.Int }) })
    const metrics = await Stream.runDrain(Stream.aggregate(keys, { name: "keys", key: "key", aggregate: counted }))
      .pipe(
        Effect.andThen(Metric.snapshot),
        Effect.provide(deployment("array", 2, 128)),
        Effect.provideService(Metric.MetricRegistry, new Map()),
        Effect.runPromise
      )
    const received = metrics.flatMap((metric) =>
      metric.type === "Counter" && metric.id === "dataflow_records_in" && metric.attributes?.operator === "keys"
        ? [Number(metric.state.count)]
        : []
    )
    expect(Math.max(...received)).toBeGreaterThan(0)
    expect(Math.max(...received)).toBeLessThan(5000)
  })

  it("says what is wrong, on one worker too", async () => {
    class Secret {
      readonly #value = 1
      get value() {
        return this.#value
      }
    }
    const message = async (rows: Stream.Stream<unknown>) => (await failure(rows)).message
    // @ts-expect-error
    expect(await message(Stream.aggregate(stream, { key: "shoe", aggregate: counted }))).toMatch(/"shoe".*"shop"/)
    // @ts-expect-error
    expect(await message(Stream.aggregate(stream, { aggregate: { s: Aggregate.sum("shop") } }))).toMatch(/is string/)
    expect(await message(Stream.aggregate(stream, { key: "shop", aggregate: { shop: Aggregate.count } })))
      .toMatch(/rename/)
    expect(await message(Stream.aggregate(stream, { aggregate: { f: Aggregate.first("shop") } }))).toMatch(/`by`/)
    expect(await message(Stream.aggregate(stream, { key: () => new Secret(), aggregate: counted })))
      .toMatch(/Secret.*Schema/)
    const declared = Key.make(() => new Secret(), Schema.instanceOf(Secret))
    expect((await failure(Stream.aggregate(stream, { key: declared, aggregate: counted })))._tag).toBe("GraphError")
  })
})

it("accumulates each time", () =>
  gives(
    stream.pipe(Stream.accumulate({ schema: Schema.Int, initial: () => 0, add: (sum, sale) => sum + sale.till })),
    groupBy(sales, (sale) => sale.time).map((group) => group.reduce((sum, sale) => sum + sale.till, 0))
  ))

describe("distinct", () => {
  it("gives each record once for each time", async () => {
    await gives(Stream.distinct(spread([2, 2.5, 2, -0, 0], Schema.Number)), [0, 2, 2.5])
    await gives(
      stream.pipe(Stream.map((sale) => sale.shop, { schema: Schema.String }), Stream.distinct()),
      groupBy(sales, (sale) => [sale.time, sale.shop]).map(([sale]) => sale.shop)
    )
  })

  it("loses none of 200,000 different rows", async () => {
    const rows = Array.from({ length: 200_000 }, (_, id) => ({ id, name: `n${id}` }))
    const schema = Schema.Struct({ id: Schema.Int, name: Schema.String })
    const count = Stream.fromIterable(rows, { schema }).pipe(Stream.distinct(), Stream.count, Stream.runCollect)
    for (const layer of [deployment("array", 1), deployment("columnar", 2)]) {
      expect(await Effect.runPromise(Effect.provide(count, layer))).toEqual([200_000])
    }
  })
})

describe("stateMachine", () => {
  it("steps each key in order of time and then of `by`, and forgets keys", () => {
    const step = (total: number, sale: Sale) =>
      [sale.tip === 2 ? undefined : total / 2 + sale.price, [[sale.shop, total]]] as const
    const states = new Map<string, number | undefined>()
    const expected = sorted(sales).sort((a, b) => a.time - b.time || a.price - b.price).flatMap((sale) => {
      const [next, records] = step(states.get(sale.shop) ?? sale.shop.length, sale)
      states.set(sale.shop, next)
      return records
    })
    const machine = spread(sales.toReversed(), Sale).pipe(
      Stream.delay((sale) => sale.time),
      Stream.stateMachine({ key: "shop", by: "price", state: Schema.Number, initial: (shop) => shop.length, step })
    )
    return gives(machine, expected)
  })

  it("does not wait for the earliest time to end", () =>
    everywhere(() =>
      Effect.gen(function*() {
        const input = Dataflow.input({ schema: Schema.String })
        const seen = yield* Queue.unbounded<number>()
        const totals = input.pipe(
          Stream.stateMachine({
            key: (word) => word,
            state: Schema.Int,
            initial: () => 0,
            step: (n) => [n + 1, [n + 1]]
          }),
          Stream.inspect((n) => Queue.offerUnsafe(seen, n))
        )
        const running = yield* Dataflow.start(Dataflow.make({ inputs: { input }, outputs: { totals } }))
        yield* running.inputs.input.sendAll(["a", "a"])
        expect(yield* Queue.takeN(seen, 2)).toEqual([1, 2])
      })
    ))
})

it.each(["add", "merge"])("says that an aggregate's %s has not returned the state", async (step) => {
  const lists = Aggregate.make({
    state: Schema.mutable(Schema.Array(Schema.Int)),
    schema: Schema.Int,
    initial: () => [],
    add: (list, n: number) => [...list, n],
    merge: (list, other) => [...list, ...other],
    result: (list) => list.length,
    [step]: () => {}
  })
  const counted = Stream.aggregate(Stream.fromIterable([1, 2], { schema: Schema.Int }), { aggregate: { lists } })
  await expect(Effect.runPromise(Stream.runCollect(counted))).rejects.toThrow(`\`${step}\` returned nothing`)
})
