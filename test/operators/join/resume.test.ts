import { Effect } from "effect"
import { Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { everyTurns, makeDisk, silently, survives } from "../../driver/support.ts"
import { multiset } from "../../simulation/scenario.ts"
import { containers } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import { cases } from "./cases.ts"

const seeds = Number(process.env.SEEDS ?? 12)

it.each(Object.keys(cases))("resumes %s on other workers and containers", async (name) => {
  let resumedMidway = 0
  for (let seed = 0; seed < seeds; seed++) {
    const rng = random(seed + 100 * name.length)
    const { expected, stream } = cases[name](rng, 24)
    const disk = makeDisk<unknown>()
    for (let done = false, attempt = 0; !done; attempt++) {
      disk.crashAfter(attempt < 4 ? 4 + rng.below(20) : Infinity)
      done = await survives(Stream.runInto(stream, disk.sink)).pipe(
        Effect.provide([everyTurns(disk.store, 1 + rng.below(4)), rng.pick(Object.values(containers)), silently]),
        Testing.simulate({ seed: rng.below(1e6), workers: 1 + rng.below(4), batchSize: 1 + rng.below(3) }),
        Effect.runPromise
      )
    }
    expect(multiset(disk.published), `seed ${seed}`).toEqual(multiset(expected))
    resumedMidway += disk.opened.filter((from) => from !== undefined && from < expected.length).length
  }
  expect(resumedMidway).toBeGreaterThan(2)
})
