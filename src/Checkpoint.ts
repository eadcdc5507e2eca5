/** Runs that survive a crash. Under `layer`, `Stream.runInto` and `Stream.runDrain` resume where the last attempt got to. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { CurrentCheckpointing } from "./internal/driver/checkpointing.ts"
import type { Store } from "./internal/state/index.ts"

export { type Lease, memoryStore, type Store } from "./internal/state/index.ts"

/** How often checkpoints are taken, how many are kept, and how the program has changed since the last. */
export interface Options {
  /** The time from the end of one checkpoint to the start of the next. 10 seconds by default. */
  readonly every?: Duration.Input | undefined
  /** How long sources may be held for one checkpoint before it is skipped with a warning. 30 seconds by default. */
  readonly timeout?: Duration.Input | undefined
  /** How many to keep, for falling back on. 3 by default. */
  readonly keep?: number | undefined
  /** State is stored in pieces of about this size, or of one entry if that is larger. 1 MiB by default. */
  readonly segmentBytes?: number | undefined
  /**
   * Stateful operators and aggregates that are new since the checkpoint, and may start without their past. One that the
   * checkpoint has is restored all the same. `"name#2"` is the second operator of that name.
   */
  readonly startEmpty?: ReadonlyArray<string> | undefined
  /**
   * Stateful operators and aggregates that the checkpoint has and the program no longer does. An operator that is under
   * `startEmpty` too starts afresh if its meaning has changed.
   */
  readonly dropped?: ReadonlyArray<string> | undefined
}

const positive = (name: string, input: Duration.Input): Duration.Duration => {
  const duration = Duration.fromInputUnsafe(input)
  if (Duration.toMillis(duration) > 0) return duration
  throw new RangeError(`\`${name}\` must be longer than zero, not ${Duration.format(duration)}`)
}

/**
 * Checkpoints one dataflow to a store. Each run holds the store's location while it lasts. Ways of running that hand
 * records to the program, such as `Stream.runCollect` and `Dataflow.start`, are refused.
 */
export const layer = <R = never>(
  store: Store<R>,
  { dropped = [], every = "10 seconds", keep = 3, segmentBytes = 2 ** 20, startEmpty = [], timeout = "30 seconds" }:
    Options = {}
): Layer.Layer<never, never, Exclude<R, Scope.Scope>> =>
  Layer.effect(
    CurrentCheckpointing,
    Effect.map(Effect.context<Exclude<R, Scope.Scope>>(), (services) => {
      if (!(Number.isInteger(keep) && keep >= 1)) throw new RangeError(`\`keep\` must be at least 1, not ${keep}`)
      if (!(segmentBytes >= 1 && segmentBytes <= 2 ** 28)) {
        throw new RangeError(`\`segmentBytes\` must be from 1 to 2^28, not ${segmentBytes}`)
      }
      const acquire = Effect.flatMap(
        Effect.scope,
        (scope) => store.acquire.pipe(Scope.provide(scope), Effect.provideContext(services))
      )
      return {
        store: { location: store.location, acquire: acquire as Store["acquire"] },
        every: positive("every", every),
        timeout: positive("timeout", timeout),
        keep,
        segmentBytes,
        upgrade: { dropped, startEmpty }
      }
    })
  )
