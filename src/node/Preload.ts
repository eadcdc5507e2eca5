/**
 * Starts threads before the program itself has loaded. This module imports nothing of Effect, so a small first file can
 * call it and then `await import` the rest, and all the threads load side by side.
 *
 * @module
 */
import { isSubordinate } from "./internal/threads/bootstrap.ts"
import { addSpare, defaultWorkers, entryUrl, MAX_THREADS } from "./internal/threads/spawn.ts"

/**
 * Starts the threads that a `Threads.layer` with these options will need, which takes them over. It checks nothing, as
 * the Layer does that. Threads that nothing takes over do not keep the process alive.
 *
 * @example
 * ```ts
 * import * as Preload from "effect-dataflow/node/Preload"
 *
 * const options = { workers: 2, entry: new URL("./jobs.ts", import.meta.url) }
 * Preload.threads(options)
 *
 * const { Effect } = await import("effect")
 * const { Stream } = await import("effect-dataflow")
 * const { layer } = await import("effect-dataflow/node/Threads")
 * const { countWords } = await import("./jobs.ts")
 * console.log(await Stream.runCollect(countWords("to be")).pipe(Effect.provide(layer(options)), Effect.runPromise))
 * // => [ 2 ]
 * ```
 */
export const threads = (options: { readonly entry: URL | string; readonly workers?: number | undefined }): void => {
  const { entry, workers = defaultWorkers() } = options
  if (isSubordinate() || !(workers <= MAX_THREADS)) return
  for (let worker = 1; worker < workers; worker++) addSpare(entryUrl(entry))
}
