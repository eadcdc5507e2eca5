/** The supervised side: runs a thread's or child process's work, reports on it, and exits when told to. */
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { PeerError } from "../../../DataflowError.ts"
import { type Command, type Failure, type Report, toFailure, toPeerError } from "./messages.ts"

export interface Supervisor {
  report(report: Report): void
  /** Reports the port that this process listens on, and learns everyone's. */
  announce(port: number): Effect.Effect<ReadonlyArray<number>>
  /** Waits for the order to stop, which may come with a failure to pass on. */
  readonly stopped: Effect.Effect<Failure | undefined>
  /** Fails on the order to stop. */
  readonly dismissed: Effect.Effect<never, PeerError>
}

/** The connection to the supervisor, which the first module of a thread or process has set up. */
export interface SupervisorPort {
  report(report: Report): void
  listen(listener: (command: Command) => void): void
}

const flushOutput = (stream: "stdout" | "stderr"): Effect.Effect<void> =>
  Effect.callback((resume) => void process[stream].write("", () => resume(Effect.void)))

/** The whole life of a subordinate. Defects are blamed on `worker`. */
export const obey = (
  worker: number,
  { listen, report }: SupervisorPort,
  work: (supervisor: Supervisor) => Effect.Effect<void, PeerError>
): void => {
  const ports = Deferred.makeUnsafe<ReadonlyArray<number>>()
  const stop = Deferred.makeUnsafe<Failure | undefined>()
  const stopped = Deferred.await(stop)
  listen((command) => {
    if (command._tag === "Connect") Deferred.doneUnsafe(ports, Effect.succeed(command.ports))
    if (command._tag !== "Stop") return
    report({ _tag: "Stopping" })
    Deferred.doneUnsafe(stop, Effect.succeed(command.failure))
  })

  const supervisor: Supervisor = {
    report,
    announce: (port) => Effect.andThen(Effect.sync(() => report({ _tag: "Listening", port })), Deferred.await(ports)),
    stopped,
    dismissed: Effect.flatMap(stopped, () => Effect.fail(new PeerError({ worker, reason: "it was told to stop" })))
  }
  const complain = (cause: Cause.Cause<PeerError>): Effect.Effect<void> => {
    report({ _tag: "Failed", failure: toFailure(toPeerError(cause, worker)) })
    // A finalizer may die when there is no run left to fail.
    return Cause.hasDies(cause) ? Effect.logError(cause) : Effect.void
  }
  Effect.suspend(() => work(supervisor)).pipe(
    Effect.catchCause(complain),
    Effect.andThen(stopped),
    Effect.andThen(flushOutput("stdout")),
    Effect.andThen(flushOutput("stderr")),
    Effect.runFork
  ).addObserver(() => process.exit(0))
}
