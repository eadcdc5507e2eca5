/**
 * Incremental collections: multisets that change over time, and operators that do work in proportion to the change.
 *
 * A collection is a `Stream` of `[record, diff]` updates, so it is run, probed and captured as any stream is. Records are
 * the same when they are equal by value. Functions given to operators must be pure.
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import * as Dataflow from "./Dataflow.ts"
import { Inlet } from "./internal/driver/inlet.ts"
import { LoggedInput } from "./internal/driver/log/handle.ts"
import { suspended } from "./internal/driver/suspended.ts"
import {
  type ContainerOption,
  type InputOptions,
  orData,
  type Update,
  updateSchema,
  type Upsert,
  upsertSchema,
  withDiff
} from "./internal/operators/collection/index.ts"

export {
  aggregate,
  antiJoin,
  type Collection,
  concat,
  consolidate,
  count,
  distinct,
  type Enter,
  filter,
  type FilteringJoin,
  flatMap,
  fromIterable,
  fromStream,
  fromUpserts,
  type InputOptions,
  insertions,
  iterate,
  iterateAll,
  type IterateOptions,
  join,
  type Joinable,
  type JoinKeys,
  type JoinOptions,
  type KeepEmptyOptions,
  map,
  negate,
  reduce,
  type ReduceOptions,
  semiJoin,
  threshold,
  topK,
  type TopKOptions,
  type Update,
  updateSchema,
  type Upsert,
  upsertSchema
} from "./internal/operators/collection/index.ts"

/**
 * A collection that the program changes while the dataflow runs, with `insert` and `remove`.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Collection, Dataflow, View } from "effect-dataflow"
 *
 * const words = Collection.input({ schema: Schema.String })
 * const dataflow = Dataflow.make({ inputs: { words }, outputs: { counts: Collection.count(words) } })
 *
 * await Effect.gen(function*() {
 *   const { inputs, outputs } = yield* Dataflow.start(dataflow)
 *   const counts = yield* View.make(outputs.counts)
 *   yield* Collection.insert(inputs.words, ["a", "a", "b"])
 *   yield* Collection.remove(inputs.words, ["b"])
 *   yield* counts.awaitPast(yield* Collection.commit(inputs.words))
 *   console.log(yield* counts.records) // => [ [ 'a', 2 ] ]
 * }).pipe(Effect.scoped, Effect.runPromise)
 * ```
 */
export const input = <A, T = number, C = unknown>(
  options: InputOptions<A, T> & ContainerOption<A, C> = {}
): Dataflow.Input<Update<A>, T, C> => Dataflow.input({ ...options, schema: updateSchema(orData(options.schema)) })

/** Adds a copy of each record, by default at the time that the input is at. */
export const insert = <A, T, E>(
  input: Dataflow.InputHandle<Update<A>, T, unknown, E>,
  records: Iterable<NoInfer<A>>,
  options?: Dataflow.SendOptions<T>
): Effect.Effect<void, E> => suspended(sendWithDiff, input, records, 1, options)

/** Takes away a copy of each record. Records are told apart by value. */
export const remove = <A, T, E>(
  input: Dataflow.InputHandle<Update<A>, T, unknown, E>,
  records: Iterable<NoInfer<A>>,
  options?: Dataflow.SendOptions<T>
): Effect.Effect<void, E> => suspended(sendWithDiff, input, records, -1, options)

const sendWithDiff = <A, T, E>(
  input: Dataflow.InputHandle<Update<A>, T, unknown, E>,
  records: Iterable<A>,
  diff: number,
  options: Dataflow.SendOptions<T> | undefined
): Effect.Effect<void, E> => input.sendAll(withDiff(records, diff), options)

/**
 * Completes what has been written to these inputs, by advancing them all past the latest time that any is at. Gives that
 * time, to wait for. Results wait for every input that they depend on, so name those that had no writes too.
 * Closed inputs are passed over, but one must be open. Under checkpoints it is atomic, and durable once it returns.
 */
export const commit = <E>(...inputs: ReadonlyArray<Advancing<E>>): Effect.Effect<number, E> =>
  inputs.length === 0 ? Effect.die(new RangeError("commit needs at least one input")) : suspended(commitNow, inputs)

const commitNow = <E>(inputs: ReadonlyArray<Advancing<E>>): Effect.Effect<number, E> => {
  const time = inputs.every(isInlet) ? Inlet.commit(inputs as ReadonlyArray<Inlet>) : undefined
  return time !== undefined
    ? Effect.succeed(time)
    : LoggedInput.commit(inputs) as Effect.Effect<number, E> | undefined ?? commitFrom(inputs, 0, undefined)
}

const isInlet = (input: unknown): input is Inlet => input instanceof Inlet

type Advancing<E> = Pick<Dataflow.InputHandle<never, number, never, E>, "advanceTo" | "frontier">

const commitFrom = <E>(
  inputs: ReadonlyArray<Advancing<E>>,
  at: number,
  latest: number | undefined
): Effect.Effect<number, E> => {
  if (at === inputs.length) {
    // If all are closed, the first says so.
    return latest === undefined ? Effect.as(inputs[0].advanceTo(0), 0) : Effect.succeed(latest)
  }
  return Effect.flatMap(
    inputs[at].frontier,
    (times) =>
      times.length === 0 ? commitFrom(inputs, at + 1, latest) : Effect.flatMap(
        commitFrom(inputs, at + 1, Math.max(latest ?? times[0], times[0])),
        (time) => Effect.as(advancePast(inputs[at], time), time)
      )
  )
}

/** While one commit waits for room, another fiber's may take the input further, which does just as well. */
const advancePast = <E>(input: Advancing<E>, time: number): Effect.Effect<void, E> =>
  Effect.catch(
    input.advanceTo(time + 1),
    (error) => Effect.flatMap(input.frontier, ([now]) => now > time + 1 ? Effect.void : Effect.fail(error))
  )

/** An input of upserts, for `fromUpserts`. */
export const upsertInput = <K, A, T = number>(
  options: InputOptions<A, T> & { readonly key?: Schema.Schema<K> | undefined } = {}
): Dataflow.Input<Upsert<K, A>, T> =>
  Dataflow.input({ ...options, schema: upsertSchema(orData(options.key), orData(options.schema)) })
