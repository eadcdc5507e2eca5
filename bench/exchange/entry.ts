/** The dataflow of `exchange` and `network`, and the entry module of its other worker. */
import { Schema } from "effect"
import { Columnar, Container, Exchange, Job, Operator, Stream, Worker } from "effect-dataflow"
import { add, type Row, share, type Total } from "./rows.ts"

const RowSchema = Schema.Struct({ id: Schema.Int, user: Schema.Int, price: Schema.Number, tag: Schema.String })
const TotalSchema = Schema.Struct({ rows: Schema.Int, price: Schema.Number })

const sumOnArrival = <C>(stream: Stream.Stream<Row, never, never, number, C>, sum: (total: Total, batch: C) => void) =>
  Operator.unary(
    stream,
    { name: "sum", contract: Exchange.byKey("user"), output: { schema: TotalSchema } },
    ({ context, input, output }) => {
      const totals = Operator.notificator(context, [input], output, (): Total => ({ rows: 0, price: 0 }))
      return () => {
        input.forEach((message) => sum(totals.at(message), message.container))
        totals.forEach((capability, total) => output.session(capability).give(total))
      }
    }
  )

/** A worker's batches, as the container's own builder makes them. They are made in the warm-up run, and kept. */
const preloaded = <C>(container: Container.Container<Row, C>) => {
  const batches: Array<{ time: number; container: C }> = []
  const load = (rows: number, worker: number) => {
    const builder = container.builder()
    for (const batch of share(rows, worker)) for (const row of batch) builder.push(row)
    for (let full = builder.finish(); full !== undefined; full = builder.finish()) {
      batches.push({ time: 0, container: full })
    }
  }
  return (rows: number) => ({ worker }: { readonly worker: number }) => {
    if (batches.length === 0) load(rows, worker)
    return batches
  }
}

const columns = preloaded(Container.columnar<Row>(RowSchema, Container.makeOptions()))
const arrays = preloaded(Container.array<Row>(RowSchema, Container.makeOptions()))

export const columnar = Job.make("columnar", {
  args: Schema.Int,
  dataflow: (rows) =>
    sumOnArrival(
      Stream.fromBatches<Row, number, Columnar.Columns<Row>>(columns(rows), {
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
      Stream.fromBatches(arrays(rows), {
        schema: RowSchema,
        container: Container.array
      }),
      add
    )
})

export default Worker.entry({ jobs: [columnar, array] })
