import { execFile } from "node:child_process"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, expect, it } from "vitest"

const file = "node_modules/vega-datasets/data/flights-20k.json"
const folder = mkdtempSync(join(tmpdir(), "flights-"))
afterAll(() => rmSync(folder, { recursive: true }))

const start = (...args: Array<string>) =>
  new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(
      process.execPath,
      ["scripts/run.mjs", "examples/flights/main", ...args],
      (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr })
    )
  )

it("prints only JSON on standard output, and reports late rows on standard error", async () => {
  const csv = join(folder, "late.csv")
  writeFileSync(csv, "Origin;Date;Delay\nSFO;2001-01-02 10:00;20\nLAX;2001-01-01 09:00;30\nATL;2001-01-02 11:00;16\n")
  expect(await start(csv, "--json", "--workers", "2", "--container", "arrow")).toEqual({
    code: 0,
    stdout: `{"day":"2001-01-02","origin":"ATL","late":1,"minutes":16}\n`
      + `{"day":"2001-01-02","origin":"SFO","late":1,"minutes":20}\n`,
    stderr: expect.stringMatching(/^1 late row was left out[^\n]*\n$/)
  })
})

it("says in one line that a column is missing", async () => {
  const csv = join(folder, "narrow.csv")
  writeFileSync(csv, "date,origin\n2001-01-01,SFO\n")
  expect(await start(csv, "--workers", "1")).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^[^\n]*narrow\.csv[^\n]*delay[^\n]*\n$/)
  })
})

it("stops at a bad row, unless it is told to skip and report them", async () => {
  const csv = join(folder, "blank.csv")
  writeFileSync(csv, "date,delay,origin\n2001-01-01,,SFO\n2001-01-01,20,LAX\n")
  expect(await start(csv, "--json", "--workers", "1")).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^.*blank\.csv:2: delay: .*--skip-bad-rows.*\n$/)
  })
  expect(await start(csv, "--json", "--workers", "2", "--skip-bad-rows")).toEqual({
    code: 0,
    stdout: `{"day":"2001-01-01","origin":"LAX","late":1,"minutes":20}\n`,
    stderr: expect.stringMatching(/^skipped .*blank\.csv:2: delay: .*\n$/)
  })
})

it("has flags that settle an ambiguous date and an encoding", async () => {
  const csv = join(folder, "ambiguous.csv")
  writeFileSync(csv, "date,delay,origin\n03/04/2001,20,Zürich\n", "latin1")
  const { stdout } = await start(csv, "--json", "--workers", "2", "--date-order", "DMY", "--encoding", "latin1")
  expect(stdout).toBe(`{"day":"2001-04-03","origin":"Zürich","late":1,"minutes":20}\n`)
})

it("refuses an interval between checkpoints that nothing would take", async () => {
  expect(await start(file, "--checkpoint-every", "100", "--json", "--workers", "1")).toEqual({
    code: 1,
    stdout: "",
    stderr: "--checkpoint-every needs --checkpoint DIR\n"
  })
})
