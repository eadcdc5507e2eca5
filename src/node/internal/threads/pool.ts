/** The workers of one process: its main thread, the threads that it starts, and the rings between them. */
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { PeerError } from "../../../DataflowError.ts"
import { allocateLink, type Assignment, type Endpoint, type Endpoints } from "../../../internal/driver/thread/index.ts"
import { threadFor } from "./spawn.ts"
import { type FirstFailure, type Subordinate, supervise, thread } from "./supervisor.ts"

export interface Layout {
  /** The number of workers in all processes. */
  readonly workers: number
  /** The index of the worker on this process's main thread. The other local ones follow it. */
  readonly first: number
  readonly threads: number
  readonly ringBytes: number | undefined
}

export interface Mesh {
  /** The endpoints of each local worker. */
  readonly local: ReadonlyArray<Endpoints>
  /** For each local worker, the far ends of its links to workers in other processes. */
  readonly remote: ReadonlyArray<Endpoints>
}

/** A worker's incoming rings share about 8 MiB, so that memory does not grow with the square of the workers. */
const defaultRingBytes = (workers: number): number => Math.min(2 ** 21, Math.max(2 ** 16, 2 ** 23 / workers))

export const allocateMesh = ({ first, ringBytes, threads, workers }: Layout): Mesh => {
  const table = (): Array<Array<Endpoint | undefined>> =>
    Array.from({ length: threads }, () => Array.from({ length: workers }, () => undefined))
  const local = table()
  const remote = table()
  for (let own = 0; own < threads; own++) {
    for (let peer = 0; peer < workers; peer++) {
      const isLocal = peer >= first && peer < first + threads
      if (isLocal && peer <= first + own) continue
      const [near, far] = allocateLink(ringBytes ?? defaultRingBytes(workers))
      local[own][peer] = near
      if (isLocal) local[peer - first][first + own] = far
      else remote[own][peer] = far
    }
  }
  return { local, remote }
}

/** Starts a thread for each local worker but the first, without waiting for any. They stop side by side too. */
export const startThreads = Effect.fnUntraced(function*(
  mesh: Mesh,
  first: number,
  entry: string,
  firstFailure: FirstFailure
): Effect.fn.Return<ReadonlyArray<Subordinate>, PeerError, Scope.Scope> {
  const scope = yield* Scope.fork(yield* Effect.scope, "parallel")
  return yield* Effect.forEach(mesh.local.slice(1), (endpoints, i) => {
    const assignment: Assignment = { index: first + 1 + i, endpoints }
    return supervise(
      () => thread(threadFor(entry)),
      { name: "its thread", worker: assignment.index, firstFailure, assignment }
    )
  }).pipe(Scope.provide(scope))
})

export const allReady = (subordinates: ReadonlyArray<Subordinate>, millis: number): Effect.Effect<void, PeerError> =>
  Effect.forEach(subordinates, (subordinate) => subordinate.ready(millis), { concurrency: "unbounded", discard: true })
