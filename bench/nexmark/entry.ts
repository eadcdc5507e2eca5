/** The example's queries over preloaded columns, and the entry module of the other thread. */
import { Effect, type Schema, Stream as EffectStream } from "effect"
import { Aggregate, Container, Job, Source, Stream, Window, Worker } from "effect-dataflow"
import * as Events from "../../examples/nexmark/events.ts"
import { queries, type Query } from "../../examples/nexmark/queries.ts"
import { digests } from "./digests.ts"

/** How long the preloaded batches are, of the baseline too. The engine runs with its default options. */
export const preloadedRows = 8192

export interface Sources {
  readonly people: Source.Source<Events.Person>
  readonly auctions: Source.Source<Events.Auction>
  readonly bids: Source.Source<Events.Bid>
}

/** A query's number of rows and their digest, as one record. */
export const digestOf = (query: Query, { auctions, bids, people }: Sources) => {
  const timing = { eventTime: "time", disorder: Events.disorder } as const
  const rows: Stream.Stream<unknown, Source.RowError> = queries[query]({
    people: Stream.fromSource(people, timing),
    auctions: Stream.fromSource(auctions, timing),
    bids: Stream.fromSource(bids, timing)
  })
  return Window.all(rows, { aggregate: aggregates[query] })
}

const aggregates = Object.fromEntries(
  Object.entries(digests).map(([query, digest]) => [query, {
    rows: Aggregate.count,
    sum: Aggregate.sum(digest as (row: unknown) => number)
  }])
)

interface Args {
  readonly query: Query
  readonly events: number
  readonly partitions: number
}

/** A partition has every `partitions`th batch. They are made in the warm-up run, and kept. */
const preloaded = <A>(name: string, schema: Schema.Schema<A>, generate: (settings: Events.Settings) => Iterable<A>) => {
  let batches: Array<Source.Chunk<A, undefined>> | undefined
  const load = (events: number) => {
    const builder = Container.columnar(schema, Container.makeOptions({ batchSize: preloadedRows })).builder()
    for (const event of generate({ events, seed: 0 })) builder.push(event)
    const chunks: Array<Source.Chunk<A, undefined>> = []
    for (let columns = builder.finish(); columns; columns = builder.finish()) {
      chunks.push({ columns, position: undefined })
    }
    return chunks
  }
  return ({ events, partitions }: Args) =>
    Source.make({
      name,
      schema,
      position: undefined,
      partitions: Effect.succeed(Array.from({ length: partitions }, (_, partition) => String(partition))),
      read: (partition) =>
        EffectStream.fromArray((batches ??= load(events)).filter((_, i) => i % partitions === Number(partition)))
    })
}

const people = preloaded("people", Events.Person, Events.people)
const auctions = preloaded("auctions", Events.Auction, Events.auctions)
const bids = preloaded("bids", Events.Bid, Events.bids)

export const digest = Job.make("nexmark", {
  dataflow: (args: Args) => digestOf(args.query, { people: people(args), auctions: auctions(args), bids: bids(args) })
})

export default Worker.entry({ jobs: [digest] })
