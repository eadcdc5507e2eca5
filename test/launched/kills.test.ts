import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, expect, it } from "vitest"
import { killAndResume } from "../driver/kills.ts"
import { random } from "../support/random.ts"

const folder = mkdtempSync(join(tmpdir(), "kills-"))
afterAll(() => rmSync(folder, { recursive: true }))

const rng = random(0)
const clock = Array.from({ length: 1000 }, (_, minute) => new Date(60_000 * minute).toISOString().slice(11, 16))
const [rows, ranks] = [["date,delay,origin\n"], [] as Array<string>]
for (let start = 0; start < 400 * 86_400_000; start += 86_400_000) {
  const day = new Date(start).toISOString().slice(0, 10)
  const origins = ["ATL", "DFW", "LAX", "ORD", "SFO"].map((origin) => ({ day, origin, late: 0, minutes: 0 }))
  for (let minute = 0; minute < 1000; minute++) {
    const [rank, delay] = [rng.pick(origins), rng.below(40)]
    rows.push(`${day} ${clock[minute]},${delay},${rank.origin}\n`)
    if (delay > 15) Object.assign(rank, { late: rank.late + 1, minutes: rank.minutes + delay })
  }
  ranks.push(...origins.sort((a, b) => b.late - a.late).slice(0, 3).map((rank) => `${JSON.stringify(rank)}\n`))
}
const input = [join(folder, "flights.csv")]
writeFileSync(input[0], rows.splice(0).join(""))

it.each([0, 1])("leaves exactly the expected lines after SIGKILL, with seed %i", async (seed) => {
  const subject = { input, expected: ranks.join(""), deployments: ["--workers 1", "--workers 2"], mostKills: 1 }
  expect(await killAndResume(seed, subject)).toBe(1)
})
