import { Timestamp } from "effect-dataflow"
import type { Topology } from "effect-dataflow/internal/engine/progress/topology"

/** A graph in the format of the oracle files, whose times and summaries are arrays of integers. */
export interface Graph {
  kind: "int" | "product" | "product3"
  nodes: Array<{ inputs: number; outputs: number; summaries: Array<[number, number, Array<Array<number>>]> }>
  edges: Array<[number, number, number, number]>
}

const pair = Timestamp.product(Timestamp.round, Timestamp.round)

const kinds = {
  int: { timestamp: Timestamp.round, nest: ([a]: Array<number>) => a },
  product: { timestamp: pair, nest: ([a, b]: Array<number>) => [a, b] },
  product3: { timestamp: Timestamp.product(pair, Timestamp.round), nest: ([a, b, c]: Array<number>) => [[a, b], c] }
}

export const flatten = (time: unknown) => [time].flat(3) as Array<number>

export const load = ({ edges, kind, nodes }: Graph) => {
  const { nest, timestamp } = kinds[kind]
  const ports = nodes.flatMap(({ inputs, outputs }, node) =>
    Array.from({ length: Math.max(inputs, outputs) }, (_, port) => [
      ...port < outputs ? [[node, port, "source"] as const] : [],
      ...port < inputs ? [[node, port, "target"] as const] : []
    ]).flat()
  )
  const numbers = new Map(ports.map((port, location) => [port.join(), location]))
  const locate = (node: number, port: number, side: string) => numbers.get([node, port, side].join())!
  const level = { timestamp: timestamp as Timestamp.Timestamp<unknown>, parent: undefined, depth: 0 }
  const topology: Topology = {
    levels: ports.map(() => level),
    arcs: [
      ...edges.map(([a, output, b, input]) => ({
        from: locate(a, output, "source"),
        to: locate(b, input, "target"),
        summary: undefined
      })),
      ...nodes.flatMap(({ summaries }, node) =>
        summaries.flatMap(([input, output, steps]) =>
          steps.map((step) => ({
            from: locate(node, input, "target"),
            to: locate(node, output, "source"),
            summary: (time: unknown) => nest(flatten(time).map((coordinate, i) => coordinate + step[i]))
          }))
        )
      )
    ]
  }
  return { topology, ports, locate, nest }
}
