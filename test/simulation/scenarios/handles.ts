/** A program that feeds an input out of order, and finds each time complete as soon as the output has passed it. */
import { Effect, Stream as EffectStream } from "effect"
import { Dataflow } from "effect-dataflow"
import { flatten, multiset, type Scenario, timedInput } from "../scenario.ts"
import { generateDataflow, Row, row } from "../stages.ts"

export default {
  weight: 12,
  quick: 50,
  generate(random, { workers }) {
    const batches = timedInput(random, () => row(random))
    const { build, results, text } = generateDataflow(random, workers, flatten(batches), 5)
    // These hold a time until their whole input has ended.
    const waitsForEnd = /reclock|patiently/.test(text)
    const reader = random.pick(waitsForEnd ? ["slow"] : ["lockstep", "slow"])
    const singly = random.below(2) === 1
    const earliestAfter = (index: number) => Math.min(9, ...batches.slice(index + 1).map(({ time }) => time))

    const actual = Effect.gen(function*() {
      const input = Dataflow.input({ schema: Row })
      const output = build(input)
      const running = yield* Dataflow.start(
        Dataflow.make({ inputs: { input }, outputs: { output }, probes: { output } })
      )
      const [inlet, outlet] = [running.inputs.input, running.outputs.output]
      const seen: Array<unknown> = []
      const counts: Array<number> = []
      const feed = Effect.gen(function*() {
        for (const [index, { records, time }] of batches.entries()) {
          yield* singly
            ? Effect.forEach(records, (record) => inlet.send(record, { time }))
            : inlet.sendAll(records, { time })
          yield* inlet.advanceTo(earliestAfter(index))
          if (reader !== "lockstep") continue
          yield* outlet.awaitPast(earliestAfter(index) - 1)
          counts.push(seen.push(...flatten(yield* outlet.takeEpochs)))
        }
        yield* inlet.close
        yield* running.probes.output.awaitPast(Infinity)
      })
      const read = EffectStream.runForEach(outlet.epochs, (epoch) => Effect.sleep(seen.push(...flatten([epoch])) % 3))
      yield* Effect.all([feed, read], { concurrency: reader === "slow" ? 2 : 1 })
      yield* running.await
      return { counts, records: multiset(seen) }
    })

    const completeAfter = (index: number) => results.filter(({ time }) => time < earliestAfter(index)).length
    return {
      description: { batches, reader, singly, dataflow: text },
      actual,
      expected: {
        counts: reader === "lockstep" ? batches.map((_, i) => completeAfter(i)) : [],
        records: multiset(results)
      }
    }
  }
} satisfies Scenario
