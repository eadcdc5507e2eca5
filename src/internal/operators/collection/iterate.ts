/** Fixed points. A variable is its seed in round 0, and from then on what the body made of it in the round before. */
import { dual } from "effect/Function"
import * as Loop from "../../../Loop.ts"
import * as Operator from "../../../Operator.ts"
import * as Timestamp from "../../../Timestamp.ts"
import { isStream } from "../../engine/graph/index.ts"
import { Arranged, type Arrangement, isArranged } from "./arrange.ts"
import { concat, consolidate, isQuiet, negate } from "./linear.ts"
import { type AnyCollection, type Collection, described, isDataFirst, latticeOf } from "./update.ts"

/** Brings a collection or an arrangement into a loop, where it is the same in every round. */
export interface Enter<T> {
  <A, E, R>(outer: Collection<A, E, R, T>): Collection<A, E, R, Timestamp.Product<T>>
  <A, K, E, R>(outer: Arrangement<A, K, E, R, T>): Arrangement<A, K, E, R, Timestamp.Product<T>>
}

/** How long a loop may go on. */
export interface IterateOptions {
  readonly name?: string | undefined
  /** Applies the body this many times at most. Without it, a loop that never settles never ends. */
  readonly rounds?: number | undefined
}

type Variables = Readonly<Record<string, AnyCollection>>
type AnyBody = (variables: Variables, enter: Enter<unknown>) => Variables

const solve = (seeds: Variables, body: AnyBody, { name = "iterate", rounds = Infinity }: IterateOptions): Variables => {
  const names = Object.keys(seeds)
  if (names.length === 0) return {}
  const scope = Loop.scope(seeds[names[0]])
  const enter = (outer: AnyCollection | Arranged): AnyCollection | Arranged =>
    isArranged(outer) ? new Arranged(scope.enter(outer.stream), outer.origin, outer.depth + 1) : scope.enter(outer)
  const summary: Timestamp.Summary<Timestamp.Product<unknown>> = (time) =>
    time[1] + 1 < rounds ? Timestamp.nextRound(time) : undefined
  // Each variable's cycle is opened around those after it, and the innermost calls the body.
  const bind = (bound: ReadonlyArray<readonly [string, AnyCollection]>): Variables => {
    if (bound.length === names.length) return body(Object.fromEntries(bound), enter as Enter<unknown>)
    const variable = names[bound.length]
    const seed = scope.enter(described(seeds[variable]))
    return Loop.feedback(seed, { name, summary }, (current) => {
      const result = bind([...bound, [variable, current]])
      if (!isStream(result?.[variable])) {
        throw new Error(`its body must give a collection for "${variable}"`)
      }
      // Updates that cancel would otherwise go round for ever.
      const next = isQuiet(result[variable])
        ? result[variable]
        : consolidate(result[variable], { name: `${name} (round)` })
      return {
        next: concat(negate(seed), next as typeof seed),
        result: { ...result, [variable]: next }
      }
    })
  }
  let results: Variables | undefined
  const leave = (variable: string): AnyCollection =>
    Operator.checked(name, seeds[variable], () => {
      if (!(rounds >= 1 && Math.floor(rounds) === rounds)) {
        throw new Error(`rounds must be a whole number of at least 1, not ${rounds}`)
      }
      latticeOf(scope.timestamp)
      return scope.leave((results ??= bind([]))[variable] as never)
    })
  return Object.fromEntries(names.map((variable) => [variable, leave(variable)]))
}

/**
 * Applies `body` to the seed, then to its own result, until that no longer changes. Loops nest to any depth.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Collection, Stream } from "effect-dataflow"
 *
 * const halves = Collection.fromIterable([4]).pipe(
 *   Collection.iterate((found) => Collection.distinct(Collection.concat(found, Collection.map(found, (n) => n >> 1)))),
 *   Collection.insertions
 * )
 * console.log((await Effect.runPromise(Stream.runCollect(halves))).sort((a, b) => a - b)) // => [ 0, 1, 2, 4 ]
 * ```
 */
export const iterate: {
  <A, E, R, T, E2, R2>(
    body: (
      current: Collection<A, E, R, Timestamp.Product<T>>,
      enter: Enter<T>
    ) => Collection<NoInfer<A>, E2, R2, Timestamp.Product<NoInfer<T>>>,
    options?: IterateOptions
  ): (seed: Collection<A, E, R, T>) => Collection<A, E | E2, R | R2, T>
  <A, E, R, T, E2, R2>(
    seed: Collection<A, E, R, T>,
    body: (
      current: Collection<A, E, R, Timestamp.Product<T>>,
      enter: Enter<T>
    ) => Collection<NoInfer<A>, E2, R2, Timestamp.Product<NoInfer<T>>>,
    options?: IterateOptions
  ): Collection<A, E | E2, R | R2, T>
} = dual(isDataFirst, (
  seed: AnyCollection,
  body: (current: AnyCollection, enter: Enter<unknown>) => AnyCollection,
  options: IterateOptions = {}
): AnyCollection => solve({ seed }, (variables, enter) => ({ seed: body(variables.seed, enter) }), options).seed)

type Parts<C> = C extends Collection<infer A, infer E, infer R, infer T>
  ? { readonly A: A; readonly E: E; readonly R: R; readonly T: T }
  : never

/** The parts of any of these collections. */
type AnyOf<S> = Parts<S[keyof S]>

/** The records of each of `S`, with these errors, services and times. */
type Like<S, E, R, T> = { readonly [Name in keyof S]: Collection<Parts<S[Name]>["A"], E, R, T> }

/** `iterate` for several collections that are defined in terms of each other. */
export const iterateAll = <
  S extends Variables,
  N extends Like<S, unknown, unknown, Timestamp.Product<AnyOf<S>["T"]>>
>(
  seeds: S,
  body: (
    current: Like<S, AnyOf<S>["E"], AnyOf<S>["R"], Timestamp.Product<AnyOf<S>["T"]>>,
    enter: Enter<AnyOf<S>["T"]>
  ) => N,
  options: IterateOptions = {}
): Like<S, AnyOf<S>["E"] | AnyOf<N>["E"], AnyOf<S>["R"] | AnyOf<N>["R"], AnyOf<S>["T"]> =>
  solve(seeds, body as unknown as AnyBody, options) as never
