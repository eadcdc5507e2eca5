/**
 * Every cycle must advance time, or a time could keep itself alive for ever. Leaving a scope forgets its coordinate,
 * so a cycle must advance a coordinate that belongs to the outermost scope it visits.
 */
import * as Graph from "effect/Graph"
import type { Arc, Level, Topology } from "./topology.ts"

/** The depth of the outermost coordinate that an arc advances, found by trying it on the initial time. */
const advancesAt = ({ levels }: Topology, { from, summary, to }: Arc): number => {
  if (summary === undefined || levels[from] !== levels[to]) return Infinity
  let before = levels[from].timestamp.initial
  let after = summary(before)
  if (after === undefined) return levels[from].depth
  let depth = Infinity
  for (let level: Level | undefined = levels[from]; level !== undefined; level = level.parent) {
    if (level.timestamp.compare(before, after) >= 0) break
    depth = level.depth
    if (level.parent !== undefined) [before, after] = [(before as Array<unknown>)[0], (after as Array<unknown>)[0]]
  }
  return depth
}

const cyclesAmong = (size: number, arcs: ReadonlyArray<Arc>): Array<Array<number>> => {
  if (arcs.every((arc) => arc.from < arc.to)) return []
  const graph = Graph.directed<number, undefined>((mutable) => {
    for (let location = 0; location < size; location++) Graph.addNode(mutable, location)
    for (const arc of arcs) Graph.addEdge(mutable, arc.from, arc.to, undefined)
  })
  return Graph.stronglyConnectedComponents(graph).filter((component) => component.length > 1)
}

/** The locations on a cycle that does not advance time, if there is one. */
export const findStuckCycle = (topology: Topology): ReadonlyArray<number> | undefined => {
  const { arcs, levels } = topology
  for (const depth of new Set(levels.map((level) => level.depth))) {
    const idle = arcs.filter((arc) =>
      levels[arc.from].depth >= depth && levels[arc.to].depth >= depth && advancesAt(topology, arc) > depth
    )
    const stuck = cyclesAmong(levels.length, idle).find((cycle) => cycle.some((at) => levels[at].depth === depth))
    if (stuck !== undefined) return stuck.sort((a, b) => a - b)
  }
  return undefined
}

/** The arcs that cycles rely on to advance time, each with the depth of the coordinate that it advances. */
export const advancingArcs = (topology: Topology): ReadonlyMap<Arc, number> => {
  const cycleOf = new Map<number, number>()
  cyclesAmong(topology.levels.length, topology.arcs).forEach((cycle, index) => {
    for (const location of cycle) cycleOf.set(location, index)
  })
  const onCycles = topology.arcs.filter((arc) => cycleOf.has(arc.from) && cycleOf.get(arc.from) === cycleOf.get(arc.to))
  return new Map(
    onCycles.map((arc) => [arc, advancesAt(topology, arc)] as const).filter(([, depth]) => depth < Infinity)
  )
}
