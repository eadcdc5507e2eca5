/** PageRank of airports, as first published: each keeps 0.15, and shares 0.85 of its rank among its destinations. */
import { Effect, Schema } from "effect"
import { Aggregate, Job, Loop, Stream, Worker } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import { Argument, Command, Flag } from "effect/cli"
import { dashboard, printLines, withDashboard, workers } from "../cli.ts"
import { alongRoutes, readRoutes } from "./network.ts"

const Ranked = Schema.Struct({ airport: Schema.String, rank: Schema.Number })

const pagerank = Job.make("pagerank", {
  args: Schema.Struct({ file: Schema.String, rounds: Schema.Int }),
  dataflow: ({ file, rounds }) => {
    const routes = readRoutes(file)
    const start = routes.pipe(
      Stream.flatMap(({ destination, origin }) => [origin, destination].map((airport) => ({ airport, rank: 1 })), {
        schema: Ranked
      }),
      Stream.distinct()
    )
    return Loop.iterate(start, (ranks, enter) => {
      const shares = alongRoutes(ranks, enter(routes), Ranked, () => ({ airport, rank }, destinations) => [
        { airport, rank: 0.15 },
        ...destinations.map((airport) => ({ airport, rank: 0.85 * rank / destinations.length }))
      ])
      const next = Stream.aggregate(shares, { key: "airport", aggregate: { rank: Aggregate.sum("rank") } })
      return { next, result: Stream.branchWhen(next, ([, round]) => round === rounds - 1).whenTrue }
    }, { rounds })
  }
})

export default Worker.entry({ jobs: [pagerank] })

const rounds = Flag.Int("rounds").pipe(
  Flag.withDescription("How many times to share out the ranks"),
  Flag.withDefault(30)
)

export const command = Command.make(
  "pagerank",
  { file: Argument.String("file"), rounds, workers, dashboard },
  ({ dashboard, file, rounds, workers }) =>
    Stream.runCollect(pagerank({ file, rounds })).pipe(
      Effect.flatMap((ranks) => printLines(ranks.sort((a, b) => b.rank - a.rank || (a.airport < b.airport ? -1 : 1)))),
      Effect.provide(Threads.layer({ workers, entry: new URL(import.meta.url) })),
      withDashboard(dashboard)
    )
).pipe(Command.withDescription("Rank airports, from a CSV of origin and destination"))
