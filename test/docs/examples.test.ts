/**
 * Every `ts` block of the manual is compiled and run. A `text` block right after one is what it must print.
 * So are the released manual's in test/released, unless the current one has the very same program.
 */
import { execFile } from "node:child_process"
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { basename, dirname, join, resolve } from "node:path"
import { promisify } from "node:util"
import { afterAll, expect, it } from "vitest"

const run = promisify(execFile)
const root = resolve(import.meta.dirname, "../..")
const pagesIn = (path: string) =>
  readdirSync(join(root, path)).filter((page) => page.endsWith(".md")).map((page) => `${path}/${page}`)
const chosen = process.env.DOCS?.split(",")
const pages = chosen ?? ["README.md", ...pagesIn("docs")]
const releasedPages = pagesIn("test/released")
  .filter((page) => chosen?.some((current) => basename(current) === basename(page)) ?? true)

// Inside the checkout, so that the examples find its packages and its tsconfig.
mkdirSync(join(root, "test/docs/.generated"), { recursive: true })
const folder = mkdtempSync(join(root, "test/docs/.generated/run-"))
afterAll(() => rmSync(folder, { recursive: true }))

/** A block whose first line is `// name.ts` gets that name, so that the page's other blocks can import it. */
const examplesOf = (page: string, under: string) => {
  const text = readFileSync(join(root, page), "utf8")
  const blocks = [...text.matchAll(/^```ts\n(.*?)^```\n(?:\s*```text\n(.*?)^```$)?/gms)].map(
    ({ 1: code, 2: output, index }) => {
      const line = text.slice(0, index).split("\n").length
      const module = /^\/\/ ([\w-]+\.ts)\n/.exec(code)?.[1]
      const file = join(folder, under, basename(page, ".md"), module ?? `line-${line}.ts`)
      return { name: `${page}:${line}`, file, code, output, module }
    }
  )
  const modules = blocks.filter(({ module }) => module !== undefined).map(({ code }) => code)
  // A program is its text, what it prints, and the blocks that it may import.
  return blocks.map((block) => ({
    ...block,
    program: JSON.stringify([block.code, block.output, block.code.includes(`"./`) ? modules : []])
  }))
}

const current = pages.flatMap((page) => examplesOf(page, "current"))
const released = releasedPages.flatMap((page) => examplesOf(page, "released"))
const programs = new Set(current.map(({ program }) => program))
const changed = released.filter(({ program }) => !programs.has(program))
const examples = [...current, ...changed]
const imported = released.filter(({ file, module }) =>
  module !== undefined && changed.some((other) => dirname(other.file) === dirname(file))
)
for (const { code, file } of [...examples, ...imported]) {
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, code)
}

// Type-level tests mean nothing unless they are compiled, and one run of the compiler costs much less than two.
const typeTests = readdirSync(join(root, "test"), { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".test.ts")).map((file) => join(root, "test", file))
  .filter((file) => /\bexpectTypeOf[(<]|^ *\/\/ @ts-expect-error/m.test(readFileSync(file, "utf8")))
const tsconfig = join(folder, "tsconfig.json")
writeFileSync(
  tsconfig,
  JSON.stringify({ extends: join(root, "tsconfig.json"), include: ["**/*.ts", join(root, "src"), ...typeTests] })
)

it("compiles the examples and the type-level tests", async () => {
  expect(examples.length).toBeGreaterThan(0)
  const { stdout } = await run(join(root, "node_modules/.bin/tsc"), ["-p", tsconfig]).catch((error) => error)
  expect(stdout).toBe("")
}, 120_000)

it("runs the examples", async () => {
  // One process runs them all in turn, since starting one takes longer than most of them do.
  const separator = "\u001e"
  const driver = join(folder, "driver.mjs")
  // Each page has a folder of its own, so that it does not find the files that another wrote.
  const step = ({ file }: { file: string }) =>
    `process.chdir(${JSON.stringify(dirname(file))}); await import(${JSON.stringify(file)}); ` +
    `console.log(${JSON.stringify(separator)})`
  writeFileSync(driver, examples.map(step).join("\n"))
  const env = { ...process.env, NO_COLOR: "1" }
  const { stdout } = await run(process.execPath, ["--import", "tsx", driver], { cwd: folder, env })
  const printed = stdout.split(`${separator}\n`)
  expect(printed.length).toBe(examples.length + 1)
  examples.forEach(({ name, output }, i) => {
    if (output !== undefined) expect.soft(printed[i], name).toBe(output)
  })
}, 120_000)
