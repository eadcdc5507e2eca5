import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as EffectStream from "effect/Stream"
import type { DataflowError } from "../../DataflowError.ts"
import type { Sink } from "../../Sink.ts"
import type { AnyStream, Stream } from "../engine/graph/stream.ts"
import { CurrentRecovery } from "./recovery.ts"
import { toEffectStream } from "./run.ts"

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
  (self: AnyStream, sink: Sink<unknown>): Effect.Effect<void, unknown, unknown> =>
    Effect.scoped(Effect.gen(function*() {
      const recovery = yield* CurrentRecovery
      if (recovery !== undefined) return yield* recovery.run(self, sink)
      const writer = yield* sink.open({ from: undefined, checkpointed: false })
      yield* EffectStream.runForEachArray(toEffectStream(self), (records) => writer.write(records))
      yield* writer.commit(yield* writer.prepare)
      yield* writer.finish
    }))
)
