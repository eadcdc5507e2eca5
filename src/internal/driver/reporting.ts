/** Nobody need be waiting on a started dataflow when it fails, so it says so itself. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { OperatorError } from "../../DataflowError.ts"
import { CurrentCheckpointing } from "./checkpointing.ts"
import type { Prepared } from "./dataflow.ts"
import { start, type Started } from "./driver.ts"
import type { WriteSettings } from "./writes.ts"

const advice = "If a write is to blame, it is in the log and will fail at each start: "
  + "mend the operator, or leave the write out with the option `skip` of Dataflow.start"

export const startReporting = Effect.fnUntraced(function*(
  prepared: Prepared,
  settings: WriteSettings
): Effect.fn.Return<Started, unknown, Scope.Scope> {
  const { inputs, name } = prepared
  const hasLog = (yield* CurrentCheckpointing) !== undefined && Object.keys(inputs).length > 0
  const mayBePoison = (cause: Cause.Cause<unknown>): boolean => hasLog && Cause.squash(cause) instanceof OperatorError
  const started = yield* Effect.tapCause(
    start(prepared, settings),
    (cause) => mayBePoison(cause) ? Effect.logError(`${name} cannot start. ${advice}`, cause) : Effect.void
  )
  const report = (cause: Cause.Cause<unknown>): Effect.Effect<void> =>
    Cause.hasInterruptsOnly(cause)
      ? Effect.void
      : Effect.logError(`${name} has failed${mayBePoison(cause) ? `. ${advice}` : ""}`, cause)
  // An observer, so that it is said even if whoever else hears of the failure closes the scope at once.
  const runFork = Effect.runForkWith(yield* Effect.context())
  started.onEnd((exit) => exit._tag === "Failure" && runFork(report(exit.cause)))
  return started
})
