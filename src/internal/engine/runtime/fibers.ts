/** The fibers of one worker. They own waiting, interruption and failure; the core does the work. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type * as Scope from "effect/Scope"
import { PeerError } from "../../../DataflowError.ts"
import type { Core } from "./core.ts"
import { isPeerError, type Link } from "./link.ts"

/**
 * Takes turns while there is work, and sleeps when there is none. It yields after waking too, so that whoever woke it
 * can go on adding to the batch.
 */
const scheduler = (core: Core, work: Latch.Latch, news: Latch.Latch): Effect.Effect<never> => {
  const shared = core.links.filter((link): link is Required<Link> => link?.sleeping !== undefined)
  let asleep = false
  const setAsleep = (value: boolean): void => {
    if (asleep !== value) { for (const link of shared) link.sleeping(value) }
    asleep = value
  }
  const sleep = Effect.andThen(work.await, Effect.yieldNow)
  const turn = Effect.suspend(() => {
    setAsleep(false)
    core.turn()
    if (core.due.size > 0) news.openUnsafe()
    work.closeUnsafe()
    if (core.hasWork) return Effect.yieldNow
    setAsleep(true)
    core.poll()
    return core.hasWork ? Effect.yieldNow : sleep
  })
  return Effect.forever(turn, { disableYield: true })
}

/** Tells the outside world of progress: it wakes probes and readers, and ends dataflows, never in the middle of a turn. */
const progress = (core: Core, news: Latch.Latch): Effect.Effect<never> => {
  const tell = Effect.sync(() => {
    news.closeUnsafe()
    for (let left = core.due.size; left > 0; left--) core.due.shift()!()
  })
  return Effect.forever(Effect.andThen(news.await, tell), { disableYield: true })
}

/** Starts a worker's fibers in the scope. If one stops, the worker fails, so that nothing waits for it in vain. */
export const drive = (core: Core): Effect.Effect<void, never, Scope.Scope> =>
  Effect.gen(function*() {
    const [work, news] = [Latch.makeUnsafe(), Latch.makeUnsafe()]
    const wake = core.wake = (): void => void work.openUnsafe()

    const failure = (worker: number, cause: Cause.Cause<PeerError>): PeerError => {
      const error = Cause.squash(cause)
      if (isPeerError(error)) return error
      return new PeerError({ worker, reason: `its runtime failed: ${String(error)}`, cause: error })
    }
    // These two go on after a defect, since they are what carries the failure to whoever waits.
    for (const fiber of [progress(core, news), scheduler(core, work, news)]) {
      const survive = Effect.catchDefect(fiber, (defect) => {
        core.fail(failure(core.index, Cause.die(defect)))
        return Effect.void
      })
      yield* Effect.forkScoped(Effect.forever(survive), { uninterruptible: false })
    }
    for (const [peer, link] of core.links.entries()) {
      const lost = (cause: Cause.Cause<PeerError>): void => {
        if (Cause.hasInterruptsOnly(cause)) return
        // Its last words may be a goodbye, or the name of the worker that really failed.
        core.poll()
        if (!core.departed.has(peer)) core.fail(failure(peer, cause))
      }
      for (const fiber of link === undefined ? [] : [link.sender, link.receiver(wake)]) {
        yield* Effect.forkScoped(Effect.onError(fiber, (cause) => Effect.sync(() => lost(cause))), {
          uninterruptible: false
        })
      }
    }
  })
