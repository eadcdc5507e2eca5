import type * as Effect from "effect/Effect"
import * as Effectable from "effect/Effectable"

class Suspended<Args extends ReadonlyArray<unknown>, A, E> extends Effectable.Class<A, E> {
  declare private readonly f: (...args: Args) => Effect.Effect<A, E>
  declare private readonly args: Args

  constructor(f: (...args: Args) => Effect.Effect<A, E>, args: Args) {
    super()
    this.f = f
    this.args = args
  }

  asEffect(): Effect.Effect<A, E> {
    return this.f(...this.args)
  }
}

/**
 * `Effect.suspend(() => f(...args))`, for the steps of a small commit. V8 discards the optimized code of a closure at any
 * full collection that finds no instance of it alive, so each pause between commits would have it compiled again.
 */
export const suspended = <Args extends ReadonlyArray<unknown>, A, E>(
  f: (...args: Args) => Effect.Effect<A, E>,
  ...args: Args
): Effect.Effect<A, E> => new Suspended(f, args)
