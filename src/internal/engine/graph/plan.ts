/** Turns a description into what every worker runs: checked, fused, and numbered in the same way everywhere. */
import { GraphError } from "../../../DataflowError.ts"
import { type Arc, findStuckCycle, type Level, type Topology } from "../progress/index.ts"
import { check } from "./check.ts"
import { takeDetours } from "./detours.ts"
import { fuse } from "./fuse.ts"
import { type Node, outputOf, type Route, summariesOf } from "./node.ts"
import { type Demand, demandOf, type Reading } from "./pushdown.ts"

/** What an operator reads at one input. Its index among all edges is its channel. */
export interface Edge {
  readonly channel: number
  readonly from: { readonly operator: number; readonly output: number }
  readonly to: { readonly operator: number; readonly input: number }
  readonly route: Route
  /** The location of the input. */
  readonly location: number
}

export interface PlannedOperator {
  readonly index: number
  readonly node: Node
  readonly edges: ReadonlyArray<Edge>
  /** The location of each output. */
  readonly outputs: ReadonlyArray<number>
  /** By output. */
  readonly demands: ReadonlyArray<Demand | undefined>
}

export interface Plan {
  /** Each comes after those that it reads, feedback apart. */
  readonly operators: ReadonlyArray<PlannedOperator>
  readonly edges: ReadonlyArray<Edge>
  readonly topology: Topology
  /** The operator of each location. */
  readonly owners: ReadonlyArray<number>
}

/** All that the roots depend on, readers last. It keeps its own stack, since chains can be very long. */
export const sort = (roots: ReadonlyArray<Node>): Array<Node> => {
  const sorted: Array<Node> = []
  const seen = new Set<Node>()
  const starts = [...roots]
  for (const start of starts) {
    if (seen.has(start)) continue
    seen.add(start)
    const path = [{ node: start, next: 0 }]
    while (path.length > 0) {
      const top = path[path.length - 1]
      const source = top.node.inputs[top.next++]?.from.node
      if (source === undefined) sorted.push(path.pop()!.node)
      else if (top.node.feedback) starts.push(source)
      else if (!seen.has(source)) {
        seen.add(source)
        path.push({ node: source, next: 0 })
      }
    }
  }
  return sorted
}

const number = (nodes: ReadonlyArray<Node>): Plan => {
  const indexOf = new Map(nodes.map((node, index) => [node, index]))
  const roots = new Map<string, Level>()
  const levels: Array<Level> = []
  const owners: Array<number> = []
  const locate = (level: Level, operator: number): number => {
    if (level.depth === 0 && !roots.has(level.timestamp.name)) roots.set(level.timestamp.name, level)
    owners.push(operator)
    return levels.push(level.depth === 0 ? roots.get(level.timestamp.name)! : level) - 1
  }
  const readers = nodes.map(({ outputs }) => outputs.map((): Array<Reading> => []))
  for (const node of nodes) {
    for (const { from, route } of node.inputs) readers[indexOf.get(from.node)!][from.index].push({ node, route })
  }
  let channel = 0
  const operators = nodes.map((node, index): PlannedOperator => ({
    index,
    node,
    edges: node.inputs.map(({ from, route }, input) => ({
      channel: channel++,
      from: { operator: indexOf.get(from.node)!, output: from.index },
      to: { operator: index, input },
      route,
      location: locate(outputOf(from).level, index)
    })),
    outputs: node.outputs.map((output) => locate(output.level, index)),
    demands: node.outputs.map((_, output) => demandOf(node, output, readers[index][output]))
  }))
  const edges = operators.flatMap((operator) => operator.edges)
  const arcs = edges.flatMap(({ from, location, to }): Array<Arc> => [
    { from: operators[from.operator].outputs[from.output], to: location, summary: undefined },
    ...operators[to.operator].outputs.flatMap((target, output) =>
      summariesOf(nodes[to.operator], to.input, output).map((summary) => ({ from: location, to: target, summary }))
    )
  ])
  return { operators, edges, topology: { levels, arcs }, owners }
}

/** The edges that an operator's records can reach without going round a loop, each after those that feed it. */
export const edgesAfter = ({ edges }: Plan, operator: number): Array<Edge> => {
  const reached = new Set([operator])
  return edges.filter(({ from, to }) => reached.has(from.operator) && reached.add(to.operator))
}

/** Throws `GraphError`. */
export const makePlan = (roots: ReadonlyArray<Node>): Plan => {
  const described = sort(roots)
  described.forEach(check)
  const ends = takeDetours(roots, described)
  const plan = number(fuse(ends === roots ? described : sort(ends), new Set(ends)))
  const cycle = findStuckCycle(plan.topology)
  if (cycle === undefined) return plan
  const nodes = [...new Set(cycle.map((location) => plan.operators[plan.owners[location]].node))]
  throw new GraphError({
    operator: (nodes.find((node) => node.feedback) ?? nodes[0]).name,
    reason: `the cycle through ${nodes.map((node) => node.name).join(", ")} does not advance time; `
      + "give its feedback a summary that does"
  })
}
