import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type { Context } from "../engine/graph/index.ts"

interface Waiter {
  readonly ready: () => boolean
  readonly resume: (effect: Effect.Effect<void, unknown>) => void
}

/** The fibers that wait on a handle. If the run fails or is dropped, so do they: none waits for ever. */
export class Waiters {
  private readonly context: Context<unknown>
  private waiting: Array<Waiter> = []
  private notifying: boolean = false
  /** How the run ended. */
  outcome: Exit.Exit<void, unknown> | undefined = undefined

  constructor(context: Context<unknown>) {
    this.context = context
  }

  /** It looks and joins the queue in one step, since a fiber can be made to yield between any two. */
  until(ready: () => boolean): Effect.Effect<void, unknown> {
    return Effect.callback((resume) => {
      if (ready()) return resume(Effect.void)
      if (this.outcome !== undefined) return resume(this.outcome)
      const waiter = { ready, resume }
      this.waiting.push(waiter)
      return Effect.sync(() => this.waiting = this.waiting.filter((other) => other !== waiter))
    })
  }

  /** Wakes those whose condition holds, once the scheduler's turn is over. */
  notify(): void {
    if (this.notifying || !this.waiting.some((waiter) => waiter.ready())) return
    this.notifying = true
    this.context.later(this.wake)
  }

  end(outcome: Exit.Exit<void, unknown>): void {
    this.outcome = outcome
    this.wake()
  }

  private readonly wake = (): void => {
    const waiting = this.waiting
    this.notifying = false
    this.waiting = []
    // All are asked before any runs, or the first could take the room each time and starve the rest.
    const ready = waiting.map((waiter) => waiter.ready())
    for (const [i, waiter] of waiting.entries()) {
      if (ready[i] || waiter.ready()) waiter.resume(Effect.void)
      else if (this.outcome !== undefined) waiter.resume(this.outcome)
      else this.waiting.push(waiter)
    }
  }
}
