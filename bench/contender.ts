/** The process of one contender. It warms up, and then makes a run for each message, until it is told to stop. */
import { on } from "node:events"
import { type Benchmark, type Sample, timed } from "./harness.ts"

const [name, contender] = process.argv.slice(2)
const { default: benchmark } = await import(`./${name}.ts`) as { default: Benchmark }
const prepared = await benchmark.contenders[contender].prepare()
// One short run is not enough for V8 to optimize what is called only once for each batch.
const warm = performance.now() + 3000
if (prepared.warmUp !== undefined) await prepared.warmUp()
else {
  do await prepared.run()
  while (performance.now() < warm)
}
process.send!("ready")
for await (const [order] of on(process, "message")) {
  if (order === "stop") break
  const { cores, result } = await timed(1, () => prepared.run())
  process.send!({ cores, ...result as Sample })
}
await prepared.close?.()
process.send!(process.resourceUsage().maxRSS * 1024, () => process.exit())
