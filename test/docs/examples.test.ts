/** Every `ts` block of the manual is compiled and run. A `text` block right after one is what it must print. */
import { execFile } from "node:child_process"
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { basename, join, resolve } from "node:path"
import { promisify } from "node:util"
import { afterAll, expect, it } from "vitest"

const run = promisify(execFile)
const root = resolve(import.meta.dirname, "../..")
const pages =
  (process.env.DOCS?.split(",") ?? ["README.md", ...readdirSync(join(root, "docs")).map((page) => `docs/${page}`)])
    .filter((page) => page.endsWith(".md"))

// Inside the checkout, so that the examples find its packages and its tsconfig.
mkdirSync(join(root, "test/docs/.generated"), { recursive: true })
const folder = mkdtempSync(join(root, "test/docs/.generated/run-"))
afterAll(() => rmSync(folder, { recursive: true }))

/** A block whose first line is `// name.ts` gets that name, so that the page's other blocks can import it. */
const examples = pages.flatMap((page) => {
  const text = readFileSync(join(root, page), "utf8")
  const directory = join(folder, basename(page, ".md"))
  mkdirSync(directory)
  return [...text.matchAll(/^```ts\n(.*?)^```\n(?:\s*```text\n(.*?)^```$)?/gms)].map(
    ({ 1: code, 2: output, index }) => {
      const line = text.slice(0, index).split("\n").length
      const file = join(directory, /^\/\/ ([\w-]+\.ts)\n/.exec(code)?.[1] ?? `line-${line}.ts`)
      writeFileSync(file, code)
      return { name: `${page}:${line}`, file, output }
    }
  )
})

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
  const steps = examples.map(({ file }) =>
    `await import(${JSON.stringify(file)}); console.log(${JSON.stringify(separator)})`
  )
  writeFileSync(driver, steps.join("\n"))
  const env = { ...process.env, TSX_TSCONFIG_PATH: tsconfig, NO_COLOR: "1" }
  const { stdout } = await run(process.execPath, ["--import", "tsx", driver], { cwd: folder, env })
  const printed = stdout.split(`${separator}\n`)
  expect(printed.length).toBe(examples.length + 1)
  examples.forEach(({ name, output }, i) => {
    if (output !== undefined) expect.soft(printed[i], name).toBe(output)
  })
}, 120_000)
