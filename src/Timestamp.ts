/**
 * Logical times: partial orders, and how paths through a dataflow change them.
 *
 * @module
 */
import * as Schema from "effect/Schema"

/** A partial order of times. */
export interface Timestamp<T> {
  /** Identifies the order: streams combine only if theirs have the same name. */
  readonly name: string
  readonly schema: Schema.Schema<T>
  /** At or before every time. */
  readonly minimum: T
  /** Where inputs and first capabilities start unless told otherwise. */
  readonly initial: T
  /** Whether any two times are comparable, which lets frontiers take shortcuts. */
  readonly total: boolean
  lessEqual(a: T, b: T): boolean
  /** A total order that extends `lessEqual`: negative if `a` is first, zero exactly when they are the same time. */
  compare(a: T, b: T): number
  /** Least upper and greatest lower bounds, which collections need. */
  readonly lattice: Lattice<T> | undefined
}

/** The bounds of two times. */
export interface Lattice<T> {
  join(a: T, b: T): T
  meet(a: T, b: T): T
}

/**
 * The least that a path does to a time, or `undefined` if nothing at that time gets through. It must keep order and
 * never go back. On a cycle it must advance every time, or none.
 */
export type Summary<T> = (time: T) => T | undefined

/** A time inside a nested scope: the time outside it, and its own. */
export type Product<Outer, Inner = number> = readonly [outer: Outer, inner: Inner]

/**
 * An order of one's own. Without `total`, it is taken to be partial.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream, Timestamp } from "effect-dataflow"
 *
 * const days = Timestamp.make({
 *   name: "day",
 *   schema: Schema.String,
 *   minimum: "",
 *   total: true,
 *   lessEqual: (a, b) => a <= b,
 *   compare: (a, b) => a < b ? -1 : a > b ? 1 : 0
 * })
 * const visits = Stream.fromIterable(["2026-01-01", "2026-01-01"], { timestamp: days, time: (day) => day })
 * console.log(await Effect.runPromise(Stream.runCollectEpochs(Stream.count(visits))))
 * // => [ { time: '2026-01-01', records: [ 2 ] } ]
 * ```
 */
export const make = <T>(options: {
  readonly name: string
  readonly schema: Schema.Schema<T>
  readonly minimum: NoInfer<T>
  readonly initial?: NoInfer<T>
  readonly total?: boolean
  readonly lessEqual: (a: T, b: T) => boolean
  readonly compare: (a: T, b: T) => number
  readonly lattice?: Lattice<T> | undefined
}): Timestamp<T> => ({
  name: options.name,
  schema: options.schema,
  minimum: options.minimum,
  initial: options.initial === undefined ? options.minimum : options.initial,
  total: options.total ?? false,
  lessEqual: options.lessEqual,
  compare: options.compare,
  lattice: options.lattice
})

const numbers = (name: string, minimum: number): Timestamp<number> =>
  make({
    name,
    schema: Schema.Number,
    minimum,
    initial: 0,
    total: true,
    lessEqual: (a, b) => a <= b,
    compare: (a, b) => a < b ? -1 : a > b ? 1 : 0,
    lattice: { join: (a, b) => a < b ? b : a, meet: (a, b) => a < b ? a : b }
  })

/** Epochs or milliseconds, the default. It starts at 0 and reaches back to `Number.MIN_SAFE_INTEGER`. */
export const number: Timestamp<number> = numbers("number", Number.MIN_SAFE_INTEGER)

/** The rounds of a loop, from 0. */
export const round: Timestamp<number> = numbers("round", 0)

/** Times past 53 bits, such as nanoseconds. It starts at 0 and reaches back to -2^63. */
export const bigint: Timestamp<bigint> = make({
  name: "bigint",
  schema: Schema.BigInt,
  minimum: -(2n ** 63n),
  initial: 0n,
  total: true,
  lessEqual: (a, b) => a <= b,
  compare: (a, b) => a < b ? -1 : a > b ? 1 : 0,
  lattice: { join: (a, b) => a < b ? b : a, meet: (a, b) => a < b ? a : b }
})

/** Pairs, of which one is at or before another when both coordinates are. */
export const product = <Outer, Inner>(
  outer: Timestamp<Outer>,
  inner: Timestamp<Inner>
): Timestamp<Product<Outer, Inner>> => {
  const [first, second] = [outer.lattice, inner.lattice]
  return make<Product<Outer, Inner>>({
    name: `(${outer.name}, ${inner.name})`,
    schema: Schema.Tuple([outer.schema, inner.schema]),
    minimum: [outer.minimum, inner.minimum],
    initial: [outer.initial, inner.initial],
    lessEqual: (a, b) => inner.lessEqual(a[1], b[1]) && outer.lessEqual(a[0], b[0]),
    compare: (a, b) => outer.compare(a[0], b[0]) || inner.compare(a[1], b[1]),
    lattice: first && second && {
      join: (a, b) => [first.join(a[0], b[0]), second.join(a[1], b[1])],
      meet: (a, b) => [first.meet(a[0], b[0]), second.meet(a[1], b[1])]
    }
  })
}

/** The summary of a loop's way back: the same outer time, one round later. */
export const nextRound = <Outer>(time: Product<Outer>): Product<Outer> => [time[0], time[1] + 1]
