/** Running one stream to its end. Records from different workers arrive in no fixed order. */
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type * as Queue from "effect/Queue"
import type * as EffectSink from "effect/Sink"
import * as EffectStream from "effect/Stream"
import type { DataflowError } from "../../DataflowError.ts"
import type { Sink } from "../../Sink.ts"
import type { AnyStream, Stream } from "../engine/graph/stream.ts"
import { handleOf, prepare } from "./dataflow.ts"
import * as Driver from "./driver.ts"
import type { Epoch } from "./epochs.ts"
import type { Outlet } from "./outlet.ts"

const reading = (
  self: AnyStream,
  read: (outlet: Outlet) => EffectStream.Stream<unknown, unknown>
): EffectStream.Stream<never> =>
  EffectStream.unwrap(Effect.suspend(() => {
    const prepared = prepare(self, "output")
    return Effect.map(Driver.start(prepared), ({ execution }) => read(handleOf(execution, prepared.outputs.output)))
  })) as never

/** The records as they arrive. A slow reader slows the dataflow, and one that stops ends it. */
export const toEffectStream = <A, E, R, T>(self: Stream<A, E, R, T>): EffectStream.Stream<A, E | DataflowError, R> =>
  reading(self, (outlet) => outlet.records)

/** The records of each time together, as the frontier passes it, earliest first. */
export const toEpochs = <A, E, R, T>(
  self: Stream<A, E, R, T>
): EffectStream.Stream<Epoch<A, T>, E | DataflowError, R> => reading(self, (outlet) => outlet.epochs)

/** The records as an async iterable, which runs with the services and Layers of this effect. */
export const toAsyncIterableEffect = <A, E, R, T>(
  self: Stream<A, E, R, T>
): Effect.Effect<AsyncIterable<A>, never, R> => EffectStream.toAsyncIterableEffect(toEffectStream(self))

/** Every record. */
export const runCollect = <A, E, R, T>(self: Stream<A, E, R, T>): Effect.Effect<Array<A>, E | DataflowError, R> =>
  EffectStream.runCollect(toEffectStream(self))

/** Every record, by time, earliest first. */
export const runCollectEpochs = <A, E, R, T>(
  self: Stream<A, E, R, T>
): Effect.Effect<Array<Epoch<A, T>>, E | DataflowError, R> => EffectStream.runCollect(toEpochs(self))

/** Runs the stream for what its operators do. Its records stay on their workers, and are discarded. */
export const runDrain = <E, R, T>(self: Stream<unknown, E, R, T>): Effect.Effect<void, E | DataflowError, R> =>
  Effect.suspend(() => Driver.run(prepare(self, "probe"))) as never

/** Writes every record to a sink, such as a file or a table. Under `Checkpoint.layer`, exactly once. */
export const runInto: {
  <A, E2, R2, S>(
    sink: Sink<A, E2, R2, S>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Effect.Effect<void, E | E2 | DataflowError, R | R2>
  <A, E, R, T, E2, R2, S>(
    self: Stream<A, E, R, T>,
    sink: Sink<NoInfer<A>, E2, R2, S>
  ): Effect.Effect<void, E | E2 | DataflowError, R | R2>
} = dual(
  2,
  (self: AnyStream, sink: Sink<unknown>): Effect.Effect<void, unknown> =>
    Effect.suspend(() => Driver.run(prepare(self, "output", new Map([["output", sink]]))))
)

/** Runs an effect in the program for each record, one at a time. */
export const runForEach: {
  <A, E2, R2>(
    f: (record: A) => Effect.Effect<unknown, E2, R2>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Effect.Effect<void, E | E2 | DataflowError, R | R2>
  <A, E, R, T, E2, R2>(
    self: Stream<A, E, R, T>,
    f: (record: A) => Effect.Effect<unknown, E2, R2>
  ): Effect.Effect<void, E | E2 | DataflowError, R | R2>
} = dual(
  2,
  (self: AnyStream, f: (record: unknown) => Effect.Effect<unknown>): Effect.Effect<void, unknown, unknown> =>
    EffectStream.runForEach(toEffectStream(self), f)
)

/** Runs the records into an Effect `Sink`. */
export const run: {
  <A, B, L, E2, R2>(
    sink: EffectSink.Sink<B, A, L, E2, R2>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Effect.Effect<B, E | E2 | DataflowError, R | R2>
  <A, E, R, T, B, L, E2, R2>(
    self: Stream<A, E, R, T>,
    sink: EffectSink.Sink<B, A, L, E2, R2>
  ): Effect.Effect<B, E | E2 | DataflowError, R | R2>
} = dual(
  2,
  (self: AnyStream, sink: EffectSink.Sink<unknown, unknown>): Effect.Effect<unknown, unknown, unknown> =>
    EffectStream.run(toEffectStream(self), sink)
)

/** Offers the records to a queue, and then ends it or fails it as the run did. */
export const runIntoQueue: {
  <A, E>(
    queue: Queue.Queue<A, E | DataflowError | Cause.Done>
  ): <R, T>(self: Stream<A, E, R, T>) => Effect.Effect<void, never, R>
  <A, E, R, T>(
    self: Stream<A, E, R, T>,
    queue: Queue.Queue<A, E | DataflowError | Cause.Done>
  ): Effect.Effect<void, never, R>
} = dual(
  2,
  (self: AnyStream, queue: Queue.Queue<unknown, unknown>): Effect.Effect<void, never, unknown> =>
    EffectStream.runIntoQueue(toEffectStream(self), queue)
)
