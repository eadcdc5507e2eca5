/**
 * Checkpoints in a directory, which needs no server.
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { resolve } from "node:path"
import * as Checkpoint from "../Checkpoint.ts"
import { CheckpointError } from "../DataflowError.ts"
import { isSegment } from "../internal/state/index.ts"
import { take, Tenancy } from "./internal/checkpoint/directory.ts"
import { LogFiles } from "./internal/checkpoint/log.ts"
import { heartbeatMillis } from "./internal/checkpoint/owner.ts"

const storageError = (location: string, action: string, cause: unknown): CheckpointError => {
  const reason = `${action} failed: ${cause instanceof Error ? cause.message : String(cause)}`
  return new CheckpointError({ location, kind: "Storage", reason, cause })
}

const nameOf = (id: number): string => `${isSegment(id) ? "segment" : "checkpoint"} ${id}`

const leaseOf = (location: string, tenancy: Tenancy, log: LogFiles): Checkpoint.Lease => {
  const fenced = new CheckpointError({
    location,
    kind: "Fenced",
    reason: "another run has taken over, or the directory was removed"
  })
  // Uninterruptible, so that the directory is never given up in the middle of a change.
  const attempt = <A>(action: string, run: () => Promise<A>): Effect.Effect<A, CheckpointError> =>
    Effect.tryPromise({ try: run, catch: (cause) => storageError(location, action, cause) }).pipe(
      Effect.catch((error) =>
        Effect.flatMap(Effect.promise(() => tenancy.isLost()), (lost) => Effect.fail(lost ? fenced : error))
      ),
      Effect.uninterruptible
    )
  return {
    epoch: tenancy.epoch,
    list: attempt("listing them", () => tenancy.list()),
    read: (id) => attempt(`reading ${nameOf(id)}`, () => tenancy.read(id)),
    write: (id, bytes) => attempt(`writing ${nameOf(id)}`, () => tenancy.write(id, bytes)),
    remove: (id) => attempt(`removing ${nameOf(id)}`, () => tenancy.remove(id)),
    log: {
      list: attempt("listing the log", () => log.list()),
      read: (part) => attempt(`reading part ${part} of the log`, () => log.read(part)),
      append: (part, offset, bytes) => attempt("writing to the log", () => log.append(part, offset, bytes)),
      remove: (part) => attempt(`removing part ${part} of the log`, () => log.remove(part))
    }
  }
}

/** It has only the reading half of a tenancy that was never taken. */
const contentsOf = (location: string): Checkpoint.Contents => {
  const files = new Tenancy(resolve(location), 0)
  const log = new LogFiles(files)
  const attempt = <A>(action: string, run: () => Promise<A>): Effect.Effect<A, CheckpointError> =>
    Effect.tryPromise({ try: run, catch: (cause) => storageError(location, action, cause) })
  return {
    list: attempt("listing them", () => files.list()),
    read: (id) => attempt(`reading ${nameOf(id)}`, () => files.read(id)),
    log: {
      list: attempt("listing the log", () => log.list()),
      read: (part) => attempt(`reading part ${part} of the log`, () => log.peek(part))
    }
  }
}

/**
 * A store in a directory, which is made if need be. One run uses it at a time. A run that was killed gives way at once on
 * the same machine, and after five seconds of silence from another machine or container.
 */
export const store = (location: string): Checkpoint.Store => ({
  location,
  peek: Effect.sync(() => contentsOf(location)),
  acquire: Effect.gen(function*() {
    const taking = Effect.tryPromise({
      try: () => take(resolve(location)),
      catch: (cause) => storageError(location, "opening the directory", cause)
    })
    const taken = yield* Effect.acquireRelease(
      taking,
      (taken) => taken instanceof Tenancy ? Effect.ignore(Effect.tryPromise(() => taken.release())) : Effect.void
    )
    if (!(taken instanceof Tenancy)) {
      const reason = `another run is using them: process ${taken.pid} on ${taken.host}`
      return yield* new CheckpointError({ location, kind: "Locked", reason })
    }
    // Other processes watch by the real clock, whatever this one's Clock says. A missed beat at worst ends in fencing.
    yield* Effect.acquireRelease(
      Effect.sync(() => setInterval(() => void taken.beat().catch(() => {}), heartbeatMillis).unref()),
      (timer) => Effect.sync(() => clearInterval(timer))
    )
    const log = new LogFiles(taken)
    yield* Effect.addFinalizer(() => Effect.ignore(Effect.tryPromise(() => log.close())))
    return leaseOf(location, taken, log)
  })
})

/**
 * `Checkpoint.layer` with a directory as its store.
 *
 * @example
 * ```ts
 * import { Effect, Logger, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
 *
 * const job = Stream.fromIterable(["once"], { schema: Schema.String }).pipe(
 *   Stream.inspect((word) => console.log(word)),
 *   Stream.runDrain,
 *   Effect.provide([CheckpointDirectory.layer("checkpoints", { every: "5 seconds" }), Logger.layer([])])
 * )
 * await Effect.runPromise(job) // => once
 * await Effect.runPromise(job) // It has finished, so this prints nothing.
 * ```
 */
export const layer = (directory: string, options?: Checkpoint.Options): Layer.Layer<never> =>
  Checkpoint.layer(store(directory), options)
