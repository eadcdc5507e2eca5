/** Rows by local day against rows by fixed day, and a quantile against keeping and sorting each group's values. */
import { Effect, Schema } from "effect"
import { Aggregate, Columnar, Container, Source, Stream, Window } from "effect-dataflow"
import { type Benchmark, type Contender, makeRng, scale, timed, under } from "./harness.ts"
import { unrelated } from "./unrelated.ts"

const rows = Math.round(5_000_000 * scale)
const [DAY, routes, q] = [86_400_000, 20, 0.99]

const Request = Schema.Struct({ at: Schema.Number, route: Schema.Int, millis: Schema.Number })
type Request = typeof Request.Type

/** 100 days, across a change of Berlin's clocks, up to a minute out of order. Latencies are skewed, from 2 ms to 3 s. */
const generate = (): Array<Columnar.Columns<Request>> => {
  const [rng, from] = [makeRng(), Date.UTC(2024, 1)]
  const unit = () => rng() / 2 ** 32
  const request = (i: number): Request => ({
    at: from + Math.floor(i * 100 * DAY / rows) + rng() % 60_000,
    route: rng() % routes,
    millis: 2 * 1500 ** (unit() * unit())
  })
  return Array.from({ length: Math.ceil(rows / 2048) }, (_, batch) =>
    Columnar.fromRecords(
      Request,
      Array.from({ length: Math.min(2048, rows - 2048 * batch) }, (_, i) => request(2048 * batch + i))
    ))
}

const read = (batches: Array<Columnar.Columns<Request>>) =>
  Stream.fromSource(Source.fromColumns(batches, { schema: Request }), { eventTime: "at", disorder: "1 minute" })

const totals = { count: Aggregate.count, slowest: Aggregate.max<Request, "millis">("millis") }

/** Each day's values by route, sorted as typed arrays once the day is over, with no dataflow around it. */
const bySorting = (batches: Array<Columnar.Columns<Request>>): Map<number, number> => {
  const [open, results] = [new Map<number, Array<number>>(), new Map<number, number>()]
  const closeBefore = (day: number): void => {
    for (const [group, values] of open) {
      if (group >= day * routes) continue
      results.set(group, new Float64Array(values).sort()[Math.ceil(q * values.length) - 1])
      open.delete(group)
    }
  }
  for (const batch of batches) {
    const [at, route, millis] = (["at", "route", "millis"] as const).map((field) => Columnar.numbers(batch, field))
    for (let i = 0; i < at.length; i++) {
      const group = Math.floor(at[i] / DAY) * routes + route[i]
      const values = open.get(group)
      if (values === undefined) open.set(group, [millis[i]])
      else values.push(millis[i])
    }
    closeBefore(Math.floor((at[at.length - 1] - 60_000) / DAY))
  }
  closeBefore(Infinity)
  return results
}

const windows = (
  job: (requests: ReturnType<typeof read>) => Stream.Stream<{ count: number; slowest: number }, unknown>
): Contender =>
  under(Container.layerColumnar, async (run) => {
    const batches = generate()
    await run(Stream.runDrain(unrelated()))
    // The days differ, so what is compared is that every row is in one.
    const work = Effect.map(Stream.runCollect(job(read(batches))), (days) => ({
      rows: days.reduce((sum, { count }) => sum + count, 0),
      slowest: Math.max(...days.map(({ slowest }) => slowest))
    }))
    return async () => ({ ...await timed(rows, () => run(work)), workload: "days" })
  })

/** Its result is how many groups it has, and how many of them are within 1% of the exact answer. */
const quantiles = (job: (batches: Array<Columnar.Columns<Request>>) => Effect.Effect<Map<number, number>, unknown>) =>
  under(Container.layerColumnar, async (run) => {
    const batches = generate()
    const exact = bySorting(batches)
    await run(Stream.runDrain(unrelated()))
    return async () => {
      const sample = await timed(rows, () => run(job(batches)))
      const found = sample.result as Map<number, number>
      const near = [...exact].filter(([group, value]) => Math.abs(found.get(group)! - value) <= 0.01 * value)
      return { ...sample, result: { groups: found.size, near: near.length }, workload: "quantiles" }
    }
  })

export default {
  units: { time: "ns/row" },
  contenders: {
    calendar: windows(Window.calendar("day", { timeZone: "Europe/Berlin", key: "route", aggregate: totals })),
    tumbling: windows(Window.tumbling("1 day", { key: "route", aggregate: totals })),
    quantile: quantiles((batches) =>
      read(batches).pipe(
        Window.tumbling("1 day", { key: "route", aggregate: { p99: Aggregate.quantile("millis", q) } }),
        Stream.runCollect,
        Effect.map((days) => new Map(days.map(({ p99, route, start }) => [start / DAY * routes + route, p99])))
      )
    ),
    sorting: quantiles((batches) => Effect.sync(() => bySorting(batches)))
  },
  ratios: (of) => ({
    "calendar/tumbling": { value: of("tumbling") / of("calendar"), atLeast: 0.8 },
    "quantile/sorting": { value: of("sorting") / of("quantile"), atLeast: 2 }
  })
} satisfies Benchmark
