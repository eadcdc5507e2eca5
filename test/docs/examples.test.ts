/**
 * Every `ts` block of the manual is compiled and run. A `text` block right after one is what it must print.
 * So are the released manual's in test/released, unless the current one has the very same program.
 */
import { readdirSync, readFileSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { expect, it } from "vitest"
import { compile, makeFolder, moduleNameOf, root, runAll, writeAll } from "./programs.ts"

const pagesIn = (path: string) =>
  readdirSync(join(root, path)).filter((page) => page.endsWith(".md")).map((page) => `${path}/${page}`)
const chosen = process.env.DOCS?.split(",")
const pages = chosen ?? ["README.md", ...pagesIn("docs")]
const releasedPages = pagesIn("test/released")
  .filter((page) => chosen?.some((current) => basename(current) === basename(page)) ?? true)

const folder = makeFolder()

/** Each page has a folder of its own, so that it does not find the files that another wrote. */
const examplesOf = (page: string, under: string) => {
  const text = readFileSync(join(root, page), "utf8")
  const blocks = [...text.matchAll(/^```ts\n(.*?)^```\n(?:\s*```text\n(.*?)^```$)?/gms)].map(
    ({ 1: code, 2: output, index }) => {
      const line = text.slice(0, index).split("\n").length
      const module = moduleNameOf(code)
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
writeAll([...examples, ...imported])

// Type-level tests mean nothing unless they are compiled, and one run of the compiler costs much less than two.
const typeTests = readdirSync(join(root, "test"), { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".test.ts")).map((file) => join(root, "test", file))
  .filter((file) => /\bexpectTypeOf[(<]|^ *\/\/ @ts-expect-error/m.test(readFileSync(file, "utf8")))

it("compiles the examples and the type-level tests", async () => {
  expect(examples.length).toBeGreaterThan(0)
  expect(await compile(folder, [join(root, "src"), ...typeTests])).toBe("")
}, 120_000)

it("runs the examples", async () => {
  const printed = await runAll(folder, examples)
  examples.forEach(({ name, output }, i) => {
    if (output !== undefined) expect.soft(printed[i], name).toBe(output)
  })
}, 120_000)
