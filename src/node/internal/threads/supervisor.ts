/** Watches a thread or child process from its start to its end, and sees to it that there is an end. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type * as Scope from "effect/Scope"
import type { EventEmitter } from "node:events"
import type { Worker } from "node:worker_threads"
import { PeerError } from "../../../DataflowError.ts"
import {
  type Command,
  fromCauses,
  fromFailure,
  messageOf,
  type Report,
  toFailure
} from "../../../internal/driver/thread/index.ts"
import { within } from "./deadline.ts"
import { unloadable } from "./entry.ts"

/** A subordinate that takes longer to acknowledge `Stop` is taken to be stuck in a loop. */
const ACKNOWLEDGE_MILLIS = 1_000
/** How long its finalizers may take. */
const FINALIZE_MILLIS = 10_000

/** The first failure in a process, which ends its part in the deployment. */
export type FirstFailure = Deferred.Deferred<never, PeerError>

/** What threads and child processes have in common. */
export interface Handle {
  /** Emits `message`, `error` and `exit`. */
  readonly events: EventEmitter
  post(command: Command): void
  kill(): void
}

export interface Supervision {
  /** How errors refer to it, such as "its thread". */
  readonly name: string
  /** The worker that errors blame. */
  readonly worker: number
  readonly firstFailure: FirstFailure
  /** What its main function is given. */
  readonly assignment: unknown
  /** What to tell it about why it is being stopped. */
  readonly stopReason?: (exit: Exit.Exit<unknown, unknown>) => PeerError | undefined
}

export class Subordinate {
  private readonly handle: Handle
  private readonly supervision: Supervision
  private readonly listening: Deferred.Deferred<number> = Deferred.makeUnsafe()
  private readonly started: Deferred.Deferred<void> = Deferred.makeUnsafe()
  private readonly acknowledged: Deferred.Deferred<void> = Deferred.makeUnsafe()
  private readonly exited: Deferred.Deferred<void> = Deferred.makeUnsafe()
  private stopping: boolean = false

  constructor(handle: Handle, supervision: Supervision) {
    this.handle = handle
    this.supervision = supervision
    handle.events.on("message", (report: Report) => this.hear(report))
    handle.events.on("error", (cause: unknown) => this.fail(this.error(`failed: ${messageOf(cause)}`, cause)))
    handle.events.on("exit", (code: number | null, signal?: string | null) => {
      this.fail(this.error(signal ? `was killed by ${signal}` : `exited with code ${code}`))
      Deferred.doneUnsafe(this.acknowledged, Effect.void)
      Deferred.doneUnsafe(this.exited, Effect.void)
    })
    handle.post({ _tag: "Assign", assignment: supervision.assignment })
  }

  /** The port that it listens on, once it does. */
  port(millis: number): Effect.Effect<number, PeerError> {
    return this.expect(this.listening, millis)
  }

  ready(millis: number): Effect.Effect<void, PeerError> {
    return this.expect(this.started, millis)
  }

  connect(ports: ReadonlyArray<number>): void {
    this.handle.post({ _tag: "Connect", ports })
  }

  /** Asks it to stop, without waiting. */
  dismiss(reason: PeerError | undefined): void {
    if (this.stopping) return
    this.stopping = true
    this.handle.post({ _tag: "Stop", failure: reason && toFailure(reason) })
  }

  /** Lets it run its finalizers if it still answers, and kills it if not. */
  stop(exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> {
    const exited = within(Deferred.await(this.exited), FINALIZE_MILLIS, Effect.sync(() => this.handle.kill()))
    return Effect.sync(() => this.dismiss(this.supervision.stopReason?.(exit))).pipe(
      Effect.andThen(
        within(Deferred.await(this.acknowledged), ACKNOWLEDGE_MILLIS, Effect.sync(() => this.handle.kill()))
      ),
      Effect.andThen(exited),
      Effect.andThen(
        within(Deferred.await(this.exited), FINALIZE_MILLIS, Effect.logWarning(this.error("cannot be stopped").message))
      )
    )
  }

  private expect<A>(event: Deferred.Deferred<A>, millis: number): Effect.Effect<A, PeerError> {
    return within(
      Effect.raceFirst(Deferred.await(this.supervision.firstFailure), Deferred.await(event)),
      millis,
      Effect.suspend(() => Effect.fail(this.error(`did not start within ${millis} ms`)))
    )
  }

  private hear(report: Report): void {
    switch (report._tag) {
      case "Listening":
        return void Deferred.doneUnsafe(this.listening, Effect.succeed(report.port))
      case "Ready":
        return void Deferred.doneUnsafe(this.started, Effect.void)
      case "Output":
        return void process[report.stream].write(report.chunk)
      case "Failed":
        return this.fail(fromFailure(report.failure))
      case "Unloadable":
        return this.fail(unloadable(report.module, this.supervision.worker, fromCauses(report.causes)))
      case "Stopping":
        return void Deferred.doneUnsafe(this.acknowledged, Effect.void)
    }
  }

  private error(what: string, cause?: unknown): PeerError {
    return new PeerError({ worker: this.supervision.worker, reason: `${this.supervision.name} ${what}`, cause })
  }

  private fail(error: PeerError): void {
    if (!this.stopping) Deferred.doneUnsafe(this.supervision.firstFailure, Effect.fail(error))
  }
}

/** Starts a subordinate without waiting for it, and stops it with the scope. */
export const supervise = (
  start: () => Handle,
  supervision: Supervision
): Effect.Effect<Subordinate, PeerError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.try({
      try: () => new Subordinate(start(), supervision),
      catch: (cause) =>
        new PeerError({
          worker: supervision.worker,
          reason: `${supervision.name} could not be started: ${messageOf(cause)}`,
          cause
        })
    }),
    (subordinate, exit) => subordinate.stop(exit)
  )

export const thread = (worker: Worker): Handle => ({
  events: worker,
  post: (command) => worker.postMessage(command),
  kill: () => void worker.terminate()
})
