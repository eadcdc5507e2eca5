/** Operators that summarise the records of each time, across all workers. A time with no records gives nothing. */
import { dual } from "effect/Function"
import * as Schema from "effect/Schema"
import type { Simplify } from "effect/Types"
import * as Aggregate from "../../../Aggregate.ts"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import { type AnyStream, formatOf, type Stream } from "../../engine/graph/stream.ts"
import { isDataFirst, map, type Named, select } from "../record/record.ts"
import type { AnyKey, IsOmitted } from "./column.ts"
import { grouping } from "./groups.ts"
import { parcelFormat, toOwner } from "./parcels.ts"
import { combine, finish, tableFormat } from "./stages.ts"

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
  return Operator.checked(name, self, (): AnyStream => {
    const described = grouping(options.key, options.aggregate, self)
    const { partials, tables } = Operator.make(
      {
        name: `${name} (combine)`,
        inputs: { input: select(self, described.selectors) },
        outputs: {
          tables: tableFormat,
          partials: parcelFormat(described.keySchema, described.plan.partial, described.plan.columns.length)
        }
      },
      ({ context, inputs, outputs }) => combine(described, { ...inputs, ...outputs, context })
    )
    return Operator.binary(
      tables,
      partials,
      { name, contracts: { right: toOwner }, output: { schema: described.rowSchema } },
      (ports) => finish(described, ports)
    )
  })
})

/** How many records each time has. It reads none of them, so any container will do. */
export const count = <A, E, R, T>(self: Stream<A, E, R, T>): Stream<number, E, R, T> => {
  const sizes = Operator.unary(
    self,
    { name: "count (batches)", stateless: true, output: { schema: Schema.Int } },
    ({ input, output }) => () => input.forEach((message) => output.session(message).give(message.count))
  )
  const total = Aggregate.sum(Key.make((size: number) => size, Schema.Int))
  return map(aggregate(sizes, { name: "count", aggregate: { total } }), (row) => row.total, { schema: Schema.Int })
}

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
  (self: AnyStream, { add, initial, name = "accumulate", schema }: AccumulateOptions<unknown, unknown>): AnyStream =>
    Operator.unary(self, { name, contract: Exchange.gather, output: { schema } }, ({ context, input, output }) => {
      const pending = Operator.notificator(context, [input], output, () => ({ state: initial() }))
      context.state({
        name: "folds",
        schema: Schema.Struct({ time: context.timestamp.schema, state: schema }),
        placement: "everywhere",
        save: () => Array.from(pending.entries(), ([time, { state }]) => ({ time, state })),
        restore: (entries) => {
          if (context.worker === 0) { for (const { state, time } of entries) pending.restore(time).state = state }
        }
      })
      return () => {
        input.forEach((message) => {
          const fold = pending.at(message)
          for (const record of message.records) fold.state = add(fold.state, record)
        })
        pending.forEach((capability, { state }) => output.session(capability).give(state))
      }
    })
)

/** Each different record once for each time, as soon as it is first seen. */
export const distinct: {
  (options?: Named): <A, E, R, T>(self: Stream<A, E, R, T>) => Stream<A, E, R, T>
  <A, E, R, T>(self: Stream<A, E, R, T>, options?: Named): Stream<A, E, R, T>
} = dual(isDataFirst, (self: AnyStream, options?: Named): AnyStream => {
  const schema = self.schema ?? Schema.Unknown
  const contract = Exchange.byKey(Key.make((record: unknown) => record, schema))
  const name = options?.name ?? "distinct"
  return Operator.unary(self, { name, contract, output: formatOf(self) }, ({ context, input, output }) => {
    const pending = Operator.notificator(context, [input], output, () => Key.index(schema))
    context.state({
      name: "seen",
      schema: Schema.Struct({ time: context.timestamp.schema, record: schema }),
      placement: { key: "record" },
      save: () =>
        Array.from(pending.entries()).flatMap(([time, seen]) =>
          Array.from({ length: seen.size }, (_, id) => ({ time, record: seen.keyAt(id) }))
        ),
      restore: (entries) => entries.forEach(({ record, time }) => pending.restore(time).intern(record))
    })
    return () => {
      input.forEach((message) => {
        const seen = pending.at(message)
        const known = seen.size
        for (const record of message.records) seen.intern(record)
        const session = output.session(message)
        for (let id = known; id < seen.size; id++) session.give(seen.keyAt(id))
      })
      pending.forEach(() => {})
    }
  })
})
