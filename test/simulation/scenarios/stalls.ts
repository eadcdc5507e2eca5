/** Behind a stalled consumer, every operator stops its sources, so what it buffers stays bounded. */
import type { Scenario } from "../scenario.ts"
import { stages, stalledCase } from "../stalled.ts"

export default {
  weight: 0.7,
  generate: (random, { workers }) => stalledCase({
    name: random.pick(Object.keys(stages)),
    partitions: random.pick([1, workers]),
    keys: random.pick([1, 2, 7]),
    ownKeys: random.below(2) === 1,
    batchSize: random.pick([1, 4])
  })
} satisfies Scenario
