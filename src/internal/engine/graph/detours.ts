/** Puts operators into edges that were described earlier, for a reader downstream that needs them. */
import type { Node, Port } from "./node.ts"

/** Takes the roots and all that they depend on. Gives the roots of a copy in which every detour is taken. */
export const takeDetours = (roots: ReadonlyArray<Node>, nodes: ReadonlyArray<Node>): ReadonlyArray<Node> => {
  const detours = new Map(nodes.flatMap((node) => node.detours ?? []).map(({ input, via }) => [input, via]))
  if (detours.size === 0) return roots
  const all = [...nodes, ...Array.from(detours.values(), ({ node }) => node)]
  const copies = new Map(all.map((node): [Node, Node] => [node, { ...node, inputs: [] }]))
  const copyOf = ({ index, node }: Port): Port => ({ node: copies.get(node)!, index })
  for (const [node, copy] of copies) {
    for (const input of node.inputs) copy.inputs.push({ ...input, from: copyOf(detours.get(input) ?? input.from) })
  }
  return roots.map((root) => copies.get(root)!)
}
