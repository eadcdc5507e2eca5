/**
 * State in tiny segments, crashed at any step of writing, merging and pruning them, with torn writes and a full disk, and
 * resumed on other numbers of workers.
 */
import { Effect } from "effect"
import { Stream, Worker } from "effect-dataflow"
import { events, multiset, programs, sources } from "../../driver/programs.ts"
import { everyTurns, faults, makeDisk, silently, survives, unlisted } from "../../driver/support.ts"
import * as kinds from "../../state/kinds.ts"
import type { Random, Scenario } from "../scenario.ts"

const commanded = (random: Random) => {
  const script = kinds.commands(random, 40)
  return { description: { script }, stream: kinds.everyKind(kinds.source(script)), results: kinds.model(script) }
}

const builtIn = (random: Random) => {
  const [source, program] = [random.pick(Object.keys(sources)), random.pick(Object.keys(programs))]
  const input = events(random, 30)
  const { build, model } = programs[program]
  return { description: { source, program, input }, stream: build(sources[source](input)), results: model(input) }
}

export default {
  weight: 0.7,
  generate(random) {
    const { description, results, stream } = random.pick([commanded, builtIn])(random)
    const attempts = [...random.list(4, () => random.below(120)), Infinity].map((hazards) => ({
      hazards,
      fault: random.pick(faults),
      turns: 1 + random.below(4),
      workers: 1 + random.below(4),
      segmentBytes: random.pick([2 ** 20, 4096, 512, 64]),
      keep: 1 + random.below(3)
    }))
    const actual = Effect.gen(function*() {
      const disk = makeDisk<unknown>({ crashesInSegments: true })
      for (const { fault, hazards, turns, workers, ...options } of attempts) {
        const before = [...disk.published]
        disk.crashAfter(hazards, fault)
        yield* survives(Stream.runInto(stream as Stream.Stream<unknown, unknown>, disk.sink)).pipe(
          Effect.provide([everyTurns(disk.store, turns, options), Worker.layerFibers(workers), silently])
        )
        if (before.some((record, i) => disk.published[i] !== record)) return "published records were taken back"
      }
      if ((yield* unlisted(disk.memory)).length > 0) return "segments were left that no checkpoint lists"
      return disk.finished ? multiset(disk.published) : "the sink was not finished"
    })
    return { description: { ...description, attempts }, actual, expected: multiset(results) }
  }
} satisfies Scenario
