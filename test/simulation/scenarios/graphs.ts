/** Generated graphs, with diamonds and nested loops, fed by each kind of source. */
import { Effect, Stream as EffectStream } from "effect"
import { Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { collect, flatten, multiset, type Scenario, timedInput } from "../scenario.ts"
import { generateDataflow, NapLength, Row, row } from "../stages.ts"

const inOrder = (input: Testing.TimedInput<Row>) => input.toSorted((a, b) => a.time - b.time)
const byTime = { time: ({ time }: Stream.Timed<Row>) => time }
const untimed = (timed: Stream.Stream<Stream.Timed<Row>>) => Stream.map(timed, ({ record }) => record, { schema: Row })

const sources: Record<string, (input: Testing.TimedInput<Row>) => Stream.Stream<Row>> = {
  fromTimedInput: (input) => Testing.fromTimedInput(input, { schema: Row }),
  fromBatches: (input) =>
    Stream.fromBatches(({ peers, worker }) => inOrder(input).filter((_, i) => i % peers === worker), { schema: Row }),
  fromIterable: (input) => untimed(Stream.fromIterable(flatten(inOrder(input)), byTime)),
  fromEffectStream: (input) =>
    untimed(Stream.fromEffectStream(EffectStream.fromArrays(...inOrder(input).map((one) => flatten([one]))), byTime))
}

export default {
  weight: 40,
  quick: 150,
  generate(random, { workers }) {
    const source = random.pick(["fromTimedInput", ...Object.keys(sources)])
    const few = timedInput(random, () => row(random))
    // Enough batches to use up a channel's credit.
    const input = random.below(25) === 24 ? Array.from({ length: 8 }, () => few).flat() : few
    const { build, results, text } = generateDataflow(random, workers, flatten(input))
    return {
      description: { source, input, dataflow: text },
      actual: Effect.provideService(collect(build(sources[source](input))), NapLength, 60_000),
      expected: multiset(results)
    }
  }
} satisfies Scenario
