/** The fewest flights from one airport to each other: a breadth-first search, one hop to a round. */
import { Effect, Schema } from "effect"
import { Job, Loop, Stream, Worker } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import { Argument, Command, Flag } from "effect/cli"
import { dashboard, printLines, withDashboard, workers } from "../cli.ts"
import { alongRoutes, readRoutes } from "./network.ts"

const Visit = Schema.Struct({ airport: Schema.String, hops: Schema.Int })
const FirstVisit = Schema.Struct({ ...Visit.fields, onward: Schema.Array(Schema.String) })

const hops = Job.make("hops", {
  args: Schema.Struct({ file: Schema.String, from: Schema.String }),
  dataflow: ({ file, from }) =>
    Loop.iterate(Stream.fromIterable([{ airport: from, hops: 0 }], { schema: Visit }), (visits, enter) => {
      const first = alongRoutes(visits, enter(readRoutes(file)), FirstVisit, () => {
        const seen = new Set<string>()
        return (visit, onward) => seen.has(visit.airport) ? [] : (seen.add(visit.airport), [{ ...visit, onward }])
      })
      return {
        next: Stream.flatMap(first, ({ hops, onward }) => onward.map((airport) => ({ airport, hops: hops + 1 }))),
        result: Stream.map(first, ({ airport, hops }) => ({ airport, hops }))
      }
    })
})

export default Worker.entry({ jobs: [hops] })

const from = Flag.String("from").pipe(Flag.withDescription("The code of the airport to start from"))

export const command = Command.make(
  "hops",
  { file: Argument.String("file"), from, workers, dashboard },
  ({ dashboard, file, from, workers }) =>
    Stream.runCollect(hops({ file, from })).pipe(
      Effect.tap((visits) =>
        visits.length > 1 ? Effect.void : Effect.sync(() => console.error(`No route leaves ${from}.`))
      ),
      Effect.flatMap((visits) =>
        printLines(visits.sort((a, b) => a.hops - b.hops || (a.airport < b.airport ? -1 : 1)))
      ),
      Effect.provide(Threads.layer({ workers, entry: new URL(import.meta.url) })),
      withDashboard(dashboard)
    )
).pipe(Command.withDescription("Find the fewest flights to each airport, from a CSV of origin and destination"))
