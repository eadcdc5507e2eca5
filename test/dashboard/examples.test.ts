import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { afterAll, expect, it, onTestFinished } from "vitest"
import { ask } from "./support.ts"

const folder = mkdtempSync(join(tmpdir(), "dataflow-dashboard-"))
afterAll(() => rmSync(folder, { recursive: true }))

const file = (name: string, text: string) => {
  writeFileSync(join(folder, name), text)
  return join(folder, name)
}
const flights = file("flights.csv", "date,delay,origin,destination\n2001-01-01T10:00:00Z,30,ATL,SFO\n")
const changes = file("routes.ndjson", `{"time":0,"origin":"ATL","destination":"SFO","diff":1}\n`)

/** As `npm start` and `npm run example` do. */
const launch = (module: string, ...args: Array<string>) => {
  const cwd = resolve(import.meta.dirname, "../..")
  const child = spawn(process.execPath, ["scripts/run.mjs", `examples/${module}`, ...args], { cwd })
  const output = { stdout: "", stderr: "" }
  for (const name of ["stdout", "stderr"] as const) child[name].on("data", (text) => output[name] += text)
  const exited = once(child, "close").then(([code]) => code)
  onTestFinished(async () => {
    child.kill("SIGKILL")
    await exited
  })
  const address = async (name: keyof typeof output) => {
    const line = /^dashboard on (http:\/\/127\.0\.0\.1:\d+)$/m
    await expect.poll(() => output[name], { timeout: 50_000 }).toMatch(line)
    return line.exec(output[name])![1]
  }
  return { address, child, exited, output }
}

const status = (url: string) => expect.poll(async () => JSON.parse((await ask(`${url}/snapshots`)).text)[0]?.status)

it("keeps serving a finite run until it is interrupted", async () => {
  const { address, child, exited, output } = launch("flights/main", flights, "--dashboard", "0", "--workers", "2")
  const url = await address("stdout")
  await expect.poll(() => output.stderr).toMatch(/stays up until Ctrl-C/)
  expect(output.stdout).toMatch(/ATL/)
  expect(JSON.parse((await ask(`${url}/snapshots`)).text)).toMatchObject([{ status: "finished", workers: 2 }])
  expect((await ask(`${url}/health`)).status).toBe(200)
  child.kill("SIGINT")
  expect(await exited).toBe(130)
})

it("keeps serving a run that has failed, and keeps its address out of lines of JSON", async () => {
  const bad = file("bad.csv", "date,delay,origin\n2001-01-01T10:00:00Z,soon,ATL\n")
  const { address, output } = launch("flights/main", bad, "--json", "--dashboard", "0")
  await status(await address("stderr")).toBe("failed")
  await expect.poll(() => output.stderr).toMatch(/bad\.csv:2: delay/)
  expect(output.stdout).toBe("")
})

it.each([
  [["--dashboard", "70000"], /a port from 0 to 65535/],
  [["--dashboard", "0", "--checkpoint-every", "5"], /needs --checkpoint/]
])("exits at bad usage: %s", async (args, message) => {
  const { exited, output } = launch("flights/main", flights, ...args)
  expect(await exited).toBe(1)
  expect(output.stderr).toMatch(message)
})

it.each(
  [
    ["wordcount", [flights], "stderr", "finished"],
    ["nexmark", ["q5", "--events", "1000"], "stderr", "finished"],
    ["pagerank", [flights], "stderr", "finished"],
    ["hops", [flights, "--from", "ATL"], "stderr", "finished"],
    ["routes", [changes, "--from", "ATL"], "stderr", "finished"],
    ["logs", [mkdtempSync(join(folder, "logs-"))], "stderr", "running"],
    ["leaderboard", ["--data", join(folder, "scores"), "--port", "0"], "stdout", "running"],
    ["revenue", [], "stdout", "running"]
  ] as const
)("is a flag of %s", async (name, args, stream, expected) => {
  const { address, child, exited } = launch("main", name, ...args, "--dashboard", "0")
  await status(await address(stream)).toBe(expected)
  child.kill("SIGINT")
  expect(await exited).toBe(130)
})
