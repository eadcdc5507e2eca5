import * as Effect from "effect/Effect"
import type { Context } from "../../../Operator.ts"

/** Gives an operator's logic a way to `fork`, once the turn is over. It needs no fiber until it is used. */
export const spawnerOf = (
  context: Context<number>
): Effect.Effect<(task: Effect.Effect<unknown, unknown, unknown>) => void> =>
  Effect.map(Effect.context(), (services) => {
    const run = Effect.runForkWith(services)
    // The signature of whatever runs the dataflow has already asked for the task's services.
    return (task) => context.later(() => run(context.fork(task as Effect.Effect<unknown, unknown>)))
  })
