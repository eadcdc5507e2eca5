/**
 * Operators that summarise the records of each time, across all workers. A time with no records gives nothing. A record's
 * time is its event time if it has one, and otherwise its timestamp.
 */
import { dual } from "effect/Function"
import * as Schema from "effect/Schema"
import type { Simplify } from "effect/Types"
import * as Aggregate from "../../../Aggregate.ts"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import { type AnyStream, formatOf, type Stream } from "../../engine/graph/stream.ts"
import { eventTimes, type Selected } from "../record/eventTimes.ts"
import { isDataFirst, map, type Named, select } from "../record/record.ts"
import type { AnyKey, IsOmitted } from "./column.ts"
import { grouping } from "./groups.ts"
import { aggregated } from "./stages.ts"
import { deduplicating, folding } from "./wholeRecords.ts"

/** The fields that hold key `K` in a row of results: its own, or `key` for a function. */
export type KeyFields<A, K> = IsOmitted<K> extends true ? unknown
  : K extends keyof A ? { readonly [Name in K]: A[K] }
  : K extends ReadonlyArray<string> ? Key.Of<A, K>
  : { readonly key: Key.Of<A, K> }

/** How to group records, and what to compute for each group. */
export interface AggregateOptions<A, K, G> extends Named {
  /** Without a key, each time has one group. */
  readonly key?: K
  readonly aggregate: G & Aggregate.Fields<A>
}

/** For each time, once it is complete, one row for each key: the key's fields and the aggregates' results. */
export const aggregate: {
  <A, G extends Aggregate.Fields<A>, const K extends Key.Key<A>>(
    options: AggregateOptions<NoInfer<A>, K, G>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<Simplify<KeyFields<A, K> & Aggregate.Results<G>>, E, R, T>
  <A, E, R, T, G extends Aggregate.Fields<A>, const K extends Key.Key<A>>(
    self: Stream<A, E, R, T>,
    options: AggregateOptions<NoInfer<A>, K, G>
  ): Stream<Simplify<KeyFields<A, K> & Aggregate.Results<G>>, E, R, T>
} = dual(2, (self: AnyStream, options: AggregateOptions<unknown, AnyKey, unknown>): AnyStream => {
  const name = options.name ?? "aggregate"
  return Operator.checked(name, self, () => aggregated(self, name, grouping(options.key, options.aggregate, self)))
})

/** A stretch of records that have one event time. Without one, it is a batch and the time means nothing. */
const Stretch = Schema.Struct({ time: Schema.Number, size: Schema.Int })

const stretchesOf = <E, R, T>(self: Stream<unknown, E, R, T>): Stream<typeof Stretch.Type, E, R, T> => {
  const options = { name: "count (batches)", stateless: true }
  if (self.eventTime === undefined) {
    return Operator.unary(
      self,
      { ...options, output: { schema: Stretch } },
      ({ input, output }) => () =>
        input.forEach((message) => output.session(message).give({ time: 0, size: message.count }))
    )
  }
  const { reader, selectors } = eventTimes(undefined, self)
  const output = { schema: Stretch, eventTime: "time" }
  return Operator.unary(select(self, selectors), { ...options, output }, ({ input, output }) => {
    const timesOf = reader()
    return () =>
      input.forEach((message) => {
        const [times, session] = [timesOf(message as Selected), output.session(message)]
        for (let from = 0, to = 1; from < message.count; from = to++) {
          while (to < message.count && times[to] === times[from]) to++
          session.give({ time: times[from], size: to - from })
        }
      })
  })
}

/** How many records each time has. Unless they have an event time it reads none of them, so any container will do. */
export const count = <A, E, R, T>(self: Stream<A, E, R, T>): Stream<number, E, R, T> =>
  Operator.checked("count", self, () => {
    const totals = aggregate(stretchesOf(self), { name: "count", aggregate: { total: Aggregate.sum("size") } })
    return map(totals, (row) => row.total, { schema: Schema.Int })
  })

/** A fold, and the Schema of its state. */
export interface AccumulateOptions<A, S> extends Named {
  readonly schema: Schema.Schema<S>
  readonly initial: () => NoInfer<S>
  /** It may change the state and return it. */
  readonly add: (state: NoInfer<S>, record: A) => NoInfer<S>
}

/** Folds each time's records on one worker, as they arrive. A fold that can merge is better as an `Aggregate`. */
export const accumulate: {
  <A, S>(options: AccumulateOptions<NoInfer<A>, S>): <E, R, T>(self: Stream<A, E, R, T>) => Stream<S, E, R, T>
  <A, E, R, T, S>(self: Stream<A, E, R, T>, options: AccumulateOptions<NoInfer<A>, S>): Stream<S, E, R, T>
} = dual(
  2,
  (self: AnyStream, options: AccumulateOptions<unknown, unknown>): AnyStream =>
    Operator.unary(
      self,
      { name: options.name ?? "accumulate", contract: Exchange.gather, output: { schema: options.schema } },
      (ports) => folding(self, options, ports)
    )
)

/** Each different record once for each time, as soon as it is first seen. */
export const distinct: {
  (options?: Named): <A, E, R, T>(self: Stream<A, E, R, T>) => Stream<A, E, R, T>
  <A, E, R, T>(self: Stream<A, E, R, T>, options?: Named): Stream<A, E, R, T>
} = dual(isDataFirst, (self: AnyStream, options?: Named): AnyStream => {
  const schema = self.schema ?? Schema.Unknown
  const contract = Exchange.byKey(Key.make((record: unknown) => record, schema))
  const name = options?.name ?? "distinct"
  return Operator.unary(self, { name, contract, output: formatOf(self) }, (ports) => deduplicating(self, schema, ports))
})
