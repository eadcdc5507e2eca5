import { Effect } from "effect"
import { Stream, Testing } from "effect-dataflow"
import { expect, it } from "vitest"
import { containers } from "../support/deployments.ts"
import { random } from "../support/random.ts"
import { events, multiset, programs, sources } from "./programs.ts"
import { everyTurns, makeDisk, silently, survives } from "./support.ts"

const seeds = Number(process.env.SEEDS ?? 6)

it.each(Object.keys(programs))("resumes %s on other workers and containers", async (name) => {
  let resumedMidway = 0
  for (let seed = 0; seed < seeds; seed++) {
    const rng = random(seed + 100 * name.length)
    const input = events(rng, 80)
    const expected = multiset(programs[name].model(input))
    const stream = programs[name].build(Object.values(sources)[seed % 3](input))
    const disk = makeDisk<unknown>()
    for (let done = false, attempt = 0; !done; attempt++) {
      disk.crashAfter(attempt < 5 ? 4 + rng.below(30) : Infinity)
      done = await survives(Stream.runInto(stream, disk.sink)).pipe(
        Effect.provide([everyTurns(disk.store, 1 + rng.below(6)), rng.pick(Object.values(containers)), silently]),
        Testing.simulate({ seed: rng.below(1e6), workers: 1 + rng.below(5), batchSize: 1 + rng.below(3) }),
        Effect.runPromise
      )
    }
    expect(multiset(disk.published), `seed ${seed}`).toEqual(expected)
    resumedMidway += disk.opened.filter((from) => from !== undefined && from < expected.length).length
  }
  expect(resumedMidway).toBeGreaterThan(2)
})
