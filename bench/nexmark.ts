/** The Nexmark queries over preloaded events. Each figure is a query's time for each event of any kind. */
import { Effect, Layer, Stream as EffectStream } from "effect"
import { Container, Source, Stream } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import * as Events from "../examples/nexmark/events.ts"
import { names, type Query } from "../examples/nexmark/queries.ts"
import { type Benchmark, type Contender, scale, timed, under, warmedFor } from "./harness.ts"
import { warmEffectStream, warmOurs } from "./keyed/shared.ts"
import { type Batch, byHand } from "./nexmark/byHand.ts"
import { digests } from "./nexmark/digests.ts"
import { digest, digestOf, preloadedRows } from "./nexmark/entry.ts"

const events = Math.round(2_000_000 * scale)
const settings = { events, seed: 0 }

/** Threads are compared on more events, which repay their start. */
const moreEvents = 5 * events

/** `QUERIES=q3,q8` runs only those. */
const chosen = names.filter((query) => process.env.QUERIES?.split(",").includes(query) ?? true)

const geomean = (values: ReadonlyArray<number>): number =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length)

const eachQuery = (events: number, run: (query: Query) => Promise<unknown>) => async () => {
  const [result, figures]: [Record<string, unknown>, Record<string, number>] = [{}, {}]
  for (const query of chosen) {
    const sample = await timed(events, () => run(query))
    result[query] = sample.result
    figures[query] = sample.figures.time
  }
  return { result, figures, workload: String(events) }
}

const only = <E>(digests: Stream.Stream<unknown, E>) => Effect.map(Stream.runCollect(digests), ([digest]) => digest)

const fromColumns = (events: number, workers: number): Contender => {
  const entry = new URL("./nexmark/entry.js", import.meta.url)
  const threads = workers === 1 ? Layer.empty : Threads.layer({ workers, entry })
  return under(Layer.merge(Container.layerColumnar, threads), async (run) => {
    await warmOurs()
    const jobs = new Map(chosen.map((query) => [query, digest({ query, events, partitions: workers })]))
    return eachQuery(events, (query) => run(only(jobs.get(query)!)))
  })
}

const objects = () => ({
  people: [...Events.people(settings)],
  auctions: [...Events.auctions(settings)],
  bids: [...Events.bids(settings)]
})

/** From the objects that the baseline reads, so checking them and making any columns is timed. */
const fromObjects = (container: Layer.Layer<never>): Contender =>
  under(container, async (run) => {
    await warmOurs()
    const { auctions, bids, people } = objects()
    const sources = {
      people: Source.fromIterable(people, { name: "people", schema: Events.Person }),
      auctions: Source.fromIterable(auctions, { name: "auctions", schema: Events.Auction }),
      bids: Source.fromIterable(bids, { name: "bids", schema: Events.Bid })
    }
    const streams = new Map(chosen.map((query) => [query, digestOf(query, sources)]))
    return eachQuery(events, (query) => run(only(streams.get(query)!)))
  })

/** As many batches as ours has of bids, each with its share of the other kinds. */
const batches = (): Array<Batch> => {
  const all = objects()
  const length = Math.ceil(all.bids.length / preloadedRows)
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
    return { run: eachQuery(events, run) }
  }
}

const duckdb: Contender = {
  prepare: async () => {
    const { digestSql, load, select, sql } = await import("./nexmark/duckdb.ts")
    const connection = await load(settings)
    const text = (query: Query) =>
      `SELECT count(*) AS "rows", coalesce(sum(${digestSql[query]}), 0) AS sum FROM (${sql[query]})`
    return { run: eachQuery(events, async (query) => (await select(connection, text(query)))[0]) }
  }
}

export default {
  units: Object.fromEntries(chosen.map((query) => [query, "ns/event"])),
  contenders: {
    "1-worker": warmedFor(4, fromColumns(events, 1)),
    "effect-stream": warmedFor(4, effectStream),
    "objects-array": warmedFor(4, fromObjects(Container.layerArray)),
    "objects-columnar": warmedFor(4, fromObjects(Container.layerColumnar)),
    duckdb: { ...duckdb, mostRuns: 3 },
    "1-thread": warmedFor(12, fromColumns(moreEvents, 1)),
    "2-threads": warmedFor(12, fromColumns(moreEvents, 2))
  },
  ratios: (of) => {
    const speedUp = (contender: string, over: string) =>
      geomean(chosen.map((query) => of(over, query) / of(contender, query)))
    const fromObjects = ["objects-array", "objects-columnar"].map((contender) => speedUp(contender, "effect-stream"))
    return {
      ...Object.fromEntries(
        chosen.map((query) => [`${query}/effect-stream`, { value: of("effect-stream", query) / of("1-worker", query) }])
      ),
      "geomean/effect-stream": { value: speedUp("1-worker", "effect-stream"), atLeast: 2 },
      "from-objects/effect-stream": { value: Math.max(...fromObjects), atLeast: 1 },
      "geomean/duckdb": { value: speedUp("1-worker", "duckdb") },
      "2-threads/1-thread": { value: speedUp("2-threads", "1-thread"), atLeast: 1.1 }
    }
  }
} satisfies Benchmark
