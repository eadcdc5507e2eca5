// Writes docs/reference from the source's comments, or with `--check` fails unless it is current.
// Either way it fails if an export does not say what it does, or a main one is in no example.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { basename, dirname, join, sep } from "node:path"
import { root } from "../builds.mjs"
import { readModules } from "./model.mjs"
import { pagesOf } from "./pages.mjs"

const folder = join(root, "docs/reference")

/** The names by which every module is entered. */
const main = /^(make|layer|source|sink|run|start|entry)$/

const undocumented = (modules) => {
  const examples = modules.flatMap((module) => [module, ...module.exports]).flatMap(({ examples }) => examples).join()
  return modules.flatMap(({ exports, name: module, summary }) => {
    const values = exports.filter(({ type }) => !type).map(({ name }) => name)
    const isShown = (name) => new RegExp(`\\b${basename(module)}\\.${name}\\b`).test(examples)
    return [
      ...summary === "" ? [`${module} has no comment that ends in @module`] : [],
      ...values.length > 0 && !values.some(isShown) ? [`${module} is in no example`] : [],
      ...values.filter((name) => main.test(name) && !isShown(name)).map((name) => `${module}.${name} is in no example`),
      ...exports.filter(({ summary }) => summary === "").map(({ name }) => `${module}.${name} has no comment`)
    ]
  })
}

const outdated = (pages) => {
  const present = existsSync(folder) ? readdirSync(folder, { recursive: true }) : []
  const written = new Map(
    present.filter((path) => path.endsWith(".md"))
      .map((path) => [path.replaceAll(sep, "/"), readFileSync(join(folder, path), "utf8")])
  )
  return [...new Set([...pages.keys(), ...written.keys()])].filter((path) => pages.get(path) !== written.get(path))
    .map((path) => `docs/reference/${path} is out of date: run \`npm run reference\``)
}

const write = (pages) => {
  rmSync(folder, { recursive: true, force: true })
  for (const [path, text] of pages) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), text)
  }
}

const modules = await readModules()
const pages = pagesOf(modules)
if (!process.argv.includes("--check")) write(pages)
const problems = [...undocumented(modules), ...outdated(pages)]
for (const problem of problems) console.error(problem)
process.exitCode = problems.length > 0 ? 1 : 0
