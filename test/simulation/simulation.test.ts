import { Effect } from "effect"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { load, runSeed, scenarioNames } from "./runner.ts"
import type { Scenario } from "./scenario.ts"
import { stages, stalledCase } from "./stalled.ts"

it.each(scenarioNames)("generated %s agree with their model", async (name) => {
  const scenario = await load(name)
  for (let seed = 0; seed < (scenario.quick ?? 25); seed++) {
    expect(await runSeed(name, scenario, seed)).toBeUndefined()
  }
})

it("shrinks a failing seed, and says how to replay it", async () => {
  const forgetsLargeNumbers: Scenario = {
    generate(random) {
      const numbers = random.list(20, () => random.below(10))
      return { description: numbers, actual: Effect.succeed(numbers.filter((n) => n < 7)), expected: numbers }
    }
  }
  const report = await runSeed("planted", forgetsLargeNumbers, 3)
  expect(report).toContain("{ workers: 1, container: 'array', batchSize: 2048 }\n[ 7 ]\nexpected [ 7 ]\nbut got []")
  expect(report).toContain("--scenario planted --from 3 --seeds 1")
})

it.each(Object.keys(stages))("%s stops its sources behind a stalled consumer", async (name) => {
  const deployment = { workers: 2 + name.length % 2, seed: name.length }
  const { actual, expected } = stalledCase({
    partitions: deployment.workers,
    keys: 1,
    ownKeys: true,
    batchSize: 1,
    name
  })
  expect(await Effect.runPromise(Testing.simulate(actual, deployment))).toBe(expected)
})
