/** The logs example as it is launched. */
import { execFile } from "node:child_process"
import * as Fs from "node:fs"
import { promisify } from "node:util"
import { gunzipSync } from "node:zlib"
import { expect, it } from "vitest"
import { until } from "../io/files/live.ts"
import { scratch } from "../io/files/support.ts"

const { path } = scratch()
const logs = (...args: Array<string>) =>
  promisify(execFile)(process.execPath, ["scripts/run.mjs", "examples/main", "logs", ...args])

it("gives each local day's percentiles once, though it is killed while the logs rotate", async () => {
  const [folder, timeZone] = [path(), "Europe/Berlin"]
  const flags = [folder, "--demo", "--time-zone", timeZone]
  const first = logs(...flags, "--days", "99")
  await until(() => Fs.existsSync(`${folder}/access.log.3.gz`), undefined, 20, 100_000)
  first.child.kill("SIGKILL")
  await first.catch(() => {})
  const { stderr } = await logs(...flags, "--days", "3", "--workers", "2")
  expect(stderr).not.toMatch(/skipped|late records|lost/)

  const groups = new Map<string, Array<number>>()
  for (const name of Fs.readdirSync(folder).filter((name) => name.startsWith("access"))) {
    const bytes = Fs.readFileSync(`${folder}/${name}`)
    for (const line of String(name.endsWith(".gz") ? gunzipSync(bytes) : bytes).split("\n").slice(0, -1)) {
      const words = line.split(" ")
      const at = new Date(`${words[3].slice(1).replace(":", " ").replaceAll("/", " ")} UTC`)
      const route = `${words[5].slice(1)} ${words[6].split("?")[0].replace(/\d+/, ":id")}`
      const key = `${at.toLocaleDateString("sv", { timeZone })} ${route}`
      groups.set(key, [...groups.get(key) ?? [], 1000 * Number(words.at(-1))])
    }
  }
  const rows = Fs.readFileSync(`${folder}/.latency/latency.ndjson`, "utf8").trim().split("\n").map((row) =>
    JSON.parse(row)
  )
  const lastDay = rows.map(({ day }) => String(day)).sort().at(-1)!
  expect(rows.length).toBeGreaterThanOrEqual(5 * 4)
  expect(rows.map(({ day, route }) => `${day} ${route}`).sort())
    .toEqual([...groups.keys()].filter((key) => key.slice(0, 10) <= lastDay).sort())
  for (const { day, p99Millis, requests, route } of rows) {
    const values = groups.get(`${day} ${route}`)!.sort((a, b) => a - b)
    const rank = 0.99 * (values.length - 1)
    expect(requests).toBe(values.length)
    expect(p99Millis).toBeGreaterThan(0.985 * values[Math.floor(rank)])
    expect(p99Millis).toBeLessThan(1.015 * values[Math.ceil(rank)])
  }
}, 150_000)

it("keeps the demo away from real logs", async () => {
  const folder = path()
  Fs.mkdirSync(folder)
  Fs.writeFileSync(`${folder}/access.log`, "")
  await expect(logs(folder, "--demo")).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining("logs of its own")
  })
}, 150_000)
