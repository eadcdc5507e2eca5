/** What `--dashboard PORT` does. */
import type { DeploymentError } from "effect-dataflow/DataflowError"
import * as Diagnostics from "effect-dataflow/Diagnostics"
import * as Dashboard from "effect-dataflow/node/Dashboard"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as Result from "effect/Result"

/** Runs a program under the dashboard. Once it has ended, well or badly, its last picture is served until Ctrl-C. */
export const serve = <E extends { readonly message: string }, R>(
  program: Effect.Effect<unknown, E, R>,
  port: number,
  print: (line: string) => void
): Effect.Effect<never, E | DeploymentError, R> =>
  Effect.gen(function*() {
    const outcome = yield* Effect.result(program)
    if (Result.isFailure(outcome)) {
      // What failed before any dataflow began, such as bad usage, has left nothing to look at.
      const runs = yield* (yield* Diagnostics.Monitor).snapshots
      if (runs.length === 0) return yield* Effect.fail(outcome.failure)
      yield* Console.error(outcome.failure.message)
    }
    yield* Console.error("The run has ended. The dashboard stays up until Ctrl-C.")
    return yield* Effect.never
  }).pipe(
    // The Layer logs its address, which is printed here as a bare line.
    Effect.provide(
      Layer.provide(Dashboard.layer({ port }), Logger.layer([Logger.make(({ message }) => print(String(message)))]))
    )
  )
