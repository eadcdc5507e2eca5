/** The one way in which a dataflow is run, finite or live, with or without checkpoints: by its participants' steps. */
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import { CheckpointError, GraphError } from "../../DataflowError.ts"
import { StateBudget, type Store } from "../state/index.ts"
import { type Checkpointing, CurrentCheckpointing } from "./checkpointing.ts"
import { catchUp, periodically, release, stopWell, store, timeLimit } from "./checkpoints.ts"
import type { Description, Prepared } from "./dataflow.ts"
import { execute, type Execution } from "./execution.ts"
import { type Journal, openJournal } from "./journal.ts"
import { CurrentWatchdog, observe, type Sampler } from "./observe/sampler.ts"
import { inTurn, type Participant, type Run, type Steps } from "./participant.ts"
import { participantsOf } from "./participants.ts"
import { Requests } from "./requests.ts"
import { warnOfUnkept } from "./sinks.ts"
import { settingsOf, type WriteSettings } from "./writes.ts"

export interface Started {
  readonly execution: Execution
  readonly sampler: Sampler
  /** Waits until the dataflow has ended and every participant has finished, or until it has been suspended. */
  readonly await: Effect.Effect<void, unknown>
  /** Hears what `await` will give, before anyone who waits. It is not called for a run that had finished before. */
  onEnd(observer: (exit: Exit.Exit<void, unknown>) => void): void
  /** Takes a checkpoint, if the run has them, and waits until it is committed. */
  readonly checkpoint: Effect.Effect<void, unknown>
}

const KEEP_TIMEOUT = Duration.seconds(5)

const keeps = (steps: ReadonlyArray<Steps>): boolean => steps.some(({ keep }) => keep !== undefined)

/** Has a run without checkpoints take its `keep` steps before its workers go, unless it has ended or failed. */
const keepOutput = (
  { requests }: Run,
  fiber: Fiber.Fiber<void, unknown>,
  exit: Exit.Exit<unknown, unknown>
): Effect.Effect<void> => {
  if (fiber.pollUnsafe() !== undefined || (exit._tag === "Failure" && !Cause.hasInterruptsOnly(exit.cause))) {
    return Effect.void
  }
  requests.stop("interrupted")
  const late = warnOfUnkept(`its sinks took over ${Duration.format(KEEP_TIMEOUT)}`)
  return Effect.flatMap(
    Effect.raceFirst(Effect.as(Fiber.await(fiber), Effect.void), Effect.as(timeLimit(KEEP_TIMEOUT), late)),
    (then) => then
  )
}

/** `caughtUp` is for a dataflow with handles, which the program is given only then. */
const runToEnd = Effect.fnUntraced(function*(
  run: Run,
  steps: ReadonlyArray<Steps>,
  checkpointing: Checkpointing | undefined,
  caughtUp: Deferred.Deferred<void, unknown> | undefined
): Effect.fn.Return<void, unknown> {
  const { execution, requests } = run
  const work = Effect.forEach(steps, (each) => each.work ?? Effect.void, { concurrency: "unbounded", discard: true })
  if (checkpointing === undefined && keeps(steps)) {
    yield* Effect.raceFirst(Effect.andThen(work, Deferred.await(execution.drained)), requests.wanted.await)
    if (requests.last !== undefined) return yield* Effect.andThen(inTurn(steps, (each) => each.keep), Effect.interrupt)
  } else if (checkpointing === undefined) yield* work
  else {
    const worked = Deferred.makeUnsafe<void>()
    const steer = Effect.gen(function*() {
      if (caughtUp !== undefined) {
        yield* Effect.andThen(catchUp(run, steps, checkpointing), Deferred.done(caughtUp, Exit.void))
      }
      if (checkpointing.suspendsAtEnd) {
        const ends = execution.askAll(() => ({ _tag: "AwaitEnd" }))
        yield* Effect.forkChild(Effect.map(ends, () => requests.stop("suspended")))
      }
      const ending = yield* periodically(run, steps, checkpointing)
      return yield* Effect.as(ending === "Drained" ? Deferred.await(worked) : Effect.void, ending)
    })
    const working = work.pipe(Effect.andThen(Deferred.done(worked, Exit.void)), Effect.andThen(Effect.never))
    if ((yield* Effect.raceFirst(working, steer)) === "Stopped") return
  }
  yield* Deferred.await(execution.drained)
  yield* inTurn(steps, (each) => each.cut?.(true))
  yield* store(run, steps, true)
  yield* inTurn(steps, (each) => each.finish)
  if (run.needsWorkers) yield* release(run)
})

/** The description that each Layer's store has served. A checkpoint tells jobs apart, but not two streams alike. */
const served: WeakMap<Store, Description> = new WeakMap()

/** Takes the location, unless the run could not be checkpointed there. */
const takeLocation = (
  { description, job }: Prepared,
  participants: ReadonlyArray<Participant>,
  { keep, store }: Checkpointing,
  { requests }: Sampler
): Effect.Effect<Journal, CheckpointError, Scope.Scope> => {
  const { location } = store
  const refusal = participants.map((each) => each.refusal?.()).find((reason) => reason !== undefined)
  if (refusal !== undefined) return Effect.fail(new CheckpointError({ location, kind: "Unsupported", reason: refusal }))
  if (job === undefined && !served.has(store)) served.set(store, description)
  if (job !== undefined || served.get(store) === description) {
    return openJournal(requests?.watching(store) ?? store, keep)
  }
  const reason = "this Layer has already run another stream; give each its own location, or use Job.make"
  return Effect.fail(new CheckpointError({ location, kind: "Mismatch", reason }))
}

const startUnder = Effect.fnUntraced(function*(
  prepared: Prepared,
  checkpointing: Checkpointing | undefined,
  settings: WriteSettings,
  requests: Requests,
  sampler: Sampler
): Effect.fn.Return<Started, unknown, Scope.Scope> {
  const participants = participantsOf(prepared, checkpointing)
  const journal = checkpointing && (yield* takeLocation(prepared, participants, checkpointing, sampler))
  if (prepared.roots.length === 0) {
    return yield* new GraphError({ operator: prepared.name, reason: "it has no inputs, outputs or probes" })
  }
  yield* inTurn(participants, (each) => each.open)
  const execution = yield* execute(prepared, (execution) => sampler.follow(execution))
  const needsWorkers = participants.some((each) => each.needsWorkers)
  const run: Run = { execution, journal, needsWorkers, requests, sampler, settings }
  yield* inTurn(participants, (each) => each.check?.(run))
  const steps = yield* inTurn(participants, (each) => each.restore?.(run))

  if (journal?.latest !== undefined) {
    const { finished, id } = journal.latest
    sampler.checkpoints!.resumedFrom = id
    const news = finished ? "has already finished, at" : "resumes from"
    yield* Effect.logInfo(`${execution.name} ${news} checkpoint ${id} in ${journal.location}`)
    if (finished) {
      requests.end(Exit.void)
      sampler.end("finished")
      return {
        execution,
        sampler,
        await: Effect.asVoid(inTurn(steps, (each) => each.finish)),
        onEnd() {},
        checkpoint: Effect.void
      }
    }
  }
  yield* execution.tellAll({
    _tag: "Begin",
    stateBudget: yield* StateBudget,
    lingers: journal !== undefined || needsWorkers,
    suspendsAtEnd: checkpointing?.suspendsAtEnd === true
  })
  const watchdog = yield* CurrentWatchdog
  if (watchdog !== undefined) yield* Effect.forkScoped(watchdog.watch(sampler))
  const caughtUp = checkpointing && prepared.live ? Deferred.makeUnsafe<void, unknown>() : undefined
  const fiber = yield* runToEnd(run, steps, checkpointing, caughtUp).pipe(
    Effect.onError((cause) => Deferred.failCause(execution.ended, cause)),
    Effect.forkScoped({ startImmediately: true, uninterruptible: false })
  )
  fiber.addObserver((exit) => {
    if (exit._tag === "Failure") sampler.fail(exit.cause)
    else sampler.end(requests.last === undefined || Deferred.isDoneUnsafe(execution.drained) ? "finished" : "stopped")
  })
  const started: Started = {
    execution,
    sampler,
    await: Fiber.join(fiber),
    onEnd: (observer) => void fiber.addObserver(observer),
    checkpoint: Effect.void
  }
  if (keeps(steps)) yield* Effect.addFinalizer((exit) => keepOutput(run, fiber, exit))
  if (checkpointing === undefined) return started
  fiber.addObserver((exit) => {
    requests.end(exit)
    if (caughtUp !== undefined) Deferred.doneUnsafe(caughtUp, exit)
  })
  if (caughtUp !== undefined) yield* Deferred.await(caughtUp)
  // What was left out of the replay stays out, even if the next start is not told to skip it.
  if (steps.some((each) => each.hasSkipped)) yield* requests.checkpoint
  yield* Effect.addFinalizer(() => stopWell(run, fiber, checkpointing))
  return { ...started, checkpoint: requests.checkpoint }
})

/** Starts a dataflow, which is dropped when the scope closes. The caller's signature gives its errors their type. */
export const start = (
  prepared: Prepared,
  settings: WriteSettings = settingsOf({})
): Effect.Effect<Started, unknown, Scope.Scope> =>
  CurrentCheckpointing.use((checkpointing) => {
    const requests = new Requests()
    // Dataflows that its operators or its sinks run are their own affair.
    const started = observe(
      prepared,
      checkpointing,
      (sampler) => startUnder(prepared, checkpointing, settings, requests, sampler)
    ).pipe(Effect.provideService(CurrentCheckpointing, undefined))
    return checkpointing === undefined ? started : Effect.andThen(
      Effect.acquireRelease(
        Effect.sync(() => checkpointing.running.add(requests)),
        (running) => Effect.sync(() => running.delete(requests))
      ),
      Effect.onError(started, (cause) => Effect.sync(() => requests.end(Exit.failCause(cause))))
    )
  })

/** Runs a dataflow to its end. */
export const run = (prepared: Prepared): Effect.Effect<void, unknown> =>
  Effect.scoped(Effect.flatMap(start(prepared), (started) => started.await))
