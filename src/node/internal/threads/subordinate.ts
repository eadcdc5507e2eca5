/** The supervised side: runs a thread's or child process's work, reports on it, and exits when told to. */
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { parentPort } from "node:worker_threads"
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

/** A global, since an entry module may load a second copy of this library. */
const subordinate = Symbol.for("effect-dataflow/subordinate")

/** Whether this library started the current thread or process. */
export const isSubordinate = (): boolean => subordinate in globalThis

const report = (report: Report): void => {
  if (parentPort !== null) parentPort.postMessage(report)
  else if (process.connected) process.send?.(report, undefined, {}, () => {})
}

/**
 * Node holds a thread's output back until the main thread has taken the write before, and drops what is held when
 * the thread dies. A message that has been posted arrives whatever becomes of its sender.
 */
const forwardOutput = (stream: "stdout" | "stderr"): void => {
  process[stream]._writev = (writes, done) => {
    for (const { chunk, encoding } of writes) {
      report({ _tag: "Output", stream, chunk: new Uint8Array(Buffer.from(chunk, encoding)) })
    }
    done()
  }
}

const flushOutput = (stream: "stdout" | "stderr"): Effect.Effect<void> =>
  Effect.callback((resume) => void process[stream].write("", () => resume(Effect.void)))

/** The whole life of a subordinate. Defects are blamed on `worker`. */
export const obey = (worker: number, work: (supervisor: Supervisor) => Effect.Effect<void, PeerError>): void => {
  Object.assign(globalThis, { [subordinate]: true })
  const ports = Deferred.makeUnsafe<ReadonlyArray<number>>()
  const stop = Deferred.makeUnsafe<Failure | undefined>()
  const stopped = Deferred.await(stop)
  const commands: { on(event: "message", listener: (command: Command) => void): unknown } = parentPort ?? process
  commands.on("message", (command: Command) => {
    if (command._tag === "Connect") return void Deferred.doneUnsafe(ports, Effect.succeed(command.ports))
    report({ _tag: "Stopping" })
    Deferred.doneUnsafe(stop, Effect.succeed(command.failure))
  })
  if (parentPort !== null) {
    forwardOutput("stdout")
    forwardOutput("stderr")
  }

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
