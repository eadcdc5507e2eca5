/**
 * Operators that summarise the records of each time, across all workers. A time with no records gives nothing. A record's
 * time is its event time if it has one, and otherwise its timestamp.
 */
import * as Schema from "effect/Schema"
import * as Aggregate from "../../../Aggregate.ts"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import { type AnyStream, formatOf, type Stream } from "../../engine/graph/index.ts"
import { byTime, eventTimes, map, type Named, select, type Selected } from "../record/index.ts"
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
  /** The aggregates, by the names that their results get in each row. */
  readonly aggregate: G & Aggregate.Fields<A>
}

export const aggregate = (self: AnyStream, options: AggregateOptions<unknown, AnyKey, unknown>): AnyStream => {
  const name = options.name ?? "aggregate"
  return Operator.checked(
    name,
    self,
    () => aggregated(byTime(self), name, grouping(options.key, options.aggregate, self))
  )
}

/** A stretch of records that have one event time. Without one, it is a batch and the time means nothing. */
const Stretch = Schema.Struct({ time: Schema.Number, size: Schema.Int })

const stretchesOf = <E, R, T>(self: Stream<unknown, E, R, T>): Stream<typeof Stretch.Type, E, R, T> => {
  const options = { name: "count (batches)", stateless: true }
  if (self.eventTime === undefined) {
    return Operator.unary(
      byTime(self),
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

export const count = <A, E, R, T>(self: Stream<A, E, R, T>): Stream<number, E, R, T> =>
  Operator.checked("count", self, () => {
    const options = { name: "count", aggregate: { total: Aggregate.sum<typeof Stretch.Type, "size">("size") } }
    const totals = aggregate(stretchesOf(self), options as never) as Stream<{ readonly total: number }, E, R, T>
    return map(totals, (row) => row.total, { schema: Schema.Int })
  })

/** A fold, and the Schema of its state. */
export interface AccumulateOptions<A, S, Given = S> extends Named {
  readonly schema: Schema.Schema<S>
  readonly initial: () => NoInfer<S>
  /** It may change the state and return it. */
  readonly add: (state: NoInfer<Given>, record: A) => NoInfer<S>
}

export const accumulate = (self: AnyStream, options: AccumulateOptions<unknown, unknown>): AnyStream =>
  Operator.unary(
    byTime(self),
    { name: options.name ?? "accumulate", contract: Exchange.gather, output: { schema: options.schema } },
    (ports) => folding(self, options, ports)
  )

export const distinct = (self: AnyStream, options?: Named): AnyStream => {
  const schema = self.schema ?? Schema.Unknown
  const contract = Exchange.byKey(Key.make((record: unknown) => record, schema))
  const name = options?.name ?? "distinct"
  return Operator.unary(
    byTime(self),
    { name, contract, output: formatOf(self) },
    (ports) => deduplicating(self, schema, ports)
  )
}
