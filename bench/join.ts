/** Orders joined to customers and counted by region: loaded, and then kept up to date one order at a time. */
import * as Ivm from "@tanstack/db-ivm"
import { Effect, Schema } from "effect"
import { Aggregate, Collection, Dataflow, Stream, View, Worker } from "effect-dataflow"
import { type Benchmark, type Contender, makeRng, type Sample, scale, under } from "./harness.ts"
import { makeScales } from "./memory.ts"
import { unrelated } from "./unrelated.ts"

const orderCount = Math.round(1_000_000 * scale)
const customerCount = Math.round(100_000 * scale)
/** Updates come in three spells. The first and the last are timed. */
const updates = 1000
const spells = [[0, updates], [updates, 11 * updates], [11 * updates, 12 * updates]] as const
/** Each contender first makes this many small updates to each of six unrelated joins. */
const unrelatedUpdates = 2000

/** The customer of each order, by its id. */
const makeBuyers = (): Int32Array => {
  const rng = makeRng()
  return Int32Array.from({ length: orderCount + spells[2][1] }, () => rng() % customerCount)
}

/** `checksums` are those after loading and after each spell, and `millis` is how long each spell took. */
const sample = (checksums: Array<number>, load: number, millis: Array<number>, bytes: number): Sample => ({
  result: [checksums[0], checksums[1], checksums[3]],
  figures: {
    load,
    update: millis[0] * 1000 / updates,
    "steady-update": millis[2] * 1000 / updates,
    memory: bytes / 1e6
  }
})

const Order = Schema.Struct({ customer: Schema.Int, id: Schema.Int })
const Customer = Schema.Struct({ id: Schema.Int, region: Schema.Int })
const Sale = Schema.Struct({ region: Schema.Int })

const ours = under(Worker.layerSingle, async (run) => {
  await run(Stream.runDrain(unrelated()))
  await run(Effect.forEach([1, 2, 3, 4, 5, 6], unrelatedJoin))
  const scales = makeScales()
  const buyers = makeBuyers()
  const order = (id: number) => ({ customer: buyers[id], id })
  const allOrders = Array.from({ length: orderCount }, (_, id) => order(id))
  const allCustomers = Array.from({ length: customerCount }, (_, id) => ({ id, region: id % 1000 }))

  const orders = Collection.input({ schema: Order })
  const customers = Collection.input({ schema: Customer })
  const counts = Collection.join(orders, customers, {
    on: { left: "customer", right: "id" },
    select: (_, { region }) => ({ region }),
    schema: Sale
  }).pipe(Collection.aggregate({ key: "region", aggregate: { count: Aggregate.count } }))

  return () =>
    run(Effect.scoped(Effect.gen(function*() {
      yield* Effect.promise(scales.tare)
      const start = performance.now()
      const { inputs, outputs } = yield* Dataflow.start(
        Dataflow.make({ inputs: { orders, customers }, outputs: { counts } })
      )
      const view = yield* View.make(outputs.counts)
      const checksum = Effect.map(view.records, (rows) => rows.reduce((sum, row) => sum + row.region * row.count, 0))
      yield* Collection.insert(inputs.customers, allCustomers)
      yield* Collection.insert(inputs.orders, allOrders)
      yield* view.awaitPast(yield* Collection.commit(inputs.orders, inputs.customers))
      const checksums = [yield* checksum]
      const load = performance.now() - start
      const bytes = yield* Effect.promise(scales.weigh)

      const millis: Array<number> = []
      for (const [from, to] of spells) {
        const began = performance.now()
        for (let r = from; r < to; r++) {
          yield* Collection.insert(inputs.orders, [order(orderCount + r)])
          yield* Collection.remove(inputs.orders, [order(r)])
          yield* view.awaitPast(yield* Collection.commit(inputs.orders, inputs.customers))
        }
        millis.push(performance.now() - began)
        checksums.push(yield* checksum)
      }
      return sample(checksums, load, millis, bytes)
    })))
})

/** A different record, key and closure each time. */
const unrelatedJoin = (n: number) =>
  Effect.scoped(Effect.gen(function*() {
    const [left, right] = [Collection.input<Record<string, number>>(), Collection.input<{ tag: number }>()]
    const counts = Collection.join(left, right, {
      on: "tag",
      select: (a) => ({ [`g${n}`]: n, tag: a.tag })
    })
      .pipe(Collection.aggregate({ key: "tag", aggregate: { n: Aggregate.count } }))
    const { inputs, outputs } = yield* Dataflow.start(Dataflow.make({ inputs: { left, right }, outputs: { counts } }))
    const view = yield* View.make(outputs.counts)
    yield* Collection.insert(inputs.right, Array.from({ length: 500 }, (_, tag) => ({ tag })))
    for (let i = 0; i < unrelatedUpdates; i++) {
      yield* Collection.insert(inputs.left, [{ [`f${n}`]: i, tag: i % 500 }])
      if (i >= 700) yield* Collection.remove(inputs.left, [{ [`f${n}`]: i - 700, tag: (i - 700) % 500 }])
      yield* view.awaitPast(yield* Collection.commit(inputs.left, inputs.right))
    }
  }))

const countOf = (values: Array<[unknown, number]>): Array<[number, number]> => {
  let count = 0
  for (const [, diff] of values) count += diff
  return count === 0 ? [] : [[count, 1]]
}

type Joined = Ivm.IStreamBuilder<[number, [number | null, number | null]]>

/** Counts with db-ivm's own aggregates. */
const withGroupBy = (joined: Joined, add: (region: number, count: number) => void): void =>
  void joined.pipe(
    Ivm.groupBy(([, [, region]]) => ({ region: region! }), { count: Ivm.groupByOperators.count() }),
    Ivm.output((changes) => {
      for (const [[, { count, region }], diff] of changes.getInner()) add(region, count * diff)
    })
  )

/** Counts with a reducer over bare numbers, which spares db-ivm from serializing keys. */
const withReduce: typeof withGroupBy = (joined, add) =>
  void joined.pipe(
    Ivm.map(([, [, region]]) => [region!, 1] as [number, number]),
    Ivm.reduce(countOf),
    Ivm.output((changes) => {
      for (const [[region, count], diff] of changes.getInner()) add(region, count * diff)
    })
  )

const dbIvm = (countByRegion: typeof withGroupBy, mostRuns: number): Contender => ({
  mostRuns,
  async prepare() {
    for (let n = 1; n <= 6; n++) {
      const graph = new Ivm.D2()
      const [left, right] = [graph.newInput<[number, number]>(), graph.newInput<[number, number]>()]
      countByRegion(left.pipe(Ivm.join(right), Ivm.map(([tag, [a]]) => [tag, [a, tag + n]])), () => {})
      graph.finalize()
      right.sendData(new Ivm.MultiSet(Array.from({ length: 500 }, (_, tag) => [[tag, tag], 1])))
      for (let i = 0; i < unrelatedUpdates; i++) {
        left.sendData(new Ivm.MultiSet([[[i % 500, i], 1]]))
        if (i >= 700) left.sendData(new Ivm.MultiSet([[[(i - 700) % 500, i - 700], -1]]))
        graph.run()
      }
    }
    const scales = makeScales()
    const buyers = makeBuyers()
    type Keyed = [[number, number], number]
    const order = (id: number, diff: number): Keyed => [[buyers[id], id], diff]
    const allOrders = Array.from({ length: orderCount }, (_, id) => order(id, 1))
    const allCustomers = Array.from({ length: customerCount }, (_, id): Keyed => [[id, id % 1000], 1])

    const run = async (): Promise<Sample> => {
      await scales.tare()
      const start = performance.now()
      const graph = new Ivm.D2()
      const [orders, customers] = [graph.newInput<[number, number]>(), graph.newInput<[number, number]>()]
      let checksum = 0
      countByRegion(orders.pipe(Ivm.join(customers)), (region, count) => checksum += region * count)
      graph.finalize()
      customers.sendData(new Ivm.MultiSet(allCustomers))
      orders.sendData(new Ivm.MultiSet(allOrders))
      graph.run()
      const checksums = [checksum]
      const load = performance.now() - start
      const bytes = await scales.weigh()

      const millis = spells.map(([from, to]) => {
        const began = performance.now()
        for (let r = from; r < to; r++) {
          orders.sendData(new Ivm.MultiSet([order(orderCount + r, 1), order(r, -1)]))
          graph.run()
        }
        checksums.push(checksum)
        return performance.now() - began
      })
      return sample(checksums, load, millis, bytes)
    }
    return { run }
  }
})

export default {
  units: { load: "ms", update: "µs", "steady-update": "µs", memory: "MB" },
  contenders: { "effect-dataflow": ours, "db-ivm": dbIvm(withGroupBy, 3), "db-ivm-reduce": dbIvm(withReduce, 1) },
  expected: [499_539_848, 499_518_971, 499_543_277],
  // Each figure is compared with the better of the two ways to count in db-ivm.
  ratios: (of) =>
    Object.fromEntries(
      Object.entries({ load: 5, update: 1, "steady-update": 1.5, memory: 4 }).map(([figure, atLeast]) => {
        const best = Math.min(of("db-ivm", figure), of("db-ivm-reduce", figure))
        return [`${figure}/db-ivm`, { value: best / of("effect-dataflow", figure), atLeast }]
      })
    )
} satisfies Benchmark
