/** `npm run bench -- [NAME…] [--json] [--scale N] [--runs N] [--only CONTENDER,…] [--profile]` */
import { isDeepStrictEqual, parseArgs } from "node:util"
import type { Benchmark } from "./harness.ts"
import { measure } from "./measure.ts"

const names = [
  ...["rows", "exchange", "scale", "barrier", "idle", "wordcount", "bfs", "join", "reach", "nexmark", "network"],
  "calendar",
  ...[
    "churn",
    "backpressure",
    "responsive",
    "files",
    "folder",
    "weblog",
    "flights",
    "startup",
    "schemas",
    "growth",
    "checkpoint"
  ],
  "changes",
  "serve",
  "observed"
]

const { positionals, values: flags } = parseArgs({
  allowPositionals: true,
  options: {
    json: { type: "boolean" },
    scale: { type: "string", default: "1" },
    runs: { type: "string", default: "5" },
    only: { type: "string" },
    profile: { type: "boolean" }
  }
})

/** Contenders may add fractions in different orders, so those agree to nine digits. Integers agree exactly. */
const agree = (a: unknown, b: unknown): boolean => {
  if (typeof a === "number" && typeof b === "number") {
    return a === b || (!(Number.isSafeInteger(a) && Number.isSafeInteger(b)) && Math.abs(a - b) <= 1e-9 * Math.abs(a))
  }
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return a === b
  return isDeepStrictEqual(Object.keys(a).sort(), Object.keys(b).sort())
    && Object.entries(a).every(([key, value]) => agree(value, (b as Record<string, unknown>)[key]))
}

const median = (values: ReadonlyArray<number>): number => values.toSorted((a, b) => a - b)[values.length >> 1]
const rounded = (value: number): number => Number(value.toPrecision(3))

const run = async (name: string): Promise<void> => {
  const { default: benchmark } = await import(`./${name}.ts`) as { default: Benchmark }
  const figures: Record<string, Record<string, number>> = {}
  const peakMegabytes: Record<string, number> = {}
  const cores: Record<string, number> = {}
  const results = new Map<string | undefined, unknown>([[
    undefined,
    flags.scale === "1" ? benchmark.expected : undefined
  ]])
  console.error(name)
  const contenders = flags.only?.split(",") ?? Object.keys(benchmark.contenders)
  const options = { contenders, runs: Number(flags.runs), profile: flags.profile === true }
  for (const { contender, peakBytes, samples } of await measure(name, benchmark, options)) {
    for (const { result, workload } of samples) {
      const expected = results.get(workload) ?? result
      results.set(workload, expected)
      if (agree(expected, result)) continue
      throw new Error(`${name}: ${contender} gave ${JSON.stringify(result)}, not ${JSON.stringify(expected)}`)
    }
    const medians = Object.keys(samples[0].figures).map((figure) =>
      [figure, median(samples.map((sample) => sample.figures[figure]))] as const
    )
    figures[contender] = Object.fromEntries(medians)
    peakMegabytes[contender] = Math.round(peakBytes / 1e6)
    cores[contender] = median(samples.map((sample) => sample.cores!))
    const cpu = (figure: string, value: number): string =>
      figure === "time" ? ` (CPU ${rounded(value * cores[contender])})` : ""
    const shown = medians.map(([figure, value]) =>
      `${figure} ${rounded(value)} ${benchmark.units[figure]}${cpu(figure, value)}`
    )
    console.error(
      `  ${contender.padEnd(26)}${shown.join(", ")}; ${cores[contender].toFixed(2)} cores; peak ${
        peakMegabytes[contender]
      } MB`
    )
  }
  const of = (contender: string, figure?: string): number =>
    (figure === undefined ? Object.values(figures[contender] ?? {})[0] : figures[contender]?.[figure]) ?? NaN
  const ratios = Object.entries(benchmark.ratios(of)).filter(([, { value }]) => !Number.isNaN(value))
  for (const [key, { atLeast, value }] of ratios) {
    const verdict = atLeast === undefined ? "" : ` (at least ${atLeast}${value < atLeast ? ": missed" : ""})`
    console.error(`  ${key} = ${rounded(value)}${verdict}`)
  }
  if (!flags.json) return
  const values = Object.fromEntries(ratios.map(([key, { value }]) => [key, value]))
  const required = Object.fromEntries(ratios.map(([key, { atLeast }]) => [key, atLeast]))
  console.log(
    JSON.stringify({ benchmark: name, ratios: values, required, figures, cores, units: benchmark.units, peakMegabytes })
  )
}

const unknown = positionals.find((name) => !names.includes(name))
if (unknown !== undefined) {
  console.error(`There is no benchmark "${unknown}". They are: ${names.join(", ")}.`)
  process.exit(2)
}
process.env.BENCH_SCALE = flags.scale
for (const name of positionals.length > 0 ? positionals : names) await run(name)
