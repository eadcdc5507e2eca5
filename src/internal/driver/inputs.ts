/** A dataflow's inputs as a participant, which under checkpoints puts a log before them. */
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import { CheckpointError } from "../../DataflowError.ts"
import { assertSerializable, shapeOf } from "../value/index.ts"
import type { Checkpointing } from "./checkpointing.ts"
import type { Prepared } from "./dataflow.ts"
import type { Execution } from "./execution.ts"
import { type Journal, messageOf } from "./journal.ts"
import { LoggedInput } from "./log/handle.ts"
import { InputLog } from "./log/inputLog.ts"
import { Parts } from "./log/parts.ts"
import { markOf } from "./log/saved.ts"
import type { Participant } from "./participant.ts"
import { targetsOf } from "./targets.ts"
import { directWriter, type Write, writeOf, type WriteSettings } from "./writes.ts"

const refusalOf = ({ inputs }: Prepared): string | undefined => {
  for (const [name, { schema, timestamp }] of Object.entries(inputs)) {
    try {
      for (const part of [schema, timestamp.schema]) assertSerializable(shapeOf(part))
    } catch (cause) {
      return `the input "${name}" cannot be logged: ${messageOf(cause)}`
    }
  }
  return undefined
}

/** Writes that only the log has would be passed over by a run that does not read it. */
const checkWithoutInputs = (journal: Journal): Effect.Effect<void, CheckpointError> =>
  Effect.flatMap(Effect.all([markOf(journal), journal.log?.list ?? Effect.succeed([])]), ([mark, parts]) => {
    if (mark.inputs.length === 0 && parts.length === 0) return Effect.void
    const reason = "they are of a dataflow with inputs, and this one has none; give it a location of its own"
    return Effect.fail(new CheckpointError({ location: journal.location, kind: "Mismatch", reason }))
  })

export const inputs = (prepared: Prepared, checkpointing: Checkpointing): Participant =>
  Record.isEmptyReadonlyRecord(prepared.inputs) ? { check: ({ journal }) => checkWithoutInputs(journal!) } : {
    refusal: () => refusalOf(prepared),
    check({ journal }) {
      if (journal?.log !== undefined) return Effect.void
      const reason = "this store keeps no log, so a crash would lose what the program sends to inputs; give its Lease "
        + "a `log`, or run a stream with Stream.runInto or Stream.runDrain"
      return Effect.fail(new CheckpointError({ location: checkpointing.store.location, kind: "Unsupported", reason }))
    },
    restore: Effect.fnUntraced(function*(run) {
      const [journal, { execution }] = [run.journal!, run]
      const mark = yield* markOf(journal)
      const parts = new Parts(journal.log!, journal.location, yield* journal.log!.list, mark.position)
      const log = new InputLog({ ...run, journal }, checkpointing, targetsOf(prepared, execution), parts, mark)
      execution.instances[0].locals.set(InputLog, log)
      yield* log.restore
      return log
    })
  }

/** What the program feeds a started dataflow by. */
export const feedOf = (
  prepared: Prepared,
  execution: Execution,
  settings: WriteSettings
): { readonly inputs: object; readonly write: Write } => {
  const targets = targetsOf(prepared, execution)
  const commits = (execution.instances[0].locals.get(InputLog) as InputLog | undefined)?.commits
  return {
    inputs: Object.fromEntries(targets.map((one) => [one.name, commits ? new LoggedInput(commits, one) : one.inlet])),
    write: writeOf(prepared, execution, targets, commits ?? directWriter(targets, settings))
  }
}
