/** npm run simulate -- --seeds N [--from S] [--scenario NAME] */
import { parseArgs } from "node:util"
import { choose, load, runSeed, scenarioNames } from "./runner.ts"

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

const scenarios = await Promise.all(
  names.map(async (name) => ({ name, scenario: await load(name), passed: 0, millis: 0 }))
)
/** Of all threads, and so of the compiler and the garbage collector too. It depends less on what else is running. */
const cpuMillis = () => {
  const { system, user } = process.cpuUsage()
  return (system + user) / 1000
}
const [started, cpuBefore] = [performance.now(), cpuMillis()]
for (let seed = from; seed < from + seeds; seed++) {
  const [entry, before] = [choose(scenarios, seed), cpuMillis()]
  const failure = await runSeed(entry.name, entry.scenario, seed)
  if (failure !== undefined) {
    console.error(`${failure}\n${seed - from} seeds passed before it.`)
    process.exit(1)
  }
  entry.passed++
  entry.millis += cpuMillis() - before
  const done = seed - from + 1
  if (done % 1000 === 0) {
    console.error(`${done} of ${seeds}, after ${((cpuMillis() - cpuBefore) / 1000).toFixed(1)} s of CPU`)
  }
}
for (const { millis, name, passed } of scenarios.filter(({ passed }) => passed > 0)) {
  console.log(
    `${name.padEnd(12)} ${String(passed).padStart(7)} seeds ${(millis / passed).toFixed(1).padStart(6)} ms each`
  )
}
const [seconds, cpu] = [(performance.now() - started) / 1000, (cpuMillis() - cpuBefore) / seeds]
console.log(`${seeds} seeds passed in ${seconds.toFixed(1)} s, with ${cpu.toFixed(1)} ms of CPU for each`)
