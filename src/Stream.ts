/**
 * Descriptions of records at logical times, the operators on them, and the ways to run one.
 *
 * A stream is an immutable value, and nothing happens until it is run. Layers choose the container that carries its
 * records, the workers and the checkpoints, and none of them changes the answer.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream } from "effect-dataflow"
 *
 * const lengths = Stream.fromIterable(["a", "bb", "cc"]).pipe(
 *   Stream.aggregate({ key: (word) => word.length, aggregate: { words: Aggregate.count } })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(lengths)))
 * // => [ { key: 1, words: 1 }, { key: 2, words: 2 } ]
 * ```
 *
 * @module
 */
import type * as Cause from "effect/Cause"
import type * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type * as Queue from "effect/Queue"
import type * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import type * as EffectSink from "effect/Sink"
import type * as EffectStream from "effect/Stream"
import type { Simplify } from "effect/Types"
import type * as Aggregate from "./Aggregate.ts"
import type { DataflowError } from "./DataflowError.ts"
import type { Selector } from "./internal/container/index.ts"
import * as Ends from "./internal/driver/ends.ts"
import type { Epoch } from "./internal/driver/epochs.ts"
import * as Running from "./internal/driver/streams.ts"
import {
  type AnyStream,
  type Format,
  isStream,
  type Message,
  type Pinned,
  type Stream
} from "./internal/engine/graph/index.ts"
import { type FromSourceOptions, Partitioned, type SourceStream } from "./internal/io/source/index.ts"
import {
  type AccumulateOptions,
  type AggregateOptions,
  type KeyFields,
  PerTime
} from "./internal/operators/aggregate/index.ts"
import { StateMachine, type StateMachineOptions } from "./internal/operators/keyed/index.ts"
import {
  type Agreeing,
  type Batch,
  Batches,
  type Branches,
  type ConcurrencyOptions,
  Effects,
  type MapBatchOptions,
  type MapOptions,
  type Named,
  type Outcomes,
  Reclock,
  Records,
  type RecordSourceOptions,
  type Rejected,
  Routing,
  type SourceOptions,
  Sources,
  type SplitOptions,
  Splits,
  type Timed,
  type TimeField,
  Timing
} from "./internal/operators/record/index.ts"
import type { Mutable, Unseen } from "./internal/value/index.ts"
import type * as Key from "./Key.ts"
import type { Sink } from "./Sink.ts"
import type { Source } from "./Source.ts"
import type { Vectors } from "./Vectors.ts"

export {
  type AnyStream as Any,
  type ErrorOf as Error,
  isStream,
  type ServicesOf as Services,
  type Stream,
  type SuccessOf as Success
} from "./internal/engine/graph/index.ts"
export type {
  AccumulateOptions,
  AggregateOptions,
  Batch,
  Branches,
  ConcurrencyOptions,
  Epoch,
  Format,
  FromSourceOptions,
  KeyFields,
  MapBatchOptions,
  MapOptions,
  Named,
  Outcomes,
  RecordSourceOptions,
  Rejected,
  SourceOptions,
  SourceStream,
  SplitOptions,
  StateMachineOptions,
  Timed,
  TimeField
}

// Making a stream

/**
 * An array is shared out between the workers. Any other iterable is read by worker 0, only as fast as it is needed.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const words = Stream.fromIterable(["a", "b", "cc"], { schema: Schema.String, time: (word) => word.length })
 * console.log(await Effect.runPromise(Stream.runCollectEpochs(words)))
 * // => [ { time: 1, records: [ 'a', 'b' ] }, { time: 2, records: [ 'cc' ] } ]
 * ```
 */
export const fromIterable: <A, T = number, C = unknown>(
  records: Iterable<A>,
  options?: RecordSourceOptions<A, T, C>
) => Stream<A, never, never, T, C> = Sources.fromIterable

/**
 * Reads a source, whose partitions are dealt to the workers in turn. With `eventTime`, the frontier is the least of the
 * partitions' watermarks, and a batch's timestamp is a lower bound on the event times of its records.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Source, Stream } from "effect-dataflow"
 *
 * const Click = Schema.Struct({ at: Schema.Int })
 * const source = Source.fromIterable([{ at: 9000 }, { at: 8000 }, { at: 1000 }], { schema: Click })
 * const clicks = Stream.fromSource(source, { eventTime: "at", disorder: "2 seconds" })
 * console.log(await Effect.runPromise(Stream.runCollect(clicks.late))) // => [ { at: 1000 } ]
 * ```
 */
export const fromSource: <A, E, R>(
  source: Source<A, E, R>,
  options?: FromSourceOptions<NoInfer<A>>
) => SourceStream<A, E, R> = Partitioned.fromSource

/**
 * Each worker reads its own batches, whose times must never go back. Containers enter whole, and need the
 * `container` option to say what they are. Of those, only an array's records are checked against the Schema.
 */
export const fromBatches: {
  <A, T = number, C = unknown>(
    batches: Sources.Batches<A, NoInfer<T>, never>,
    options?: SourceOptions<A, T, C>
  ): Stream<A, never, never, T, C>
  <A, T = number, C = unknown>(
    batches: Sources.Batches<A, NoInfer<T>, NoInfer<C>>,
    options: SourceOptions<A, T, C> & { readonly container: unknown }
  ): Stream<A, never, never, T, C>
} = Sources.fromBatches

/**
 * Worker 0 runs the Effect stream, and pulls from it only as fast as the dataflow takes its records.
 *
 * @example
 * ```ts
 * import { Effect, Schema, Stream as EffectStream } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const numbers = Stream.fromEffectStream(EffectStream.range(1, 3), { schema: Schema.Int })
 * console.log(await Effect.runPromise(Stream.runCollect(numbers))) // => [ 1, 2, 3 ]
 * ```
 */
export const fromEffectStream: <A, E, R, T = number, C = unknown>(
  stream: EffectStream.Stream<A, E, R>,
  options?: RecordSourceOptions<A, T, C>
) => Stream<A, E, R, T, C> = Sources.fromEffectStream

/** Takes from the queue until it ends. */
export const fromQueue: <A, E, T = number, C = unknown>(
  queue: Queue.Dequeue<A, E>,
  options?: RecordSourceOptions<A, T, C>
) => Stream<A, Exclude<E, Cause.Done>, never, T, C> = Sources.fromQueue

/** Reads an async iterable. `onError` turns what it throws into the stream's error. */
export const fromAsyncIterable: <A, E, T = number, C = unknown>(
  iterable: AsyncIterable<A>,
  onError: (error: unknown) => E,
  options?: RecordSourceOptions<A, T, C>
) => Stream<A, E, never, T, C> = Sources.fromAsyncIterable

/** A stream with no records. */
export const empty: <A = never, T = number, C = unknown>(
  options?: SourceOptions<A, T, C>
) => Stream<A, never, never, T, C> = Sources.empty

// Single records. Adjacent operators fuse into one compiled loop

// Where a Schema is an option, the pipeable overload comes last: it is the one whose mismatch the compiler reports.

/**
 * Replaces each record.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const lengths = Stream.fromIterable(["a", "bb"]).pipe(Stream.map((word) => word.length, { schema: Schema.Int }))
 * console.log(await Effect.runPromise(Stream.runCollect(lengths))) // => [ 1, 2 ]
 * ```
 */
export const map: {
  <A, E, R, T, B, S = B>(
    self: Stream<A, E, R, T>,
    f: (record: A) => B,
    options?: MapOptions<B> & Agreeing<B, S>
  ): Stream<B, E, R, T>
  <A, B, S = B>(
    f: (record: A) => B,
    options?: MapOptions<B> & Agreeing<B, S>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E, R, T>
} = dual(Records.isDataFirst, Records.map)

/**
 * Replaces each record with any number. They are sent as they are made, so the iterable may be huge.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const words = Stream.fromIterable(["to be", "or"]).pipe(Stream.flatMap((line) => line.split(" ")))
 * console.log(await Effect.runPromise(Stream.runCollect(words))) // => [ 'to', 'be', 'or' ]
 * ```
 */
export const flatMap: {
  <A, E, R, T, B, S = B>(
    self: Stream<A, E, R, T>,
    f: (record: A) => Iterable<B>,
    options?: MapOptions<B> & Agreeing<B, S>
  ): Stream<B, E, R, T>
  <A, B, S = B>(
    f: (record: A) => Iterable<B>,
    options?: MapOptions<B> & Agreeing<B, S>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E, R, T>
} = dual(Records.isDataFirst, Records.flatMap)

/**
 * Keeps the records that pass.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const even = Stream.fromIterable([1, 2, 3, 4]).pipe(Stream.filter((n) => n % 2 === 0))
 * console.log(await Effect.runPromise(Stream.runCollect(even))) // => [ 2, 4 ]
 * ```
 */
export const filter: {
  <A, B extends A>(
    f: (record: NoInfer<A>) => record is B,
    options?: Named
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E, R, T>
  <A>(
    f: (record: NoInfer<A>) => boolean,
    options?: Named
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, B extends A>(
    self: Stream<A, E, R, T>,
    f: (record: A) => record is B,
    options?: Named
  ): Stream<B, E, R, T>
  <A, E, R, T, C>(self: Stream<A, E, R, T, C>, f: (record: A) => boolean, options?: Named): Stream<A, E, R, T, C>
} = dual(Records.isDataFirst, Records.filter)

/** Shows each record to `f`, on the worker that has it. */
export const inspect: {
  <A>(
    f: (record: NoInfer<A>) => void,
    options?: Named
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(self: Stream<A, E, R, T, C>, f: (record: A) => void, options?: Named): Stream<A, E, R, T, C>
} = dual(Records.isDataFirst, Records.inspect)

/** No records, with the same progress and errors. Concatenate it to make a side stream part of a run. */
export const drain: <E, R, T>(self: Stream<unknown, E, R, T>) => Stream<never, E, R, T> = Records.drain

// Effects

/**
 * Replaces each record with the result of an effect. A failure fails the run; `Effect.result` can keep it a record.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const lookUp = (id: number) => Effect.delay(Effect.succeed(`user ${id}`), "1 millis")
 * const users = Stream.fromIterable([1, 2]).pipe(Stream.mapEffect(lookUp, { concurrency: 8 }))
 * console.log(await Effect.runPromise(Stream.runCollect(users))) // => [ 'user 1', 'user 2' ]
 * ```
 */
export const mapEffect: {
  <A, E, R, T, B, E2, R2, S = B>(
    self: Stream<A, E, R, T>,
    f: (record: A) => Effect.Effect<B, E2, R2>,
    options?: ConcurrencyOptions & MapOptions<B> & Agreeing<B, S>
  ): Stream<B, E | E2, R | R2, T>
  <A, B, E2, R2, S = B>(
    f: (record: A) => Effect.Effect<B, E2, R2>,
    options?: ConcurrencyOptions & MapOptions<B> & Agreeing<B, S>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E | E2, R | R2, T>
} = dual(Records.isDataFirst, Effects.mapEffect)

/** Replaces each record with all that an effect gives. */
export const flatMapEffect: {
  <A, E, R, T, B, E2, R2, S = B>(
    self: Stream<A, E, R, T>,
    f: (record: A) => Effect.Effect<Iterable<B>, E2, R2>,
    options?: ConcurrencyOptions & MapOptions<B> & Agreeing<B, S>
  ): Stream<B, E | E2, R | R2, T>
  <A, B, E2, R2, S = B>(
    f: (record: A) => Effect.Effect<Iterable<B>, E2, R2>,
    options?: ConcurrencyOptions & MapOptions<B> & Agreeing<B, S>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E | E2, R | R2, T>
} = dual(Records.isDataFirst, Effects.flatMapEffect)

/** Keeps the records for which an effect gives true. */
export const filterEffect: {
  <A, E2, R2>(
    f: (record: NoInfer<A>) => Effect.Effect<boolean, E2, R2>,
    options?: ConcurrencyOptions
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E | E2, R | R2, T, C>
  <A, E, R, T, C, E2, R2>(
    self: Stream<A, E, R, T, C>,
    f: (record: A) => Effect.Effect<boolean, E2, R2>,
    options?: ConcurrencyOptions
  ): Stream<A, E | E2, R | R2, T, C>
} = dual(Records.isDataFirst, Effects.filterEffect)

/** Runs an effect for each record, and then passes the record on. */
export const tap: {
  <A, E2, R2>(
    f: (record: NoInfer<A>) => Effect.Effect<unknown, E2, R2>,
    options?: ConcurrencyOptions
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E | E2, R | R2, T, C>
  <A, E, R, T, C, E2, R2>(
    self: Stream<A, E, R, T, C>,
    f: (record: A) => Effect.Effect<unknown, E2, R2>,
    options?: ConcurrencyOptions
  ): Stream<A, E | E2, R | R2, T, C>
} = dual(Records.isDataFirst, Effects.tap)

// Splitting, and setting bad records aside

/** Splits into `parts` streams, by the index that `f` gives each record. */
export const partition: {
  <A>(
    parts: number,
    f: (record: NoInfer<A>) => number,
    options?: Named
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Array<Stream<A, E, R, T, C>>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    parts: number,
    f: (record: A) => number,
    options?: Named
  ): Array<Stream<A, E, R, T, C>>
} = dual(Records.isDataFirst, Splits.partition)

/**
 * Splits by a condition on records.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const { whenFalse } = Stream.fromIterable([200, 404]).pipe(Stream.branch((status) => status < 400))
 * console.log(await Effect.runPromise(Stream.runCollect(whenFalse))) // => [ 404 ]
 * ```
 */
export const branch: {
  <A>(
    f: (record: NoInfer<A>) => boolean,
    options?: Named
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Branches<Stream<A, E, R, T, C>>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    f: (record: A) => boolean,
    options?: Named
  ): Branches<Stream<A, E, R, T, C>>
} = dual(Records.isDataFirst, Splits.branch)

/** Splits by a condition on times: a whole batch at once, or each record by its event time if it has one. */
export const branchWhen: {
  <T>(
    f: (time: NoInfer<T>) => boolean,
    options?: Named
  ): <A, E, R, C>(self: Stream<A, E, R, T, C>) => Branches<Stream<A, E, R, T, C>>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    f: (time: T) => boolean,
    options?: Named
  ): Branches<Stream<A, E, R, T, C>>
} = dual(Records.isDataFirst, Splits.branchWhen)

/**
 * Like `map`, but a record for which `f` throws is diverted, and the run goes on.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const { failures, successes } = Stream.fromIterable(["1", "two"]).pipe(Stream.tryMap((text) => BigInt(text)))
 * console.log(await Effect.runPromise(Stream.runCollect(successes))) // => [ 1n ]
 * const skipped = Stream.map(failures, ({ record }) => record)
 * console.log(await Effect.runPromise(Stream.runCollect(skipped))) // => [ 'two' ]
 * ```
 */
export const tryMap: {
  <A, E, R, T, B, S = B>(
    self: Stream<A, E, R, T>,
    f: (record: A) => B,
    options?: Named & { readonly schema?: Schema.Schema<B> } & Agreeing<B, S>
  ): Outcomes<B, Rejected<A>, E, R, T>
  <A, B, S = B>(
    f: (record: A) => B,
    options?: Named & { readonly schema?: Schema.Schema<B> } & Agreeing<B, S>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Outcomes<B, Rejected<A>, E, R, T>
} = dual(Records.isDataFirst, Splits.tryMap)

type AnyResult = Result.Result<unknown, unknown>

// Inferred piece by piece, since a conditional's `Result<A, never> | Result<never, F>` matches no one `Result<A, F>`.
type SuccessOf<X> = X extends { readonly success: infer A } ? A : never
type FailureOf<X> = X extends { readonly failure: infer F } ? F : never

/** Splits `Result`s into their successes and their failures. */
export const splitResults: {
  <X extends AnyResult>(
    options?: NoInfer<SplitOptions<SuccessOf<X>, FailureOf<X>>>
  ): <E, R, T>(self: Stream<X, E, R, T>) => Outcomes<SuccessOf<X>, FailureOf<X>, E, R, T>
  <X extends AnyResult, E, R, T>(
    self: Stream<X, E, R, T>,
    options?: NoInfer<SplitOptions<SuccessOf<X>, FailureOf<X>>>
  ): Outcomes<SuccessOf<X>, FailureOf<X>, E, R, T>
} = dual(Records.isDataFirst, Splits.splitResults)

/** Replaces each success, and passes failures on. */
export const mapSuccess: {
  <X extends AnyResult, B>(
    f: (success: SuccessOf<X>) => B
  ): <E, R, T>(self: Stream<X, E, R, T>) => Stream<Result.Result<B, FailureOf<X>>, E, R, T>
  <X extends AnyResult, E, R, T, B>(
    self: Stream<X, E, R, T>,
    f: (success: SuccessOf<X>) => B
  ): Stream<Result.Result<B, FailureOf<X>>, E, R, T>
} = dual(2, Splits.mapSuccess)

/** Replaces each success. `f` may give a failure instead. */
export const flatMapSuccess: {
  <X extends AnyResult, Y extends AnyResult>(
    f: (success: SuccessOf<X>) => Y
  ): <E, R, T>(self: Stream<X, E, R, T>) => Stream<Result.Result<SuccessOf<Y>, FailureOf<X | Y>>, E, R, T>
  <X extends AnyResult, E, R, T, Y extends AnyResult>(
    self: Stream<X, E, R, T>,
    f: (success: SuccessOf<X>) => Y
  ): Stream<Result.Result<SuccessOf<Y>, FailureOf<X | Y>>, E, R, T>
} = dual(2, Splits.flatMapSuccess)

/** Replaces each failure, and passes successes on. */
export const mapFailure: {
  <X extends AnyResult, G>(
    f: (failure: FailureOf<X>) => G
  ): <E, R, T>(self: Stream<X, E, R, T>) => Stream<Result.Result<SuccessOf<X>, G>, E, R, T>
  <X extends AnyResult, E, R, T, G>(
    self: Stream<X, E, R, T>,
    f: (failure: FailureOf<X>) => G
  ): Stream<Result.Result<SuccessOf<X>, G>, E, R, T>
} = dual(2, Splits.mapFailure)

// Merging, and moving records between workers

/**
 * The records of both, each at its own time, with the Schema and container of the first. Those of the second lose any other
 * fields. It is a `GraphError` if its Schema shows that they cannot fit, and otherwise each is checked.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const both = Stream.fromIterable([1, 2]).pipe(Stream.concat(Stream.fromIterable([3])))
 * console.log(await Effect.runPromise(Stream.runCollect(Stream.count(both)))) // => [ 3 ]
 * ```
 */
export const concat: {
  <B, E2, R2, T>(
    that: Stream<B, E2, R2, T>
  ): <A, E, R, C>(self: Stream<A, E, R, T, C> & Accepts<A, B>) => Stream<A, E | E2, R | R2, T, C>
  <A, E, R, T, C, E2, R2>(
    self: Stream<A, E, R, T, C>,
    that: Stream<NoInfer<A>, E2, R2, NoInfer<T>>
  ): Stream<A, E | E2, R | R2, T, C>
} = dual(2, Routing.concat)

/** The second stream's records must fit the first one's Schema. */
type Accepts<A, B> = [B] extends [A] ? unknown : { readonly "the records to add do not fit this stream": B }

/** `concat` for any number of streams. */
export const concatAll: <A, E, R, T, C>(
  streams: readonly [Stream<A, E, R, T, C>, ...ReadonlyArray<Stream<NoInfer<A>, E, R, NoInfer<T>>>]
) => Stream<A, E, R, T, C> = Routing.concatAll

/** Sends records with equal keys to one worker. */
export const exchange: {
  <A>(key: Key.Key<NoInfer<A>>): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A = Unseen, E = unknown, R = unknown, T = unknown, C = unknown>(
    self: Stream<A, E, R, T, C>,
    key: Key.Key<NoInfer<A>>
  ): Stream<A, E, R, T, C>
} = dual(2, Routing.exchange)

/** Sends every record to every worker. */
export const broadcast: <A, E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C> = Routing.broadcast

/** Sends every record to worker 0. */
export const gather: <A, E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C> = Routing.gather

/** Groups the operators that `describe` makes under a name, in graphs. It costs nothing when the dataflow runs. */
export const region: {
  <S extends AnyStream, Out>(name: string, describe: (self: S) => Out): (self: S) => Out
  <S extends AnyStream, Out>(self: S, name: string, describe: (self: S) => Out): Out
} = dual(3, Routing.region)

// The records of each time, across all workers. A record's time is its event time if it has one

/**
 * For each time, once it is complete, one row for each key: the key's fields and the aggregates' results.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream } from "effect-dataflow"
 *
 * const totals = Stream.fromIterable([{ shop: "a", cents: 5 }, { shop: "a", cents: 7 }]).pipe(
 *   Stream.aggregate({ key: "shop", aggregate: { sales: Aggregate.count, cents: Aggregate.sum("cents") } })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(totals))) // => [ { shop: 'a', sales: 2, cents: 12 } ]
 * ```
 */
export const aggregate: {
  <A, G extends Aggregate.Fields<A>, const K extends Key.Key<A>>(
    options: AggregateOptions<NoInfer<A>, K, G>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<Simplify<KeyFields<A, K> & Aggregate.Results<G, A>>, E, R, T>
  <
    A = Unseen,
    E = unknown,
    R = unknown,
    T = unknown,
    G extends Aggregate.Fields<A> = Aggregate.Fields<A>,
    const K extends Key.Key<A> = Key.Key<A>
  >(
    self: Stream<A, E, R, T>,
    options: AggregateOptions<NoInfer<A>, K, G>
  ): Stream<Simplify<KeyFields<A, K> & Aggregate.Results<G, A>>, E, R, T>
} = dual(2, PerTime.aggregate)

/** How many records each time has. Unless they have an event time it reads none of them, so any container will do. */
export const count: <A, E, R, T>(self: Stream<A, E, R, T>) => Stream<number, E, R, T> = PerTime.count

/** Folds each time's records on one worker, as they arrive. A fold that can merge is better as an `Aggregate`. */
export const accumulate: {
  <A, S>(
    options: AccumulateOptions<NoInfer<A>, S, Mutable<S>>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<S, E, R, T>
  <A, E, R, T, S>(self: Stream<A, E, R, T>, options: AccumulateOptions<NoInfer<A>, S, Mutable<S>>): Stream<S, E, R, T>
} = dual(2, PerTime.accumulate)

/**
 * Each different record once for each time, as soon as it is first seen.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const words = Stream.distinct(Stream.fromIterable(["a", "b", "a"], { schema: Schema.String }))
 * console.log(await Effect.runPromise(Stream.runCollect(words))) // => [ 'a', 'b' ]
 * ```
 */
export const distinct: {
  (options?: Named): <A, E, R, T>(self: Stream<A, E, R, T>) => Stream<A, E, R, T>
  <A, E, R, T>(self: Stream<A, E, R, T>, options?: Named): Stream<A, E, R, T>
} = dual(Records.isDataFirst, PerTime.distinct)

/**
 * Keeps a state for each key, and steps it through that key's records in order of time. That is each record's own, if
 * the stream has an event time.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const Payment = Schema.Struct({ account: Schema.String, cents: Schema.Int })
 * const balances = Stream.fromIterable([5, -2].map((cents) => ({ account: "a", cents })), { schema: Payment }).pipe(
 *   Stream.stateMachine({
 *     key: "account",
 *     state: Schema.Int,
 *     initial: () => 0,
 *     step: (balance, { cents }) => [balance + cents, [balance + cents]]
 *   })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(balances))) // => [ 5, 3 ]
 * ```
 */
export const stateMachine: {
  <A, const K extends Key.Key<A>, S, B, Old = never>(
    options: StateMachineOptions<NoInfer<A>, K, S, B, Old, Mutable<S>>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E, R, T>
  <
    A = Unseen,
    E = unknown,
    R = unknown,
    T = unknown,
    const K extends Key.Key<A> = Key.Key<A>,
    S = unknown,
    B = unknown,
    Old = never
  >(
    self: Stream<A, E, R, T>,
    options: StateMachineOptions<NoInfer<A>, K, S, B, Old, Mutable<S>>
  ): Stream<B, E, R, T>
} = dual(2, StateMachine.stateMachine)

// Changing times

/** Pairs each record with its time, which is its event time if it has one. */
export const withTime: <A, E, R, T>(self: Stream<A, E, R, T>) => Stream<Timed<A, T>, E, R, T> = Timing.withTime

/** Moves each record to the time that `f` gives, which must not be before its own. That is its event time if it has one. */
export const delay: {
  <A, T>(
    f: (record: NoInfer<A>, time: NoInfer<T>) => NoInfer<T>,
    options?: Named
  ): <E, R, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    f: (record: A, time: T) => NoInfer<T>,
    options?: Named
  ): Stream<A, E, R, T, C>
} = dual(Records.isDataFirst, Timing.delay)

/**
 * Moves each batch to the time that `f` gives, which must not be before its own. Records that have an event time are
 * moved one by one, from that.
 */
export const delayBatch: {
  <T>(
    f: (time: NoInfer<T>) => NoInfer<T>,
    options?: Named
  ): <A, E, R, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(self: Stream<A, E, R, T, C>, f: (time: T) => NoInfer<T>, options?: Named): Stream<A, E, R, T, C>
} = dual(Records.isDataFirst, Timing.delayBatch)

/**
 * Holds each batch until `clock` has a record, on any worker, at its time or later, and moves it to the first such time.
 * A batch that no tick follows keeps its own time, and goes when the clock ends. Records and ticks that have an event
 * time go by that.
 */
export const reclock: {
  <E2, R2, T>(
    clock: Stream<unknown, E2, R2, T>,
    options?: Named
  ): <A, E, R, C>(self: Stream<A, E, R, T, C>) => Stream<A, E | E2, R | R2, T, C>
  <A, E, R, T, C, E2, R2>(
    self: Stream<A, E, R, T, C>,
    clock: Stream<unknown, E2, R2, NoInfer<T>>,
    options?: Named
  ): Stream<A, E | E2, R | R2, T, C>
} = dual((args) => isStream(args[1]), Reclock.reclock)

// Schemas and containers

/** Gives the records a Schema, so that they travel in the Layer's container and can be exchanged. */
export const withSchema: {
  <B>(schema: Schema.Schema<B>): <E, R, T>(self: Stream<NoInfer<B>, E, R, T>) => Stream<B, E, R, T>
  <B, E, R, T>(self: Stream<NoInfer<B>, E, R, T>, schema: Schema.Schema<B>): Stream<B, E, R, T>
} = dual(2, Records.withSchema)

/** Converts to this container whatever the Layer says, so that low-level operators see its type. */
export const pin: {
  <A, C>(container: Pinned<A, C>): <E, R, T>(self: Stream<A, E, R, T>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(self: Stream<A, E, R, T>, container: Pinned<A, C>): Stream<A, E, R, T, C>
} = dual(2, Records.pin)

/** Converts a pinned stream to the Layer's container. */
export const unpin: <A, E, R, T>(self: Stream<A, E, R, T>) => Stream<A, E, R, T> = Records.unpin

/**
 * One vector for each selector, from any container, so that a low-level operator can work column by column. The record
 * operators before it fuse with it.
 */
export const select: {
  (
    selectors: ReadonlyArray<Selector>
  ): <E, R, T>(self: Stream<unknown, E, R, T>) => Stream<ReadonlyArray<unknown>, E, R, T, Vectors>
  <E, R, T>(
    self: Stream<unknown, E, R, T>,
    selectors: ReadonlyArray<Selector>
  ): Stream<ReadonlyArray<unknown>, E, R, T, Vectors>
} = dual(2, Records.select)

/** Replaces each container. `f` borrows the one that it is given, and the engine takes over the one that it returns. */
export const mapBatch: {
  <C, T, B, D>(
    f: (container: NoInfer<C>, time: NoInfer<T>) => NoInfer<D>,
    options: MapBatchOptions<B, D>
  ): <E, R>(self: Stream<unknown, E, R, T, C>) => Stream<B, E, R, T, D>
  <E, R, T, C, B, D>(
    self: Stream<unknown, E, R, T, C>,
    f: (container: C, time: T) => NoInfer<D>,
    options: MapBatchOptions<B, D>
  ): Stream<B, E, R, T, D>
} = dual(3, Batches.mapBatch)

/** Shows each message to `f`. */
export const inspectBatch: {
  <A, T, C>(
    f: (message: Message<NoInfer<A>, NoInfer<T>, NoInfer<C>>) => void,
    options?: Named
  ): <E, R>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    f: (message: Message<A, T, C>) => void,
    options?: Named
  ): Stream<A, E, R, T, C>
} = dual(Records.isDataFirst, Batches.inspectBatch)

/** Shows `f` the frontier, on each worker, whenever it has moved. */
export const inspectFrontier: {
  <T>(
    f: (frontier: ReadonlyArray<NoInfer<T>>) => void,
    options?: Named
  ): <A, E, R, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    f: (frontier: ReadonlyArray<T>) => void,
    options?: Named
  ): Stream<A, E, R, T, C>
} = dual(Records.isDataFirst, Batches.inspectFrontier)

// Running. Records from different workers arrive in no fixed order

/**
 * Every record.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * console.log(await Effect.runPromise(Stream.runCollect(Stream.fromIterable([1, 2])))) // => [ 1, 2 ]
 * ```
 */
export const runCollect: <A, E, R, T>(self: Stream<A, E, R, T>) => Effect.Effect<Array<A>, E | DataflowError, R> =
  Running.runCollect

/** Every record, by time, earliest first. */
export const runCollectEpochs: <A, E, R, T>(
  self: Stream<A, E, R, T>
) => Effect.Effect<Array<Epoch<A, T>>, E | DataflowError, R> = Running.runCollectEpochs

/**
 * Writes every record to a sink, such as a file or a table. Under `Checkpoint.layer`, exactly once.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Files from "effect-dataflow/node/Files"
 * import { readFileSync } from "node:fs"
 *
 * const User = Schema.Struct({ id: Schema.Int })
 * const users = Stream.fromIterable([{ id: 1 }], { schema: User })
 * await Effect.runPromise(Stream.runInto(users, Files.ndjsonSink("users.ndjson", User)))
 * console.log(readFileSync("users.ndjson", "utf8")) // => {"id":1}
 * ```
 */
export const runInto: {
  <A, E2, R2, S>(
    sink: Sink<A, E2, R2, S>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Effect.Effect<void, E | E2 | DataflowError, R | R2>
  <A, E, R, T, E2, R2, S>(
    self: Stream<A, E, R, T>,
    sink: Sink<NoInfer<A>, E2, R2, S>
  ): Effect.Effect<void, E | E2 | DataflowError, R | R2>
} = dual(2, Running.runInto)

/**
 * Writes every record to a sink as the dataflow runs, and gives a stream of no records: list it under `sinks` in
 * `Dataflow.make`, or run it with `runDrain`. All the sinks of a dataflow commit with the same checkpoint, each exactly
 * once. A checkpoint knows each by `name`, which is the sink's own by default.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Dataflow, Stream } from "effect-dataflow"
 * import * as Files from "effect-dataflow/node/Files"
 * import { readFileSync } from "node:fs"
 *
 * const Hit = Schema.Struct({ status: Schema.Int })
 * const hits = Stream.fromIterable([{ status: 200 }, { status: 500 }], { schema: Hit })
 * const { whenFalse, whenTrue } = Stream.branch(hits, (hit) => hit.status < 400)
 * const sinks = {
 *   good: Stream.writeTo(whenTrue, Files.ndjsonSink("good.ndjson", Hit)),
 *   bad: Stream.writeTo(whenFalse, Files.ndjsonSink("bad.ndjson", Hit))
 * }
 * await Effect.runPromise(Dataflow.run(Dataflow.make({ sinks })))
 * console.log(readFileSync("bad.ndjson", "utf8")) // => {"status":500}
 * ```
 */
export const writeTo: {
  <A, E2, R2, S>(
    sink: Sink<A, E2, R2, S>,
    options?: Named
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<never, E | E2, R | R2, T>
  <A, E, R, T, E2, R2, S>(
    self: Stream<A, E, R, T>,
    sink: Sink<NoInfer<A>, E2, R2, S>,
    options?: Named
  ): Stream<never, E | E2, R | R2, T>
} = dual((args) => isStream(args[0]), Ends.writeTo)

/** Runs the stream for what its operators do. Its records stay on their workers, and are discarded. */
export const runDrain: <E, R, T>(self: Stream<unknown, E, R, T>) => Effect.Effect<void, E | DataflowError, R> =
  Running.runDrain

/** Runs an effect in the program for each record, one at a time. */
export const runForEach: {
  <A, E2, R2>(
    f: (record: A) => Effect.Effect<unknown, E2, R2>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Effect.Effect<void, E | E2 | DataflowError, R | R2>
  <A, E, R, T, E2, R2>(
    self: Stream<A, E, R, T>,
    f: (record: A) => Effect.Effect<unknown, E2, R2>
  ): Effect.Effect<void, E | E2 | DataflowError, R | R2>
} = dual(2, Running.runForEach)

/**
 * Runs the records into one of Effect's own sinks.
 *
 * @example
 * ```ts
 * import { Effect, Sink as EffectSink } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * console.log(await Effect.runPromise(Stream.run(Stream.fromIterable([1, 2]), EffectSink.sum))) // => 3
 * ```
 */
export const run: {
  <A, B, L, E2, R2>(
    sink: EffectSink.Sink<B, A, L, E2, R2>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Effect.Effect<B, E | E2 | DataflowError, R | R2>
  <A, E, R, T, B, L, E2, R2>(
    self: Stream<A, E, R, T>,
    sink: EffectSink.Sink<B, A, L, E2, R2>
  ): Effect.Effect<B, E | E2 | DataflowError, R | R2>
} = dual(2, Running.run)

/** Offers the records to a queue, and then ends it or fails it as the run did. */
export const runIntoQueue: {
  <A, E>(
    queue: Queue.Queue<A, E | DataflowError | Cause.Done>
  ): <R, T>(self: Stream<A, E, R, T>) => Effect.Effect<void, never, R>
  <A, E, R, T>(
    self: Stream<A, E, R, T>,
    queue: Queue.Queue<A, E | DataflowError | Cause.Done>
  ): Effect.Effect<void, never, R>
} = dual(2, Running.runIntoQueue)

/**
 * The records as they arrive. A slow reader slows the dataflow, and one that stops ends it.
 *
 * @example
 * ```ts
 * import { Effect, Stream as EffectStream } from "effect"
 * import { Stream } from "effect-dataflow"
 *
 * const numbers = Stream.toEffectStream(Stream.fromIterable([1, 2, 3]))
 * console.log(await numbers.pipe(EffectStream.take(2), EffectStream.runCollect, Effect.runPromise)) // => [ 1, 2 ]
 * ```
 */
export const toEffectStream: <A, E, R, T>(self: Stream<A, E, R, T>) => EffectStream.Stream<A, E | DataflowError, R> =
  Running.toEffectStream

/** The records of each time together, as the frontier passes it, earliest first. */
export const toEpochs: <A, E, R, T>(
  self: Stream<A, E, R, T>
) => EffectStream.Stream<Epoch<A, T>, E | DataflowError, R> = Running.toEpochs

/** The records as an async iterable, which runs with the services and Layers of this effect. */
export const toAsyncIterableEffect: <A, E, R, T>(
  self: Stream<A, E, R, T>
) => Effect.Effect<AsyncIterable<A>, never, R> = Running.toAsyncIterableEffect
