/** Map, filter and sum over preloaded rows, on one worker. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Container, Stream } from "effect-dataflow"
import * as Rx from "rxjs"
import { type Benchmark, type Contender, makeRng, scale, timed } from "./harness.ts"
import { BATCH, batchesOf, numbers, preload, unrelated, warmEffectStream, warmOurs } from "./keyed/shared.ts"

const rows = Math.round(10_000_000 * scale)

const Row = Schema.Struct({ id: Schema.Int, user: Schema.Int, price: Schema.Number })
type Row = typeof Row.Type

/** `| 0` makes `user` a small integer, as it would be in parsed data, so that no contender takes its `%` in floats. */
const generator = () => {
  const rng = makeRng()
  return (id: number): Row => ({ id, user: rng() % 100_000 | 0, price: rng() % 100_000 / 100 })
}

const toEuros = ({ price, user }: Row) => ({ user, eur: price * 0.908 })
const isKept = ({ user }: ReturnType<typeof toEuros>) => user % 4 !== 0

const ours = <C>(
  container: (schema: Schema.Schema<Row> | undefined, options: Container.Options) => Container.Container<Row, C>
): Contender => ({
  prepare: async () => {
    await warmOurs()
    const batches = preload(container, Row, rows, generator()).map((container) => ({ time: 0, container }))
    const total = Stream.fromBatches(() => batches, { schema: Row, container }).pipe(
      Stream.map(toEuros),
      Stream.filter(isKept),
      Stream.aggregate({ aggregate: { eur: Aggregate.sum("eur") } }),
      Stream.runCollect,
      Effect.map(([{ eur }]) => eur)
    )
    return { run: () => timed(rows, () => Effect.runPromise(total)) }
  }
})

const effectStream: Contender = {
  prepare: async () => {
    await warmEffectStream()
    const total = EffectStream.fromArrays(...batchesOf(rows, generator())).pipe(
      EffectStream.map(toEuros),
      EffectStream.filter(isKept),
      EffectStream.runFold(() => 0, (sum, { eur }) => sum + eur)
    )
    return { run: () => timed(rows, () => Effect.runPromise(total)) }
  }
}

const rxjs: Contender = {
  prepare: async () => {
    for (const { keep, map, value } of unrelated) {
      await Rx.lastValueFrom(Rx.from(numbers).pipe(Rx.map(map), Rx.filter(keep), Rx.reduce((n, r) => n + value(r), 0)))
    }
    const total = Rx.from(batchesOf(rows, generator())).pipe(
      Rx.concatAll(),
      Rx.map(toEuros),
      Rx.filter(isKept),
      Rx.reduce((sum, { eur }) => sum + eur, 0)
    )
    return { run: () => timed(rows, () => Rx.lastValueFrom(total)) }
  }
}

const sumBatch = (users: Int32Array, prices: Float64Array): number => {
  let sum = 0
  for (let i = 0; i < users.length; i++) if (users[i] % 4 !== 0) sum += prices[i] * 0.908
  return sum
}

const handLoop: Contender = {
  prepare: async () => {
    const next = generator()
    const batches = Array.from({ length: Math.ceil(rows / BATCH) }, (_, batch) => {
      const records = Array.from({ length: Math.min(BATCH, rows - batch * BATCH) }, (_, i) => next(batch * BATCH + i))
      return [Int32Array.from(records, (row) => row.user), Float64Array.from(records, (row) => row.price)] as const
    })
    return { run: () => timed(rows, () => batches.reduce((sum, [users, prices]) => sum + sumBatch(users, prices), 0)) }
  }
}

export default {
  units: { time: "ns/row" },
  contenders: {
    columnar: ours(Container.columnar<Row>),
    array: ours(Container.array<Row>),
    "effect-stream": effectStream,
    rxjs,
    "hand-loop": handLoop
  },
  ratios: (of) => ({
    "columnar/effect-stream": { value: of("effect-stream") / of("columnar"), atLeast: 6 },
    "array/effect-stream": { value: of("effect-stream") / of("array"), atLeast: 2 },
    "columnar/hand-loop": { value: of("hand-loop") / of("columnar"), atLeast: 0.5 },
    "columnar/rxjs": { value: of("rxjs") / of("columnar") }
  })
} satisfies Benchmark
