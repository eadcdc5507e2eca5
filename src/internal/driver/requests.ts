/** Checkpoints that are asked for ahead of their time. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"

export class Requests {
  /** Open while one is wanted. */
  readonly wanted: Latch.Latch = Latch.makeUnsafe()
  /** The next is the run's last: it is being interrupted, or has sent all there is for now. */
  last: "interrupted" | "suspended" | undefined = undefined
  private next: Deferred.Deferred<void, unknown> = Deferred.makeUnsafe()
  private taken: Deferred.Deferred<void, unknown> | undefined = undefined
  private isOver: boolean = false

  /** Waits for a checkpoint that is cut after the call. */
  readonly checkpoint: Effect.Effect<void, unknown> = Effect.suspend(() => {
    const { next } = this
    this.soon()
    return Deferred.await(next)
  })

  soon(): void {
    this.wanted.openUnsafe()
  }

  stop(why: NonNullable<Requests["last"]>): void {
    this.last ??= why
    this.soon()
  }

  /** At a cut, or an attempt at one, which is for all who have asked so far. */
  take(): void {
    if (this.isOver) return
    this.taken = this.next
    this.next = Deferred.makeUnsafe()
    this.wanted.closeUnsafe()
  }

  answer(outcome: Exit.Exit<void, unknown>): void {
    if (this.taken !== undefined) Deferred.doneUnsafe(this.taken, outcome)
  }

  /** A run that ends well has stored all that it did. */
  end(outcome: Exit.Exit<void, unknown>): void {
    this.isOver = true
    this.answer(outcome)
    Deferred.doneUnsafe(this.next, this.last === "interrupted" ? Exit.interrupt() : outcome)
  }
}
