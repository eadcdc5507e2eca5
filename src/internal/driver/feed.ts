/** Feeding an open sink, on whichever worker it is. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import type { Writer } from "../../Sink.ts"
import { BatchSize, type Columns } from "../container/index.ts"
import { slotOf } from "../engine/runtime/index.ts"
import type { Outlet, Received } from "./outlet.ts"

/** A participant's steps, where `prepare` gives the sink's state. */
export interface Feed
  extends Readonly<Record<"work" | "cut" | "stop" | "commit" | "finish", Effect.Effect<void, unknown>>>
{
  readonly prepare: Effect.Effect<unknown, unknown>
}

/** Small batches of records that wait together are written together, since a write may cost much whatever its size. */
const joined = (batches: ReadonlyArray<Received>, batchSize: number): Array<Array<unknown> | Columns<unknown>> => {
  const writes: Array<Array<unknown> | Columns<unknown>> = []
  for (const { records, retained } of batches) {
    const last = writes.at(-1)
    if (retained !== undefined) writes.push(retained.columns)
    else if (!Array.isArray(last) || last.length >= batchSize) writes.push(records)
    else for (const record of records) last.push(record)
  }
  return writes
}

/**
 * Carries records from an outlet to a writer. A cut takes all that has arrived, and nothing more is taken until the
 * commit, so what is prepared is exactly what came before the cut.
 */
export const feed = Effect.fnUntraced(function*(
  outlet: Outlet,
  writer: Writer<unknown, unknown, unknown>
): Effect.fn.Return<Feed, never, Scope.Scope> {
  const [writing, flowing] = [Semaphore.makeUnsafe(1), Latch.makeUnsafe(true)]
  let beforeCut: Array<Received> = []
  const batchSize = yield* BatchSize
  let prepared: unknown = undefined
  let stops = false
  const clock = yield* Clock.Clock
  const now = (): number => Number(clock.monotonicTimeNanosUnsafe()) / 1e6
  let [held, heldSince] = [0, undefined as number | undefined]
  const heldMillis = outlet.heldMillis = () => held + (heldSince === undefined ? 0 : now() - heldSince)
  yield* outlet.attachSink(writer.writeColumns !== undefined)
  yield* Effect.addFinalizer(() => Effect.sync(() => outlet.done(beforeCut)))
  const slot = slotOf(outlet.context)
  const timed = <A>(step: () => Effect.Effect<A, unknown>): Effect.Effect<A, unknown> =>
    Effect.suspend(() => {
      slot.effects.start()
      return step()
    }).pipe(Effect.onExit((exit) => {
      slot.effects.stop()
      slot.effects.done++
      if (exit._tag === "Failure" && !Cause.hasInterruptsOnly(exit.cause)) slot.hasFailed = true
      return Effect.void
    }))
  const writeOne = (batch: ReadonlyArray<unknown> | Columns<unknown>): Effect.Effect<void, unknown> =>
    timed(() => Array.isArray(batch) ? writer.write(batch) : writer.writeColumns!(batch))
  const write = (take: () => ReadonlyArray<Received>): Effect.Effect<void, unknown> =>
    writing.withPermit(Effect.acquireUseRelease(
      Effect.sync(take),
      (batches) => Effect.forEach(joined(batches, batchSize), writeOne, { discard: true }),
      (batches) => Effect.sync(() => outlet.done(batches))
    ))
  return {
    work: Effect.gen(function*() {
      while (yield* outlet.awaitRecords) {
        yield* flowing.await
        yield* write(() => flowing.isOpen() ? outlet.take() : [])
      }
    }),
    cut: Effect.sync(() => {
      flowing.closeUnsafe()
      beforeCut = outlet.take()
    }),
    stop: Effect.sync(() => void (stops = true)),
    prepare: Effect.gen(function*() {
      yield* write(() => beforeCut.splice(0))
      heldSince = now()
      if (stops && writer.stop !== undefined) yield* writer.stop
      return prepared = yield* timed(() => writer.prepare)
    }),
    commit: Effect.gen(function*() {
      yield* timed(() => writer.commit(prepared))
      held = heldMillis()
      heldSince = undefined
      // A writer that has stopped may have closed its output.
      if (!stops) yield* flowing.open
    }),
    finish: timed(() => writer.finish)
  }
})
