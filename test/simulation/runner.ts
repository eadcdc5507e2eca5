/** Runs one seed: it picks a scenario, generates a case and a deployment, simulates it, and shrinks any failure. */
import { Cause, Effect, Metric } from "effect"
import { Publishes } from "effect-dataflow/internal/driver/observe/metrics"
import * as Testing from "effect-dataflow/Testing"
import { readdirSync } from "node:fs"
import { inspect, isDeepStrictEqual } from "node:util"
import { choices, shrink, type Tape } from "./choices.ts"
import { containers, generateDeployment } from "./lives.ts"
import type { Scenario } from "./scenario.ts"

const folder = new URL("scenarios/", import.meta.url)

export const scenarioNames = readdirSync(folder).filter((file) => file.endsWith(".ts")).map((file) => file.slice(0, -3))
  .sort()

export const load = async (name: string): Promise<Scenario> =>
  (await import(/* @vite-ignore */ new URL(`${name}.ts`, folder).href)).default

const show = (value: unknown) => typeof value === "string" ? value : inspect(value, { depth: 8, breakLength: 110 })

const attempt = async (scenario: Scenario, seed: number, source: number | Tape) => {
  const random = choices(source)
  const deployment = generateDeployment(random)
  const { actual, description, expected, hasLives } = scenario.generate(random, deployment)
  const exit = await actual.pipe(
    Effect.provide(containers[deployment.container]),
    Effect.provideService(Metric.MetricRegistry, new Map()),
    Effect.provideService(Publishes, seed % 17 === 0),
    (program) => hasLives ? Effect.scoped(program) : Testing.simulate(program, { ...deployment, seed }),
    Effect.runPromiseExit
  )
  if (exit._tag === "Success" && isDeepStrictEqual(exit.value, expected)) return undefined
  const report = () => {
    const outcome = exit._tag === "Success"
      ? `expected ${show(expected)}\nbut got ${show(exit.value)}`
      : Cause.pretty(exit.cause)
    return [...hasLives ? [] : [deployment], description, outcome].map(show).join("\n")
  }
  const isEndless = exit._tag === "Failure" && String(Cause.squash(exit.cause)).includes("has not ended after")
  return { tape: random.tape, isEndless, report }
}

/** Steps by the golden ratio, so that any run of seeds is shared out very nearly by weight. */
export const choose = <A extends { readonly scenario: Scenario }>(entries: ReadonlyArray<A>, seed: number): A => {
  const weights = entries.map(({ scenario }) => scenario.weight ?? 1)
  let left = (Math.imul(seed, 0x9e3779b9) >>> 0) / 2 ** 32 * weights.reduce((sum, weight) => sum + weight)
  return entries[weights.findIndex((weight) => (left -= weight) < 0)]
}

/** The report of the shrunk failure, if the seed fails. */
export const runSeed = async (name: string, scenario: Scenario, seed: number): Promise<string | undefined> => {
  const replay = `Replay it with: npm run simulate -- --scenario ${name} --from ${seed} --seeds 1`
  const failure = await attempt(scenario, seed, seed).catch((cause) => {
    throw new Error(`Seed ${seed} of "${name}" cannot be generated. ${replay}`, { cause })
  })
  if (failure === undefined) return undefined
  // An endless run takes seconds to give up on, so it gets few tries.
  const tries = failure.isEndless ? 8 : 3000
  const smallest = await shrink(failure, (tape) => attempt(scenario, seed, tape).catch(() => undefined), tries)
  return `Seed ${seed} of "${name}" fails. Shrunk:\n${smallest.report()}\n${replay}`
}
