import { expect, it } from "vitest"
import { type Box, layOut } from "../../dashboard/graph/layout.ts"
import { random } from "../support/random.ts"

/** Regions and loops that nest, cross and come in pieces, with parallel edges, ways back and operators on their own. */
const generate = (seed: number) => {
  const rng = random(seed)
  const operators = Array.from({ length: 1 + rng.below(20) }, (_, index) => ({
    index,
    regions: rng.list(2, () => rng.pick(["a", "constructor", "0"])),
    loops: rng.pick([[], [], [0], [0, 1], [2]])
  }))
  const edges = operators.flatMap(({ index: to }) =>
    rng.list(3, () => ({
      from: rng.below(rng.below(8) === 0 || to === 0 ? operators.length : to),
      to,
      exchange: rng.below(2) === 0 ? null : "gather"
    }))
  )
  return { operators, edges }
}

const overlap = (a: Box, b: Box) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height

it.each(["LR", "TB"] as const)("draws every edge, and each operator apart and within its groups: %s", (direction) => {
  for (let seed = 1; seed <= Number(process.env.SEEDS ?? 40); seed++) {
    const graph = generate(seed)
    const { groups, height, links, nodes, width } = layOut(graph, direction)
    const points = links.flatMap(({ label, points }) => [label, ...points])
    expect({
      seed,
      finite: [...nodes, ...groups, ...points].every(({ x, y }) => Number.isFinite(x + y + width + height)),
      edges: links.flatMap(({ edges }) => edges).sort((a, b) => a - b),
      overlapping: nodes.filter((a) => nodes.some((b) => a !== b && overlap(a, b))),
      within: nodes.map((node) => groups.filter((group) => overlap(node, group)).map(({ name }) => name).sort())
    }).toEqual({
      seed,
      finite: true,
      edges: graph.edges.map((_, index) => index),
      overlapping: [],
      within: graph.operators.map(({ loops, regions }) => [...regions, ...loops.map(() => "loop")].sort())
    })
  }
})
