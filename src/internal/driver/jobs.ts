/** The jobs that described a dataflow, as a participant: a checkpoint resumes only under the same jobs and arguments. */
import * as Effect from "effect/Effect"
import { type JobCall, jobsBehind } from "../engine/graph/index.ts"
import { argumentsDifference, labelDifference, type Labelled, type Manifest } from "../state/index.ts"
import type { Prepared } from "./dataflow.ts"
import { compare, labelled, messageOf } from "./journal.ts"
import type { Participant } from "./participant.ts"

const save = ({ args, argsSchema, name }: JobCall): Labelled => labelled(name, argsSchema, args)

const difference = ({ jobs: saved, version }: Manifest, calls: ReadonlyArray<JobCall>): string | undefined => {
  for (let i = 0; i < Math.max(saved.length, calls.length); i++) {
    const call = calls.at(i)
    const differs =
      labelDifference("job", "arguments", version, saved.at(i), call && { name: call.name, schema: call.argsSchema })
        ?? argumentsDifference(version, saved[i], calls[i])
    if (differs !== undefined) return differs
  }
  return undefined
}

export const jobs = ({ job, roots }: Prepared): Participant => {
  const calls = (): ReadonlyArray<JobCall> => job === undefined ? jobsBehind(roots) : [job]
  return {
    refusal() {
      for (const call of calls()) {
        try {
          save(call)
        } catch (cause) {
          return `the arguments of the job "${call.name}": ${messageOf(cause)}`
        }
      }
      return undefined
    },
    // Version 1 of the format has no entry for a job whose stream was piped through more operators.
    check: ({ journal }) =>
      compare(
        journal,
        (latest) =>
          latest.version === 1 && job === undefined && latest.jobs.length === 0
            ? undefined
            : difference(latest, calls())
      ),
    restore: ({ journal }) => Effect.sync(() => journal ? { prepare: Effect.succeed({ jobs: calls().map(save) }) } : {})
  }
}
