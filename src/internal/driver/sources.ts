/** Sources as a participant. Their positions are among the operators' states, so it comes after those are restored. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { CheckpointError } from "../../DataflowError.ts"
import type { Instance } from "../engine/runtime/index.ts"
import { type NewInput, newInputChecks } from "../io/source/index.ts"
import type { Checkpointing } from "./checkpointing.ts"
import type { Participant } from "./participant.ts"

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
export const sources = ({ timeout }: Checkpointing): Participant => ({
  restore: Effect.fnUntraced(function*({ execution, journal }) {
    if (!journal?.latest?.finished) return {}
    const { latest: { id }, location } = journal
    const unsure = Effect.logWarning(
      `${execution.name} cannot tell whether it has new input: a source did not end within ${Duration.format(timeout)}`
    )
    const answers = yield* Effect.timeoutOrElse(execution.askAll(() => ({ _tag: "NewInput" })), {
      duration: timeout,
      orElse: () => Effect.as(unsure, [])
    })
    const news = answers.find((answer) => answer !== undefined)
    if (news === undefined) return {}
    const reason = `the run finished at checkpoint ${id} and cannot read on, but ${news}; `
      + "delete the checkpoints to run it all again, or give the new input a run of its own"
    return yield* new CheckpointError({ location, kind: "Mismatch", reason })
  })
})
