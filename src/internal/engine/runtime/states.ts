/** The state that one worker's operators have declared, as bytes. States are numbered in the order of their operators. */
import * as Wire from "../../../Wire.ts"
import { codecOf } from "../../value/codec.ts"
import { assertSerializable, describeShape, shapeOf } from "../../value/shape.ts"
import type { State } from "../graph/handles.ts"
import type { Instance } from "./instance.ts"
import type { Operator } from "./operator.ts"

/** What identifies a state, whatever the number of workers, the container, and the stateless operators around it. */
export interface Declaration {
  readonly operator: string
  /** How many operators with state and the same name come before it. */
  readonly occurrence: number
  readonly state: string
  readonly placement: string
  readonly shape: string
}

/** The entries of one state on one worker, encoded one after another. */
export interface Part {
  readonly count: number
  readonly bytes: Uint8Array
}

export const statesOf = ({ operators }: Instance): Array<State<unknown>> => operators.flatMap(({ states }) => states)

export const holdsCapability = ({ outputs }: Operator): boolean => outputs.some(({ held }) => !held.isEmpty)

const refusalOf = (operator: Operator): string | undefined => {
  const { node, states } = operator
  for (const { name, schema } of states) {
    try {
      assertSerializable(shapeOf(schema))
    } catch (error) {
      return `its state "${name}" cannot be encoded: ${error instanceof Error ? error.message : String(error)}`
    }
  }
  if (states.length > 0 || node.body._tag !== "Operator") return undefined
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
export const declarations = (instance: Instance): Array<Declaration> | string => {
  const declared: Array<Declaration> = []
  const seen = new Map<string, number>()
  for (const operator of instance.operators) {
    const { node: { name }, states } = operator
    const refusal = refusalOf(operator)
    if (refusal !== undefined) return `the operator "${name}" cannot be checkpointed: ${refusal}`
    if (states.length === 0) continue
    const occurrence = seen.get(name) ?? 0
    seen.set(name, occurrence + 1)
    for (const state of states) {
      const placement = typeof state.placement === "string" ? state.placement : "key"
      const shape = describeShape(shapeOf(state.schema))
      declared.push({ operator: name, occurrence, state: state.name, placement, shape })
    }
  }
  return declared
}

/** Whether every call went well. A throw fails the run, as one in the operator's logic does. */
const eachState = (instance: Instance, f: (state: State<unknown>, index: number) => void): boolean => {
  let index = 0
  for (const { slot, states } of instance.operators) {
    slot.time = undefined
    for (const state of states) if (!instance.closed) instance.attempt(slot, () => f(state, index++))
  }
  return !instance.closed
}

export const saveStates = (instance: Instance): Array<Part> | undefined => {
  const parts: Array<Part> = []
  const saved = eachState(instance, (state) => {
    const [codec, writer] = [codecOf(state.schema), new Wire.Writer()]
    let count = 0
    for (const entry of state.save()) {
      codec.write(writer, entry)
      count++
    }
    parts.push({ count, bytes: writer.written() })
  })
  return saved ? parts : undefined
}

/** Starts a suspended worker, from these parts if the run is resumed. */
export const restoreStates = (instance: Instance, parts: ReadonlyArray<Part> | undefined): void => {
  if (parts !== undefined) {
    eachState(instance, (state, index) => {
      const [codec, reader] = [codecOf(state.schema), new Wire.Reader(parts[index].bytes)]
      state.restore(Array.from({ length: parts[index].count }, () => codec.read(reader)))
    })
  }
  instance.start()
}
