import { BigDecimal, Duration, Schema } from "effect"
import { Aggregate, Job, Join, Source, Stream, Window, Worker } from "effect-dataflow"
import { random } from "../support/random.ts"

const Request = Schema.Struct({
  at: Schema.Int,
  route: Schema.Int,
  user: Schema.String,
  size: Schema.Number,
  price: Schema.BigDecimal,
  took: Schema.NullOr(Schema.Duration)
})

const part = (seed: number) => {
  const { below } = random(seed)
  const requests = Array.from({ length: 6000 }, (_, i) => ({
    at: Date.UTC(2024, 2, 30) + 30_000 * i,
    route: below(4),
    user: `u${below(5000)}`,
    size: (below(1e6) - 1e5) / 7 * 10 ** below(30),
    price: BigDecimal.make(BigInt(below(1e5)), below(3)),
    took: below(9) === 0 ? null : Duration.millis(below(3000))
  }))
  return Source.fromIterable(requests, { schema: Request, name: `part ${seed}` })
}

export const daily = Job.make("daily", {
  dataflow: () =>
    Stream.fromSource(Source.merge([part(1), part(2), part(3)]), { eventTime: "at" }).pipe(
      Window.calendar("day", {
        timeZone: "Europe/Berlin",
        key: "route",
        aggregate: {
          users: Aggregate.approxDistinct("user"),
          size: Aggregate.quantile("size", 0.1),
          price: Aggregate.quantile("price", 0.5),
          took: Aggregate.quantile("took", 0.99),
          ofSize: Aggregate.variance("size"),
          ofPrice: Aggregate.variance("price"),
          ofTook: Aggregate.stddev("took")
        }
      }),
      Join.all(Stream.fromIterable([{ route: 1 }, { route: 9 }], { schema: Schema.Struct({ route: Schema.Int }) }), {
        on: "route",
        kind: "full"
      })
    )
})

export default Worker.entry({ jobs: [daily] })
