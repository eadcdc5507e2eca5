/** Where checkpoints are kept. A store holds numbered byte strings, and knows nothing of what is in them. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { CheckpointError } from "../../DataflowError.ts"
import { concat } from "../value/index.ts"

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
  /** Without one, a dataflow that has inputs is refused. */
  readonly log?: Log | undefined
}

/**
 * What is sent to a dataflow's inputs, in numbered parts that only grow. One `append` runs at a time, beside any other
 * call. Once a later lease has been acquired, `append` and `remove` fail as `Fenced`.
 */
export interface Log {
  /** The numbers of its parts, in any order. */
  readonly list: Effect.Effect<ReadonlyArray<number>, CheckpointError>
  /** A part's bytes, which no crash can take back afterwards. Zeros may follow them. The caller checks them. */
  read(part: number): Effect.Effect<Uint8Array, CheckpointError>
  /**
   * Adds bytes at the end of the part that this lease began last, or with an `offset` of 0 begins one. Once it succeeds
   * they are durable, and every later lease reads them. Until then a crash may keep any of them.
   */
  append(part: number, offset: number, bytes: Uint8Array): Effect.Effect<void, CheckpointError>
  remove(part: number): Effect.Effect<void, CheckpointError>
}

/** What a location holds, for reading only. A run may add and remove things meanwhile. */
export interface Contents extends Pick<Lease, "list" | "read"> {
  readonly log?: Pick<Log, "list" | "read"> | undefined
}

/** The `kind` of the states in a manifest that belong to the log, and to no operator. */
export const logKind = "log"

/** A location for the checkpoints of one dataflow. */
export interface Store<R = never> {
  /** Names it in errors and logs. */
  readonly location: string
  /**
   * Takes the location until the scope closes. While another run is known to be alive there it fails as `Locked`,
   * unless the store is meant to take over. A run that was killed must not keep it.
   */
  readonly acquire: Effect.Effect<Lease, CheckpointError, R | Scope.Scope>
  /**
   * Looks at the location without taking it, making it or changing anything in it. `Checkpoint.inspect` needs this. A
   * store that wraps another's lease, as to encrypt it, must wrap this too.
   */
  readonly peek?: Effect.Effect<Contents, CheckpointError, R | Scope.Scope> | undefined
}

/** A new store in this process's memory, for tests and for retrying a run that has failed. */
export const memoryStore = (): Store => {
  const location = "memory"
  const stored = new Map<number, Uint8Array>()
  const parts = new Map<number, Array<Uint8Array>>()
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
      remove: (id) => fenced(() => void stored.delete(id)),
      log: {
        list: Effect.sync(() => [...parts.keys()]),
        read: (part) => Effect.sync(() => new Uint8Array(concat(parts.get(part) ?? []))),
        append: (part, offset, bytes) =>
          fenced(() => void (offset === 0 ? parts.set(part, []) : parts).get(part)!.push(Uint8Array.from(bytes))),
        remove: (part) => fenced(() => void parts.delete(part))
      }
    }
  }
  const take = Effect.suspend(() =>
    holder === undefined ? Effect.succeed(lease(holder = ++epochs)) : fail("Locked", "another run is using them")
  )
  return {
    location,
    acquire: Effect.acquireRelease(take, () => Effect.sync(() => holder = undefined)),
    // No lease has this epoch, so it can change nothing.
    peek: Effect.sync(() => lease(-1))
  }
}
