/** Operators whose output for a key depends on all of that key's records. Their updates are consolidated key by key. */
import { dual } from "effect/Function"
import * as Schema from "effect/Schema"
import type { Simplify } from "effect/Types"
import type * as Aggregate from "../../../Aggregate.ts"
import type * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Value from "../../../Value.ts"
import type { Unseen } from "../../value/index.ts"
import type { AggregateOptions, KeyFields } from "../aggregate/index.ts"
import type { MapOptions, Named } from "../record/index.ts"
import { aggregate as aggregateBy, type Aggregating } from "./aggregate.ts"
import { arrange, type Arranged, type Arrangement, isArranged } from "./arrange.ts"
import { markQuiet } from "./linear.ts"
import { reduceArranged, type Reducer } from "./reduce.ts"
import * as Summaries from "./summaries.ts"
import {
  type AnyCollection,
  type AnyKey,
  checkDiff,
  type Collection,
  groupingOf,
  isDataFirst,
  recordSchema,
  type Update
} from "./update.ts"

const define = (self: AnyCollection, name: string, describe: (name: string) => AnyCollection): AnyCollection =>
  markQuiet(Operator.checked(name, self, () => describe(name)))

export const copies = (
  self: AnyCollection,
  name: string,
  meaning: Operator.Identity["meaning"],
  f: (count: number, record: unknown) => number
): AnyCollection =>
  define(self, name, () =>
    Summaries.byCount(
      self,
      { name, meaning, output: recordSchema(self), container: self.container },
      (record, count) => [record, checkDiff(f(count, record))]
    ))

/** Gives each record the count that `f` makes of its own. `f` is never asked about a count of zero. */
export const threshold: {
  <A>(
    f: (count: number, record: NoInfer<A>) => number,
    options?: Named
  ): <E, R, T, C = unknown>(self: Collection<A, E, R, T, C>) => Collection<A, E, R, T, C>
  <A, E, R, T, C = unknown>(
    self: Collection<A, E, R, T, C>,
    f: (count: number, record: A) => number,
    options?: Named
  ): Collection<A, E, R, T, C>
} = dual(
  isDataFirst,
  (self: AnyCollection, f: (count: number, record: unknown) => number, options?: Named): AnyCollection =>
    copies(self, options?.name ?? "threshold", { "number of copies": "a function" }, f)
)

/** One copy of each record whose count is positive. */
export const distinct: {
  (options?: Named): <A, E, R, T, C = unknown>(self: Collection<A, E, R, T, C>) => Collection<A, E, R, T, C>
  <A, E, R, T, C = unknown>(self: Collection<A, E, R, T, C>, options?: Named): Collection<A, E, R, T, C>
} = dual(
  isDataFirst,
  (self: AnyCollection, options?: Named): AnyCollection =>
    copies(self, options?.name ?? "distinct", { "number of copies": "one" }, (count) => count > 0 ? 1 : 0)
)

/** Each record whose count is not zero, paired with that count. */
export const count: {
  (options?: Named): <A, E, R, T>(self: Collection<A, E, R, T>) => Collection<readonly [A, number], E, R, T>
  <A, E, R, T>(self: Collection<A, E, R, T>, options?: Named): Collection<readonly [A, number], E, R, T>
} = dual(isDataFirst, (self: AnyCollection, options?: Named): AnyCollection =>
  define(
    self,
    options?.name ?? "count",
    (name) =>
      Summaries.byCount(
        self,
        { name, output: Schema.Tuple([recordSchema(self), Schema.Int]) },
        (record, n) => [[record, n], 1]
      )
  ))

/** What an aggregation without a key computes, if it is to have a row even when there are no records. */
export interface KeepEmptyOptions<A, G> extends Named {
  readonly aggregate: G & Aggregate.Fields<A>
  /** As in SQL, there is always one row. While there are no records, its counts are 0 and other results `null`. */
  readonly keepEmpty: true
}

/**
 * One row for each key that has records: the key's fields and the aggregates' results.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Collection, Stream } from "effect-dataflow"
 *
 * const totals = Collection.fromIterable([{ shop: "a", cents: 5 }, { shop: "a", cents: 7 }]).pipe(
 *   Collection.aggregate({ key: "shop", aggregate: { cents: Aggregate.sum("cents") } })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(totals))) // => [ [ { shop: 'a', cents: 12 }, 1 ] ]
 * ```
 */
export const aggregate: {
  <A, G extends Aggregate.Fields<A>>(
    options: KeepEmptyOptions<NoInfer<A>, G>
  ): <E, R, T>(self: Collection<A, E, R, T>) => Collection<Simplify<Aggregate.ResultsOrEmpty<G, A>>, E, R, T>
  <A, G extends Aggregate.Fields<A>, const K extends Key.Key<A>>(
    options: AggregateOptions<NoInfer<A>, K, G> & { readonly keepEmpty?: false | undefined }
  ): <E, R, T>(self: Collection<A, E, R, T>) => Collection<Simplify<KeyFields<A, K> & Aggregate.Results<G, A>>, E, R, T>
  <A = Unseen, E = unknown, R = unknown, T = unknown, G extends Aggregate.Fields<A> = Aggregate.Fields<A>>(
    self: Collection<A, E, R, T>,
    options: KeepEmptyOptions<NoInfer<A>, G>
  ): Collection<Simplify<Aggregate.ResultsOrEmpty<G, A>>, E, R, T>
  <
    A = Unseen,
    E = unknown,
    R = unknown,
    T = unknown,
    G extends Aggregate.Fields<A> = Aggregate.Fields<A>,
    const K extends Key.Key<A> = Key.Key<A>
  >(
    self: Collection<A, E, R, T>,
    options: AggregateOptions<NoInfer<A>, K, G> & { readonly keepEmpty?: false | undefined }
  ): Collection<Simplify<KeyFields<A, K> & Aggregate.Results<G, A>>, E, R, T>
} = dual(
  2,
  (self: AnyCollection, options: Aggregating & Named): AnyCollection =>
    define(self, options.name ?? "aggregate", (name) => aggregateBy(self, name, options))
)

/** Which records `topK` keeps. */
export interface TopKOptions<A> extends Named {
  /** Without a key, all records are ranked together. */
  readonly key?: Key.Key<A> | undefined
  /** Of several fields, the first matters most. Ties go to the lesser record by `Value.order`. */
  readonly by: Key.Key<A>
  /** For all of `by`, or for each of its fields. */
  readonly descending?: boolean | ReadonlyArray<boolean> | undefined
  readonly offset?: number | undefined
  /** Each copy of a record takes a place. */
  readonly limit: number
}

/**
 * A page of each key's records, least first unless `descending`.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Collection, Stream } from "effect-dataflow"
 *
 * const leader = Collection.fromIterable([{ name: "ada", score: 7 }, { name: "bo", score: 9 }]).pipe(
 *   Collection.topK({ by: "score", descending: true, limit: 1 })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(leader))) // => [ [ { name: 'bo', score: 9 }, 1 ] ]
 * ```
 */
export const topK: {
  <A>(
    options: TopKOptions<NoInfer<A>>
  ): <E, R, T, C = unknown>(self: Collection<A, E, R, T, C>) => Collection<A, E, R, T, C>
  <A = Unseen, E = unknown, R = unknown, T = unknown, C = unknown>(
    self: Collection<A, E, R, T, C>,
    options: TopKOptions<NoInfer<A>>
  ): Collection<A, E, R, T, C>
} = dual(
  2,
  (self: AnyCollection, options: Summaries.Ranking & Named): AnyCollection =>
    define(self, options.name ?? "topK", (name) => Summaries.topK(self, name, options))
)

/** How `reduce` makes a key's output. */
export interface ReduceOptions<A, K, B> extends MapOptions<B> {
  /** `records` is never empty. It has each of the key's records once, with its count, sorted by `Value.order`. */
  readonly reduce: (key: K, records: ReadonlyArray<Update<A>>) => Iterable<Update<B>>
}

/**
 * Any function of each key's records. It is called again, with all of them, whenever one changes.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Collection, Stream } from "effect-dataflow"
 *
 * const rosters = Collection.fromIterable([{ team: 1, name: "bo" }, { team: 1, name: "ada" }]).pipe(
 *   Collection.reduce({ key: "team", reduce: (_team, members) => [[members.map(([{ name }]) => name).join(), 1]] })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(rosters))) // => [ [ 'ada,bo', 1 ] ]
 * ```
 */
export const reduce: {
  <A, const K extends Key.Key<A>, B>(
    options: { readonly key: K } & ReduceOptions<NoInfer<A>, Key.Of<NoInfer<A>, K>, B>
  ): <E, R, T>(self: Collection<A, E, R, T>) => Collection<B, E, R, T>
  <A, K, B>(
    options: ReduceOptions<NoInfer<A>, NoInfer<K>, B>
  ): <E, R, T>(self: Arrangement<A, K, E, R, T>) => Collection<B, E, R, T>
  <A = Unseen, E = unknown, R = unknown, T = unknown, const K extends Key.Key<A> = Key.Key<A>, B = unknown>(
    self: Collection<A, E, R, T>,
    options: { readonly key: K } & ReduceOptions<NoInfer<A>, Key.Of<NoInfer<A>, K>, B>
  ): Collection<B, E, R, T>
  <A, K, E, R, T, B>(
    self: Arrangement<A, K, E, R, T>,
    options: ReduceOptions<NoInfer<A>, NoInfer<K>, B>
  ): Collection<B, E, R, T>
} = dual(2, (
  self: AnyCollection | Arranged,
  options: { readonly key: AnyKey; readonly reduce: Reducer } & MapOptions<unknown>
): AnyCollection => {
  const { key, name = "reduce", reduce, schema = Value.Data } = options
  const arranged = isArranged(self) ? self : arrange(self, `${name} (input)`, (record) => groupingOf(key, record))
  const { meaning, present } = arranged.origin.grouping
  return markQuiet(Operator.checked(name, arranged.stream, () => {
    if (arranged === self && key !== undefined) {
      throw new Error("it reads an arrangement, which has a key already; leave out `key`")
    }
    return reduceArranged(arranged, {
      name,
      meaning: { key: meaning },
      output: schema,
      reducer: () => (key, records) => reduce(present(key), records)
    })
  }))
})
