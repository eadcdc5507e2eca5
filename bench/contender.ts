/** The process of one contender: a warm-up, then the runs that count. */
import type { Benchmark, Sample } from "./harness.ts"

const [name, contender, runs] = process.argv.slice(2)
const { default: benchmark } = await import(`./${name}.ts`) as { default: Benchmark }
const { mostRuns = Infinity } = benchmark.contenders[contender]
const prepared = await benchmark.contenders[contender].prepare()
const samples: Array<Sample> = []
for (let run = 0; run <= Math.min(Number(runs), mostRuns); run++) {
  samples.push(await prepared.run())
}
await prepared.close?.()
process.send!({ samples: samples.slice(1), peakBytes: process.resourceUsage().maxRSS * 1024 }, () => process.exit())
