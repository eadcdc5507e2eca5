/** The revenue example's view over 1M orders: how fast it drains a backlog of changes, and how soon it shows one. */
import { BigDecimal, Effect, Exit, Layer, Scope, Stream as EffectStream } from "effect"
import { Dataflow, Stream, View } from "effect-dataflow"
import * as Replication from "effect-dataflow/node/Replication"
import { deepStrictEqual } from "node:assert"
import { QUERY, type Revenue, revenueOf } from "../examples/revenue/dataflow.ts"
import { decodeOnly } from "./changes/decodeOnly.ts"
import { CHANGES, openShop, type Shop } from "./changes/shop.ts"
import { type Benchmark, type Contender, type Sample, timed } from "./harness.ts"
import { unrelated } from "./unrelated.ts"

const line = (region: string | null, orders: number, amount: BigDecimal.BigDecimal): string =>
  `${region} ${orders} ${BigDecimal.format(amount)}`

const linesOf = (records: ReadonlyArray<typeof Revenue.Type>): Array<string> =>
  records.map(({ amount, orders, region }) => line(region, orders, amount!)).sort()

const requery = async ({ client }: Shop): Promise<Array<string>> =>
  (await client.query(QUERY)).rows
    .map(({ amount, orders, region }) => line(region, Number(orders), BigDecimal.fromStringUnsafe(amount))).sort()

const openView = async ({ address }: Shop) => {
  await Effect.runPromise(Stream.runDrain(unrelated()))
  const scope = Scope.makeUnsafe()
  const services = await Effect.runPromise(
    Layer.buildWithScope(Replication.layer({ ...address, username: address.user }), scope)
  )
  const run = <A, E>(effect: Effect.Effect<A, E, Replication.Server | Scope.Scope>): Promise<A> =>
    Effect.runPromise(effect.pipe(Effect.provideContext(services), Scope.provide(scope)))
  const { outputs } = await run(Dataflow.start(Dataflow.make({ outputs: { revenue: revenueOf("revenue") } })))
  const view = await run(View.make(outputs.revenue))
  const catchUp = () => run(Effect.flatMap(Replication.now, (now) => view.awaitPast(now)))
  await catchUp()
  return { run, view, catchUp, close: () => Effect.runPromise(Scope.close(scope, Exit.void)) }
}

const inShop = (prepare: (shop: Shop) => Promise<{ run(): Promise<Sample>; close?(): Promise<void> }>): Contender => ({
  async prepare() {
    const shop = await openShop()
    const prepared = await prepare(shop)
    return {
      run: () => prepared.run(),
      async close() {
        await prepared.close?.()
        await shop.close()
      }
    }
  }
})

/** The median time from sending a one-row commit until `fresh` has the result. Each order is taken back again. */
const freshness = async (
  { client }: Shop,
  commits: number,
  fresh: (commit: Promise<unknown>) => Promise<unknown>,
  read: () => Promise<Array<string>>
): Promise<Sample> => {
  const times: Array<number> = []
  let result: unknown
  for (let i = 0; i < commits; i++) {
    const start = performance.now()
    await fresh(
      client.query(i % 2 === 0 ? "INSERT INTO orders VALUES (-1, 7, 0.25)" : "DELETE FROM orders WHERE id = -1")
    )
    times.push(performance.now() - start)
    if (i === 0) result = await read()
  }
  return { result, workload: "fresh", figures: { latency: times.sort((a, b) => a - b)[commits >> 1] } }
}

export default {
  units: { time: "ns per change", latency: "ms" },
  contenders: {
    drain: inShop(async (shop) => {
      const { catchUp, close, run, view } = await openView(shop)
      return {
        close,
        async run() {
          shop.change()
          const sample = await timed(CHANGES, catchUp)
          deepStrictEqual(linesOf(await run(view.records)), await requery(shop))
          return { ...sample, result: CHANGES }
        }
      }
    }),
    "decode-only": inShop(async (shop) => {
      let rows = 0
      let done: (rows: number) => void
      const close = await decodeOnly(
        shop,
        ({ id }) => {
          if (typeof id === "number" && ++rows === CHANGES) done(rows)
        }
      )
      return {
        close,
        run() {
          rows = 0
          shop.change()
          return timed(CHANGES, () => new Promise((resolve) => done = resolve))
        }
      }
    }),
    fresh: inShop(async (shop) => {
      const { close, run, view } = await openView(shop)
      const changes = await run(EffectStream.toPull(view.changes))
      await run(changes)
      const read = async () => linesOf(await run(view.records))
      return { close, run: () => freshness(shop, 200, (commit) => Promise.all([commit, run(changes)]), read) }
    }),
    requery: inShop(async (shop) => ({
      run: () => freshness(shop, 4, (commit) => commit.then(() => shop.client.query(QUERY)), () => requery(shop))
    }))
  },
  ratios: (of) => ({
    "drain/decode-only": { value: of("decode-only") / of("drain"), atLeast: 0.5 },
    "fresh/requery": { value: of("requery") / of("fresh"), atLeast: 20 }
  })
} satisfies Benchmark
