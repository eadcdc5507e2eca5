/** The one way in which a dataflow is run, finite or live, with or without checkpoints: by its participants' steps. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import { CheckpointError, GraphError } from "../../DataflowError.ts"
import { StateBudget, type Store } from "../state/index.ts"
import { type Checkpointing, CurrentCheckpointing } from "./checkpointing.ts"
import type { Description, Prepared } from "./dataflow.ts"
import { execute, type Execution } from "./execution.ts"
import { StallTime, watch } from "./explain.ts"
import { type Journal, openJournal } from "./journal.ts"
import type { Participant, Run, Steps } from "./participant.ts"
import { participantsOf } from "./participants.ts"
import { bringToRest } from "./rest.ts"

export interface Started {
  readonly execution: Execution
  /** Waits until the dataflow has ended and every participant has finished. */
  readonly await: Effect.Effect<void, unknown>
}

const inTurn = <A, B, R>(
  all: ReadonlyArray<A>,
  step: (each: A) => Effect.Effect<B, unknown, R> | undefined
): Effect.Effect<Array<B>, unknown, R> =>
  Effect.suspend(() => Effect.all(all.map(step).filter((effect) => effect !== undefined)))

/** Takes a checkpoint of a dataflow that is held at rest, or the last one of a dataflow that has drained. */
const checkpoint = Effect.fnUntraced(function*(
  { execution, journal }: Run,
  steps: ReadonlyArray<Steps>,
  last: boolean
): Effect.fn.Return<void, unknown> {
  yield* inTurn(steps, (each) => each.cut?.(last))
  if (!last) yield* execution.tellAll({ _tag: "Proceed" })
  const entries = yield* inTurn(steps, (each) => each.prepare)
  // A run has not finished well until every worker has let go of its operators.
  if (last) yield* Effect.andThen(execution.tellAll({ _tag: "Release" }), Deferred.await(execution.outcome))
  if (journal !== undefined) {
    const id = yield* journal.store(entries, last)
    yield* Effect.logDebug(`${execution.name} has stored checkpoint ${id} in ${journal.location}`)
  }
  yield* inTurn(steps, (each) => each.commit)
})

/** Takes checkpoints until the dataflow has drained. */
const periodically = Effect.fnUntraced(function*(
  run: Run,
  steps: ReadonlyArray<Steps>,
  { every, store, timeout }: Checkpointing
): Effect.fn.Return<void, unknown> {
  const { execution } = run
  const drained = Effect.as(Deferred.await(execution.drained), { _tag: "Drained" } as const)
  let skipped = 0
  while (true) {
    const next = Effect.andThen(Effect.sleep(every), bringToRest(execution, timeout))
    const stillness = yield* Effect.raceFirst(drained, next)
    if (stillness._tag === "Held") {
      skipped = 0
      yield* checkpoint(run, steps, false)
      continue
    }
    yield* execution.tellAll({ _tag: "Proceed" })
    if (stillness._tag === "Drained") return
    // A dataflow that never rests is reported ever more rarely: the first time, the second, the fourth and so on.
    if (!Number.isInteger(Math.log2(++skipped))) continue
    const times = skipped === 1 ? "" : ` ${skipped} times in a row`
    yield* Effect.logWarning(
      `${execution.name} goes on without a checkpoint in ${store.location}${times}, as ${stillness.reason}`
    )
  }
})

const runToEnd = Effect.fnUntraced(function*(
  run: Run,
  steps: ReadonlyArray<Steps>,
  checkpointing: Checkpointing | undefined
): Effect.fn.Return<void, unknown> {
  const work = [...steps.map((each) => each.work), checkpointing && periodically(run, steps, checkpointing)]
  yield* Effect.all(work.filter((effect) => effect !== undefined), { concurrency: "unbounded" })
  yield* Deferred.await(run.execution.drained)
  yield* checkpoint(run, steps, true)
  yield* inTurn(steps, (each) => each.finish)
})

/** The description that each Layer's store has served. A checkpoint tells jobs apart, but not two streams alike. */
const served: WeakMap<Store, Description> = new WeakMap()

/** Takes the location, unless the run could not be checkpointed there. */
const takeLocation = (
  { description, job }: Prepared,
  participants: ReadonlyArray<Participant>,
  { keep, store }: Checkpointing
): Effect.Effect<Journal, CheckpointError, Scope.Scope> => {
  const { location } = store
  const refusal = participants.map((each) => each.refusal?.()).find((reason) => reason !== undefined)
  if (refusal !== undefined) return Effect.fail(new CheckpointError({ location, kind: "Unsupported", reason: refusal }))
  if (job === undefined && !served.has(store)) served.set(store, description)
  if (job !== undefined || served.get(store) === description) return openJournal(store, keep)
  const reason = "this Layer has already run another stream; give each its own location, or use Job.make"
  return Effect.fail(new CheckpointError({ location, kind: "Mismatch", reason }))
}

const startUnder = Effect.fnUntraced(function*(
  prepared: Prepared,
  checkpointing: Checkpointing | undefined
): Effect.fn.Return<Started, unknown, Scope.Scope> {
  const participants = participantsOf(prepared, checkpointing)
  const journal = checkpointing && (yield* takeLocation(prepared, participants, checkpointing))
  if (prepared.roots.length === 0) {
    return yield* new GraphError({ operator: prepared.name, reason: "it has no inputs, outputs or probes" })
  }
  yield* inTurn(participants, (each) => each.open)
  const execution = yield* execute(prepared)
  const run: Run = { execution, journal }
  yield* inTurn(participants, (each) => each.check?.(run))
  const steps = yield* inTurn(participants, (each) => each.restore?.(run))

  if (journal?.latest !== undefined) {
    const { finished, id } = journal.latest
    const news = finished ? "has already finished, at" : "resumes from"
    yield* Effect.logInfo(`${execution.name} ${news} checkpoint ${id} in ${journal.location}`)
    if (finished) return { execution, await: Effect.asVoid(inTurn(steps, (each) => each.finish)) }
  }
  yield* execution.tellAll({ _tag: "Begin", stateBudget: yield* StateBudget, lingers: journal !== undefined })
  const stallTime = yield* StallTime
  if (stallTime !== undefined) yield* Effect.forkScoped(watch(execution, prepared.ends, stallTime))
  const fiber = yield* runToEnd(run, steps, checkpointing).pipe(
    Effect.onError((cause) => Deferred.failCause(execution.ended, cause)),
    Effect.forkScoped({ startImmediately: true, uninterruptible: false })
  )
  return { execution, await: Fiber.join(fiber) }
})

/** Starts a dataflow, which is dropped when the scope closes. The caller's signature gives its errors their type. */
export const start = (prepared: Prepared): Effect.Effect<Started, unknown, Scope.Scope> =>
  CurrentCheckpointing.use((checkpointing) =>
    // Dataflows that its operators or its sinks run are their own affair.
    Effect.provideService(startUnder(prepared, checkpointing), CurrentCheckpointing, undefined)
  )

/** Runs a dataflow to its end. */
export const run = (prepared: Prepared): Effect.Effect<void, unknown> =>
  Effect.scoped(Effect.flatMap(start(prepared), (started) => started.await))
