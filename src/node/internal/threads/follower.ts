/** The main module of a worker's thread. */
import * as Effect from "effect/Effect"
import { workerData } from "node:worker_threads"
import * as Worker from "../../../Worker.ts"
import { loadEntry } from "./entry.ts"
import { openLinks } from "./link.ts"
import type { Assignment } from "./pool.ts"
import { obey } from "./subordinate.ts"

/** A worker that is told to stop does so by itself, unless it is still building its Layer. */
const PATIENCE_MILLIS = 100

export const main = (): void => {
  const { endpoints, entry, index }: Assignment = workerData.assignment
  obey(
    index,
    (supervisor) =>
      Effect.flatMap(Effect.raceFirst(loadEntry(entry, index), supervisor.dismissed), (loaded) => {
        supervisor.report({ _tag: "Ready" })
        // Only the main thread learns why a peer has gone, so it is left to tell, and to stop this thread.
        const serve = Worker.serve(loaded, { index, links: openLinks(endpoints, supervisor.dismissed) })
        return Effect.raceFirst(serve, Effect.andThen(supervisor.stopped, Effect.sleep(PATIENCE_MILLIS)))
      })
  )
}
