/** What an operator's readers need of its records, so that a source need not make the rest. */
import { array, fieldsSelected } from "../../container/index.ts"
import type { Node, Route } from "./node.ts"

/** Of an output that has a Schema, pins no container but arrays, and is read only by fused loops on its own worker. */
export interface Demand {
  /** The only fields that they read, or `undefined` if they may read any. */
  readonly fields: ReadonlySet<string> | undefined
}

export interface Reading {
  readonly node: Node
  readonly route: Route
}

export const demandOf = (
  writer: Node,
  output: number,
  readers: ReadonlyArray<Reading>
): Demand | undefined => {
  const { container, schema } = writer.outputs[output]
  if (writer.body._tag !== "Operator" || (container ?? array) !== array || schema === undefined) return undefined
  let fields: Set<string> | undefined = new Set()
  for (const { node: { body }, route } of readers) {
    if (route._tag !== "Pipeline" || body._tag !== "Steps" || body.steps.length === 0) return undefined
    const selected = fieldsSelected(schema, body.steps[0])
    fields = fields && selected && new Set([...fields, ...selected])
  }
  return readers.length === 0 ? undefined : { fields }
}
