/** Hop counts from ten nodes of a random graph, kept up to date as one edge comes and another goes. */
import { Effect, Schema } from "effect"
import { Aggregate, Arrangement, Collection, Dataflow, Stream, View, Worker } from "effect-dataflow"
import { type Benchmark, type Contender, makeRng, scale, under } from "./harness.ts"
import { unrelated } from "./unrelated.ts"

const nodes = Math.round(100_000 * scale)
const edgeCount = Math.round(200_000 * scale)
const updates = 1000
const roots = 10

/** Pairs of a source and a target. After `r` updates, the graph has `edgeCount` edges from edge `r` on. */
const makeEdges = (): Int32Array => {
  const rng = makeRng()
  return Int32Array.from({ length: 2 * (edgeCount + updates) }, () => rng() % nodes)
}

const Edge = Schema.Struct({ from: Schema.Int, to: Schema.Int })
const Reached = Schema.Struct({ node: Schema.Int, hops: Schema.Int })

const ours = under(Worker.layerSingle, async (run) => {
  await run(Stream.runDrain(unrelated()))
  const ends = makeEdges()
  const edge = (i: number) => ({ from: ends[2 * i], to: ends[2 * i + 1] })
  const allEdges = Array.from({ length: edgeCount }, (_, i) => edge(i))

  const edges = Collection.input({ schema: Edge })
  const start = Collection.fromIterable(Array.from({ length: roots }, (_, node) => ({ node, hops: 0 })), {
    schema: Reached
  })
  const totals = Collection.iterate(
    start,
    (reached, enter) =>
      Collection.join(reached, enter(Arrangement.make(edges, "from")), {
        on: { left: "node" },
        select: ({ hops }, { to }) => ({ node: to, hops: hops + 1 }),
        schema: Reached
      }).pipe(
        Collection.concat(enter(start)),
        Collection.aggregate({ key: "node", aggregate: { hops: Aggregate.min("hops") } })
      )
  ).pipe(Collection.aggregate({ aggregate: { nodes: Aggregate.count, hops: Aggregate.sum("hops") } }))

  return () =>
    run(Effect.scoped(Effect.gen(function*() {
      const started = performance.now()
      const { inputs, outputs } = yield* Dataflow.start(Dataflow.make({ inputs: { edges }, outputs: { totals } }))
      const view = yield* View.make(outputs.totals)
      yield* Collection.insert(inputs.edges, allEdges)
      yield* view.awaitPast(yield* Collection.commit(inputs.edges))
      const [before] = yield* view.records
      const loaded = performance.now()
      for (let r = 0; r < updates; r++) {
        yield* Collection.insert(inputs.edges, [edge(edgeCount + r)])
        yield* Collection.remove(inputs.edges, [edge(r)])
        yield* view.awaitPast(yield* Collection.commit(inputs.edges))
      }
      const update = (performance.now() - loaded) * 1000 / updates
      return { result: [before, ...yield* view.records], figures: { update, load: loaded - started } }
    })))
})

/** Its arrays are made once. It times every tenth update, since each costs the same. */
const recompute: Contender = {
  async prepare() {
    const ends = makeEdges()
    const [starts, targets] = [new Int32Array(nodes + 1), new Int32Array(edgeCount)]
    const [distances, queue] = [new Int32Array(nodes), new Int32Array(nodes)]
    const search = (first: number) => {
      starts.fill(0)
      for (let i = first; i < first + edgeCount; i++) starts[ends[2 * i]]++
      for (let node = 0; node < nodes; node++) starts[node + 1] += starts[node]
      for (let i = first; i < first + edgeCount; i++) targets[--starts[ends[2 * i]]] = ends[2 * i + 1]
      distances.fill(-1)
      let [tail, hops] = [0, 0]
      for (; tail < roots; tail++) distances[queue[tail] = tail] = 0
      for (let head = 0; head < tail; head++) {
        const node = queue[head]
        hops += distances[node]
        for (let i = starts[node]; i < starts[node + 1]; i++) {
          if (distances[targets[i]] < 0) distances[queue[tail++] = targets[i]] = distances[node] + 1
        }
      }
      return { nodes: tail, hops }
    }
    const stride = 10
    return {
      async run() {
        const started = performance.now()
        const before = search(0)
        const loaded = performance.now()
        let after = before
        for (let r = stride; r <= updates; r += stride) after = search(r)
        const update = (performance.now() - loaded) * 1000 * stride / updates
        return { result: [before, after], figures: { update, load: loaded - started } }
      }
    }
  }
}

export default {
  units: { update: "µs", load: "ms" },
  contenders: { "effect-dataflow": ours, recompute },
  expected: [{ nodes: 79_878, hops: 926_344 }, { nodes: 79_872, hops: 926_432 }],
  ratios: (of) => ({ "update/recompute": { value: of("recompute") / of("effect-dataflow"), atLeast: 5 } })
} satisfies Benchmark
