/** Operators' states as a participant: worker 0's side of each step, and then every worker's. */
import * as Effect from "effect/Effect"
import { CheckpointError } from "../../DataflowError.ts"
import type { Instance } from "../engine/runtime/instance.ts"
import { type Declaration, type Part, restoreStates, saveStates, statesOf } from "../engine/runtime/states.ts"
import { counterpart, nameOf, statesDifference } from "../state/compare.ts"
import { deal } from "../state/deal.ts"
import type { Execution } from "./execution.ts"
import { attempt, compare } from "./journal.ts"
import type { Participant, Steps } from "./participant.ts"

/** The states that every worker has declared. */
const declared = (location: string, execution: Execution): Effect.Effect<ReadonlyArray<Declaration>, unknown> =>
  Effect.gen(function*() {
    const refuse = (reason: string): CheckpointError => new CheckpointError({ location, kind: "Unsupported", reason })
    const answers = yield* execution.askAll(() => ({ _tag: "Declarations" }))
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

export const states = (): Participant => {
  let own: ReadonlyArray<Declaration> = []
  return {
    check: Effect.fnUntraced(function*({ execution, journal }) {
      if (journal === undefined) return
      own = yield* declared(journal.location, execution)
      yield* compare(journal, (latest) => statesDifference(latest.states, own))
    }),
    restore: Effect.fnUntraced(function*({ execution, journal }): Effect.fn.Return<Steps, unknown> {
      if (journal === undefined) return {}
      const { latest, location } = journal
      if (latest?.finished === false) {
        const dealt = yield* Effect.forEach(statesOf(execution.instances[0]), (state, index) =>
          attempt(
            location,
            "Mismatch",
            `${nameOf(own[index])} cannot be restored`,
            () => deal(state, counterpart(own[index], latest.states)!.parts, execution.peers)
          ))
        yield* execution.askAll((worker) => ({ _tag: "Restore", parts: dealt.map((parts) => parts[worker]) }))
      }
      let finished = false
      return {
        cut: (last) => Effect.sync(() => void (finished = last)),
        prepare: Effect.gen(function*() {
          const parts = finished ? [] : yield* execution.askAll(() => ({ _tag: "Parts" }))
          return { states: own.map((state, index) => ({ ...state, parts: parts.map((worker) => worker[index]) })) }
        })
      }
    })
  }
}

/** What a worker is about to restore, or has saved and not yet handed over. */
const pending: WeakMap<Instance, ReadonlyArray<Part> | undefined> = new WeakMap()

export const receiveParts = (instance: Instance, parts: ReadonlyArray<Part>): void => void pending.set(instance, parts)

export const begin = (instance: Instance): void => {
  restoreStates(instance, pending.get(instance))
  pending.delete(instance)
}

/** Saves in the very step that finds the worker at rest, since an operator's own fibers are not held. It may be repeated. */
export const capture = (instance: Instance): true => {
  pending.set(instance, saveStates(instance))
  return true
}

export const captured = (instance: Instance): ReadonlyArray<Part> => {
  const parts = pending.get(instance)!
  pending.delete(instance)
  return parts
}
