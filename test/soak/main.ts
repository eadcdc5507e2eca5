/**
 * npm run test:soak -- --minutes N
 *
 * Runs the leaderboard and the log example side by side. They take two or three minutes to fill up, and then the first
 * third of the N minutes is warm-up. It fails if a result is wrong, or if the median of a measure over the last third
 * is above that of the middle third by more than its noise.
 */
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { parseArgs } from "node:util"
import { soakLeaderboard } from "./leaderboard.ts"
import { soakLogs } from "./logs.ts"
import type { Sample } from "./subject.ts"

const minutes = Number(parseArgs({ options: { minutes: { type: "string", default: "30" } } }).values.minutes)
if (!(minutes > 0)) {
  console.error("Usage: npm run test:soak -- --minutes N")
  process.exit(2)
}

const measures = [
  { key: "heap", label: "live heap, MiB", unit: 2 ** 20, noise: 1 },
  { key: "rss", label: "resident, MiB", unit: 2 ** 20, noise: 24 },
  { key: "disk", label: "state on disk, KiB", unit: 2 ** 10, noise: 256 },
  { key: "files", label: "open files", unit: 1, noise: 3 }
] as const
const samplesInThird = Math.min(30, Math.max(5, Math.round(2 * minutes)))

const median = (values: Array<number>): number => values.sort((a, b) => a - b)[values.length >> 1]

const folder = mkdtempSync(join(tmpdir(), "soak-"))
console.error(`Filling up, for two or three minutes. The files are in ${folder}, and stay there if it fails`)
const subjects = [await soakLeaderboard(join(folder, "scores")), await soakLogs(join(folder, "logs"))]
const samples = subjects.map((): Array<Sample> => [])
const times: Array<number> = []
for (const began = Date.now(); times.length < 3 * samplesInThird; times.push(Date.now())) {
  await sleep(Math.max(0, began + (times.length + 1) * minutes * 60_000 / (3 * samplesInThird) - Date.now()))
  for (const [i, subject] of subjects.entries()) samples[i].push(await subject.sample())
  const shown = subjects.map(({ name }, i) =>
    `${name} ${measures.map(({ key, unit }) => `${key} ${+(samples[i].at(-1)![key] / unit).toFixed(1)}`).join(", ")}`
  )
  console.error(`${((Date.now() - began) / 60_000).toFixed(1)} min: ${shown.join("; ")}`)
}

const table = subjects.flatMap(({ name }, i) =>
  measures.map(({ key, label, noise, unit }) => {
    const [warmUp, middle, last] = [0, 1, 2].map((third) =>
      +median(samples[i].slice(third * samplesInThird, (third + 1) * samplesInThird).map((s) => s[key] / unit)).toFixed(
        1
      )
    )
    const row = { "warm-up": warmUp, middle, last, "allowed rise": noise, flat: last <= middle + noise }
    return [`${name}: ${label}`, row] as const
  })
)
console.table(Object.fromEntries(table))
for (const [i, subject] of subjects.entries()) {
  const share = (samples[i].at(-1)!.cpuMillis - samples[i][0].cpuMillis) / (times.at(-1)! - times[0])
  console.log(`${subject.name}, on ${(100 * share).toFixed()}% of a core: ${await subject.finish()}`)
}
const grown = table.filter(([, { flat }]) => !flat).map(([name]) => name)
if (grown.length > 0) console.error(`These grew after warm-up: ${grown.join("; ")}`)
else rmSync(folder, { recursive: true })
process.exit(grown.length > 0 ? 1 : 0)
