/** The latency of each route on each local day, from the web logs in a folder. Every thread starts from this module. */
import { Effect, Logger, Schema } from "effect"
import { Aggregate, Job, Stream, Window, Worker } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"

/**
 * The common or the combined log format, and then how long the request took: seconds with a fraction, as nginx's
 * `$request_time` has them, or whole microseconds, as Apache's `%D`. Anything may follow that.
 */
const pattern =
  /^[^[]+\[(?<at>[^\]]+)\] "(?<method>[A-Z]+) (?<path>(?:[^\s?"\\]|\\.)*)(?:[\s?](?:[^"\\]|\\.)*)?" \d{3} \S+(?: "(?:[^"\\]|\\.)*")* (?:\w+=)?(?<took>\d+(?:\.\d+)?)(?:\s|$)/

const millisOf = (took: string): number => took.includes(".") ? Number(took) * 1000 : Number(took) / 1000

const Request = Schema.Struct({
  at: Files.EpochMillis,
  method: Schema.String,
  path: Schema.String,
  took: Schema.String
})

export const Latency = Schema.Struct({
  day: Schema.String,
  route: Schema.String,
  requests: Schema.Int,
  p50Millis: Schema.Number,
  p99Millis: Schema.Number
})

/** `/users/17/orders` is the route `/users/:id/orders`. */
const routeOf = (path: string): string => path.replace(/\/(?:\d+|[\da-f-]{32,36})(?=\/|$)/gi, "/:id")

/** When every log is silent, time goes by the clock, so that a day ends without a request of the next one. */
const byTheClock = { idleTimeout: "1 minute", followClock: "5 minutes", maxAhead: "1 hour" } as const

export const latencies = Job.make("latencies", {
  args: Schema.Struct({ files: Schema.String, timeZone: Schema.String, realTime: Schema.Boolean }),
  dataflow: ({ files, realTime, timeZone }) => {
    const requests = Stream.fromSource(
      Files.lines(files, Request, { pattern, watch: true, follow: true }),
      {
        eventTime: "at",
        disorder: "1 minute",
        ...realTime && byTheClock
      }
    )
    const skipped = Stream.tap(requests.rejected, ({ message }) => Effect.logWarning(`skipped ${message}`))
    const dates = new Intl.DateTimeFormat("sv", { timeZone })
    return requests.pipe(
      Stream.map(
        ({ at, method, path, took }) => ({ at, route: `${method} ${routeOf(path)}`, millis: millisOf(took) }),
        {
          schema: Schema.Struct({ at: Schema.Number, route: Schema.String, millis: Schema.Number })
        }
      ),
      Window.calendar("day", {
        time: "at",
        timeZone,
        key: "route",
        aggregate: {
          requests: Aggregate.count,
          p50: Aggregate.quantile("millis", 0.5),
          p99: Aggregate.quantile("millis", 0.99)
        }
      }),
      Stream.map(({ p50, p99, requests, route, start }) => ({
        day: dates.format(start),
        route,
        requests,
        p50Millis: Number(p50.toPrecision(3)),
        p99Millis: Number(p99.toPrecision(3))
      }), { schema: Latency }),
      Stream.concat(Stream.drain(skipped))
    )
  }
})

/** Warnings go to standard error, a line each. */
export const logging = Logger.layer([Logger.make(({ message }) => console.error(String(message)))])

export const entry = new URL(import.meta.url)

export default Worker.entry({ jobs: [latencies], layer: logging })
