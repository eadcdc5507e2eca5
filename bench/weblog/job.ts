import { Aggregate, Job, Stream, Window, Worker } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import * as Schema from "effect/Schema"

const fields = { user: Schema.String, status: Schema.Int, amount: Schema.Number }

export const Total = Schema.Struct({
  start: Files.EpochMillis,
  user: Schema.String,
  hits: Schema.Int,
  amount: Schema.Number
})

export const totals = Job.make("totals", {
  args: Schema.Struct({ path: Schema.String, dates: Schema.Boolean }),
  dataflow: ({ dates, path }) => {
    const at: Schema.Codec<number | Date> = dates ? Schema.Date : Files.EpochMillis
    const Hit = Schema.Struct({ at, ...fields })
    const hits = path.endsWith(".csv") ? Files.csv(path, Hit) : Files.ndjson(path, Hit)
    return Stream.fromSource(hits, { eventTime: "at" }).pipe(
      Stream.filter((hit) => hit.status === 200),
      Window.tumbling("1 hour", { key: "user", aggregate: { hits: Aggregate.count, amount: Aggregate.sum("amount") } })
    )
  }
})

export const entry = new URL(import.meta.url)

export default Worker.entry({ jobs: [totals] })
