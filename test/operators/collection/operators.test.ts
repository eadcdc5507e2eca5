import { Effect } from "effect"
import { Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { throughCrashes } from "../../driver/support.ts"
import { containers } from "../../support/deployments.ts"
import { type Random, random } from "../../support/random.ts"
import {
  apply,
  both,
  generateCase,
  generateProgram,
  joined,
  joins,
  loop,
  named,
  type Program,
  unaries
} from "./programs.ts"

const check = async (seed: number, make: (random: Random) => Program) => {
  const rng = random(seed)
  const { contents, description, expected, rows } = generateCase(rng, make(rng), seed % 2 === 1)
  const epochs = await Stream.runCollectEpochs(rows).pipe(
    Effect.provide(rng.pick(Object.values(containers))),
    Testing.simulate({ seed, workers: 1 + rng.below(3), batchSize: rng.pick([1, 3, 2048]) }),
    Effect.runPromise
  )
  expect(contents(epochs), `seed ${seed}: ${description.program}`).toEqual(expected)
}

const operators: Array<readonly [string, Program]> = [
  ...Object.keys(unaries).map((name) => [name, apply(name, named(0))] as const),
  ...Object.keys(joins).map((name) => [name, joined(name, named(0), named(1))] as const),
  ...Object.keys(joins).map((name) => [`${name} with its own arrangement`, joined(name, named(0), 0)] as const)
]

it.each(operators)("%s equals recomputation, at totally and partially ordered times", async (name, program) => {
  for (let seed = 0; seed < 4; seed++) await check(name.length * 100 + seed, () => program)
})

it("compositions with nested and mutually recursive loops equal recomputation", async () => {
  for (let seed = 0; seed < 25; seed++) await check(seed, generateProgram)
})

/** Gives how many attempts resumed part way. */
const checkThroughCrashes = async (rng: Random, generated: ReturnType<typeof generateCase>) => {
  const { contents, description, expected, rows } = generated
  const { published, resumedMidway } = await throughCrashes(Stream.withTime(rows) as never, rng)
  const updates = (published as Array<Stream.Timed<never, unknown>>).map(({ record, time }) => ({
    time,
    records: [record]
  }))
  expect(contents(updates), JSON.stringify(description)).toEqual(expected)
  return resumedMidway
}

it("state survives crashes, onto other workers and containers", async () => {
  const stateful = ["count", "sum", "extremes", "page", "reduce", "consolidate"].map((name) => apply(name, named(0)))
  const all = [...stateful, joined("leftJoin", named(0), 1)].reduce((a, b) => both(a, b))
  let resumed = 0
  for (let seed = 0; seed < 8; seed++) {
    const rng = random(seed)
    const program = seed < 6 ? all : generateProgram(rng)
    resumed += await checkThroughCrashes(rng, generateCase(rng, program, seed % 2 === 1, "gradual"))
  }
  expect(resumed).toBeGreaterThan(0)
})

const reducing = (at: number) => apply("reduce", both(named(0), apply("shift", named(at))))

it.each([
  ["outside loops", reducing(1)],
  ["in a loop", loop([named(1)], [reducing(2)], 3)],
  ["in nested loops", loop([named(1)], [loop([named(2)], [reducing(3)], 2)], 2)]
])("reduce resumes the work that was due at incomplete times, %s", async (_, program) => {
  for (let seed = 0; seed < 3; seed++) {
    const rng = random(seed)
    await checkThroughCrashes(rng, generateCase(rng, program, true, "lingering"))
  }
})
