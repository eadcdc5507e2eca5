import { Effect, Metric, type Schema } from "effect"
import { Container, Operator, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"

/** Records in order, each sent alone with its `at` as its timestamp and event time. */
export const timed = <A extends { readonly at: number }>(
  schema: Schema.Schema<A>,
  records: ReadonlyArray<A>,
  { ends = true } = {}
): Stream.Stream<A> =>
  Operator.source({ name: "timed", output: { schema, eventTime: "at" } }, ({ context, output }) => {
    const capability = output.initial()
    const left = context.worker === 0 ? [...records] : undefined
    return () => {
      const record = left?.shift()
      if (record === undefined) return ends || left === undefined ? capability.drop() : undefined
      capability.downgrade(record.at)
      output.session(capability).give(record)
      context.activate()
    }
  })

/** How many results a stream whose input stays open has given once it is at rest, and how many entries it holds. */
export const atRest = (stream: Stream.Stream<unknown>) =>
  Effect.gen(function*() {
    let results = 0
    yield* Effect.forkScoped(Stream.runDrain(Stream.inspect(stream, () => results++)))
    yield* Effect.sleep("1 hour")
    const held = (yield* Metric.snapshot).reduce(
      (sum, metric) =>
        sum + (metric.id === "dataflow_state_size" && metric.type === "Gauge" ? Number(metric.state.value) : 0),
      0
    )
    return { results, held }
  }).pipe(
    Effect.scoped,
    Effect.provide(Container.layerColumnar),
    Effect.provideService(Metric.MetricRegistry, new Map()),
    Testing.simulate({ seed: 1, workers: 2 }),
    Effect.runPromise
  )
