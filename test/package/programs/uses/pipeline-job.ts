/** Each country's takings for each day in Berlin, with the rows that could not be read in a file of their own. */
import { Schema } from "effect"
import { Aggregate, Dataflow, Job, Join, Stream, Window, Worker } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"

const Order = Schema.Struct({ placedAt: Schema.Date, customer: Schema.Int, amount: Schema.BigDecimal })
const Customer = Schema.Struct({ id: Schema.Int, country: Schema.String })
const Placed = Schema.Struct({ ...Order.fields, country: Schema.String })
const Day = Schema.Struct({
  start: Files.EpochMillis,
  country: Schema.String,
  total: Schema.BigDecimal,
  median: Schema.BigDecimal
})

export const takings = Job.make("takings", {
  dataflow: () => {
    const orders = Stream.fromSource(Files.csv("orders.csv", Order, { timeZone: "Europe/Berlin" }))
    const days = orders.pipe(
      Join.all(Stream.fromSource(Files.csv("customers.csv", Customer)), {
        on: { left: "customer", right: "id" },
        kind: "left"
      }),
      Stream.map(({ left, right }) => ({ ...left, country: right?.country ?? "unknown" }), { schema: Placed }),
      Window.calendar("day", {
        timeZone: "Europe/Berlin",
        time: "placedAt",
        key: "country",
        aggregate: { total: Aggregate.sum("amount"), median: Aggregate.quantile("amount", 0.5) }
      })
    )
    const Bad = Schema.Struct({ message: Schema.String })
    return Dataflow.make({
      sinks: {
        days: Stream.writeTo(days, Files.csvSink("days.csv", Day)),
        bad: Stream.writeTo(orders.rejected, Files.csvSink("bad.csv", Bad))
      }
    })
  }
})

export default Worker.entry({ jobs: [takings] })
