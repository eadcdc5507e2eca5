/** One record an epoch: idle dataflows should cost nothing, and each operator the same however many there are. */
import { Effect, Schema } from "effect"
import { Dataflow, Stream, Worker } from "effect-dataflow"
import { type Benchmark, type Contender, scale, under } from "./harness.ts"
import { unrelated } from "./unrelated.ts"

const start = (unfusable: number, see: (n: number) => void) => {
  const input = Dataflow.input({ schema: Schema.Int })
  let out = Stream.map(input, (n) => n + 1)
  for (let i = 0; i < unfusable; i++) out = Stream.inspectBatch(out, () => {})
  return Dataflow.start(Dataflow.make({ inputs: { input }, probes: { out: Stream.inspect(out, see) } }))
}

const contender = (options: { readonly idle?: number; readonly operators?: number }): Contender =>
  under(Worker.layerSingle, async (run) => {
    const { idle = 0, operators = 0 } = options
    const epochs = Math.round(scale * (operators === 0 ? 100_000 : 1_000_000 / operators))
    await run(Stream.runDrain(unrelated()))
    return () =>
      run(Effect.scoped(Effect.gen(function*() {
        let sum = 0
        for (let i = 0; i < idle; i++) yield* start(0, () => {})
        const { inputs, probes } = yield* start(operators, (n) => sum += n)
        yield* probes.out.awaitPast(-1)
        const started = performance.now()
        for (let epoch = 0; epoch < epochs; epoch++) {
          yield* inputs.input.send(epoch)
          yield* inputs.input.advanceTo(epoch + 1)
          yield* probes.out.awaitPast(epoch)
        }
        const time = (performance.now() - started) * 1e6 / epochs / Math.max(1, operators)
        return { result: sum / (epochs * (epochs + 1) / 2), figures: { time } }
      })))
  })

export default {
  units: { time: "ns/epoch, or for each operator" },
  contenders: {
    alone: contender({}),
    "1000-idle": contender({ idle: 1000 }),
    "100-operators": contender({ operators: 100 }),
    "1000-operators": contender({ operators: 1000 })
  },
  // The fraction of the true sum that came out.
  expected: 1,
  ratios: (of) => ({
    "1000-idle/alone": { value: of("alone") / of("1000-idle"), atLeast: 0.7 },
    "1000-operators/100-operators": { value: of("100-operators") / of("1000-operators"), atLeast: 0.7 }
  })
} satisfies Benchmark
