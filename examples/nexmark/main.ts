/** Runs a Nexmark query over generated events. */
import { Effect, type Schema, Stream as EffectStream } from "effect"
import { Container, Job, Source, Stream, Value, Worker } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import { Argument, Command, Flag } from "effect/cli"
import { dashboard, printLines, withDashboard, workers } from "../cli.ts"
import { Auction, auctions, Bid, bids, disorder, people, Person, type Settings } from "./events.ts"
import { names, queries, type Query, type Site } from "./queries.ts"

export const site = (settings: Settings): Site<Source.RowError> => {
  const timing = { eventTime: "time", disorder } as const
  const source = <A>(name: string, schema: Schema.Schema<A>, generate: (settings: Settings) => Iterator<A>) =>
    Source.fromIterable({ [Symbol.iterator]: () => generate(settings) }, { name, schema })
  return {
    people: Stream.fromSource(source("people", Person, people), timing),
    auctions: Stream.fromSource(source("auctions", Auction, auctions), timing),
    bids: Stream.fromSource(source("bids", Bid, bids), timing)
  }
}

export const nexmark = Job.make("nexmark", {
  // Without a Schema, results could not be sent to the thread that prints them.
  dataflow: ({ query, ...settings }: Settings & { readonly query: Query }) =>
    Stream.withSchema(queries[query](site(settings)) as Stream.Stream<unknown, Source.RowError>, Value.Data)
})

export default Worker.entry({ jobs: [nexmark] })

export const command = Command.make(
  "nexmark",
  {
    query: Argument.Literals("query", names),
    events: Flag.Int("events").pipe(Flag.withDescription("How many events to generate"), Flag.withDefault(200_000)),
    seed: Flag.Int("seed").pipe(Flag.withDescription("What to generate them from"), Flag.withDefault(0)),
    workers,
    dashboard
  },
  ({ dashboard, workers, ...args }) =>
    Stream.toEffectStream(nexmark(args)).pipe(
      EffectStream.runForEachArray(printLines),
      Effect.provide([Container.layerColumnar, Threads.layer({ workers, entry: new URL(import.meta.url) })]),
      withDashboard(dashboard)
    )
).pipe(Command.withDescription("Run a Nexmark query over an auction site's events"))
