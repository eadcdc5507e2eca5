/** For each day, the three airports with the most delayed departures. Every thread starts from this module. */
import { Schema } from "effect"
import { Aggregate, Dataflow, Job, Stream, Window, Worker } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import * as Files from "effect-dataflow/node/Files"
import { Format, open } from "./formats.ts"

const Flight = Schema.Struct({ date: Files.EpochMillis, delay: Schema.Number, origin: Schema.String })

export const Rank = Schema.Struct({
  day: Schema.String,
  origin: Schema.String,
  late: Schema.Int,
  minutes: Schema.Number
})

export const worstOrigins = <E>(flights: Stream.Stream<typeof Flight.Type, E>): Stream.Stream<typeof Rank.Type, E> =>
  flights.pipe(
    Stream.filter((flight) => flight.delay > 15),
    Window.tumbling("1 day", { key: "origin", aggregate: { late: Aggregate.count, minutes: Aggregate.sum("delay") } }),
    Window.tumbling("1 day", {
      name: "rank",
      // Ties go to the lesser value, and so to the earlier code.
      aggregate: {
        ranking: Aggregate.top(3, { by: "late", value: (row) => [row.origin, row.late, row.minutes] as const })
      }
    }),
    Stream.flatMap(({ ranking, start }) => {
      const day = new Date(start).toISOString().split("T")[0]
      return ranking.map(([origin, late, minutes]) => ({ day, origin, late, minutes }))
    }, { schema: Rank })
  )

export const job = Job.make("flights", {
  args: Schema.Struct({ file: Schema.String, format: Format, disorderMinutes: Schema.Int }),
  dataflow: ({ disorderMinutes, file, format }) => {
    const flights = Stream.fromSource(open(file, format, Flight), {
      eventTime: "date",
      disorder: `${disorderMinutes} minutes`
    })
    return Dataflow.make({
      outputs: { ranks: worstOrigins(flights), read: Stream.count(flights), late: Stream.count(flights.late) }
    })
  }
})

export default Worker.entry({ jobs: [job], containers: [Arrow.layer] })
