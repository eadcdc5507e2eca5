/** Records that come slowly enough for a test to stop a run between two chunks, and resume it. */
import { Deferred, Effect, Schema, Stream as EffectStream } from "effect"
import { Source, Stream } from "effect-dataflow"

type Before = (index: number) => Effect.Effect<unknown>

/** Each chunk comes a minute after the last. Under the simulator, all work is done and saved by then. */
export const slowly = <A extends { readonly at: number }>(
  schema: Schema.Schema<A>,
  chunks: ReadonlyArray<ReadonlyArray<A>>,
  before: Before
): Stream.Stream<A, unknown> =>
  Stream.fromSource(
    Source.make<A, number>({
      name: "rows",
      schema,
      position: Schema.Int,
      partitions: Effect.succeed(["only"]),
      read: (_, { from = 0 }) =>
        EffectStream.mapEffect(
          EffectStream.range(from, chunks.length - 1, 1),
          (index) => Effect.as(Effect.delay(before(index), "1 minute"), { records: chunks[index], position: index + 1 })
        )
    }),
    { eventTime: "at" as never }
  )

/** Interrupts a run just before the chunk `stopsAt`, if one is given. */
export const untilChunk = <E, R>(stopsAt: number | undefined, run: (before: Before) => Effect.Effect<void, E, R>) =>
  Effect.flatMap(Deferred.make<void>(), (stopped) => {
    const stop = Effect.andThen(Deferred.succeed(stopped, undefined), Effect.never)
    return Effect.raceFirst(run((index) => index === stopsAt ? stop : Effect.void), Deferred.await(stopped))
  })
