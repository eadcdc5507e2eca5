/** Which streams are known to have few records, so that a join may send them to every worker. No answer depends on it. */
import type { Node } from "../../engine/graph/node.ts"
import { type AnyStream, portOf } from "../../engine/graph/stream.ts"

const summaries = new WeakSet<Node>()

/** Notes that a stream has one record for each window. */
export const markSmall = <S extends AnyStream>(stream: S): S => {
  summaries.add(portOf(stream).node)
  return stream
}

/** Whether it is such a stream, or follows from one by maps and filters. */
export const isSmall = (stream: AnyStream): boolean => {
  let { node } = portOf(stream)
  while (node.body._tag === "Steps" && node.body.steps.every(({ _tag }) => _tag !== "FlatMap")) {
    node = node.inputs[0].from.node
  }
  return summaries.has(node)
}
