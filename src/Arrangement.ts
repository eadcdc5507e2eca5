/**
 * Indexes of collections. One arrangement serves any number of joins and reductions, in its own dataflow or in others.
 *
 * @module
 */
import { dual } from "effect/Function"
import { arrange, type Arranged, type Arrangement } from "./internal/operators/collection/arrange.ts"
import { flatten } from "./internal/operators/collection/scan.ts"
import {
  type AnyCollection,
  type AnyKey,
  type Collection,
  groupingOf,
  isDataFirst
} from "./internal/operators/collection/update.ts"
import type { Named } from "./internal/operators/record/index.ts"
import type { Unseen } from "./internal/value/index.ts"
import type * as Key from "./Key.ts"

export type { Arrangement }
export { attach, publish, type Shared, shared } from "./internal/operators/collection/share.ts"

/**
 * Indexes a collection by a key.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Arrangement, Collection, Stream } from "effect-dataflow"
 *
 * const users = Arrangement.make(Collection.fromIterable([{ id: 1 }, { id: 2 }]), "id")
 * const buyers = Collection.semiJoin(users, Collection.fromIterable([{ user: 2 }]), { on: { right: "user" } })
 * console.log(await Effect.runPromise(Stream.runCollect(buyers))) // => [ [ { id: 2 }, 1 ] ]
 * ```
 */
export const make: {
  <A, const K extends Key.Key<A>>(
    key: K,
    options?: Named
  ): <E, R, T>(self: Collection<A, E, R, T>) => Arrangement<A, Key.Of<A, K>, E, R, T>
  <A = Unseen, E = unknown, R = unknown, T = unknown, const K extends Key.Key<A> = Key.Key<A>>(
    self: Collection<A, E, R, T>,
    key: K,
    options?: Named
  ): Arrangement<A, Key.Of<A, K>, E, R, T>
} = dual(
  isDataFirst,
  (self: AnyCollection, key: AnyKey, options?: Named): Arranged =>
    arrange(self, options?.name ?? "arrange", (record) => groupingOf(key, record))
)

/** The collection that it indexes. */
export const toCollection = <A, K, E, R, T>(self: Arrangement<A, K, E, R, T>): Collection<A, E, R, T> =>
  flatten(self as unknown as Arranged) as Collection<A, E, R, T>
