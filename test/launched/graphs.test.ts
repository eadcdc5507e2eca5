import { execFile } from "node:child_process"
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it } from "vitest"

const example = (...args: Array<string>) =>
  promisify(execFile)(process.execPath, ["scripts/run.mjs", "examples/main", ...args])
const printed = async (...args: Array<string>) =>
  (await example(...args)).stdout.trim().split("\n").map((line) => JSON.parse(line))

const file = "node_modules/vega-datasets/data/flights-airport.csv"
const routes = readFileSync(file, "utf8").trim().split("\n").slice(1).map((line) => line.split(","))

it("hops agrees with a plain search, on threads", async () => {
  const hops = new Map([["ABE", 0]])
  for (const [airport, count] of hops) {
    for (const [origin, destination] of routes) {
      if (origin === airport && !hops.has(destination)) hops.set(destination, count + 1)
    }
  }
  const lines = await printed("hops", file, "--from", "ABE", "--workers", "2")
  expect(lines.map(({ airport, hops }) => `${airport} ${hops}`).sort()).toEqual(
    [...hops].map((pair) => pair.join(" ")).sort()
  )
})

it("pagerank agrees with a plain loop", async () => {
  let ranks = new Map(routes.flatMap(([origin, destination]) => [[origin, 1], [destination, 1]]))
  const degrees = new Map(
    [...ranks.keys()].map((airport) => [airport, routes.filter(([origin]) => origin === airport).length])
  )
  for (let round = 0; round < 5; round++) {
    const next = new Map([...ranks.keys()].map((airport) => [airport, 0.15]))
    for (const [origin, destination] of routes) {
      next.set(destination, next.get(destination)! + 0.85 * ranks.get(origin)! / degrees.get(origin)!)
    }
    ranks = next
  }
  const lines = await printed("pagerank", file, "--rounds", "5")
  expect(lines.length).toBe(ranks.size)
  for (const { airport, rank } of lines) expect(rank).toBeCloseTo(ranks.get(airport)!, 9)
})

it("wordcount counts words, and names a missing file in one line", async () => {
  const folder = mkdtempSync(join(tmpdir(), "wordcount-"))
  writeFileSync(join(folder, "text"), "To be, or not\r\nto be? To naïve")
  expect(await printed("wordcount", join(folder, "text"))).toEqual(
    Object.entries({ to: 3, be: 2, naïve: 1, not: 1, or: 1 }).map(([word, count]) => ({ word, count }))
  )
  rmSync(folder, { recursive: true })
  await expect(example("wordcount", "missing.txt")).rejects.toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^.*missing\.txt.*\n$/)
  })
})

it("keeps bad usage off standard output", () =>
  expect(example("hops", file, "--from", "ABE", "--workers", "many")).rejects.toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/--workers.*many/)
  }))
