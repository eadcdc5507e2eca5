/**
 * Frontiers: the earliest times that may still arrive, kept as antichains.
 *
 * @example
 * ```ts
 * import { Frontier, Timestamp } from "effect-dataflow"
 *
 * const pairs = Timestamp.product(Timestamp.number, Timestamp.number)
 * const frontier = Frontier.antichain(pairs, [[0, 2], [1, 0], [1, 3]])
 * console.log(frontier) // => [ [ 0, 2 ], [ 1, 0 ] ]
 * console.log(Frontier.hasPassed(pairs, frontier, [0, 1])) // => true
 * ```
 *
 * @module
 */
import type { Timestamp } from "./Timestamp.ts"

/** A live view of an input's frontier. */
export interface Frontier<T> {
  /** The earliest times that may still arrive, none before another. The array never changes. */
  readonly elements: ReadonlyArray<T>
  /** Nothing more will arrive. */
  readonly isEmpty: boolean
  /** Nothing more will arrive at this time or before it. */
  hasPassed(time: T): boolean
}

/** The times that no other is before, in the timestamp's total order. */
export const antichain = <T>(timestamp: Timestamp<T>, times: Iterable<T>): Array<T> => {
  const minimal: Array<T> = []
  for (const time of [...times].sort((a, b) => timestamp.compare(a, b))) {
    if (hasPassed(timestamp, minimal, time)) minimal.push(time)
  }
  return minimal
}

/** Whether none of `elements` is at or before `time`. */
export const hasPassed = <T>(timestamp: Timestamp<T>, elements: ReadonlyArray<T>, time: T): boolean => {
  for (let i = 0; i < elements.length; i++) {
    if (timestamp.lessEqual(elements[i], time)) return false
  }
  return true
}
