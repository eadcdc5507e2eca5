/** Running one stream to its end. Records from different workers arrive in no fixed order. */
import * as Effect from "effect/Effect"
import type * as Queue from "effect/Queue"
import type * as EffectSink from "effect/Sink"
import * as EffectStream from "effect/Stream"
import type { DataflowError } from "../../DataflowError.ts"
import type { Sink } from "../../Sink.ts"
import type { AnyStream, Stream } from "../engine/graph/index.ts"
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

export const toEffectStream = <A, E, R, T>(self: Stream<A, E, R, T>): EffectStream.Stream<A, E | DataflowError, R> =>
  reading(self, (outlet) => outlet.records)

export const toEpochs = <A, E, R, T>(
  self: Stream<A, E, R, T>
): EffectStream.Stream<Epoch<A, T>, E | DataflowError, R> => reading(self, (outlet) => outlet.epochs)

export const toAsyncIterableEffect = <A, E, R, T>(
  self: Stream<A, E, R, T>
): Effect.Effect<AsyncIterable<A>, never, R> => EffectStream.toAsyncIterableEffect(toEffectStream(self))

export const runCollect = <A, E, R, T>(self: Stream<A, E, R, T>): Effect.Effect<Array<A>, E | DataflowError, R> =>
  EffectStream.runCollect(toEffectStream(self))

export const runCollectEpochs = <A, E, R, T>(
  self: Stream<A, E, R, T>
): Effect.Effect<Array<Epoch<A, T>>, E | DataflowError, R> => EffectStream.runCollect(toEpochs(self))

export const runDrain = <E, R, T>(self: Stream<unknown, E, R, T>): Effect.Effect<void, E | DataflowError, R> =>
  Effect.suspend(() => Driver.run(prepare(self, "probe"))) as never

export const runInto = (self: AnyStream, sink: Sink<unknown>): Effect.Effect<void, unknown> =>
  Effect.suspend(() =>
    Driver.run(prepare(self, sink.wholeTimes ? "wholeTimes" : "output", new Map([["output", sink]])))
  )

export const runForEach = (
  self: AnyStream,
  f: (record: unknown) => Effect.Effect<unknown>
): Effect.Effect<void, unknown, unknown> => EffectStream.runForEach(toEffectStream(self), f)

export const run = (
  self: AnyStream,
  sink: EffectSink.Sink<unknown, unknown>
): Effect.Effect<unknown, unknown, unknown> => EffectStream.run(toEffectStream(self), sink)

export const runIntoQueue = (
  self: AnyStream,
  queue: Queue.Queue<unknown, unknown>
): Effect.Effect<void, never, unknown> => EffectStream.runIntoQueue(toEffectStream(self), queue)
