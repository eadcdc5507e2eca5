/** Keeps the fewest flights from one airport to each other up to date, as routes open and close. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Collection, Columnar, Job, Source, Stream, Worker } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import * as Threads from "effect-dataflow/node/Threads"
import { Argument, Command, Flag } from "effect/cli"
import { dashboard, printLines, withDashboard, workers } from "./cli.ts"

const Route = Schema.Struct({ origin: Schema.String, destination: Schema.String })
const Change = Schema.Struct({
  time: Schema.Int.check(Schema.isGreaterThanOrEqualTo(0)),
  ...Route.fields,
  diff: Schema.Int
})
const Reached = Schema.Struct({ airport: Schema.String, hops: Schema.Int })

/** Fails at the first change that is earlier than the one before it. Only the source knows its line. */
const inOrder = <E>(source: Source.Source<typeof Change.Type, E>) =>
  Source.make({
    ...source,
    read: (partition, options) => {
      let latest = 0
      return EffectStream.tap(source.read(partition, options), (chunk) => {
        for (const [i, change] of ("records" in chunk ? chunk.records : Columnar.toRecords(chunk.columns)).entries()) {
          if (change.time < latest) {
            const text = JSON.stringify(change)
            const reason = `${text} is not in time order`
            return Effect.fail(new Source.RowError({ ...chunk.locate!(i), field: undefined, reason, text }))
          }
          latest = change.time
        }
        return Effect.void
      })
    }
  })

/** The routes that are open: those that have been added more often than removed. */
const readRoutes = (file: string) =>
  Stream.fromSource(inOrder(Files.ndjson(file, Change)), { eventTime: "time" }).pipe(
    Stream.delay((change) => change.time),
    Stream.map(({ destination, diff, origin }) => [{ origin, destination }, diff] as const, {
      schema: Collection.updateSchema(Route)
    }),
    Collection.distinct()
  )

const routes = Job.make("routes", {
  args: Schema.Struct({ file: Schema.String, from: Schema.String }),
  dataflow: ({ file, from }) => {
    const start = Collection.fromIterable([{ airport: from, hops: 0 }], { schema: Reached })
    const open = readRoutes(file)
    return Collection.iterate(start, (reached, enter) =>
      Collection.join(reached, enter(open), {
        on: { left: "airport", right: "origin" },
        select: ({ hops }, { destination }) => ({ airport: destination, hops: hops + 1 }),
        schema: Reached
      }).pipe(
        Collection.concat(enter(start)),
        Collection.aggregate({ key: "airport", aggregate: { hops: Aggregate.min("hops") } })
      )).pipe(Collection.consolidate())
  }
})

export default Worker.entry({ jobs: [routes] })

const from = Flag.String("from").pipe(Flag.withDescription("The code of the airport to start from"))

export const command = Command.make(
  "routes",
  { file: Argument.String("file"), from, workers, dashboard },
  ({ dashboard, file, from, workers }) =>
    Stream.toEpochs(routes({ file, from })).pipe(
      EffectStream.runForEach(({ records, time }) =>
        printLines(
          records.map(([{ airport, hops }, diff]) => ({ time, airport, hops, diff }))
            .sort((a, b) => a.airport === b.airport ? a.diff - b.diff : a.airport < b.airport ? -1 : 1)
        )
      ),
      Effect.provide(Threads.layer({ workers, entry: new URL(import.meta.url) })),
      withDashboard(dashboard)
    )
).pipe(Command.withDescription("Follow the fewest flights to each airport, from an NDJSON log of route changes"))
