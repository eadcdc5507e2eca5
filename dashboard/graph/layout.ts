/** Where each operator, edge, loop and region goes. Dagre does the placing. */
import { Graph, layout } from "@dagrejs/dagre"
import type { Operator, Snapshot } from "../model.ts"

export interface Point {
  readonly x: number
  readonly y: number
}

export interface Box extends Point {
  readonly width: number
  readonly height: number
}

/** The edges from one operator to another, which are drawn as one. */
export interface Link {
  readonly edges: ReadonlyArray<number>
  readonly points: ReadonlyArray<Point>
  readonly label: Point
}

export interface Group {
  readonly id: string
  readonly kind: "loop" | "region"
  readonly name: string
}

export interface Layout {
  readonly width: number
  readonly height: number
  /** By operator. */
  readonly nodes: ReadonlyArray<Box>
  readonly links: ReadonlyArray<Link>
  /** Outermost first. */
  readonly groups: ReadonlyArray<Group & Box>
}

type Placed = Pick<Operator, "index" | "loops" | "regions">

export interface Structure {
  readonly operators: ReadonlyArray<Placed>
  readonly edges: ReadonlyArray<Pick<Snapshot["edges"][number], "from" | "to" | "exchange">>
}

const NODE = { width: 208, height: 56 }

const groupsOf = ({ loops, regions }: Placed): Array<Group> => [
  ...regions.map((name, depth): Group => ({ id: JSON.stringify(regions.slice(0, depth + 1)), kind: "region", name })),
  ...loops.map((loop): Group => ({ id: String(loop), kind: "loop", name: "loop" }))
]

/** A loop can be inside a region or around it: the one with more operators is outside. */
const nest = (operators: ReadonlyArray<Placed>): Array<Array<Group>> => {
  const sizes = new Map<string, number>()
  for (const { id } of operators.flatMap(groupsOf)) sizes.set(id, (sizes.get(id) ?? 0) + 1)
  return operators.map((operator) => {
    let path = "group"
    return groupsOf(operator).sort((a, b) => sizes.get(b.id)! - sizes.get(a.id)!)
      .map((group) => ({ ...group, id: path += `/${group.id}` }))
  })
}

export const layOut = ({ edges, operators }: Structure, rankdir: "LR" | "TB"): Layout => {
  const graph = new Graph({ compound: true })
  graph.setGraph({ rankdir, nodesep: 26, edgesep: 18, ranksep: 28, marginx: 24, marginy: 24 })
  const groups = new Map<string, Group>()
  nest(operators).forEach((chain, index) => {
    graph.setNode(String(index), { ...NODE })
    let parent: string | undefined
    for (const group of chain) {
      if (!groups.has(group.id)) graph.setNode(group.id, {})
      groups.set(group.id, group)
      if (parent !== undefined) graph.setParent(group.id, parent)
      parent = group.id
    }
    if (parent !== undefined) graph.setParent(String(index), parent)
  })

  const pairs = new Map<string, Array<number>>()
  edges.forEach(({ from, to }, index) => pairs.set(`${from} ${to}`, [...pairs.get(`${from} ${to}`) ?? [], index]))
  const links = [...pairs.values()].map((members) => {
    const { exchange, from, to } = edges[members[0]]
    const width = exchange === null ? 120 : 190
    const label = rankdir === "TB" ? { width, height: 18 } : { width: 80, height: exchange === null ? 34 : 50 }
    graph.setEdge(String(from), String(to), { ...label, labelpos: "c" })
    return { members, from, to }
  })
  layout(graph)

  const boxOf = (id: string): Box => {
    const { height, width, x, y } = graph.node(id)
    return { x: x - width / 2, y: y - height / 2, width, height }
  }
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    nodes: operators.map(({ index }) => boxOf(String(index))),
    links: links.map(({ from, members, to }) => {
      const { points, x, y } = graph.edge(String(from), String(to))
      return { edges: members, points, label: { x, y } }
    }),
    groups: [...groups.values()].map((group) => ({ ...group, ...boxOf(group.id) }))
  }
}

/** A smooth line from the first point to the last, drawn towards those between. */
export const curve = ([first, ...rest]: ReadonlyArray<Point>): string =>
  rest.reduce((path, { x, y }, i) => {
    const next = rest[i + 1]
    if (next === undefined) return `${path}L${x},${y}`
    return `${path}Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`
  }, `M${first.x},${first.y}`)

const steps: Partial<Record<string, Point>> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 }
}

/** The operator that a key leads to: the nearest that way, with a preference for those in line. */
export const neighbour = (nodes: ReadonlyArray<Box>, from: number, key: string): number | undefined => {
  if (key === "Home") return 0
  if (key === "End") return nodes.length - 1
  const step = steps[key]
  if (step === undefined) return undefined
  const costs = nodes.map(({ x, y }) => {
    const [dx, dy] = [x - nodes[from].x, y - nodes[from].y]
    const ahead = dx * step.x + dy * step.y
    return ahead < 1 ? Infinity : ahead + 2 * Math.abs(dx * step.y + dy * step.x)
  })
  const least = Math.min(...costs)
  return least === Infinity ? from : costs.indexOf(least)
}
