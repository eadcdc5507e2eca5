/**
 * Dataflows that a program feeds, reads and watches while they run.
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type * as Scope from "effect/Scope"
import type { DataflowError } from "./DataflowError.ts"
import { type Dataflow, handleOf, type Inputs, prepare, type Streams } from "./internal/driver/dataflow.ts"
import * as Driver from "./internal/driver/driver.ts"
import { explain, type Explanation } from "./internal/driver/explain.ts"
import type { InputHandle } from "./internal/driver/inlet.ts"
import { feedOf } from "./internal/driver/inputs.ts"
import type { OutputHandle, ProbeHandle } from "./internal/driver/outlet.ts"
import { startReporting } from "./internal/driver/reporting.ts"
import { type LoggedWrite, settingsOf, type WriteOptions, type Written } from "./internal/driver/writes.ts"
import type { ErrorOf, ServicesOf, Stream, SuccessOf } from "./internal/engine/graph/index.ts"

export {
  type Dataflow,
  type Description,
  type EventTimeInput,
  type Input,
  input,
  type InputOptions,
  type Inputs,
  make,
  type Sinks,
  type Streams
} from "./internal/driver/dataflow.ts"
export type { InputHandle, SendOptions } from "./internal/driver/inlet.ts"
export type { OutputHandle, ProbeHandle } from "./internal/driver/outlet.ts"
export type { LoggedWrite, WriteOptions, Written } from "./internal/driver/writes.ts"

/** Records for some of the inputs whose times are numbers. Those of a collection are `[record, diff]` updates. */
export type Records<I extends Inputs> = {
  readonly [K in keyof I]?: I[K] extends Stream<infer A, never, never, number> ? Iterable<A> | undefined : never
}

/** How a started dataflow treats its writes. */
export interface StartOptions<I extends Inputs = Inputs> {
  /** An id is remembered until so many later writes with ids have been made: 100,000 by default, and 8 million at most. */
  readonly rememberIds?: number | undefined
  /**
   * Is shown each write that a restart replays from the log, and says whether to leave it out. That is the way past a
   * record that makes an operator throw.
   */
  skip?(write: LoggedWrite<{ readonly [K in keyof I]?: ReadonlyArray<SuccessOf<I[K]>> }>): boolean
}

/** The handles of a running dataflow, which all fail with `E` if it does. */
export interface Running<I extends Inputs, O extends Streams, P extends Streams, E = DataflowError> {
  /** A handle for each input, to send records and to advance its time. */
  readonly inputs: {
    readonly [K in keyof I]: I[K] extends Stream<infer A, never, never, infer T, infer C> ? InputHandle<A, T, C, E>
      : never
  }
  /** A handle for each output, to read its records and to wait for its times. */
  readonly outputs: {
    readonly [K in keyof O]: O[K] extends Stream<infer A, unknown, unknown, infer T> ? OutputHandle<A, T, E> : never
  }
  /** A handle for each probe, to wait for its times. */
  readonly probes: {
    readonly [K in keyof P]: P[K] extends Stream<unknown, unknown, unknown, infer T> ? ProbeHandle<T, E> : never
  }
  /**
   * Sends records to several inputs at one time, all or none, and completes that time on every input whose times are
   * numbers. It returns once they are durable, if there are checkpoints, and once the outputs show them. A record that
   * does not fit its Schema fails this write alone.
   */
  readonly write: (records: Records<I>, options?: WriteOptions) => Effect.Effect<Written, E>
  /** Takes a checkpoint and waits until the sinks have committed it. Without a checkpoint Layer it does nothing. */
  readonly checkpoint: Effect.Effect<void, E>
  /** For each output, probe and sink that has not ended, who holds its frontier where it is. */
  readonly explain: Effect.Effect<Array<Explanation>>
  /** Waits for the end, which comes once every input is closed and all work is done. */
  readonly await: Effect.Effect<void, E>
}

/**
 * Adds a dataflow to the workers. Closing the scope drops it, finished or not, and leaves the others running. If it fails,
 * the cause is logged. Under a checkpoint Layer it goes on from where it was, and has caught up when this returns.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Dataflow, Stream } from "effect-dataflow"
 *
 * const words = Dataflow.input({ schema: Schema.String })
 * const dataflow = Dataflow.make({ inputs: { words }, outputs: { counts: Stream.count(words) } })
 *
 * await Effect.gen(function*() {
 *   const { outputs, write } = yield* Dataflow.start(dataflow)
 *   yield* write({ words: ["a", "b"] })
 *   console.log(yield* outputs.counts.takeEpochs) // => [ { time: 0, records: [ 2 ] } ]
 * }).pipe(Effect.scoped, Effect.runPromise)
 * ```
 */
export const start = <I extends Inputs, O extends Streams, P extends Streams, S extends Streams = {}>(
  dataflow: Dataflow<I, O, P, S>,
  options: StartOptions<NoInfer<I>> = {}
): Effect.Effect<
  Running<I, O, P, DataflowError | ErrorOf<O[keyof O] | P[keyof P] | S[keyof S]>>,
  DataflowError | ErrorOf<O[keyof O] | P[keyof P] | S[keyof S]>,
  Scope.Scope | ServicesOf<O[keyof O] | P[keyof P] | S[keyof S]>
> =>
  Effect.gen(function*() {
    const prepared = prepare(dataflow, "output")
    const settings = settingsOf(options as StartOptions)
    const started = yield* startReporting(prepared, settings)
    const handlesOf = (streams: Streams): object => Record.map(streams, (stream) => handleOf(started.execution, stream))
    return {
      ...feedOf(prepared, started.execution, settings),
      outputs: handlesOf(prepared.outputs),
      probes: handlesOf(prepared.probes),
      explain: explain(started.sampler),
      checkpoint: started.checkpoint,
      await: started.await
    }
  }) as never

/** Runs a dataflow that has only sinks and probes to its end, as `Stream.runInto` does one stream. */
export const run = <P extends Streams, S extends Streams>(
  dataflow: Dataflow<Record<string, never>, Record<string, never>, P, S>
): Effect.Effect<void, DataflowError | ErrorOf<P[keyof P] | S[keyof S]>, ServicesOf<P[keyof P] | S[keyof S]>> =>
  Effect.suspend(() => Driver.run(prepare(dataflow, "output"))) as never
