/**
 * Records a stream, times and progress included, as bytes that can be replayed on any workers and container.
 *
 * @example
 * ```ts
 * import { Effect, Schema, Stream as EffectStream } from "effect"
 * import { Capture, Stream } from "effect-dataflow"
 *
 * const words = Stream.fromIterable(["a", "b"], { schema: Schema.String })
 * const log = await Effect.runPromise(Stream.runCollect(Capture.capture(words)))
 * const replayed = Capture.replay(EffectStream.fromIterable(log), { schema: Schema.String })
 * console.log(await Effect.runPromise(Stream.runCollect(replayed))) // => [ 'a', 'b' ]
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Schema from "effect/Schema"
import * as EffectStream from "effect/Stream"
import { DecodeError } from "./DataflowError.ts"
import * as Exchange from "./Exchange.ts"
import { hasPassed } from "./Frontier.ts"
import { columnar, type Encodable } from "./internal/container/index.ts"
import type { Stream } from "./internal/engine/graph/index.ts"
import { formatTime } from "./internal/engine/progress/index.ts"
import { LogReader, LogWriter } from "./internal/io/capture/format.ts"
import { type Named, pin, unpin } from "./internal/operators/record/index.ts"
import * as Operator from "./Operator.ts"
import type { Timestamp } from "./Timestamp.ts"

/** The log of a stream that has a Schema, in pieces to be stored or sent in order. Only worker 0 makes them. */
export const capture = <A, E, R, T>(self: Stream<A, E, R, T>): Stream<Uint8Array, E, R, T> =>
  Operator.checked("capture", self, () => {
    const { schema, timestamp } = self
    if (schema === undefined) throw new Error("its records have no Schema; add Stream.withSchema")
    const output = { schema: Schema.Uint8Array }
    return Operator.unary(
      pin(self, columnar),
      { name: "capture", contract: Exchange.gather, output },
      ({ context, input, output }) => {
        if (context.worker !== 0) return () => {}
        const log = new LogWriter({ timestamp, schema, batches: input.containerType as Encodable<unknown> })
        // The pieces keep their order on the way out, so each may go at any time that is still open.
        const open = Operator.capabilitySet(context, output, output.initial(timestamp.minimum))
        const write = (bytes: Uint8Array): void => output.session(open.covering(open.times[0])).give(bytes)
        let written: ReadonlyArray<T> = open.times
        write(log.header())
        return () => {
          input.forEach(({ container, time }) => write(log.entry({ _tag: "Records", time, container })))
          const times = input.frontier.elements
          if (times.length === written.length && times.every((time, i) => timestamp.compare(time, written[i]) === 0)) {
            return
          }
          write(log.entry({ _tag: "Frontier", times }))
          open.downgrade(written = times)
        }
      }
    )
  })

/** What a log holds. A log of anything else is refused. */
export interface ReplayOptions<A, T> extends Named {
  readonly schema: Schema.Schema<A>
  readonly timestamp?: Timestamp<T> | undefined
}

/**
 * The stream that was captured, with its times and progress. Worker 0 reads the log and deals its batches to the workers.
 * A log that is corrupt, cut short or of something else fails the run with a `DecodeError`.
 */
export const replay = <A, E, R, T = number>(
  bytes: EffectStream.Stream<Uint8Array, E, R>,
  { name = "replay", schema, timestamp }: ReplayOptions<A, T>
): Stream<A, E | DecodeError, R, T> => {
  const read = Operator.source(
    { name, timestamp, output: { schema, container: columnar } },
    ({ context, output }) =>
      Effect.gen(function*() {
        if (context.worker !== 0) return () => {}
        const { timestamp } = context
        const log = new LogReader({ timestamp, schema, batches: output.containerType as Encodable<unknown> })
        const open = Operator.capabilitySet(context, output, output.initial(timestamp.minimum))
        let frontier = open.times
        const room = Latch.makeUnsafe(true)
        const check = (time: unknown): T => {
          if (!hasPassed(timestamp, frontier, time as T)) return time as T
          throw log.error(`time ${formatTime(time)} is behind the capture's own frontier`)
        }

        const step = (): boolean => {
          const entry = log.next()
          if (entry?._tag === "Frontier") {
            frontier = entry.times.map(check)
            // The end of the log is not yet the end of its bytes, which could still fail or go on.
            if (entry.times.length > 0) open.downgrade(frontier)
          } else if (entry !== undefined) {
            const time = check(entry.time)
            output.session(open.covering(time), time).giveContainer(entry.container as never)
            output.containerType.release?.(entry.container as never)
          }
          return entry !== undefined
        }
        const decoding = <X>(f: () => X): Effect.Effect<X, DecodeError> =>
          Effect.catchDefect(
            Effect.sync(f),
            (error) => error instanceof DecodeError ? Effect.fail(error) : Effect.die(error)
          )
        // The logic runs only while no reader is full, so waiting for it is what slows the reading.
        const drain: Effect.Effect<void, DecodeError> = Effect.flatMap(decoding(step), (more) => {
          if (!more) return Effect.void
          room.closeUnsafe()
          context.activate()
          return Effect.andThen(room.await, drain)
        })
        yield* context.fork(
          EffectStream.runForEach(bytes, (piece) => Effect.andThen(Effect.sync(() => log.append(piece)), drain)).pipe(
            Effect.andThen(decoding(() => log.finish())),
            Effect.map(() => open.downgrade([]))
          )
        )
        return () => context.later(() => room.openUnsafe())
      })
  )
  return unpin(dealt(read, name))
}

/** Sends each batch to the next worker in turn. */
const dealt = <A, E, R, T, C>(self: Stream<A, E, R, T, C>, name: string): Stream<A, E, R, T, C> => {
  let next = 0
  const contract = Exchange.custom<A, C>((
    container,
    { peers }
  ) => [...Array.from({ length: next++ % peers }, () => undefined), container])
  return Operator.unary(
    self,
    { name: `${name} deal`, contract, output: self, stateless: true },
    ({ input, output }) => () => input.forEach((message) => output.session(message).giveContainer(message.container))
  )
}
