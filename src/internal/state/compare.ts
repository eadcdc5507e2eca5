/** Whether a checkpoint belongs to this run. Each function gives the first difference in words, or `undefined`. */
import * as Wire from "../../Wire.ts"
import type { JobCall } from "../engine/graph/job.ts"
import type { Declaration } from "../engine/runtime/states.ts"
import { codecOf } from "../value/codec.ts"
import { equalData, equalsOf } from "../value/order.ts"
import { shapeOf } from "../value/shape.ts"
import type { Labelled } from "./format.ts"

type Label = Pick<Labelled, "name" | "shape">

export const labelDifference = (
  noun: string,
  contents: string,
  saved: Label | undefined,
  own: Label | undefined
): string | undefined => {
  const named = (label: Label | undefined): string => label === undefined ? `no ${noun}` : `the ${noun} "${label.name}"`
  if (saved?.name !== own?.name) return `it was taken with ${named(saved)}, and this run has ${named(own)}`
  if (saved?.shape === own?.shape) return undefined
  return `the Schema of the ${contents} of ${named(own)} was ${saved?.shape}, and is now ${own?.shape}`
}

const isStruct = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype

/** Arguments may be secret, so only the names of their fields are given. */
export const argumentsDifference = (saved: Uint8Array, job: JobCall): string | undefined => {
  const [before, now] = [codecOf(job.argsSchema).read(new Wire.Reader(saved)), job.args]
  const shape = shapeOf(job.argsSchema)
  const equals = equalsOf(shape)
  if (equals(before, now)) return undefined
  const differs = (name: string, a: unknown, b: unknown): boolean => {
    const field = shape._tag === "Struct" ? shape.fields.find((field) => field.name === name) : undefined
    if (a === undefined || b === undefined) return a !== b
    return field !== undefined ? !equalsOf(field.shape)(a, b) : job.argsSchema === undefined && !equalData(a, b)
  }
  const names = isStruct(before) && isStruct(now)
    ? Object.keys({ ...before, ...now }).filter((name) => differs(name, before[name], now[name]))
    : []
  return `it was taken with other arguments to the job "${job.name}"${names.length > 0 ? ` (${names.join(", ")})` : ""}`
}

export const nameOf = ({ occurrence, operator, state }: Declaration): string =>
  `the state "${state}" of the operator "${operator}"${
    occurrence === 0 ? "" : ` (number ${occurrence + 1} of that name)`
  }`

export const counterpart = <D extends Declaration>(own: Declaration, others: ReadonlyArray<D>): D | undefined =>
  others.find(({ occurrence, operator, state }) =>
    operator === own.operator && occurrence === own.occurrence && state === own.state
  )

/** A new state is a difference too: it would know nothing of the records before the checkpoint. */
export const statesDifference = (
  saved: ReadonlyArray<Declaration>,
  own: ReadonlyArray<Declaration>
): string | undefined => {
  for (const before of saved) {
    const now = counterpart(before, own)
    if (now === undefined) return `it has ${nameOf(before)}, which is missing from this dataflow`
    if (now.shape !== before.shape) return `the Schema of ${nameOf(now)} was ${before.shape}, and is now ${now.shape}`
    if (now.placement !== before.placement) {
      return `the placement of ${nameOf(now)} was "${before.placement}", and is now "${now.placement}"`
    }
  }
  const added = own.find((now) => counterpart(now, saved) === undefined)
  return added && `it lacks ${nameOf(added)}, which is new in this dataflow`
}
