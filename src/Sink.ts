/**
 * Destinations that commit together with checkpoints. `Stream.runInto` writes to one, and `Stream.writeTo` to several.
 *
 * @module
 */
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Columns } from "./Columnar.ts"

/**
 * An open sink. Its methods are called one at a time. A checkpoint calls `prepare`, stores the state, and then calls
 * `commit`. A run that ends well, with or without checkpoints, does the same a last time and then calls `finish`.
 * Nothing is written between a `prepare` and its `commit`.
 */
export interface Writer<A, E, S> {
  /** Takes some records. The dataflow waits for a slow sink. */
  write(records: ReadonlyArray<A>): Effect.Effect<void, E>
  /** Called in place of `write` when the records travel in columns, which are lent until the effect ends. */
  writeColumns?(columns: Columns<A>): Effect.Effect<void, E>
  /** Makes what was written durable, and says how to find it again. */
  readonly prepare: Effect.Effect<S, E>
  /** Publishes what was prepared. Recovery repeats the call, so a second one must change nothing. */
  commit(state: S): Effect.Effect<void, E>
  /**
   * Comes just before the last `prepare` of a run that is interrupted or suspended, and never after a failure. It is the
   * time to complete what would otherwise stay unpublished.
   */
  readonly stop?: Effect.Effect<void, E> | undefined
  /** Completes the output. Recovery may repeat this too. */
  readonly finish: Effect.Effect<void, E>
}

/** Where a sink starts. */
export interface OpenOptions<S> {
  /** On recovery, the checkpoint's state, which is committed next. Whatever was written after it must be discarded. */
  readonly from: S | undefined
  /** Whether a later run may resume this one. */
  readonly checkpointed: boolean
  /**
   * True if a source of the run is endless or watched, so that `finish` may never come. False if every source says that it
   * ends. Otherwise that is not known.
   */
  readonly endless?: boolean | undefined
  /**
   * Under checkpoints, the `Checkpoint.Lease`'s epoch. A sink that a frozen run could still reach records it, and
   * refuses writers with a lower one.
   */
  readonly epoch?: number | undefined
}

/** Where records go. It is opened once, on worker 0, unless it was made by `perWorker`. */
export interface Sink<A, E = never, R = never, S = unknown> {
  /** Shown in errors. A checkpoint knows the sink by it. */
  readonly name: string
  /** The Schema of prepared states. A sink without one cannot resume, so a checkpointed run refuses it. */
  readonly state: Schema.Schema<S> | undefined
  /**
   * `open` copes with a `from` that is older than the last commit: it takes back what was committed since, or fails.
   * Without this, a run whose newest checkpoint is damaged is refused, as falling back could repeat output.
   */
  readonly rewinds?: boolean | undefined
  /** Once it has been opened with an `epoch`, writers with a lower one change nothing. A cluster needs this. */
  readonly fences?: boolean | undefined
  /**
   * Each `write` has all the records of one or more complete times, earliest first, so every commit ends on a whole
   * time. If the initial time completes with nothing to write, there is a `write` of no records.
   */
  readonly wholeTimes?: boolean | undefined
  /** The sink of each part, for one that runs on every worker: see `perWorker`. */
  part?(part: number, parts: number): Sink<A, E, R, S>
  /** Starts a run. The scope closes when that ends. */
  open(options: OpenOptions<S>): Effect.Effect<Writer<A, E, S>, E, R | Scope.Scope>
}

/**
 * A sink of one's own. `open` gives a `Writer`, in a scope that closes with the run. Its errors and services become the
 * run's.
 *
 * Records are written exactly once if the writer works in two steps. `prepare` makes what was written safe without showing
 * it, and gives a state that finds it again. The checkpoint stores that, by the Schema `state`, and `commit` then shows it.
 * After a crash, `open` gets the state as `from` and `commit` is called with it again, which must change nothing. A sink
 * that cannot do this has `state: undefined`, and runs only without checkpoints.
 *
 * Nothing else says what the records are, so annotate the parameter of `write`. The rest is then inferred, errors and
 * services too, if the sink is a constant of its own.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Sink, Stream } from "effect-dataflow"
 *
 * const published = new Map<number, ReadonlyArray<string>>()
 * const Batch = Schema.Struct({ id: Schema.Int, records: Schema.Array(Schema.String) })
 *
 * const sink = Sink.make({
 *   name: "batches",
 *   state: Batch,
 *   open: ({ from }) =>
 *     Effect.sync(() => {
 *       let id = from?.id ?? 0
 *       const waiting: Array<string> = []
 *       return {
 *         write: (records: ReadonlyArray<string>) => Effect.sync(() => waiting.push(...records)),
 *         prepare: Effect.sync(() => ({ id: ++id, records: waiting.splice(0) })),
 *         commit: (batch) => Effect.sync(() => published.set(batch.id, batch.records)),
 *         finish: Effect.void
 *       }
 *     })
 * })
 * await Effect.runPromise(Stream.runInto(Stream.fromIterable(["a", "b"]), sink))
 * console.log(published) // => Map(1) { 1 => [ 'a', 'b' ] }
 * ```
 */
export const make = <A, S, E = never, R = never>(sink: Sink<A, E, R, S>): Sink<A, E, R, S> => sink

/**
 * A sink in parts, numbered from 0. Under `Stream.writeTo` each worker writes its own records to the part of its number,
 * and all parts commit with the same checkpoint. A run that resumes on fewer workers keeps the other parts open, with
 * no more records, and finishes them at its end. `Stream.runInto` writes everything to part 0.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Sink, Stream, Worker } from "effect-dataflow"
 * import * as Files from "effect-dataflow/node/Files"
 * import { readdirSync } from "node:fs"
 *
 * const Row = Schema.Struct({ id: Schema.Int })
 * const parts = Sink.perWorker("parts", (part) => Files.csvSink(`part-${part}.csv`, Row))
 * const written = Stream.writeTo(Stream.fromIterable([{ id: 1 }, { id: 2 }], { schema: Row }), parts)
 * await Stream.runDrain(written).pipe(Effect.provide(Worker.layerFibers(2)), Effect.runPromise)
 * console.log(readdirSync(".").filter((name) => name.startsWith("part-"))) // => [ 'part-0.csv', 'part-1.csv' ]
 * ```
 */
export const perWorker = <A, E, R, S>(
  name: string,
  part: (part: number, parts: number) => Sink<A, E, R, S>
): Sink<A, E, R, S> => {
  const only = part(0, 1)
  const { fences, rewinds, state, wholeTimes } = only
  return { name, state, rewinds, fences, wholeTimes, part, open: (options) => only.open(options) }
}
