/** A million updates to a collection of fixed size. Time and memory in the last fifth are set against the second fifth. */
import { Effect, Schema } from "effect"
import { Aggregate, Collection, Dataflow, View, Worker } from "effect-dataflow"
import { type Benchmark, scale, under } from "./harness.ts"
import { liveBytes } from "./memory.ts"

const size = 10_000
const perTime = 50
const timesPerFifth = Math.ceil(1_000_000 * scale / 5 / (2 * perTime))
const weighings = 4

const Order = Schema.Struct({ id: Schema.Int, basket: Schema.Int, shop: Schema.Int })
const Shop = Schema.Struct({ id: Schema.Int, region: Schema.Int })

/** Ids and baskets never come again, so whatever is remembered about one that has gone is a leak. */
const order = (id: number) => ({ id, basket: Math.floor(id / 4), shop: id % 1000 })
const range = (from: number, length: number) => Array.from({ length }, (_, i) => order(from + i))

const orders = Collection.input({ schema: Order })
const shops = Collection.input({ schema: Shop })
const firsts = orders.pipe(
  Collection.reduce({ key: "basket", reduce: (_, [[first]]) => [[first, 1]], schema: Order }),
  Collection.distinct()
)
const regions = Collection.join(firsts, shops, {
  on: { left: "shop", right: "id" },
  select: ({ id }, { region }) => ({ id, region }),
  schema: Shop
}).pipe(Collection.aggregate({ key: "region", aggregate: { count: Aggregate.count, latest: Aggregate.max("id") } }))

const churn = Effect.scoped(Effect.gen(function*() {
  const empty = yield* Effect.promise(liveBytes)
  const { inputs, outputs } = yield* Dataflow.start(Dataflow.make({ inputs: { orders, shops }, outputs: { regions } }))
  const view = yield* View.make(outputs.regions)
  yield* Collection.insert(inputs.shops, Array.from({ length: 1000 }, (_, id) => ({ id, region: id % 7 })))
  yield* Collection.insert(inputs.orders, range(0, size))
  let oldest = 0
  const fifths: Array<{ readonly time: number; readonly memory: number }> = []
  while (fifths.length < 5) {
    // Merges make memory rise and fall, so it is weighed several times.
    let [millis, bytes, done] = [0, 0, 0]
    for (let part = 1; part <= weighings; part++) {
      const start = performance.now()
      for (; done < timesPerFifth * part / weighings; done++, oldest += perTime) {
        yield* Collection.insert(inputs.orders, range(oldest + size, perTime))
        yield* Collection.remove(inputs.orders, range(oldest, perTime))
        yield* view.awaitPast(yield* Collection.commit(inputs.orders, inputs.shops))
      }
      millis += performance.now() - start
      if (fifths.length === 1 || fifths.length === 4) bytes += (yield* Effect.promise(liveBytes)) - empty
    }
    fifths.push({ time: millis * 1000 / (done * 2 * perTime), memory: bytes / weighings / 1e6 })
  }
  const [, early, , , late] = fifths
  return {
    result: yield* view.records,
    figures: {
      "early time": early.time,
      "late time": late.time,
      "early memory": early.memory,
      "late memory": late.memory
    }
  }
}))

export default {
  units: { "early time": "µs", "late time": "µs", "early memory": "MB", "late memory": "MB" },
  contenders: { "effect-dataflow": under(Worker.layerSingle, async (run) => () => run(churn)) },
  ratios: (of) => {
    const ratio = (figure: string) => ({
      value: of("effect-dataflow", `early ${figure}`) / of("effect-dataflow", `late ${figure}`),
      atLeast: 0.7
    })
    return { "time-early/late": ratio("time"), "memory-early/late": ratio("memory") }
  }
} satisfies Benchmark
