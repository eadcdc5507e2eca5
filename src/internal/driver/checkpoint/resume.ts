/** Checks a suspended run against what can be checkpointed and against the checkpoint, and shares out its state. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { CheckpointError } from "../../../DataflowError.ts"
import type { Sink } from "../../../Sink.ts"
import * as Wire from "../../../Wire.ts"
import type { Execution, JobCall } from "../../engine/runtime/execution.ts"
import { type Declaration, type Part, statesOf } from "../../engine/runtime/states.ts"
import { argumentsDifference, counterpart, labelDifference, nameOf, statesDifference } from "../../state/compare.ts"
import { deal } from "../../state/deal.ts"
import type { Labelled, Snapshot } from "../../state/format.ts"
import { codecOf } from "../../value/codec.ts"
import { assertSerializable, describeShape, shapeOf } from "../../value/shape.ts"
import { allPresent, askAll } from "./coordinator.ts"

/** Runs a step that throws when `subject` is at fault. */
export const attempt = <A>(
  location: string,
  kind: CheckpointError["kind"],
  subject: string,
  step: () => A
): Effect.Effect<A, CheckpointError> =>
  Effect.try({
    try: step,
    catch: (cause) => {
      const reason = `${subject}: ${cause instanceof Error ? cause.message : String(cause)}`
      return new CheckpointError({ location, kind, reason, cause })
    }
  })

/** Throws `ValueError`. */
export const labelled = (name: string, schema: Schema.Top | undefined, value: unknown): Labelled => {
  const writer = new Wire.Writer()
  codecOf(schema).write(writer, value)
  return { name, shape: describeShape(shapeOf(schema)), bytes: writer.written() }
}

export const checkSink = (location: string, sink: Sink<unknown, unknown>): Effect.Effect<void, CheckpointError> =>
  attempt(location, "Unsupported", `the sink "${sink.name}" cannot be checkpointed`, () => {
    if (sink.state === undefined) throw new Error("it has no state Schema, so it cannot resume where it stopped")
    assertSerializable(shapeOf(sink.state))
  })

/** The states that every worker has declared. */
export const declared = (location: string, execution: Execution): Effect.Effect<ReadonlyArray<Declaration>, unknown> =>
  Effect.gen(function*() {
    const refuse = (reason: string): CheckpointError => new CheckpointError({ location, kind: "Unsupported", reason })
    const answers = yield* askAll(execution, "declarations")
    // A worker that has not begun can only have ended by failing.
    if (!allPresent(answers)) return yield* Effect.andThen(Deferred.await(execution.outcome), Effect.interrupt)
    const refusal = answers.find((answer) => typeof answer === "string")
    if (refusal !== undefined) return yield* refuse(refusal)
    const [first, ...others] = answers as ReadonlyArray<ReadonlyArray<Declaration>>
    for (const other of others) {
      const odd = [...first, ...other].find((state) => {
        const [a, b] = [counterpart(state, first), counterpart(state, other)]
        return a === undefined || b === undefined || a.shape !== b.shape || first.indexOf(a) !== other.indexOf(b)
      })
      if (odd !== undefined) return yield* refuse(`${nameOf(odd)} is not declared in the same way on every worker`)
    }
    return first
  })

/** What a checkpoint must have been taken with. */
export interface Identity {
  readonly job: JobCall | undefined
  readonly sink: Sink<unknown, unknown> | undefined
  readonly states: ReadonlyArray<Declaration>
}

export const checkIdentity = (
  location: string,
  saved: Snapshot,
  { job, sink, states }: Identity
): Effect.Effect<void, CheckpointError> =>
  attempt(location, "Mismatch", `checkpoint ${saved.id} is not of this run`, () => {
    const label = (name: string, schema: Schema.Top | undefined): Pick<Labelled, "name" | "shape"> => ({
      name,
      shape: describeShape(shapeOf(schema))
    })
    const difference = labelDifference("job", "arguments", saved.job, job && label(job.name, job.argsSchema))
      ?? (job && argumentsDifference(saved.job!.bytes, job))
      ?? labelDifference("sink", "state", saved.sink, sink && label(sink.name, sink.state))
      ?? statesDifference(saved.states, states)
    if (difference !== undefined) throw new Error(difference)
  })

/** The parts that each worker restores. */
export const shares = (
  location: string,
  saved: Snapshot,
  execution: Execution,
  states: ReadonlyArray<Declaration>
): Effect.Effect<(worker: number) => Array<Part>, CheckpointError> =>
  Effect.forEach(
    statesOf(execution.instances[0]),
    (state, index) =>
      attempt(
        location,
        "Mismatch",
        `${nameOf(states[index])} cannot be restored`,
        () => deal(state, counterpart(states[index], saved.states)!.parts, execution.peers)
      )
  ).pipe(
    Effect.map((dealt) => (worker) => dealt.map((parts) => parts[worker]))
  )
