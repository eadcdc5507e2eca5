/**
 * The life of a worker's thread once its entry module has loaded. Every `Worker.entry` carries this, so a thread needs
 * no file but that module, which may be a bundle.
 */
import * as Effect from "effect/Effect"
import type { PeerError } from "../../../DataflowError.ts"
import type { Transport } from "../../engine/runtime/index.ts"
import { type Endpoints, openLinks } from "./link.ts"
import { obey, type SupervisorPort } from "./subordinate.ts"

/** What a worker's thread is told. */
export interface Assignment {
  readonly index: number
  readonly endpoints: Endpoints
}

/** A worker that is told to stop does so by itself, unless it is still building its Layer. */
const PATIENCE_MILLIS = 100

export const serveThread = (
  serve: (transport: Transport) => Effect.Effect<void, PeerError>,
  { endpoints, index }: Assignment,
  port: SupervisorPort
): void =>
  obey(index, port, (supervisor) => {
    supervisor.report({ _tag: "Ready" })
    // Only the main thread learns why a peer has gone, so it is left to tell, and to stop this thread.
    const serving = serve({ index, links: openLinks(endpoints, supervisor.dismissed) })
    return Effect.raceFirst(serving, Effect.andThen(supervisor.stopped, Effect.sleep(PATIENCE_MILLIS)))
  })
