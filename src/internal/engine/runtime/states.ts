/** The state that one worker's operators have declared. States are numbered in the order of their operators. */
import type { Declaration, Restorable } from "./declared.ts"
import type { Instance } from "./instance.ts"
import type { Operator } from "./operator.ts"

export interface OwnState {
  /** Its position among the worker's states. */
  readonly index: number
  readonly operator: Operator
  readonly state: Restorable
  /** It is restored, and never saved. */
  readonly former: boolean
  readonly declaration: Declaration
}

export const holdsCapability = ({ outputs }: Operator): boolean => outputs.some(({ held }) => !held.isEmpty)

export const hasState = ({ declared }: Operator): boolean => declared.stored.length + declared.former.length > 0

/** Whether a run that has finished keeps the operator's states. */
export const outlastsRun = ({ declared, inputs }: Operator): boolean => inputs.length === 0 || declared.outlastsRun

const refusalOf = (operator: Operator): string | undefined => {
  const { node } = operator
  if (hasState(operator) || operator.declared.keptByDriver || node.body._tag !== "Operator") return undefined
  if (node.stateless) {
    return holdsCapability(operator)
      ? "it is called stateless but starts with a capability, so a resumed run would repeat what it sends"
      : undefined
  }
  return node.inputs.length === 0
    ? "it declares no state, so it cannot resume where it stopped; read from a Source that has positions"
    : "it neither declares its state nor says `stateless: true`; built-in operators declare theirs only if their "
      + "records have a Schema"
}

/** The states of a worker that has not started, or why it cannot be checkpointed. */
export const statesOf = (instance: Instance): Array<OwnState> | string => {
  const states: Array<OwnState> = []
  const seen = new Map<string, number>()
  for (const operator of instance.operators) {
    const { declared: { former, stored }, node: { name } } = operator
    const refuse = (reason: string): string => `the operator "${name}" cannot be checkpointed: ${reason}`
    const refusal = refusalOf(operator)
    if (refusal !== undefined) return refuse(refusal)
    if (!hasState(operator)) continue
    const occurrence = seen.get(name) ?? 0
    seen.set(name, occurrence + 1)
    for (const state of [...stored, ...former]) {
      try {
        const declaration = { operator: name, occurrence, ...state.describe() }
        states.push({ index: states.length, operator, state, former: former.includes(state), declaration })
      } catch (error) {
        return refuse(
          `its state "${state.name}" cannot be encoded: ${error instanceof Error ? error.message : String(error)}`
        )
      }
    }
  }
  return states
}
