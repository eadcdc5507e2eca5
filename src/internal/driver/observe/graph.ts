/** The parts of a snapshot that stay the same for a whole run. */
import { describeRoute, portOf } from "../../engine/graph/index.ts"
import type { Level } from "../../engine/progress/index.ts"
import type { Prepared } from "../dataflow.ts"
import type { Execution } from "../execution.ts"
import { type End, endsOf } from "../explain.ts"
import type { Snapshot } from "./snapshot.ts"

export interface Graph {
  readonly operators: ReadonlyArray<
    Pick<Snapshot["operators"][number], "index" | "name" | "kind" | "regions" | "loops">
  >
  readonly edges: ReadonlyArray<Omit<Snapshot["edges"][number], "records" | "rate" | "queued">>
  readonly ends: ReadonlyArray<End>
  /** By operator, the locations whose frontiers together are its own. */
  readonly locations: ReadonlyArray<ReadonlyArray<number>>
  /** The edge that ends at each input's location. */
  readonly edgeAt: ReadonlyMap<number, number>
  /** For each end, the operators whose records can reach it, and itself. */
  readonly upstream: ReadonlyArray<ReadonlySet<number>>
}

export const graphOf = (prepared: Prepared, execution: Execution): Graph => {
  const { instances: [leader], plan } = execution
  const ends = endsOf(prepared, execution)
  const inputs = new Set(Object.values(prepared.inputs).map((input) => portOf(input).node.outputs))
  const scopes = new Map<Level, number>()
  const loopsOf = (level: Level): Array<number> => {
    if (level.parent === undefined) return []
    const outer = loopsOf(level.parent)
    if (!scopes.has(level)) scopes.set(level, scopes.size)
    return [...outer, scopes.get(level)!]
  }
  const operators = plan.operators.map(({ edges, index, node }): Graph["operators"][number] => {
    const { declared, slot } = leader.operators[index]
    const kind = ends.find(({ operator }) => operator === index)?.kind ?? (
      declared.keptByDriver || inputs.has(node.outputs)
        ? "input"
        : edges.length === 0 || slot.source !== undefined
        ? "source"
        : node.feedback
        ? "feedback"
        : "operator"
    )
    return { index, name: node.name, kind, regions: node.region, loops: loopsOf(node.level) }
  })
  const locations = plan.operators.map(({ edges, index, outputs }) =>
    edges.length === 0 || leader.operators[index].slot.source !== undefined
      ? outputs
      : edges.map(({ location }) => location)
  )
  // The operator that reads a source holds no time that means anything, so it shows that of the source.
  for (const { operator, reader } of leader.operators.flatMap(({ slot }) => slot.source?.statistics() ?? [])) {
    if (reader !== undefined) locations[reader] = locations[operator]
  }
  return {
    operators,
    ends,
    locations,
    edges: plan.edges.map(({ channel, from, route, to }) => ({
      from: from.operator,
      output: from.output,
      to: to.operator,
      input: to.input,
      container: leader.inputs[channel].containerType.name,
      exchange: route._tag === "Pipeline" ? null : describeRoute(route),
      feedback: plan.operators[to.operator].node.feedback === true
    })),
    edgeAt: new Map(plan.edges.map(({ channel, location }) => [location, channel])),
    upstream: ends.map(({ operator }) => {
      const reached = new Set([operator])
      for (const index of reached) for (const { from } of plan.operators[index].edges) reached.add(from.operator)
      return reached
    })
  }
}
