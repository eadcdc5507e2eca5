/** What can be refused from the description alone. It never asks how many workers there are. */
import { GraphError } from "../../../DataflowError.ts"
import * as Key from "../../../Key.ts"
import { array } from "../../container/index.ts"
import { assertSerializable, shapeOf } from "../../value/index.ts"
import { type Node, type NodeInput, outputOf, sameLevel } from "./node.ts"

/** Turns what `attempt` throws into a `GraphError` about the operator. */
export const orRefuse = <A>(operator: string, attempt: () => A): A => {
  try {
    return attempt()
  } catch (error) {
    if (error instanceof GraphError) throw error
    throw new GraphError({ operator, reason: error instanceof Error ? error.message : String(error) })
  }
}

const checkInput = (node: Node, { from, route }: NodeInput): void => {
  const { container, level, schema } = outputOf(from)
  if (!sameLevel(level, node.level)) {
    throw new Error(
      level.depth === 0 && node.level.depth === 0
        ? `it has times of ${node.level.timestamp.name}, but "${from.node.name}" has times of ${level.timestamp.name}`
        : `"${from.node.name}" is in another scope; bring it in with the loop's \`enter\`, or out with \`leave\``
    )
  }
  if (route._tag === "Pipeline") return
  if (route._tag === "ByKey") Key.resolve(route.key as Key.Key<unknown>, schema)
  // A pinned container may have a codec of its own, which is checked once it has been made.
  if (container !== undefined && container !== array) return
  if (schema !== undefined) return assertSerializable(shapeOf(schema))
  if (route._tag === "Gather" && route.plain) return
  throw new Error(
    `it exchanges records between workers, but those from "${from.node.name}" have no Schema; `
      + "give that operator a `schema` option, or add Stream.withSchema"
  )
}

/** Throws `GraphError`. */
export const check = (node: Node): void =>
  orRefuse(node.name, () => {
    if (node.problem !== undefined) throw new Error(node.problem)
    for (const input of node.inputs) checkInput(node, input)
  })
