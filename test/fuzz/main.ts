/**
 * npm run test:fuzz -- --runs N [--target NAME] [--from SEED]
 *
 * Runs each target in a thread that is stopped if a case takes too much time or memory, so that a hang is a finding like
 * any other. A target is a file in targets/ that default-exports a `Target`.
 */
import { mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { parseArgs } from "node:util"
import { Worker } from "node:worker_threads"
import { underTest } from "../../scripts/underTest.mjs"
import { type Assignment, Count, limits } from "./limits.ts"

const { values } = parseArgs({
  options: {
    runs: { type: "string", default: "150" },
    target: { type: "string" },
    from: { type: "string", default: "0" }
  }
})
const known = readdirSync(new URL("targets", import.meta.url)).map((file) => file.replace(/\.ts$/, ""))
const names = values.target?.split(",") ?? known
if (!/^[1-9]\d*$/.test(values.runs) || !/^\d+$/.test(values.from) || !names.every((name) => known.includes(name))) {
  console.error(`Usage: npm run test:fuzz -- --runs N [--target ${known.join("|")}] [--from SEED]`)
  process.exit(2)
}
const [first, end] = [Number(values.from), Number(values.from) + Number(values.runs)]
const mostFaults = 20

const start = `import("tsx/esm/api").then(({ register }) => {
  register({ tsconfig: ${JSON.stringify(`${await underTest()}/tsconfig.json`)} })
  return import(${JSON.stringify(new URL("thread.ts", import.meta.url).href)})
})`
const folder = mkdtempSync(join(tmpdir(), "fuzz-"))
const threadOptions = { eval: true, workerData: { folder }, resourceLimits: { maxOldGenerationSizeMb: limits.heapMiB } }
let thread: Worker | undefined

const cpuMillis = (): number => (process.cpuUsage().user + process.cpuUsage().system) / 1000

/** Gives the first fault. Time is the processor's, so a busy machine is no fault. */
const untilFault = (assignment: Assignment) =>
  new Promise<string | undefined>((resolve) => {
    const worker = thread ??= new Worker(start, threadOptions)
    const { counts } = assignment
    const now = () => ({ seed: counts[Count.seed], cpu: cpuMillis(), wall: Date.now(), rss: process.memoryUsage.rss() })
    let since = now()
    const settle = (fault: string | undefined, stopped?: Promise<unknown>): void => {
      clearInterval(watchdog)
      worker.removeAllListeners("message").removeAllListeners("error")
      resolve(stopped?.then(() => fault) ?? fault)
    }
    const stop = (fault: string): void => {
      thread = undefined
      settle(fault, worker.terminate())
      worker.on("error", () => {})
    }
    const watchdog = setInterval(() => {
      const { cpu, rss, seed, wall } = now()
      if (seed !== since.seed) since = now()
      else if (seed >= 0 && cpu - since.cpu > limits.cpuMillis) stop(`it computed for over ${limits.cpuMillis} ms`)
      else if (wall - since.wall > limits.wallMillis) stop(`it waited for over ${limits.wallMillis} ms`)
      else if (seed >= 0 && rss - since.rss > limits.heapMiB * 2 ** 21) stop(`it took over ${2 * limits.heapMiB} MiB`)
    }, 50)
    worker.on("message", settle).on("error", (error) => stop(error.stack ?? String(error))).postMessage(assignment)
  })

for (const name of names) {
  const counts = new Int32Array(new SharedArrayBuffer(12))
  const began = cpuMillis()
  const kinds = new Set<string>()
  let faults = 0
  for (let from = first; from < end && faults < mostFaults; from = counts[Count.seed] + 1, faults++) {
    counts[Count.seed] = -1
    const fault = await untilFault({ name, from, end, counts })
    if (fault === undefined) break
    if (counts[Count.seed] < 0) throw new Error(`${name} cannot be loaded: ${fault}`)
    const kind = fault.split("\n")[0].replace(/\d+/g, "")
    if (kinds.has(kind)) continue
    kinds.add(kind)
    console.error(
      `npm run test:fuzz -- --runs 1 --target ${name} --from ${counts[Count.seed]}\n${fault.slice(0, 1500)}\n`
    )
  }
  const [read, refused] = [counts[Count.read], counts[Count.refused]]
  const seconds = ((cpuMillis() - began) / 1000).toFixed(1)
  console.log(`${name}: ${read} read, ${refused} refused, ${faults} faults, in ${seconds} s`)
  const isVacuous = read + refused >= 150 && (read === 0 || refused === 0)
  if (isVacuous) console.error(`${name} had the same outcome every time, so it tests nothing`)
  if (faults > 0 || isVacuous) process.exitCode = 1
}
await thread?.terminate()
rmSync(folder, { recursive: true })
