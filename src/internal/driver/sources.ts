/** Sources as a participant. Their positions are among the operators' states, so it comes after those are restored. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { CheckpointError } from "../../DataflowError.ts"
import type { Instance } from "../engine/runtime/index.ts"
import { commitsIn, type NewInput, newInputChecks } from "../io/source/index.ts"
import type { Checkpointing } from "./checkpointing.ts"
import type { Execution } from "./execution.ts"
import type { Journal } from "./journal.ts"
import type { Participant, Steps } from "./participant.ts"

/** One worker's answer. */
export const newInput = Effect.fnUntraced(
  function*({ locals }: Instance): Effect.fn.Return<string | undefined, unknown> {
    for (const check of locals.get(newInputChecks) as Array<NewInput> | undefined ?? []) {
      const news = yield* check
      if (news !== undefined) return news
    }
    return undefined
  }
)

/** A finished run has closed its windows and completed its output, so it cannot read on. It must not pass for complete. */
const refuseNewInput = Effect.fnUntraced(function*(
  execution: Execution,
  { latest, location }: Journal,
  timeout: Duration.Duration
): Effect.fn.Return<void, unknown> {
  const unsure = Effect.logWarning(
    `${execution.name} cannot tell whether it has new input: a source did not end within ${Duration.format(timeout)}`
  )
  const answers = yield* Effect.timeoutOrElse(execution.askAll(() => ({ _tag: "NewInput" })), {
    duration: timeout,
    orElse: () => Effect.as(unsure, [])
  })
  const news = answers.find((answer) => answer !== undefined)
  if (news === undefined) return
  const reason = `the run finished at checkpoint ${latest!.id} and cannot read on, but ${news}; `
    + "delete the checkpoints to run it all again, or give the new input a run of its own"
  return yield* new CheckpointError({ location, kind: "Mismatch", reason })
})

/** The workers have left by the time that the last checkpoint is stored, so worker 0 speaks for them all then. */
const commitSteps = (execution: Execution): Required<Pick<Steps, "cut" | "commit">> | undefined => {
  const commits = commitsIn(execution.instances[0].locals)
  if (commits.isEmpty) return undefined
  let handedOver: ReadonlyArray<ReadonlyArray<Uint8Array>> | undefined = undefined
  return {
    cut: (last) =>
      Effect.map(execution.askAll(() => ({ _tag: "NotePositions", last })), (answers) => {
        handedOver = last ? answers.slice(1) : undefined
      }),
    commit: Effect.suspend(() =>
      handedOver === undefined ? execution.tellAll({ _tag: "Committed" }) : commits.commit(handedOver)
    )
  }
}

export const sources = ({ timeout }: Checkpointing): Participant => ({
  restore: Effect.fnUntraced(function*({ execution, journal }): Effect.fn.Return<Steps, unknown> {
    const steps = commitSteps(execution)
    if (journal?.latest?.finished) yield* refuseNewInput(execution, journal, timeout)
    // The run before may have ended between storing its checkpoint and telling of it.
    if (journal?.latest !== undefined && steps !== undefined) yield* Effect.andThen(steps.cut(false), steps.commit)
    return steps ?? {}
  })
})
