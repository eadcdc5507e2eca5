import { Aggregate, Job, Stream, Window, Worker } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import * as Schema from "effect/Schema"

const Hit = Schema.Struct({ at: Schema.Date, user: Schema.String, status: Schema.Int, amount: Schema.Number })

export const Total = Schema.Struct({
  start: Files.EpochMillis,
  user: Schema.String,
  hits: Schema.Int,
  amount: Schema.Number
})

export const totals = Job.make("totals", {
  args: Schema.String,
  dataflow: (path) =>
    Stream.fromSource(path.endsWith(".csv") ? Files.csv(path, Hit) : Files.ndjson(path, Hit), { eventTime: "at" }).pipe(
      Stream.filter((hit) => hit.status === 200),
      Window.tumbling("1 hour", { key: "user", aggregate: { hits: Aggregate.count, amount: Aggregate.sum("amount") } })
    )
})

export const entry = new URL(import.meta.url)

export default Worker.entry({ jobs: [totals] })
