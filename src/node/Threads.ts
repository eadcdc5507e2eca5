/** Runs dataflows on several threads of one process, which exchange bytes through shared memory. */
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { availableParallelism } from "node:os"
import type { DeploymentError, PeerError } from "../DataflowError.ts"
import * as Worker from "../Worker.ts"
import { entryUrl } from "./internal/threads/entry.ts"
import { openLinks } from "./internal/threads/link.ts"
import * as Check from "./internal/threads/options.ts"
import { allocateMesh, allReady, startThreads } from "./internal/threads/pool.ts"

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
}

/**
 * Makes the calling thread worker 0 and starts a thread for each other worker. The threads serve every job that runs
 * under the Layer, and are gone once it is released.
 */
export const layer = (options: Options): Layer.Layer<never, DeploymentError | PeerError> =>
  Worker.layerTransport(Effect.gen(function*() {
    const { entry, mesh, startMillis } = yield* Check.checked(() => {
      const cores = Math.min(availableParallelism(), Check.MAX_THREADS)
      const workers = Check.integer("workers", options.workers ?? cores, 1, Check.MAX_THREADS)
      return {
        entry: entryUrl(options.entry),
        startMillis: Check.startMillis(options.startTimeout),
        mesh: allocateMesh({ workers, first: 0, threads: workers, ringBytes: Check.ringBytes(options.ringBytes) })
      }
    })
    const fate = yield* Deferred.make<never, PeerError>()
    yield* allReady(yield* startThreads(mesh, 0, entry, fate), startMillis)
    return { index: 0, links: openLinks(mesh.local[0], Deferred.await(fate)) }
  }))
