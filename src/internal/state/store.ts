/** Where checkpoints are kept. A store holds numbered byte strings, and knows nothing of what is in them. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { CheckpointError } from "../../DataflowError.ts"

/**
 * One run's hold on a location. Once a later lease on it has been acquired, `write` and `remove` change nothing and
 * fail as `Fenced`: the check and the change must be one atomic step.
 */
export interface Lease {
  /** Greater than that of every earlier lease on this location. */
  readonly epoch: number
  /** The numbers of all that is stored, in any order: checkpoints, and the segments that they share. */
  readonly list: Effect.Effect<ReadonlyArray<number>, CheckpointError>
  /** The bytes as they are. The caller checks them. */
  read(id: number): Effect.Effect<Uint8Array, CheckpointError>
  /** Stores all of the bytes durably under a number that is not in use, or nothing. */
  write(id: number, bytes: Uint8Array): Effect.Effect<void, CheckpointError>
  remove(id: number): Effect.Effect<void, CheckpointError>
}

/** A location for the checkpoints of one dataflow. */
export interface Store<R = never> {
  /** Names it in errors and logs. */
  readonly location: string
  /**
   * Takes the location until the scope closes. While another run is known to be alive there it fails as `Locked`,
   * unless the store is meant to take over. A run that was killed must not keep it.
   */
  readonly acquire: Effect.Effect<Lease, CheckpointError, R | Scope.Scope>
}

/** A new store in this process's memory, for tests and for retrying a run that has failed. */
export const memoryStore = (): Store => {
  const location = "memory"
  const stored = new Map<number, Uint8Array>()
  let epochs = 0
  let holder: number | undefined = undefined
  const fail = (kind: CheckpointError["kind"], reason: string): Effect.Effect<never, CheckpointError> =>
    Effect.fail(new CheckpointError({ location, kind, reason }))

  const lease = (epoch: number): Lease => {
    const fenced = (change: () => void): Effect.Effect<void, CheckpointError> =>
      Effect.suspend(() => epoch === epochs ? Effect.sync(change) : fail("Fenced", "another run has taken over"))
    return {
      epoch,
      list: Effect.sync(() => [...stored.keys()]),
      read: (id) =>
        Effect.suspend(() => {
          const bytes = stored.get(id)
          return bytes === undefined ? fail("Storage", `there is no checkpoint ${id}`) : Effect.succeed(bytes.slice())
        }),
      write: (id, bytes) => fenced(() => void stored.set(id, Uint8Array.from(bytes))),
      remove: (id) => fenced(() => void stored.delete(id))
    }
  }
  const take = Effect.suspend(() =>
    holder === undefined ? Effect.succeed(lease(holder = ++epochs)) : fail("Locked", "another run is using them")
  )
  return { location, acquire: Effect.acquireRelease(take, () => Effect.sync(() => holder = undefined)) }
}
