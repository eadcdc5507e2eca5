/** Loading the user's entry module. */
import * as Effect from "effect/Effect"
import { hasProperty } from "effect/Predicate"
import { PeerError } from "../../../DataflowError.ts"
import { messageOf } from "../../../internal/driver/thread/index.ts"
import * as Worker from "../../../Worker.ts"

const adviceOn = (message: string): string =>
  message.startsWith("Unknown file extension") ? " (this version of Node needs the tsx package to load TypeScript)" : ""

/** Without a cause, the module has loaded but exports no entry. */
export const unloadable = (url: string, worker: number, cause: unknown): PeerError => {
  const reason = cause === undefined
    ? `the default export of ${url} is not a Worker.entry(…)`
    : `could not load ${url}: ${messageOf(cause)}${adviceOn(messageOf(cause))}`
  return new PeerError({ worker, reason, cause })
}

/** For the main thread of a process. Other threads load theirs as they start. */
export const loadEntry = (url: string, worker: number): Effect.Effect<Worker.Entry, PeerError> =>
  Effect.tryPromise({
    try: (): Promise<{ readonly default?: unknown }> => import(/* @vite-ignore */ url),
    catch: (cause) => unloadable(url, worker, cause)
  }).pipe(Effect.flatMap(({ default: exported }) => {
    // A module that was compiled to CommonJS has its default export one level down.
    const entry = hasProperty(exported, "default") ? exported.default : exported
    return Worker.isEntry(entry) ? Effect.succeed(entry) : Effect.fail(unloadable(url, worker, undefined))
  }))
