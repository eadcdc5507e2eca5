/** Finding and loading the user's entry module. */
import * as Effect from "effect/Effect"
import { hasProperty } from "effect/Predicate"
import { pathToFileURL } from "node:url"
import { PeerError } from "../../../DataflowError.ts"
import * as Worker from "../../../Worker.ts"
import { messageOf } from "./messages.ts"

/** A path is relative to the working directory. */
export const entryUrl = (entry: URL | string): string =>
  typeof entry === "string" && !entry.startsWith("file:") ? pathToFileURL(entry).href : String(entry)

const adviceOn = (cause: unknown): string =>
  cause instanceof Error && "code" in cause && cause.code === "ERR_UNKNOWN_FILE_EXTENSION"
    ? " (this version of Node needs the tsx package to load TypeScript)"
    : ""

export const loadEntry = (url: string, worker: number): Effect.Effect<Worker.Entry, PeerError> =>
  Effect.tryPromise({
    try: (): Promise<{ readonly default?: unknown }> => import(/* @vite-ignore */ url),
    catch: (cause) =>
      new PeerError({ worker, reason: `could not load ${url}: ${messageOf(cause)}${adviceOn(cause)}`, cause })
  }).pipe(Effect.flatMap(({ default: exported }) => {
    // A module that was compiled to CommonJS has its default export one level down.
    const entry = hasProperty(exported, "default") ? exported.default : exported
    return Worker.isEntry(entry)
      ? Effect.succeed(entry)
      : Effect.fail(new PeerError({ worker, reason: `the default export of ${url} is not a Worker.entry(…)` }))
  }))
