/** The random graph, and the adjacency arrays that both contenders search it in. */
import { makeRng } from "../harness.ts"

export interface Edges {
  readonly from: Uint32Array
  readonly to: Uint32Array
}

export const generate = (nodes: number): Edges => {
  const rng = makeRng()
  const [from, to] = [new Uint32Array(10 * nodes), new Uint32Array(10 * nodes)]
  for (let i = 0; i < from.length; i++) {
    from[i] = rng() % nodes
    to[i] = rng() % nodes
  }
  return { from, to }
}

/** The edges from `node` lead to `targets[starts[node]]` up to `targets[starts[node + 1]]`. */
export interface Adjacency {
  readonly starts: Uint32Array
  readonly targets: Uint32Array
}

const countEdges = (starts: Uint32Array, { from }: Edges): void => {
  for (let i = 0; i < from.length; i++) starts[from[i]]++
}

const placeEdges = ({ starts, targets }: Adjacency, { from, to }: Edges): void => {
  for (let i = 0; i < from.length; i++) targets[--starts[from[i]]] = to[i]
}

export const adjacency = (nodes: number, batches: ReadonlyArray<Edges>): Adjacency => {
  const starts = new Uint32Array(nodes + 1)
  for (const batch of batches) countEdges(starts, batch)
  for (let node = 1; node <= nodes; node++) starts[node] += starts[node - 1]
  const graph = { starts, targets: new Uint32Array(starts[nodes]) }
  for (const batch of batches) placeEdges(graph, batch)
  return graph
}
