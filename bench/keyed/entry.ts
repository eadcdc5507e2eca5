/** The dataflows of `scale` and `wordcount`, and the entry module of their other thread. */
import { Schema } from "effect"
import { Aggregate, Container, Job, Stream, Worker } from "effect-dataflow"
import { makeRng } from "../harness.ts"
import { preload } from "./shared.ts"

interface Share {
  readonly worker: number
  readonly peers: number
}

/** A worker has every `peers`th batch. They are made in the warm-up run, and kept. */
const preloaded = <Size, B>(load: (size: Size) => Array<B>) => {
  let batches: Array<B> | undefined
  return (size: Size) => ({ peers, worker }: Share) => batches ??= load(size).filter((_, i) => i % peers === worker)
}

const Task = Schema.Struct({ key: Schema.Int, seed: Schema.Int })
type Task = typeof Task.Type

const tasks = preloaded((count: number) => {
  const rng = makeRng()
  return preload(Container.columnar<Task>, Task, count, () => ({ key: rng() % 1000, seed: rng() }))
    .map((container) => ({ time: 0, container }))
})

/** About a microsecond of arithmetic in which each step waits for the one before. */
const churn = (seed: number): number => {
  let state = seed | 1
  for (let round = 0; round < 400; round++) {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
  }
  return state >>> 16
}

export const scale = Job.make("scale", {
  args: Schema.Int,
  dataflow: (count) =>
    Stream.fromBatches(tasks(count), { schema: Task, container: Container.columnar }).pipe(
      Stream.exchange("key"),
      Stream.map(({ key, seed }) => ({ key, score: churn(seed) })),
      Stream.aggregate({ key: "key", aggregate: { score: Aggregate.sum("score") } }),
      Stream.aggregate({ aggregate: { keys: Aggregate.count, score: Aggregate.sum((row) => row.key * row.score) } })
    )
})

export const WORDS = 100_000

export const wordMaker = (): () => string => {
  const rng = makeRng()
  return () => "w" + rng() % 50_000
}

const words = preloaded((epochs: number) => {
  const word = wordMaker()
  return Array.from(
    { length: epochs },
    (_, time) => preload(Container.array<string>, Schema.String, WORDS, word).map((container) => ({ time, container }))
  ).flat()
})

export const wordcount = Job.make("wordcount", {
  args: Schema.Int,
  dataflow: (epochs) =>
    Stream.fromBatches(words(epochs), { schema: Schema.String, container: Container.array }).pipe(
      Stream.aggregate({ key: (word) => word, aggregate: { count: Aggregate.count } }),
      Stream.aggregate({ aggregate: { rows: Aggregate.count, squares: Aggregate.sum(({ count }) => count * count) } })
    )
})

export default Worker.entry({ jobs: [scale, wordcount] })
