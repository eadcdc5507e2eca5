/** A deployment of child processes on loopback, each on a port of the system's choosing. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { fork } from "node:child_process"
import type { PeerError } from "../../../DataflowError.ts"
import type { Transport } from "../../../internal/engine/runtime/index.ts"
import { allReady, bootstrap, type Handle, inheritedFlags, launch, supervise } from "../threads/index.ts"
import { type Discover, join } from "./member.ts"
import type { Settings } from "./settings.ts"

/** What a child is told, in a message: anyone could read the secret in its arguments. */
export interface Assignment {
  readonly settings: Settings
  readonly parent: number
}

const child = (entry: string): Handle => {
  const first = bootstrap(launch(new URL("./child", import.meta.url), entry))
  const running = fork(new URL("./fork.mjs", import.meta.url), [first.href], {
    execArgv: inheritedFlags(),
    stdio: ["ignore", "inherit", "inherit", "ipc"]
  })
  // A process that could not be spawned never exits.
  running.once("error", () => running.pid === undefined && queueMicrotask(() => running.emit("exit", -1)))
  return {
    events: running,
    // A child that can no longer be told anything is noticed by its exit.
    post: (command) => void running.send(command, () => {}),
    kill: () => void running.kill("SIGKILL")
  }
}

/** Starts a child for every process but the first, and joins them as the leader. */
export const lead = Effect.fnUntraced(function*(
  settings: Settings
): Effect.fn.Return<Transport, PeerError, Scope.Scope> {
  const firstFailure = yield* Deferred.make<never, PeerError>()
  const scope = yield* Scope.fork(yield* Effect.scope, "parallel")
  const children = yield* Effect.forEach(
    Array.from({ length: settings.processes - 1 }, (_, i) => i + 1),
    (index) =>
      supervise(() => child(settings.entry), {
        name: `process ${index}`,
        worker: index * settings.threads,
        firstFailure,
        assignment: { settings: { ...settings, process: index }, parent: process.pid } satisfies Assignment
      })
  ).pipe(Scope.provide(scope))

  const discover: Discover = Effect.fnUntraced(function*(port) {
    const ports = [port, ...yield* Effect.forEach(children, (child) => child.port(settings.startMillis))]
    for (const child of children) child.connect(ports)
    return ports
  })
  const transport = yield* join(settings, firstFailure, discover)
  yield* allReady(children, settings.startMillis)
  return transport
})
