import { Effect } from "effect"
import { expect, it } from "vitest"
import { load, runSeed, scenarioNames } from "./runner.ts"
import type { Scenario } from "./scenario.ts"

it.each(scenarioNames)("generated %s agree with their model", async (name) => {
  const scenario = await load(name)
  for (let seed = 0; seed < 25 * (scenario.weight ?? 1); seed++) {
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
