/** The Nexmark queries over preloaded events. Each figure is a query's time for each event of any kind. */
import { Effect, Layer, Stream as EffectStream } from "effect"
import { Container, Stream } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import * as Events from "../examples/nexmark/events.ts"
import { names, type Query } from "../examples/nexmark/queries.ts"
import { type Benchmark, type Contender, type Sample, scale, timed, under } from "./harness.ts"
import { warmEffectStream, warmOurs } from "./keyed/shared.ts"
import { type Batch, byHand } from "./nexmark/byHand.ts"
import { type Digest, digests } from "./nexmark/digests.ts"
import { batchSize, digest } from "./nexmark/entry.ts"

const events = Math.round(2_000_000 * scale)
const settings = { events, seed: 0 }

const geomean = (values: ReadonlyArray<number>): number =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length)

const eachQuery = (run: (query: Query) => Promise<unknown>) => async (): Promise<Sample> => {
  const [result, figures]: [Record<string, unknown>, Record<string, number>] = [{}, {}]
  for (const query of names) {
    const sample = await timed(events, () => run(query))
    result[query] = sample.result
    figures[query] = sample.figures.time
  }
  return { result, figures }
}

const total = (parts: ReadonlyArray<Digest>): Digest =>
  parts.reduce((a, b) => ({ rows: a.rows + b.rows, sum: a.sum + b.sum }), { rows: 0, sum: 0 })

const ours = (workers: number): Contender => {
  const entry = new URL("./nexmark/entry.js", import.meta.url)
  const threads = workers === 1 ? Layer.empty : Threads.layer({ workers, entry })
  return under(Layer.mergeAll(Container.layerColumnar, Container.layerBatchSize(batchSize), threads), async (run) => {
    await warmOurs()
    const jobs = new Map(names.map((query) => [query, digest({ query, events, partitions: workers })]))
    return eachQuery((query) => run(Effect.map(Stream.runCollect(jobs.get(query)!), total)))
  })
}

/** As many batches as ours has of bids, each with its share of the other kinds. */
const batches = (): Array<Batch> => {
  const all = {
    people: [...Events.people(settings)],
    auctions: [...Events.auctions(settings)],
    bids: [...Events.bids(settings)]
  }
  const length = Math.ceil(all.bids.length / batchSize)
  const share = <A>(items: Array<A>, i: number) =>
    items.slice(Math.floor(items.length * i / length), Math.floor(items.length * (i + 1) / length))
  return Array.from({ length }, (_, i) => ({
    people: share(all.people, i),
    auctions: share(all.auctions, i),
    bids: share(all.bids, i)
  }))
}

const effectStream: Contender = {
  prepare: async () => {
    await warmEffectStream()
    const source = EffectStream.fromIterable(batches(), { chunkSize: 1 })
    const run = <Q extends Query>(query: Q) => {
      const digestOf = digests[query]
      return Effect.runPromise(
        EffectStream.runFold(byHand[query](source), () => ({ rows: 0, sum: 0 }), (digest, row) => {
          digest.rows++
          digest.sum += digestOf(row)
          return digest
        })
      )
    }
    return { run: eachQuery(run) }
  }
}

const duckdb: Contender = {
  prepare: async () => {
    const { digestSql, load, select, sql } = await import("./nexmark/duckdb.ts")
    const connection = await load(settings)
    const text = (query: Query) =>
      `SELECT count(*) AS "rows", coalesce(sum(${digestSql[query]}), 0) AS sum FROM (${sql[query]})`
    return { run: eachQuery(async (query) => (await select(connection, text(query)))[0]) }
  }
}

export default {
  units: Object.fromEntries(names.map((query) => [query, "ns/event"])),
  contenders: { "1-worker": ours(1), "effect-stream": effectStream, "2-threads": ours(2), duckdb },
  ratios: (of) => {
    const speedUp = (contender: string, over: string) =>
      geomean(names.map((query) => of(over, query) / of(contender, query)))
    return {
      ...Object.fromEntries(
        names.map((query) => [`${query}/effect-stream`, { value: of("effect-stream", query) / of("1-worker", query) }])
      ),
      "geomean/effect-stream": { value: speedUp("1-worker", "effect-stream"), atLeast: 2 },
      "geomean/duckdb": { value: speedUp("1-worker", "duckdb") },
      "2-threads/1-worker": { value: speedUp("2-threads", "1-worker") }
    }
  }
} satisfies Benchmark
