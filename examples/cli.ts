/** What the examples' command lines share. */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as NodeServices from "@effect/platform-node/NodeServices"
import type { DeploymentError } from "effect-dataflow/DataflowError"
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

export const port = (name: string, description: string): Flag.Flag<number> =>
  Flag.Int(name).pipe(
    Flag.withDescription(description),
    Flag.filter((port) => port >= 0 && port <= 65_535, (port) => `a port from 0 to 65535, not ${port}`)
  )

export const dashboard: Flag.Flag<number | undefined> = Flag.withDefault(
  port("dashboard", "Serve a live dashboard on this port of 127.0.0.1, or 0 for any, until interrupted"),
  undefined
)

/** Its address goes to standard error by default, since most examples keep standard output for lines of JSON. */
export const withDashboard =
  (port: number | undefined, print: (line: string) => void = console.error) =>
  <E extends { readonly message: string }, R>(
    program: Effect.Effect<unknown, E, R>
  ): Effect.Effect<unknown, E | DeploymentError, R> =>
    port === undefined
      ? program
      // A run without it need not load an HTTP server.
      : Effect.flatMap(Effect.promise(() => import("./dashboard.ts")), ({ serve }) => serve(program, port, print))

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
