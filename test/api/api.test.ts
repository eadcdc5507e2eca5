/** The public declarations are a promise. After adding to them on purpose, update the snapshot with `npx vitest run test/api -u`. */
import { execFileSync } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { beforeAll, expect, it } from "vitest"
import { publicApi } from "./declarations.ts"

let api: ReturnType<typeof publicApi>

beforeAll(() => {
  const folder = mkdtempSync(join(tmpdir(), "declarations-"))
  execFileSync("node_modules/.bin/tsc", [
    "-p",
    "tsconfig.build.json",
    "--emitDeclarationOnly",
    "--noCheck",
    "--outDir",
    folder
  ])
  api = publicApi(folder)
  rmSync(folder, { recursive: true })
}, 60_000)

const exports = () =>
  api.modules.flatMap(({ exports, name }) => exports.map((one) => ({ ...one, name: `${name}.${one.name}` })))

const declarations = () => [...exports().flatMap(({ declaration }) => declaration ?? []), ...api.supporting]

it("has the declarations of the snapshot", async () => {
  const text = [
    ...exports().map(({ declaration, name }) => `// ${name}\n${declaration?.text ?? "(a module)"}`),
    "// Not exported, but mentioned above",
    ...api.supporting.map(({ text }) => text).sort()
  ]
  await expect(`${text.join("\n\n")}\n`).toMatchFileSnapshot("./declarations.txt")
})

it("documents every export", () => {
  expect(exports().filter(({ declaration }) => declaration?.documented === false).map(({ name }) => name)).toEqual([])
})

it("has the whole of every declaration", () => {
  expect(declarations().filter(({ text }) => text.endsWith("=")).map(({ name }) => name)).toEqual([])
})

it("has no any", () => {
  expect(declarations().filter(({ text }) => /[:<,|(=>] ?any\b/.test(text)).map(({ name }) => name)).toEqual([])
})
