/**
 * State for each key, in event time. Records wait until the frontier has passed them, and are then taken in order of
 * time and of value, so no result depends on the order in which they arrived.
 *
 * @module
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { Stream } from "./internal/engine/graph/index.ts"
import { describeKey } from "./internal/operators/aggregate/index.ts"
import { type Cell, Cells } from "./internal/operators/keyed/cells.ts"
import { Deduplicator } from "./internal/operators/keyed/deduplicate.ts"
import { inOrder } from "./internal/operators/keyed/inOrder.ts"
import type { StateOptions } from "./internal/operators/keyed/states.ts"
import {
  type MapOptions,
  type Named,
  reachOf,
  type Time,
  timedInput,
  type TimedStream,
  type TimeField
} from "./internal/operators/record/index.ts"
import type { Unseen } from "./internal/value/index.ts"
import * as Key from "./Key.ts"
import * as Operator from "./Operator.ts"
import * as Value from "./Value.ts"

export type { Cell, StateOptions }

/** What `process` keeps for each key, and what it does with it. */
export interface ProcessOptions<A, K, S, B, Old = never> extends MapOptions<B>, StateOptions<S, Old> {
  /** A field's name, several names, or a function of the record. */
  readonly key: K
  /** By default the stream's `eventTime`. */
  readonly time?: Time<A> | undefined
  /** A new state, for a key that has none. It may be changed in place, so make one for each call. */
  readonly initial: (key: Key.Of<A, K>) => NoInfer<S>
  /** It must do its work before it returns, so it cannot be an Effect or a Promise. */
  readonly onRecord: (cell: Cell<Key.Of<A, K>, NoInfer<S>, NoInfer<B>>, record: A) => void
  /** A timer fires before the records of its own time. When the input ends, all that are left fire. */
  readonly onTimer?: ((cell: Cell<Key.Of<A, K>, NoInfer<S>, NoInfer<B>>) => void) | undefined
  /** Forgets a key, and its later timers, this long after its last record. Never by default. */
  readonly expireAfter?: Duration.Input | undefined
  /** The field of results that is their event time. It must not be before the cell's `time`. */
  readonly eventTime?: TimeField<NoInfer<B>> | undefined
}

type AnyKey = (record: unknown) => unknown

/** TypeScript takes any result for `void`, and work that is left for later would be lost unseen. */
const checkDone = (callback: string, result: unknown): void => {
  if (result === undefined || !(result instanceof Promise || Effect.isEffect(result))) return
  // It will fail when it uses its cell, and must not end the process by that.
  if (result instanceof Promise) result.catch(() => {})
  throw new Error(
    `${callback} returned ${result instanceof Promise ? "a Promise" : "an Effect"}, but must do its work before it `
      + "returns; emit a record, and follow it with Stream.mapEffect"
  )
}

/**
 * Calls `onRecord` and `onTimer` with each key's cell, in order of event time.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Keyed, Stream } from "effect-dataflow"
 *
 * const Ping = Schema.Struct({ device: Schema.String, at: Schema.Int })
 * const silences = Stream.fromIterable([{ device: "a", at: 0 }, { device: "a", at: 3 }], { schema: Ping }).pipe(
 *   Keyed.process({
 *     key: "device",
 *     time: "at",
 *     state: Schema.Struct({ pings: Schema.Int }),
 *     schema: Schema.String,
 *     initial: () => ({ pings: 0 }),
 *     onRecord: (cell) => {
 *       cell.state.pings++
 *       cell.clearTimer()
 *       cell.setTimer(cell.time + 5)
 *     },
 *     onTimer: (cell) => cell.emit(`${cell.key} silent at ${cell.time}, after ${cell.state.pings} pings`)
 *   })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(silences))) // => [ 'a silent at 8, after 2 pings' ]
 * ```
 */
export const process: {
  <A, const K extends Key.Key<A>, S, B, Old = never>(
    options: ProcessOptions<NoInfer<A>, K, S, B, Old>
  ): <E, R>(self: Stream<A, E, R>) => Stream<B, E, R>
  <
    A = Unseen,
    E = unknown,
    R = unknown,
    const K extends Key.Key<A> = Key.Key<A>,
    S = unknown,
    B = unknown,
    Old = never
  >(
    self: Stream<A, E, R>,
    options: ProcessOptions<NoInfer<A>, K, S, B, Old>
  ): Stream<B, E, R>
} = dual(2, (self: TimedStream, options: ProcessOptions<unknown, AnyKey, unknown, unknown, unknown>): TimedStream => {
  const { eventTime, initial, merge, migrate, name = "process", onRecord, onTimer, schema, state } = options
  return Operator.checked(name, self, () => {
    const input = timedInput(self, options.key, options.time)
    const expireAfter = reachOf("expireAfter", options.expireAfter ?? Infinity, 1)
    const meaning = { key: describeKey(options.key), expireAfter: `${expireAfter} ms` }
    return inOrder(self, { name, input, meaning }, { schema, eventTime }, (context) =>
      new Cells({
        state,
        migrate,
        merge,
        initial,
        keySchema: input.keySchema,
        meaning,
        expireAfter,
        onRecord: (cell, record) => checkDone("onRecord", onRecord(cell, record)),
        onTimer: onTimer && ((cell) => checkDone("onTimer", onTimer(cell)))
      }, context))
  })
})

/** Which records are duplicates. */
export interface DeduplicateOptions<A> extends Named {
  /** By default the whole record. */
  readonly key?: Key.Key<A> | undefined
  /** By default the stream's `eventTime`. */
  readonly time?: Time<A> | undefined
  /** How long a record that is kept hides the others of its key, which is how long the key is remembered. */
  readonly within: Duration.Input
}

/**
 * Keeps each key's earliest record, and of several the least. The first that is `within` later or more starts again.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Keyed, Stream } from "effect-dataflow"
 *
 * const Event = Schema.Struct({ id: Schema.Int, at: Schema.Int })
 * const once = Stream.fromIterable([0, 3, 12].map((at) => ({ id: 1, at })), { schema: Event }).pipe(
 *   Keyed.deduplicate({ key: "id", time: "at", within: 10 })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(once))) // => [ { id: 1, at: 0 }, { id: 1, at: 12 } ]
 * ```
 */
export const deduplicate: {
  <A>(options: DeduplicateOptions<NoInfer<A>>): <E, R>(self: Stream<A, E, R>) => Stream<A, E, R>
  <A = Unseen, E = unknown, R = unknown>(
    self: Stream<A, E, R>,
    options: DeduplicateOptions<NoInfer<A>>
  ): Stream<A, E, R>
} = dual(2, (self: TimedStream, options: DeduplicateOptions<unknown>): TimedStream => {
  const name = options.name ?? "deduplicate"
  return Operator.checked(name, self, () => {
    const key = options.key ?? Key.make((record: unknown) => record, self.schema ?? Value.Data)
    const input = timedInput(self, key, options.time)
    const within = reachOf("within", options.within, 1)
    const meaning = { key: describeKey(options.key), within: `${within} ms` }
    return inOrder(
      self,
      { name, input, meaning },
      { schema: self.schema, eventTime: input.timeField },
      (context) => new Deduplicator(context, input.keySchema, meaning, within)
    )
  })
})
