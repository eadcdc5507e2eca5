/** When checkpoints are taken, and the order of the participants' steps in each. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import { CheckpointError } from "../../DataflowError.ts"
import type { Checkpointing } from "./checkpointing.ts"
import { messageOf } from "./journal.ts"
import { inTurn, type Run, type Steps } from "./participant.ts"
import { bringToRest, type Stillness } from "./rest.ts"

/** A run has not finished well until every worker has let go of its operators. */
export const release = ({ execution }: Run): Effect.Effect<void, unknown> =>
  Effect.andThen(execution.tellAll({ _tag: "Release" }), Deferred.await(execution.outcome))

/** Stores what has been cut. After the `last` cut, the run has finished. */
export const store = Effect.fnUntraced(function*(
  run: Run,
  steps: ReadonlyArray<Steps>,
  last: boolean
): Effect.fn.Return<void, unknown> {
  const { execution, journal, needsWorkers, sampler } = run
  const at = sampler.now()
  if (last) sampler.beginCheckpoint()
  const entries = yield* inTurn(steps, (each) => each.prepare)
  if (last && !needsWorkers) yield* release(run)
  if (journal === undefined) return yield* Effect.asVoid(inTurn(steps, (each) => each.commit))
  const stored = yield* journal.store(entries, last)
  yield* Effect.logDebug(`${execution.name} has stored checkpoint ${stored.id} in ${journal.location}`)
  yield* inTurn(steps, (each) => each.commit)
  sampler.checkpointed({ ...stored, at })
}, (stored, { sampler }) => Effect.tapError(stored, (error) => Effect.sync(() => sampler.missed(error))))

const drainedOf = ({ execution }: Run): Effect.Effect<Stillness, unknown> =>
  Effect.as(Deferred.await(execution.drained), { _tag: "Drained" })

/** The participants stay paused until the scope closes. */
const rest = (
  run: Run,
  steps: ReadonlyArray<Steps>,
  { timeout }: Checkpointing
): Effect.Effect<Stillness, unknown, Scope.Scope> =>
  Effect.raceFirst(drainedOf(run), bringToRest(run.execution, timeout, inTurn(steps, (each) => each.pause)))

/** Cuts if the dataflow comes to rest. After a cut that it stops at, its operators stay held, so nothing is done twice. */
const cut = Effect.fnUntraced(function*(
  run: Run,
  steps: ReadonlyArray<Steps>,
  checkpointing: Checkpointing
): Effect.fn.Return<Stillness | { readonly _tag: "Stopped" }, unknown, Scope.Scope> {
  const { execution, requests, sampler } = run
  sampler.beginCheckpoint()
  const stillness = yield* rest(run, steps, checkpointing)
  if (stillness._tag !== "Drained") requests.take()
  const stops = stillness._tag === "Held" && requests.last !== undefined
  if (stillness._tag === "Held") yield* inTurn(steps, (each) => each.cut?.(false))
  if (stops) return yield* Effect.as(inTurn(steps, (each) => each.stop), { _tag: "Stopped" } as const)
  yield* execution.tellAll({ _tag: "Proceed" })
  return stillness
}, Effect.scoped)

/** Takes checkpoints until the dataflow has drained, or has stopped at one. */
export const periodically = Effect.fnUntraced(function*(
  run: Run,
  steps: ReadonlyArray<Steps>,
  checkpointing: Checkpointing
): Effect.fn.Return<"Drained" | "Stopped", unknown> {
  const { execution: { name }, requests } = run
  const { every, store: { location } } = checkpointing
  let skipped = 0
  while (true) {
    const due = Effect.as(Effect.raceFirst(requests.wanted.await, Effect.sleep(every)), undefined)
    const outcome = (yield* Effect.raceFirst(drainedOf(run), due)) ?? (yield* cut(run, steps, checkpointing))
    if (outcome._tag === "Drained") return "Drained"
    if (outcome._tag !== "Restless") {
      yield* store(run, steps, false)
      requests.answer(Exit.void)
      if (outcome._tag === "Stopped") return "Stopped"
      skipped = 0
      continue
    }
    const error = new CheckpointError({ location, kind: "Unsupported", reason: `none was taken, as ${outcome.reason}` })
    run.sampler.missed(error.reason)
    requests.answer(Exit.fail(error))
    if (requests.last === "suspended") return yield* error
    if (requests.last === "interrupted") {
      return yield* Effect.as(warnOfNoLast(name, location, outcome.reason), "Stopped" as const)
    }
    // A dataflow that never rests is reported ever more rarely: the first time, the second, the fourth and so on.
    if (!Number.isInteger(Math.log2(++skipped))) continue
    const times = skipped === 1 ? "" : ` ${skipped} times in a row`
    yield* Effect.logWarning(`${name} goes on without a checkpoint in ${location}${times}, as ${outcome.reason}`)
  }
})

/**
 * Replays, and waits until that and all that was restored has gone through the dataflow, for as long as a checkpoint
 * would. A run that starts from nothing does not wait.
 */
export const catchUp = Effect.fnUntraced(function*(
  run: Run,
  steps: ReadonlyArray<Steps>,
  checkpointing: Checkpointing
): Effect.fn.Return<void, unknown> {
  const replayed = yield* inTurn(steps, (each) => each.replay)
  if (run.journal?.latest === undefined && !replayed.includes(true)) return
  yield* Effect.scoped(Effect.andThen(rest(run, steps, checkpointing), run.execution.tellAll({ _tag: "Proceed" })))
})

const warnOfNoLast = (name: string, location: string, reason: string): Effect.Effect<void> =>
  Effect.logWarning(`${name} stops without a last checkpoint in ${location}, as ${reason}`)

/** It holds by the real clock too, since a test's Clock stands still while its scope closes. */
export const timeLimit = (duration: Duration.Duration): Effect.Effect<void> => {
  const sleep = Effect.sleep(duration)
  return Effect.raceFirst(sleep, Effect.provideService(sleep, Clock.Clock, Context.get(Context.empty(), Clock.Clock)))
}

/** Has the fiber that runs the dataflow take one more checkpoint and end, unless it has ended or that takes too long. */
export const stopWell = (
  { execution: { name }, requests }: Run,
  fiber: Fiber.Fiber<void, unknown>,
  { stopTimeout, store: { location } }: Checkpointing
): Effect.Effect<void> =>
  Effect.suspend(() => {
    if (Duration.isZero(stopTimeout) || fiber.pollUnsafe() !== undefined) return Effect.void
    requests.stop("interrupted")
    const ended = Effect.map(
      Fiber.await(fiber),
      (exit) => exit._tag === "Success" ? undefined : `it failed: ${messageOf(Cause.squash(exit.cause))}`
    )
    const late = Effect.as(timeLimit(stopTimeout), `it was not stored within ${Duration.format(stopTimeout)}`)
    return Effect.flatMap(
      Effect.raceFirst(ended, late),
      (reason) => reason === undefined ? Effect.void : warnOfNoLast(name, location, reason)
    )
  })
