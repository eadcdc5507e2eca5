/** Deadlines on threads and sockets pass in real time, whatever `Clock` the program has been given. */
import * as Effect from "effect/Effect"

/** The longest delay that Node's timers take. */
const MAX_DELAY_MILLIS = 2 ** 31 - 1

const elapse = (millis: number): Effect.Effect<void> =>
  Effect.callback((resume) => {
    let immediate: NodeJS.Immediate | undefined
    // If this thread was blocked meanwhile, the answer may be waiting: the event loop gets a turn to deliver it.
    const timer = setTimeout(() => {
      immediate = setImmediate(() => resume(Effect.void))
    }, Math.min(millis, MAX_DELAY_MILLIS))
    return Effect.sync(() => {
      clearTimeout(timer)
      clearImmediate(immediate)
    })
  })

/** Gives `self` so long, then interrupts it and runs `orElse`. Works in finalizers too. */
export const within = <A, E, R, B, E2>(
  self: Effect.Effect<A, E, R>,
  millis: number,
  orElse: Effect.Effect<B, E2>
): Effect.Effect<A | B, E | E2, R> =>
  Effect.flatten(Effect.raceFirst(
    Effect.interruptible(Effect.map(self, (value): Effect.Effect<A | B, E2> => Effect.succeed(value))),
    Effect.interruptible(Effect.as(elapse(millis), orElse))
  ))
