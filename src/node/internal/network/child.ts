/** The main module of a child process. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { Worker } from "node:worker_threads"
import type { PeerError } from "../../../DataflowError.ts"
import { obey, type SupervisorPort } from "../../../internal/driver/thread/index.ts"
import type { Assignment } from "./local.ts"
import { follow } from "./member.ts"

export const main = ({ parent, settings }: Assignment, port: SupervisorPort): void => {
  new Worker(new URL("./lifeline.mjs", import.meta.url), { workerData: parent, execArgv: [] }).unref()
  // Ctrl-C reaches the whole process group, and it is for the parent to decide what it means.
  process.on("SIGINT", () => {})

  obey(settings.process * settings.threads, port, (supervisor) =>
    Effect.gen(function*() {
      const firstFailure = yield* Deferred.make<never, PeerError>()
      yield* Effect.forkChild(Deferred.into(supervisor.dismissed, firstFailure))
      yield* follow(
        settings,
        firstFailure,
        (port) => Effect.raceFirst(supervisor.announce(port), Deferred.await(firstFailure)),
        () => supervisor.report({ _tag: "Ready" })
      )
    }))
}
