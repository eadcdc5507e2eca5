/** What is known of where a stream comes from. Joins and sinks plan by it, and no answer depends on it. */
import { type AnyStream, type Node, nodesBehind, portOf } from "../../engine/graph/index.ts"

const summaries = new WeakSet<Node>()
const pulled = new WeakSet<Node>()
const endless = new WeakMap<Node, ReadonlyArray<boolean | undefined>>()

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

/** Notes that an operator with no inputs fetches its own records, so that no caller waits when it is held up. */
export const markPulled = (stream: AnyStream): void => void pulled.add(portOf(stream).node)

/** Whether two streams come from such operators alone and share none, so that one can go on while the other is held up. */
export const areIndependent = (a: AnyStream, b: AnyStream): boolean => {
  const [first, second] = [ancestorsOf(a), ancestorsOf(b)]
  const canWait = (node: Node): boolean => node.inputs.length > 0 || pulled.has(node)
  return [...first].every((node) => canWait(node) && !second.has(node)) && [...second].every(canWait)
}

/** Notes, for each source that an operator reads, whether it may go on for ever, if that is known. */
export const markEndless = (stream: AnyStream, sources: ReadonlyArray<boolean | undefined>): void =>
  void endless.set(portOf(stream).node, sources)

/** True if any origin of these nodes may go on for ever, and false if all are known to end. */
export const isEndless = (roots: ReadonlyArray<Node>): boolean | undefined => {
  const all = nodesBehind(roots).flatMap((node) => node.inputs.length > 0 ? [] : endless.get(node) ?? [undefined])
  return all.includes(true) ? true : all.includes(undefined) ? undefined : false
}

const ancestorsOf = (stream: AnyStream): Set<Node> => {
  const nodes = new Set([portOf(stream).node])
  for (const { inputs } of nodes) for (const { from } of inputs) nodes.add(from.node)
  return nodes
}
