/** npm run simulate -- --seeds N [--from S] [--scenario NAME] */
import { parseArgs } from "node:util"
import { load, runSeed, scenarioNames } from "./runner.ts"

const refuse = (reason: string): never => {
  console.error(`${reason}\nUsage: npm run simulate -- --seeds N [--from S] [--scenario ${scenarioNames.join("|")}]`)
  process.exit(2)
}

const parse = () => {
  try {
    const text = { type: "string" } as const
    return parseArgs({ options: { seeds: text, from: text, scenario: text } }).values
  } catch (error) {
    return refuse((error as Error).message)
  }
}

const integer = (name: string, text: string, least: number) =>
  /^\d{1,15}$/.test(text) && Number(text) >= least
    ? Number(text)
    : refuse(`--${name} must be an integer of at least ${least}, not "${text}"`)

const options = parse()
const seeds = integer("seeds", options.seeds ?? "1000", 1)
const from = integer("from", options.from ?? "0", 0)
const names = scenarioNames.filter((name) => name === (options.scenario ?? name))
if (names.length === 0) refuse(`There is no scenario "${options.scenario}"`)

const scenarios = await Promise.all(names.map(async (name) => ({ name, scenario: await load(name), passed: 0 })))
const rota = scenarios.flatMap((entry) => Array.from({ length: Math.ceil(entry.scenario.weight ?? 1) }, () => entry))
const started = performance.now()
for (let seed = from; seed < from + seeds; seed++) {
  const entry = rota[seed % rota.length]
  const failure = await runSeed(entry.name, entry.scenario, seed)
  if (failure !== undefined) {
    console.error(`${failure}\n${seed - from} seeds passed before it.`)
    process.exit(1)
  }
  entry.passed++
  if ((seed - from + 1) % 10_000 === 0) console.error(`${seed - from + 1} of ${seeds}`)
}
const shares = scenarios.map(({ name, passed }) => `${name} ${passed}`).join(", ")
console.log(`${seeds} seeds passed in ${((performance.now() - started) / 1000).toFixed(1)} s (${shares})`)
