import type { Cause, Scope } from "effect"
import { Effect, Fiber, Queue, Stream as EffectStream } from "effect"
import { Source, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { Event } from "./oracle.ts"

export const at = (time: number, user = "a", value = 1): Event => ({ at: time, user, value })

export const timed = (events: ReadonlyArray<Event>, disorder = 0) =>
  Stream.fromSource(Source.fromIterable(events, { schema: Event }), { eventTime: "at", disorder })

export const times = (events: ReadonlyArray<Event>) => events.map((event) => event.at).sort((a, b) => a - b)

export const simulated = async <E>(check: Effect.Effect<unknown, E, Scope.Scope>) => {
  for (const workers of [1, 2, 3]) {
    await Effect.runPromise(Testing.simulate(Effect.scoped(check), { seed: workers, workers }))
  }
}

/** A partition that the test feeds. */
export const live = Effect.map(Queue.unbounded<Event, Cause.Done>(), (queue) => ({
  source: Source.fromEffectStream(EffectStream.fromQueue(queue), { schema: Event }),
  send: (...events: Array<Event>) => Queue.offerAll(queue, events),
  end: Queue.end(queue)
}))

/** Runs a stream in the background. Under the simulator, a sleep ends only when all work before it is done. */
export const watch = <A, E>(stream: Stream.Stream<A, E>) =>
  Effect.gen(function*() {
    const seen: Array<A> = []
    const fiber = yield* Effect.forkScoped(Stream.runForEach(stream, (row) => Effect.sync(() => seen.push(row))))
    return {
      after: (millis: number) => Effect.map(Effect.sleep(millis), () => seen.splice(0)),
      rest: Effect.map(Fiber.join(fiber), () => seen.splice(0))
    }
  })
