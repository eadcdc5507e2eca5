/** Stateful dataflows under checkpoints, crashed around calls to the store and the sink, and then resumed. */
import { Effect } from "effect"
import { Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { events, multiset, programs, sources } from "../../driver/programs.ts"
import { everyTurns, makeDisk, silently, survives } from "../../driver/support.ts"
import { flatten, type Random, type Scenario, timedInput } from "../scenario.ts"
import { generateDataflow, Row, row } from "../stages.ts"

const listed = (random: Random) => {
  const [source, program] = [random.pick(Object.keys(sources)), random.pick(Object.keys(programs))]
  const input = events(random, 30)
  const { build, model } = programs[program]
  return { description: { source, program, input }, stream: build(sources[source](input)), results: model(input) }
}

const generated = (random: Random, workers: number) => {
  const input = timedInput(random, () => row(random))
  const { build, results, text } = generateDataflow(random, workers, flatten(input), 5)
  const stream: Stream.Stream<unknown, unknown> = Stream.withTime(build(Testing.fromTimedInput(input, { schema: Row })))
  return { description: { input, dataflow: text }, stream, results }
}

export default {
  weight: 0.7,
  generate(random, { workers }) {
    const { description, results, stream } = random.pick([listed, generated])(random, workers)
    const attempts = [...random.list(4, () => random.below(40)), Infinity]
      .map((hazards) => ({ hazards, turns: 1 + random.below(8) }))
    const actual = Effect.gen(function*() {
      const disk = makeDisk<unknown>()
      for (const { hazards, turns } of attempts) {
        const before = [...disk.published]
        disk.crashAfter(hazards)
        yield* survives(Stream.runInto(stream, disk.sink)).pipe(
          Effect.provide([everyTurns(disk.store, turns), silently])
        )
        if (before.some((record, i) => disk.published[i] !== record)) return "published records were taken back"
      }
      return disk.finished ? multiset(disk.published) : "the sink was not finished"
    })
    return { description: { ...description, attempts }, actual, expected: multiset(results) }
  }
} satisfies Scenario
