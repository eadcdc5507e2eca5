/**
 * Every `@example` in the source is a module, which is compiled and run. Its `// =>` comments are what it must print, but
 * for the spacing. One that needs a server exports its program and does not run it.
 */
import { readdirSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import { compile, makeFolder, moduleNameOf, root, runAll, writeAll } from "../docs/programs.ts"

const folder = makeFolder()

const examplesOf = (path: string) => {
  const text = readFileSync(join(root, "src", path), "utf8")
  return [...text.matchAll(/@example\b(?:\n *\* ```ts\n(.*?)^ *\* ```$)?/gms)].map(({ 1: block = "", index }) => {
    const line = text.slice(0, index).split("\n").length
    const code = block.replace(/^ *\* ?/gm, "")
    const file = join(folder, moduleNameOf(code) ?? `${path.replace(/\W/g, "-")}-${line}.ts`)
    const shown = [...code.matchAll(/\/\/ => (.*)/g)].map(([, printed]) => printed)
    return { name: `src/${path}:${line}`, file, code, shown }
  })
}

const examples = readdirSync(join(root, "src"), { recursive: true, encoding: "utf8" })
  .filter((path) => path.endsWith(".ts")).sort().flatMap(examplesOf)
writeAll(examples)

const evenly = (text: string) => text.replace(/\s+/g, " ").trim()

it("shows a result in each example, unless it only exports", () => {
  expect(examples.length).toBeGreaterThan(0)
  const silent = examples.filter(({ code, shown }) => shown.length === 0 && !/^export /m.test(code))
  expect(silent.map(({ name }) => name)).toEqual([])
})

it("compiles the examples", async () => {
  expect(await compile(folder)).toBe("")
}, 120_000)

it("runs the examples", async () => {
  const printed = await runAll(folder, examples)
  examples.forEach(({ name, shown }, i) => expect.soft(evenly(printed[i]), name).toBe(evenly(shown.join(" "))))
}, 120_000)

it("leaves the comments out of the code that is loaded", () => {
  const bundle = dirname(process.env.TSX_TSCONFIG_PATH!)
  const scripts = readdirSync(bundle, { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".js"))
  expect(scripts).toContain("Stream.js")
  expect(scripts.filter((path) => /@example|@module/.test(readFileSync(join(bundle, path), "utf8")))).toEqual([])
})
