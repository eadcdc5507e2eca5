/** One process's part in a deployment, as its main thread sees it. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Scope from "effect/Scope"
import { PeerError } from "../../../DataflowError.ts"
import { openLinks, toPeerError } from "../../../internal/driver/thread/index.ts"
import type { Transport } from "../../../internal/engine/runtime/index.ts"
import * as Worker from "../../../Worker.ts"
import {
  allocateMesh,
  allReady,
  type FirstFailure,
  launch,
  loadEntry,
  spawn,
  startThreads,
  supervise,
  thread,
  within
} from "../threads/index.ts"
import type { Assignment } from "./relay.ts"
import type { Settings } from "./settings.ts"

/** Given the port that this process listens on, finds the ports of all. */
export type Discover = (port: number) => Effect.Effect<ReadonlyArray<number>, PeerError>

/** The ports are those in the settings. */
export const configured = (settings: Settings): Discover => () =>
  Effect.succeed(settings.addresses.map(({ port }) => port))

/** How long the network thread may take to start, however little time the peers are given. */
const RELAY_START_MILLIS = 60_000
const FLUSH_MILLIS = 1_000

/** Starts this process's threads and connects it to every other process. */
export const join = Effect.fnUntraced(function*(
  settings: Settings,
  firstFailure: FirstFailure,
  discover: Discover
): Effect.fn.Return<Transport, PeerError, Scope.Scope> {
  const { entry, process, processes, startMillis, threads } = settings
  const first = process * threads
  const mesh = allocateMesh({ workers: processes * threads, first, threads, ringBytes: undefined })
  const links = openLinks(mesh.local[0], Deferred.await(firstFailure))
  const followers = yield* startThreads(mesh, first, entry, firstFailure)

  let leads = false
  // Once the leader runs, its program's failures are its own business: it ends the others with a goodbye.
  const stopReason = (exit: Exit.Exit<unknown, unknown>): PeerError | undefined =>
    leads || Exit.isSuccess(exit) ? undefined : toPeerError(exit.cause, first)
  const assignment: Assignment = { settings, endpoints: mesh.remote }
  const relay = yield* supervise(
    () => thread(spawn(launch(new URL("./relay", import.meta.url), undefined))),
    { name: "its network thread", worker: first, firstFailure, assignment, stopReason }
  )
  const flushed = Effect.forEach(links, (link) => link?.flushed ?? Effect.void)
  yield* Effect.addFinalizer(() => within(flushed, FLUSH_MILLIS, Effect.void))
  yield* Effect.forkScoped(
    Effect.catch(Deferred.await(firstFailure), (error) => Effect.sync(() => relay.dismiss(error)))
  )

  const connected = relay.port(RELAY_START_MILLIS).pipe(
    Effect.flatMap(discover),
    // The network thread keeps this deadline, since it knows who is missing and why.
    Effect.flatMap((ports) => Effect.andThen(Effect.sync(() => relay.connect(ports)), relay.ready(Infinity)))
  )
  yield* Effect.all([connected, allReady(followers, startMillis)], { concurrency: "unbounded" })
  leads = process === 0
  return { index: first, links }
})

/** Runs the workers of a process other than the leader's, until the leader's goodbye. */
export const follow = Effect.fnUntraced(function*(
  settings: Settings,
  firstFailure: FirstFailure,
  discover: Discover,
  onReady: () => void
): Effect.fn.Return<void, PeerError, Scope.Scope> {
  const worker = settings.process * settings.threads
  const late = new PeerError({ worker, reason: `${settings.entry} did not load within ${settings.startMillis} ms` })
  const [transport, entry] = yield* Effect.all(
    [
      join(settings, firstFailure, discover),
      within(loadEntry(settings.entry, worker), settings.startMillis, Effect.fail(late))
    ],
    { concurrency: "unbounded" }
  )
  onReady()
  yield* Worker.serve(entry, transport)
}, Effect.scoped)
