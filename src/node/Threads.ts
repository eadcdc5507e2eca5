/**
 * Runs dataflows on several threads of one process, which exchange bytes through shared memory.
 *
 * @module
 */
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import type { DeploymentError, PeerError } from "../DataflowError.ts"
import { openLinks } from "../internal/driver/thread/index.ts"
import { CurrentWorkers, linkedWorkers } from "../internal/engine/runtime/index.ts"
import * as Check from "./internal/threads/options.ts"
import { allocateMesh, allReady, startThreads } from "./internal/threads/pool.ts"
import { defaultWorkers, entryUrl, MAX_THREADS } from "./internal/threads/spawn.ts"

/** How many threads to run, and what they start from. */
export interface Options {
  /** The module whose default export is a `Worker.entry`: a URL, or a path from the working directory. */
  readonly entry: URL | string
  /** The number of workers, counting the calling thread, up to 256. By default, one per core. */
  readonly workers?: number | undefined
  /** The size of the buffer from each worker to each other. Larger batches still get through, in pieces. */
  readonly ringBytes?: number | undefined
  /** How long a thread may take to load the entry module. One minute by default. */
  readonly startTimeout?: Duration.Input | undefined
  /** Makes building the Layer wait until every thread has loaded, so that one that cannot fails it there and then. */
  readonly awaitReady?: boolean | undefined
}

/**
 * Makes the calling thread worker 0 and starts a thread for each other worker. The threads serve every job that runs
 * under the Layer, and are gone once it is released. Worker 0 begins while they load. One that cannot load fails the
 * runs under the Layer, or the release of a Layer that has run nothing. `Worker.entry` has the example's `jobs.ts`.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Arrow from "effect-dataflow/Arrow"
 * import * as Threads from "effect-dataflow/node/Threads"
 * import { countWords } from "./jobs.ts"
 *
 * const threads = Threads.layer({ workers: 2, entry: new URL("./jobs.ts", import.meta.url) })
 * const counts = Stream.runCollect(countWords("to be")).pipe(Effect.provide([threads, Arrow.layer]))
 * console.log(await Effect.runPromise(counts)) // => [ 2 ]
 * ```
 */
export const layer = (options: Options): Layer.Layer<never, DeploymentError | PeerError> =>
  Layer.effect(
    CurrentWorkers,
    Effect.gen(function*() {
      const { entry, mesh, startMillis } = yield* Check.checked(() => {
        const workers = Check.integer("workers", options.workers ?? defaultWorkers(), 1, MAX_THREADS)
        return {
          entry: entryUrl(options.entry),
          startMillis: Check.startMillis(options.startTimeout),
          mesh: allocateMesh({ workers, first: 0, threads: workers, ringBytes: Check.ringBytes(options.ringBytes) })
        }
      })
      const firstFailure = yield* Deferred.make<never, PeerError>()
      const threads = yield* startThreads(mesh, 0, entry, firstFailure)
      const ready = yield* allReady(threads, startMillis).pipe(
        Effect.tapError((error) => Deferred.fail(firstFailure, error)),
        Effect.forkScoped({ uninterruptible: false })
      )
      if (options.awaitReady) yield* Fiber.join(ready)
      const group = yield* linkedWorkers({ index: 0, links: openLinks(mesh.local[0], Deferred.await(firstFailure)) })
      // A finalizer has no type for its errors, but the Layer's covers this one.
      yield* Effect.addFinalizer((exit) =>
        exit._tag === "Success" && !group.hasBeenUsed
          ? Effect.interruptible(Fiber.join(ready)) as Effect.Effect<void>
          : Effect.void
      )
      return group
    })
  )
