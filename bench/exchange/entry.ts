/** The dataflow of `exchange` and `network`, and the entry module of its other worker. */
import { Schema } from "effect"
import { Columnar, Container, Exchange, Job, Operator, Stream, Worker } from "effect-dataflow"
import { add, type Row, share, type Total } from "./rows.ts"

const RowSchema = Schema.Struct({ id: Schema.Int, user: Schema.Int, price: Schema.Number, tag: Schema.String })
const TotalSchema = Schema.Struct({ rows: Schema.Int, price: Schema.Number })
const BATCH = 2048

const sumOnArrival = <C>(stream: Stream.Stream<Row, never, never, number, C>, sum: (total: Total, batch: C) => void) =>
  Operator.unary(
    stream,
    { name: "sum", contract: Exchange.byKey<Row>("user"), output: { schema: TotalSchema } },
    ({ context, input, output }) => {
      const totals = Operator.notificator(context, [input], output, (): Total => ({ rows: 0, price: 0 }))
      return () => {
        input.forEach((message) => sum(totals.at(message), message.container))
        totals.forEach((capability, total) => output.session(capability).give(total))
      }
    }
  )

/** Makes a worker's batches during the warm-up run, and keeps them. */
const preloaded =
  <C>(rows: number, pack: (batch: Array<Row>) => C, cache: Array<{ time: number; container: C }>) =>
  ({ worker }: { readonly worker: number }) => {
    if (cache.length === 0) {
      for (const batch of share(rows, worker, BATCH)) cache.push({ time: 0, container: pack(batch) })
    }
    return cache
  }

const columns: Array<{ time: number; container: Columnar.Columns<Row> }> = []
const arrays: Array<{ time: number; container: ReadonlyArray<Row> }> = []

export const columnar = Job.make("columnar", {
  args: Schema.Int,
  dataflow: (rows) =>
    sumOnArrival(
      Stream.fromBatches(preloaded(rows, (batch) => Columnar.fromRecords(RowSchema, batch), columns), {
        schema: RowSchema,
        container: Container.columnar
      }),
      (total, batch) => {
        const prices = Columnar.numbers(batch, "price")
        let price = 0
        for (let i = 0; i < prices.length; i++) price += prices[i]
        total.rows += prices.length
        total.price += price
      }
    )
})

export const array = Job.make("array", {
  args: Schema.Int,
  dataflow: (rows) =>
    sumOnArrival(
      Stream.fromBatches(preloaded(rows, (batch): ReadonlyArray<Row> => batch, arrays), {
        schema: RowSchema,
        container: Container.array
      }),
      add
    )
})

export default Worker.entry({ jobs: [columnar, array] })
