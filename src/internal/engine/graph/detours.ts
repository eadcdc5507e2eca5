/** Changes what was described earlier, for a reader downstream that needs it. */
import type { Body, Node, NodeInput, Port } from "./node.ts"

/** Takes the roots and all that they depend on. Gives the roots of a copy in which every detour is taken. */
export const takeDetours = (roots: ReadonlyArray<Node>, nodes: ReadonlyArray<Node>): ReadonlyArray<Node> => {
  const detours = nodes.flatMap((node) => node.detours ?? [])
  if (detours.length === 0) return roots
  const [vias, bodies] = [new Map<NodeInput, Port>(), new Map<Node, Body>()]
  for (const detour of detours) {
    if (detour._tag === "Via") vias.set(detour.input, detour.via)
    else bodies.set(detour.node, detour.body)
  }
  const all = [...nodes, ...Array.from(vias.values(), ({ node }) => node)]
  const copies = new Map(
    all.map((node): [Node, Node] => [node, { ...node, body: bodies.get(node) ?? node.body, inputs: [] }])
  )
  const copyOf = ({ index, node }: Port): Port => ({ node: copies.get(node)!, index })
  for (const [node, copy] of copies) {
    for (const input of node.inputs) copy.inputs.push({ ...input, from: copyOf(vias.get(input) ?? input.from) })
  }
  return roots.map((root) => copies.get(root)!)
}
