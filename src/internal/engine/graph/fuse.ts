/** Folds operators into their only reader, where the result is the same with one hop fewer. */
import { type Chain, joinSteps, type Step } from "../../container/index.ts"
import { type Node, type NodeInput, outputOf } from "./node.ts"

/** Longer chains are split, because V8 stops optimising functions past a size. */
const maxSteps = 32

const isExchange = (node: Node): boolean =>
  node.body._tag === "Forward" && node.inputs.length === 1 && node.summaries === undefined
  && node.inputs[0].route._tag !== "Pipeline"

const chainOf = (node: Node, steps: ReadonlyArray<Step>): Chain => ({
  steps,
  from: outputOf(node.inputs[0].from).schema,
  to: node.outputs[0].schema
})

/** The reader with its source folded in at one input, if they can be one. */
const absorb = (reader: Node, input: number, source: Node): Node | undefined => {
  if (reader.feedback || reader.inputs[input].route._tag !== "Pipeline") return undefined
  if (isExchange(source)) return { ...reader, inputs: reader.inputs.with(input, source.inputs[0]) }
  if (source.body._tag !== "Steps" || reader.body._tag !== "Steps") return undefined
  const steps = joinSteps(chainOf(source, source.body.steps), chainOf(reader, reader.body.steps))
  if (steps.length > maxSteps) return undefined
  const names = [source, reader].filter(({ body }) => body._tag === "Steps" && body.steps.length > 0)
  const name = names.length === 0 ? reader.name : names.map((node) => node.name).join(" + ")
  return { ...reader, name, inputs: source.inputs, body: { _tag: "Steps", steps } }
}

/** Takes nodes with their readers after them, and gives copies in the same order. */
export const fuse = (nodes: ReadonlyArray<Node>, roots: ReadonlySet<Node>): Array<Node> => {
  const readers = new Map<Node, number>()
  for (const { from } of nodes.flatMap((node) => node.inputs)) readers.set(from.node, (readers.get(from.node) ?? 0) + 1)

  // Until the last step, inputs point at the described nodes.
  const fused = new Map<Node, Node>()
  for (const described of nodes) {
    let node = described
    described.inputs.forEach(({ from }, input) => {
      const source = fused.get(from.node)
      if (source === undefined || readers.get(from.node) !== 1 || roots.has(from.node)) return
      const both = absorb(node, input, source)
      if (both === undefined) return
      node = both
      fused.delete(from.node)
    })
    fused.set(described, node)
  }

  const copies = new Map(
    [...fused].map(([described, node]) => [described, { ...node, inputs: [] as Array<NodeInput> }])
  )
  for (const [described, { inputs }] of fused) {
    for (const { from, route } of inputs) {
      copies.get(described)!.inputs.push({ from: { node: copies.get(from.node)!, index: from.index }, route })
    }
  }
  return [...copies.values()]
}
