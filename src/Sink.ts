/** Destinations that commit together with checkpoints. `Stream.runInto` writes to one. */
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"

/**
 * An open sink. Its methods are called one at a time. A checkpoint calls `prepare`, stores the state, and then calls
 * `commit`. A run that ends well, with or without checkpoints, does the same a last time and then calls `finish`.
 */
export interface Writer<A, E, S> {
  write(records: ReadonlyArray<A>): Effect.Effect<void, E>
  /** Makes what was written durable, and says how to find it again. */
  readonly prepare: Effect.Effect<S, E>
  /** Publishes what was prepared. Recovery repeats the call, so a second one must change nothing. */
  commit(state: S): Effect.Effect<void, E>
  /** Completes the output. Recovery may repeat this too. */
  readonly finish: Effect.Effect<void, E>
}

/** Where records go. It is opened once, on worker 0. */
export interface Sink<A, E = never, R = never, S = unknown> {
  readonly name: string
  /** The Schema of prepared states. A sink without one cannot resume, so a checkpointed run refuses it. */
  readonly state: Schema.Schema<S> | undefined
  /**
   * On recovery `from` is the checkpoint's state, which is committed next; whatever was written after it must be
   * discarded. `checkpointed` says whether a later run may resume this one.
   */
  open(
    options: { readonly from: S | undefined; readonly checkpointed: boolean }
  ): Effect.Effect<Writer<A, E, S>, E, R | Scope.Scope>
}

/** Infers a sink's types from its parts. */
export const make = <A, S, E = never, R = never>(sink: Sink<A, E, R, S>): Sink<A, E, R, S> => sink
