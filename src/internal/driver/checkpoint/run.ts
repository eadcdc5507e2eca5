/** A run under checkpoints: it resumes from the last one, takes more as it goes, and ends with one that says so. */
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { CheckpointError } from "../../../DataflowError.ts"
import type { Sink } from "../../../Sink.ts"
import type { AnyStream } from "../../engine/graph/stream.ts"
import type { Execution } from "../../engine/runtime/execution.ts"
import type { Part } from "../../engine/runtime/states.ts"
import type { Labelled } from "../../state/format.ts"
import { appender, find, type Found } from "../../state/history.ts"
import type { Store } from "../../state/store.ts"
import { jobCalls } from "../dataflow.ts"
import { CurrentRecovery, type Recovery } from "../recovery.ts"
import { start } from "../start.ts"
import { askAll, cut, proceed } from "./coordinator.ts"
import { noOutput, openOutput, type Output } from "./output.ts"
import { attempt, checkIdentity, checkSink, declared, labelled, shares } from "./resume.ts"

export interface Settings {
  readonly store: Store
  readonly every: Duration.Duration
  readonly timeout: Duration.Duration
  readonly keep: number
}

/** Stores the workers' parts with a sink's state. No workers stands for a run that has finished. */
type Save = (
  parts: ReadonlyArray<ReadonlyArray<Part>>
) => (sink: Labelled | undefined) => Effect.Effect<unknown, CheckpointError>

/** Takes checkpoints until the run ends, and fails if it does. */
const periodically = (
  { every, store, timeout }: Settings,
  execution: Execution,
  output: Output,
  save: Save
): Effect.Effect<void, unknown> =>
  Effect.gen(function*() {
    const outcome = Deferred.await(execution.outcome)
    let skipped = 0
    while (yield* Effect.raceFirst(Effect.as(outcome, false), Effect.as(Effect.sleep(every), true))) {
      const result = yield* cut(execution, timeout)
      if (result._tag === "Ended") return yield* Effect.andThen(proceed(execution), outcome)
      if (result._tag === "Saved") {
        skipped = 0
        yield* output.commit(proceed(execution), save(result.parts))
        continue
      }
      yield* proceed(execution)
      // A dataflow that never rests is reported ever more rarely: the first time, the second, the fourth and so on.
      if (!Number.isInteger(Math.log2(++skipped))) continue
      const times = skipped === 1 ? "" : ` ${skipped} times in a row`
      yield* Effect.logWarning(
        `${execution.name} goes on without a checkpoint in ${store.location}${times}, as ${result.reason}`
      )
    }
  })

const checkFallback = (
  location: string,
  { damaged }: Found,
  sink: Sink<unknown, unknown> | undefined
): Effect.Effect<void, CheckpointError> => {
  if (damaged.length === 0 || sink === undefined || sink.rewinds) return Effect.void
  const reason = `checkpoint ${damaged[0]} is damaged, and the sink "${sink.name}" cannot take back what it committed `
    + "with it; delete the damaged checkpoint to resume from an earlier one, which may repeat output"
  return Effect.fail(new CheckpointError({ location, kind: "Damaged", reason }))
}

const run = (
  settings: Settings,
  stream: AnyStream,
  sink: Sink<unknown, unknown> | undefined
): Effect.Effect<void, unknown, Scope.Scope> =>
  Effect.gen(function*() {
    const { location } = settings.store
    const call = jobCalls.get(stream)
    const job = call &&
      (yield* attempt(
        location,
        "Unsupported",
        `the arguments of the job "${call.name}"`,
        () => labelled(call.name, call.argsSchema, call.args)
      ))
    if (sink !== undefined) yield* checkSink(location, sink)
    const lease = yield* settings.store.acquire
    const found = yield* find(lease, location)
    const { latest } = found

    // Everything that can be refused is, before the sink is opened or any operator runs.
    const { execution, outputs } = yield* start(stream, sink === undefined ? "probe" : "output", true)
    const states = yield* declared(location, execution)
    if (latest !== undefined) yield* checkIdentity(location, latest, { job: call, sink, states })
    yield* checkFallback(location, found, sink)
    const share = latest?.finished === false ? yield* shares(location, latest, execution, states) : undefined

    const output = sink === undefined
      ? noOutput
      : yield* openOutput({ location, sink, outlet: outputs.output, saved: latest?.sink, epoch: lease.epoch })
    if (latest?.finished) {
      yield* Effect.logInfo(`${execution.name} has already finished, at checkpoint ${latest.id} in ${location}`)
      return yield* output.finish
    }
    if (latest !== undefined) {
      yield* Effect.logInfo(`${execution.name} resumes from checkpoint ${latest.id} in ${location}`)
    }
    yield* askAll(execution, "begin", share)

    const append = appender(lease, location, found, settings.keep)
    const save: Save = (parts) => (sink) => {
      const saved = states.map((state, index) => ({ ...state, parts: parts.map((own) => own[index]) }))
      return Effect.flatMap(
        append({ finished: parts.length === 0, job, sink, states: saved }),
        (id) => Effect.logDebug(`${execution.name} has stored checkpoint ${id} in ${location}`)
      )
    }
    yield* Effect.all([output.pump, periodically(settings, execution, output, save)], { concurrency: 2 })
    yield* output.commit(Effect.void, save([]))
    yield* output.finish
  })

export const recovery = (settings: Settings): Recovery => {
  const { location } = settings.store
  // A checkpoint can tell jobs apart, but not two plain streams that have the same operators.
  let served: AnyStream | undefined = undefined
  return {
    location,
    run: (stream, sink) =>
      Effect.suspend(() => {
        if (!jobCalls.has(stream) && (served ??= stream) !== stream) {
          const reason = "this Layer has already run another stream; give each its own location, or use Job.make"
          return Effect.fail(new CheckpointError({ location, kind: "Mismatch", reason }))
        }
        // Dataflows that its operators or its sink run are their own affair.
        return Effect.provideService(Effect.scoped(run(settings, stream, sink)), CurrentRecovery, undefined)
      })
  }
}
