/** What a file in scenarios/ default-exports, and the helpers that most of them need. */
import { Effect, type Scope } from "effect"
import { Stream } from "effect-dataflow"
import type * as Testing from "effect-dataflow/Testing"
import type { Random } from "../support/random.ts"

export type { Random }

/** One generated program, and what a naive model says that it gives. */
export interface Case {
  /** Printed after shrinking. */
  readonly description: unknown
  /** Runs under the simulator, with a seeded container and a virtual Clock. */
  readonly actual: Effect.Effect<unknown, unknown, Scope.Scope>
  /** `actual` starts a simulator for each of its lives instead, as `live` does. */
  readonly hasLives?: boolean
  /** Compared with `isDeepStrictEqual`. */
  readonly expected: unknown
}

export interface Scenario {
  /** Its share of the seeds, which may be a fraction. The weights add up to about 100, and the default is 1. */
  readonly weight?: number
  /** How many seeds `npm test` runs. The default is 25. */
  readonly quick?: number
  /**
   * Every choice must come from `random`, and be made before this returns. Shrinking moves choices towards 0 and takes
   * items out of lists, so put the simplest option first.
   */
  generate(random: Random, deployment: { readonly workers: number }): Case
}

/** Batches out of order, at times from 0 to `latest`, for `Testing.fromTimedInput`. */
export const timedInput = <A>(random: Random, record: () => A, latest = 4): Testing.TimedInput<A> =>
  random.list(7, () => ({ time: random.below(latest + 1), records: random.list(5, record) }))

export const flatten = <A, T>(batches: Testing.TimedInput<A, T>): Array<Stream.Timed<A, T>> =>
  batches.flatMap(({ records, time }) => records.map((record) => ({ time, record })))

const sortFields = (_: string, value: unknown) =>
  typeof value === "bigint"
    ? `${value}n`
    : typeof value === "object" && value !== null && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a < b ? -1 : 1))
    : value

/** A multiset in a form that compares and prints well. */
export const multiset = (items: ReadonlyArray<unknown>): Array<string> =>
  items.map((item) => JSON.stringify(item, sortFields)).sort()

/** The multiset of a stream's `{ time, record }` pairs. */
export const collect = <A, E, T>(stream: Stream.Stream<A, E, never, T>) =>
  Effect.map(Stream.runCollectEpochs(stream), (epochs) => multiset(flatten(epochs)))
