/** What the examples' command lines share. */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as NodeServices from "@effect/platform-node/NodeServices"
import * as CliError from "effect/cli/CliError"
import * as CliOutput from "effect/cli/CliOutput"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"

export const workers: Flag.Flag<number> = Flag.Int("workers").pipe(
  Flag.withDescription("How many threads to run on"),
  Flag.withDefault(1)
)

/** Prints each record as a line of JSON. */
export const printLines = (records: ReadonlyArray<unknown>): Effect.Effect<void> =>
  records.length === 0 ? Effect.void : Console.log(records.map((record) => JSON.stringify(record)).join("\n"))

/** Standard output may be going to a program, so bad usage is kept off it. */
const presenter: CliOutput.Presenter = {
  present: (event) =>
    event._tag === "InvalidInvocation"
      ? Console.error([...event.errors.map(({ message }) => message), "--help lists the options."].join("\n"))
      : CliOutput.defaultPresenter.present(event)
}

/** Runs a command as the program. A failure is one line on standard error, and exit code 1. */
export const runCommand = <Name extends string, Input, Shared, E extends { readonly message: string }>(
  command: Command.Command<Name, Input, Shared, E, NodeServices.NodeServices>
): void => {
  // A reader that has seen enough, such as `head`, is no failure.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") console.error(error.message)
    process.exit(error.code === "EPIPE" ? 0 : 1)
  })
  Command.run(command, { version: "0.1.0" }).pipe(
    Effect.tapError((error) => CliError.isCliError(error) ? Effect.void : Console.error(error.message)),
    Effect.tapDefect((defect) => Console.error(defect)),
    Effect.provideService(CliOutput.Presenter, presenter),
    Effect.provide(NodeServices.layer),
    NodeRuntime.runMain({ disableErrorReporting: true })
  )
}
