/** An endless fast source into a slow sink, on two threads: running ten times as long should take no more memory. */
import { Effect, Layer, Stream as EffectStream } from "effect"
import { Container, Stream } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import { type Benchmark, type Contender, scale, under } from "./harness.ts"
import { endless } from "./load/job.ts"

const threads = Threads.layer({ workers: 2, entry: new URL("./load/job.js", import.meta.url) })

const contender = (batches: number): Contender =>
  under(Layer.merge(threads, Container.layerColumnar), async (run) => async () => {
    const read = await Stream.toEffectStream(endless()).pipe(
      EffectStream.chunks,
      EffectStream.tap(() => Effect.sleep(1)),
      EffectStream.take(batches),
      EffectStream.runCount,
      run
    )
    return { result: read / batches, figures: { memory: process.resourceUsage().maxRSS / 1000 } }
  })

export default {
  units: { memory: "MB at most" },
  contenders: { short: contender(Math.round(300 * scale)), "10-times-longer": contender(Math.round(3000 * scale)) },
  expected: 1,
  ratios: (of) => ({ "10-times-longer/short": { value: of("short") / of("10-times-longer"), atLeast: 0.84 } })
} satisfies Benchmark
