/** Breadth-first search of a random graph in a dataflow loop, against one thread on typed arrays. Loading is timed. */
import { Layer } from "effect"
import { Container, Stream } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import { adjacency, type Edges, generate } from "./bfs/graph.ts"
import { bfs } from "./bfs/job.ts"
import { type Benchmark, type Contender, scale, timed, under } from "./harness.ts"
import { unrelated } from "./unrelated.ts"

const nodes = Math.round(1_000_000 * scale)
const entry = new URL("./bfs/job.js", import.meta.url)

const ours = (workers: number): Contender =>
  under(Layer.merge(Threads.layer({ workers, entry }), Container.layerColumnar), async (run) => {
    await run(Stream.runDrain(unrelated()))
    return () =>
      timed(1e6, async () => {
        const levels = await run(Stream.runCollect(bfs(nodes)))
        return {
          reached: levels.reduce((sum, { reached }) => sum + reached, 0),
          depths: levels.reduce((sum, { depth, reached }) => sum + depth * reached, 0)
        }
      })
  })

const byHand = (edges: Edges): { reached: number; depths: number } => {
  const { starts, targets } = adjacency(nodes, [edges])
  const [queue, seen] = [new Uint32Array(nodes), new Uint8Array(nodes)]
  let [reached, depths] = [1, 0]
  seen[0] = 1
  for (let head = 0, depth = 1; head < reached; depth++) {
    for (const end = reached; head < end; head++) {
      const node = queue[head]
      for (let edge = starts[node]; edge < starts[node + 1]; edge++) {
        const target = targets[edge]
        if (seen[target] === 1) continue
        seen[target] = 1
        queue[reached++] = target
        depths += depth
      }
    }
  }
  return { reached, depths }
}

export default {
  units: { time: "ms" },
  contenders: {
    "2-threads": ours(2),
    "1-thread": ours(1),
    "hand-loop": {
      async prepare() {
        const edges = generate(nodes)
        return { run: () => timed(1e6, () => byHand(edges)) }
      }
    }
  },
  expected: { reached: 999_954, depths: 6_214_722 },
  ratios: (of) => ({ "2-threads/hand-loop": { value: of("hand-loop") / of("2-threads"), atLeast: 0.7 } })
} satisfies Benchmark
