/** For each day, the three airports with the most delayed departures. */
import { Aggregate, Dataflow, Job, Operator, Stream, Window } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as Schema from "effect/Schema"
import { Format, open, Spelling } from "./formats.ts"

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

const Args = Schema.Struct({
  file: Schema.String,
  format: Format,
  disorderMinutes: Schema.Int,
  skipBadRows: Schema.optionalKey(Schema.Boolean),
  spelling: Schema.optionalKey(Spelling)
})
export type Args = typeof Args.Type

const read = ({ disorderMinutes, file, format, spelling }: Args) =>
  Stream.fromSource(open(file, format, Flight, spelling), { eventTime: "date", disorder: `${disorderMinutes} minutes` })

/** Reading the rejected rows is what keeps them from failing the run. */
const rank = (flights: ReturnType<typeof read>, { skipBadRows }: Args) => {
  if (!skipBadRows) return worstOrigins(flights)
  const skipped = Stream.tap(flights.rejected, ({ message }) => Effect.logWarning(`skipped ${message}`))
  return Stream.concat(worstOrigins(flights), Stream.drain(skipped))
}

/** How many records each batch has. `Stream.count` would give a row for every minute that has a flight. */
const sizes = <E>(stream: Stream.Stream<unknown, E>, name: string): Stream.Stream<number, E> =>
  Operator.unary(
    stream,
    { name: `count ${name}`, output: { schema: Schema.Int } },
    ({ input, output }) => () => input.forEach((message) => output.session(message).give(message.count))
  )

/** The ranks, with counts for a progress bar. */
export const job = Job.make("flights", {
  args: Schema.Struct({ ...Args.fields, progress: Schema.optionalKey(Schema.Boolean) }),
  dataflow: (args) => {
    const flights = read(args)
    const counted = args.progress ? flights : Stream.fromIterable([])
    return Dataflow.make({
      outputs: { ranks: rank(flights, args), read: sizes(counted, "read"), late: sizes(flights.late, "late") }
    })
  }
})

/** The ranks alone, for a sink. The last window has no key, so one worker sends them all, in order of day. */
export const ranksJob = Job.make("ranks", { args: Args, dataflow: (args) => rank(read(args), args) })

/** Notes and warnings go to standard error, a line each. */
export const logging = Logger.layer([Logger.make(({ message }) => console.error(String(message)))])
