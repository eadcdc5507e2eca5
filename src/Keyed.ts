/**
 * State for each key, in event time. Records wait until the frontier has passed them, and are then taken in order of
 * time and of value, so no result depends on the order in which they arrived.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Schema from "effect/Schema"
import { type AnyStream, sideOf } from "./internal/operators/keyed/batch.ts"
import type { Cell } from "./internal/operators/keyed/cells.ts"
import { processed } from "./internal/operators/keyed/process.ts"
import { isTime, reachOf } from "./internal/operators/record/millis.ts"
import type { Known } from "./internal/value/commonFields.ts"
import * as Key from "./Key.ts"
import * as Operator from "./Operator.ts"
import type { MapOptions, Named, Stream, TimeField } from "./Stream.ts"
import * as Value from "./Value.ts"
import type * as Window from "./Window.ts"

export type { Cell }

/** What `process` keeps for each key, and what it does with it. */
export interface ProcessOptions<A, K, S, B> extends MapOptions<B> {
  readonly key: K
  /** By default the stream's `eventTime`. */
  readonly time?: Window.Time<A> | undefined
  readonly state: Schema.Schema<S>
  readonly initial: (key: Key.Of<A, K>) => NoInfer<S>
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

/** Calls `onRecord` and `onTimer` with each key's cell, in order of event time. */
export const process: {
  <A, const K extends Key.Key<A>, S, B>(
    options: ProcessOptions<NoInfer<A>, K, S, B>
  ): <E, R>(self: Stream<A, E, R>) => Stream<B, E, R>
  <A, E, R, const K extends Key.Key<A> | (keyof Known<A> & string) | ReadonlyArray<keyof Known<A> & string>, S, B>(
    self: Stream<A, E, R>,
    options: ProcessOptions<NoInfer<A>, K, S, B>
  ): Stream<B, E, R>
} = dual(2, (self: AnyStream, options: ProcessOptions<unknown, AnyKey, unknown, unknown>): AnyStream => {
  const { eventTime, expireAfter = Infinity, initial, name = "process", onRecord, onTimer, schema, state } = options
  return Operator.checked(name, self, () => {
    const side = sideOf(self, options.key, options.time)
    return processed(
      self,
      name,
      side,
      { schema, eventTime },
      {
        keySchema: side.keySchema,
        state,
        expireAfter: reachOf("expireAfter", expireAfter, 1),
        initial,
        onRecord: (cell, record) => checkDone("onRecord", onRecord(cell, record)),
        onTimer: onTimer && ((cell) => checkDone("onTimer", onTimer(cell)))
      }
    )
  })
})

/** Which records are duplicates. */
export interface DeduplicateOptions<A> extends Named {
  /** By default the whole record. */
  readonly key?: Key.Key<A> | undefined
  /** By default the stream's `eventTime`. */
  readonly time?: Window.Time<A> | undefined
  /** How long a record that is kept hides the others of its key, which is how long the key is remembered. */
  readonly within: Duration.Input
}

/** Keeps each key's earliest record, and of several the least. The first that is `within` later or more starts again. */
export const deduplicate: {
  <A>(options: DeduplicateOptions<NoInfer<A>>): <E, R>(self: Stream<A, E, R>) => Stream<A, E, R>
  <A, E, R>(self: Stream<A, E, R>, options: DeduplicateOptions<NoInfer<A>>): Stream<A, E, R>
} = dual(2, (self: AnyStream, options: DeduplicateOptions<unknown>): AnyStream => {
  const name = options.name ?? "deduplicate"
  return Operator.checked(name, self, () => {
    const key = options.key ?? Key.make((record: unknown) => record, self.schema ?? Value.Data)
    const side = sideOf(self, key, options.time)
    const within = reachOf("within", options.within, 1)
    return processed(
      self,
      name,
      side,
      { schema: self.schema, eventTime: side.timeField },
      {
        keySchema: side.keySchema,
        state: Schema.Boolean,
        expireAfter: Infinity,
        initial: () => false,
        onRecord: (cell, record) => {
          if (cell.state === true) return
          cell.state = true
          cell.emit(record)
          if (isTime(cell.time + within)) cell.setTimer(cell.time + within)
        },
        onTimer: (cell) => cell.forget()
      }
    )
  })
})
