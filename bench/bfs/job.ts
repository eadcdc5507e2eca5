import { Schema } from "effect"
import { Columnar, Container, Exchange, Job, Loop, Operator, Stream, Worker } from "effect-dataflow"
import { unrelated } from "../unrelated.ts"
import { type Adjacency, adjacency, type Edges, generate } from "./graph.ts"

const Edge = Schema.Struct({ from: Schema.Int, to: Schema.Int })
const Node = Schema.Struct({ node: Schema.Int })
const Level = Schema.Struct({ depth: Schema.Int, reached: Schema.Int })
const batchSize = 8192

/** This worker's edges, made in the warm-up run and kept. */
let loaded: Array<{ readonly time: number; readonly container: Columnar.Columns<typeof Edge.Type> }> | undefined

const load = (nodes: number, worker: number, peers: number): NonNullable<typeof loaded> => {
  const { from, to } = generate(nodes)
  const batches = []
  for (let at = worker * batchSize; at < from.length; at += peers * batchSize) {
    const columns = { from: from.subarray(at, at + batchSize), to: to.subarray(at, at + batchSize) }
    batches.push({ time: 0, container: Columnar.make(Edge, columns) })
  }
  return batches
}

/** A copy at half the size. */
const narrow = (column: Float64Array): Uint32Array => {
  const copy = new Uint32Array(column.length)
  for (let i = 0; i < column.length; i++) copy[i] = column[i]
  return copy
}

class Search {
  private readonly visited: Uint8Array
  private readonly proposed: Uint8Array
  private readonly proposals: Uint32Array
  private count: number = 0

  constructor(nodes: number) {
    this.visited = new Uint8Array(nodes)
    this.proposed = new Uint8Array(nodes)
    this.proposals = new Uint32Array(nodes)
  }

  /** Gives how many of these nodes are new. */
  visit({ starts, targets }: Adjacency, nodes: Uint32Array): number {
    const { proposals, proposed, visited } = this
    let reached = 0
    for (let i = 0; i < nodes.length; i++) {
      const node = nodes[i]
      if (visited[node] === 1) continue
      visited[node] = 1
      reached++
      for (let edge = starts[node]; edge < starts[node + 1]; edge++) {
        const target = targets[edge]
        if (proposed[target] === 1) continue
        proposed[target] = 1
        proposals[this.count++] = target
      }
    }
    return reached
  }

  takeProposals(): Float64Array {
    const taken = new Float64Array(this.proposals.subarray(0, this.count))
    this.count = 0
    return taken
  }
}

/** Each round, a worker visits those of its nodes that are new, and proposes each of their targets once. */
export const bfs = Job.make("bfs", {
  args: Schema.Int,
  dataflow: (nodes) => {
    const edges = Stream.fromBatches(({ peers, worker }) => loaded ??= load(nodes, worker, peers), {
      schema: Edge,
      container: Container.columnar
    })
    const root = Stream.fromIterable([{ node: 0 }], { schema: Node, container: Container.columnar })
    return Loop.iterate(root, (proposed, enter) =>
      Operator.make({
        name: "search",
        inputs: { proposed, edges: enter(edges) },
        contracts: { proposed: Exchange.byKey("node"), edges: Exchange.byKey("from") },
        outputs: { next: proposed, result: { schema: Level } }
      }, ({ context, inputs, outputs }) => {
        const arrived: Array<Edges> = []
        const search = new Search(nodes)
        const rounds = Operator.notificator(
          context,
          [inputs.proposed, inputs.edges],
          outputs.next,
          (): Array<Uint32Array> => []
        )
        const levels = outputs.result.initial()
        let graph: Adjacency | undefined

        return () => {
          inputs.edges.forEach(({ container }) =>
            arrived.push({
              from: narrow(Columnar.numbers(container, "from")),
              to: narrow(Columnar.numbers(container, "to"))
            })
          )
          inputs.proposed.forEach((message) =>
            rounds.at(message).push(narrow(Columnar.numbers(message.container, "node")))
          )
          if (inputs.edges.frontier.isEmpty) graph ??= adjacency(nodes, arrived.splice(0))
          rounds.forEach((capability, batches) => {
            const next = outputs.next.session(capability)
            let reached = 0
            for (const batch of batches) {
              reached += search.visit(graph!, batch)
              next.giveContainer(Columnar.make(Node, { node: search.takeProposals() }))
            }
            outputs.result.session(levels).give({ depth: capability.time[1], reached })
          })
          if (inputs.proposed.frontier.isEmpty && rounds.size === 0) levels.drop()
        }
      }))
  }
})

export default Worker.entry({ jobs: [bfs, unrelated] })
