import { Effect, Metric, Schema } from "effect"
import { Collection, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"

export const Pair = Schema.Tuple([Schema.String, Schema.Number])
export type Pair = typeof Pair.Type

/** A collection whose updates at time `t` are `times[t]`. */
export const history = <A>(schema: Schema.Schema<A>, ...times: Array<Array<Collection.Update<NoInfer<A>>>>) =>
  Testing.fromTimedInput(times.map((records, time) => ({ time, records })), { schema: Collection.updateSchema(schema) })

/** The consolidated changes as sorted lines, such as `1 -1 ["a",5]`: a time, a difference and a record. */
export const changes = <A, E>(rows: Collection.Collection<A, E>) =>
  Effect.map(
    Stream.runCollectEpochs(Collection.consolidate(rows)),
    (epochs) =>
      epochs.flatMap(({ records, time }) =>
        records.map(([record, diff]) => `${time} ${diff > 0 ? "+" : ""}${diff} ${JSON.stringify(record)}`).sort()
      )
  )

export const failure = <A, E extends { readonly message: string }>(stream: Stream.Stream<A, E, never, unknown>) =>
  Effect.runPromise(Effect.map(Effect.flip(Stream.runDrain(stream)), (error) => error.message))

/** All that the operators hold, once the metrics have caught up. Meant for the simulator's Clock. */
export const stateSize = Effect.map(
  Effect.andThen(Effect.sleep(300), Metric.snapshot),
  (metrics) =>
    metrics.reduce(
      (sum, metric) =>
        sum + (metric.id === "dataflow_state_size" && metric.type === "Gauge" ? Number(metric.state.value) : 0),
      0
    )
)

export const withOwnMetrics = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.provideService(effect, Metric.MetricRegistry, new Map())
