/**
 * Carries a run's records to its sink. Records are taken from the outlet only under the lock, so when a checkpoint takes
 * the lock at a cut, every record from before the cut is either written or still in the outlet, and none is from after.
 */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import type { Sink } from "../../../Sink.ts"
import * as Wire from "../../../Wire.ts"
import type { Labelled } from "../../state/format.ts"
import { codecOf } from "../../value/codec.ts"
import type { Outlet } from "../outlet.ts"
import { attempt, labelled } from "./resume.ts"

export interface Output {
  /** Writes records as they come, until the run ends. */
  readonly pump: Effect.Effect<void, unknown>
  /**
   * Commits all that has arrived, once `store` has kept the sink's state. `onTaken` runs as soon as later records can
   * no longer be mistaken for part of it.
   */
  commit(
    onTaken: Effect.Effect<unknown, unknown>,
    store: (sink: Labelled | undefined) => Effect.Effect<unknown, unknown>
  ): Effect.Effect<unknown, unknown>
  readonly finish: Effect.Effect<void, unknown>
}

export const noOutput: Output = {
  pump: Effect.void,
  commit: (onTaken, store) => Effect.andThen(onTaken, store(undefined)),
  finish: Effect.void
}

/** Opens the sink, and repeats the commit of the checkpoint that the run resumes from. */
export const openOutput = (options: {
  readonly location: string
  readonly sink: Sink<unknown, unknown>
  readonly outlet: Outlet
  readonly saved: Labelled | undefined
  readonly epoch: number
}): Effect.Effect<Output, unknown, Scope.Scope> =>
  Effect.gen(function*() {
    const { epoch, location, outlet, saved, sink } = options
    const subject = `the state of the sink "${sink.name}"`
    const from = saved &&
      (yield* attempt(location, "Mismatch", subject, () => codecOf(sink.state).read(new Wire.Reader(saved.bytes))))
    const writer = yield* sink.open({ from, checkpointed: true, epoch })
    if (saved !== undefined) yield* writer.commit(from)
    yield* outlet.subscribe

    const lock = Semaphore.makeUnsafe(1)
    const writeAll = (batches: ReadonlyArray<ReadonlyArray<unknown>>): Effect.Effect<void, unknown> =>
      Effect.forEach(batches, (records) => writer.write(records), { discard: true })
    const { waiters } = outlet
    const pump = Effect.gen(function*() {
      while (waiters.outcome === undefined) {
        yield* waiters.until(outlet.hasRecords)
        yield* lock.withPermit(Effect.suspend(() => writeAll(outlet.takeRecords())))
      }
    })
    const commit: Output["commit"] = (onTaken, store) =>
      lock.withPermit(Effect.gen(function*() {
        const batches = outlet.takeRecords()
        yield* onTaken
        yield* writeAll(batches)
        const state = yield* writer.prepare
        yield* store(yield* attempt(location, "Unsupported", subject, () => labelled(sink.name, sink.state, state)))
        yield* writer.commit(state)
      }))
    return { pump, commit, finish: writer.finish }
  })
