import { execFile } from "node:child_process"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { afterAll, expect, it } from "vitest"
import { random } from "../support/random.ts"

const folder = mkdtempSync(join(tmpdir(), "routes-"))
afterAll(() => rmSync(folder, { recursive: true }))

const routes = (changes: ReadonlyArray<object>, ...flags: Array<string>) => {
  const file = join(folder, "routes.ndjson")
  writeFileSync(file, changes.map((change) => `${JSON.stringify(change)}\n`).join(""))
  return promisify(execFile)(process.execPath, [
    "scripts/run.mjs",
    "examples/main",
    "routes",
    file,
    "--from",
    "A0",
    ...flags
  ])
}

it("agrees with a search from scratch at every time, on threads", async () => {
  const rng = random(5)
  const all = Array.from({ length: 100 }, () => ({ origin: `A${rng.below(12)}`, destination: `A${rng.below(12)}` }))
  const changes = all.slice(0, 30).map((route) => ({ time: 0, ...route, diff: 1 }))
  const expected: Array<string> = []
  let before = new Map<string, number>()
  for (let time = 0; time < 70; time++) {
    if (time > 0) changes.push({ time, ...all[time + 29], diff: 1 }, { time, ...all[time - 1], diff: -1 })
    const now = new Map([["A0", 0]])
    for (const [airport, hops] of now) {
      for (const { destination, origin } of all.slice(time, time + 30)) {
        if (origin === airport && !now.has(destination)) now.set(destination, hops + 1)
      }
    }
    for (const [one, other, diff] of [[before, now, -1], [now, before, 1]] as const) {
      for (const [airport, hops] of one) {
        if (other.get(airport) !== hops) expected.push(JSON.stringify({ time, airport, hops, diff }))
      }
    }
    before = now
  }
  expect(expected.length).toBeGreaterThan(50)
  expect((await routes(changes, "--workers", "2")).stdout.trim().split("\n").sort()).toEqual(expected.sort())
})

it("refuses a file that is out of time order, in one line", async () => {
  const route = { origin: "A0", destination: "A1", diff: 1 }
  await expect(routes([{ time: 2, ...route }, { time: 1, ...route }]))
    .rejects.toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^.*routes\.ndjson:2: .*"time":1.* is not in time order\n$/)
    })
})
