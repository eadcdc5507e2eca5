// `node scripts/run.mjs MODULE …` runs an example or a benchmark as compiled JavaScript, on the bundle that is published.
// Through a TypeScript loader it would start several times later, and pay to name every closure that it makes.
import { execFileSync } from "node:child_process"
import {
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync
} from "node:fs"
import { join } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"

const root = fileURLToPath(new URL("..", import.meta.url))
const builds = join(root, "build")

const lastChange = (folder) =>
  Math.max(
    statSync(folder).mtimeMs,
    ...readdirSync(folder, { withFileTypes: true }).filter(({ name }) => name !== "node_modules").map((entry) =>
      entry.isDirectory() ? lastChange(join(folder, entry.name)) : statSync(join(folder, entry.name)).mtimeMs
    )
  )

const day = 24 * 60 * 60 * 1000

/** A build appears whole, by a rename, so several runs may start at once. An older one may still be running. */
const compile = async (version) => {
  const draft = join(builds, `${version}.${process.pid}`)
  mkdirSync(builds, { recursive: true })
  for (const name of readdirSync(builds)) {
    const used = statSync(join(builds, name), { throwIfNoEntry: false })?.mtimeMs
    if (used < Date.now() - day) rmSync(join(builds, name), { recursive: true, force: true })
  }
  const tsc = [join(root, "node_modules/typescript/bin/tsc"), "-p", "tsconfig.run.json", "--outDir", draft]
  execFileSync(process.execPath, tsc, { cwd: root, stdio: ["ignore", 2, 2] })
  const { bundle } = await import("./bundle.mjs")
  await bundle(join(draft, "dist"))
  // With this the programs find the library by its name, as a user's program does.
  const exports = { ".": "./dist/index.js", "./*": "./dist/*.js" }
  writeFileSync(join(draft, "package.json"), JSON.stringify({ name: "effect-dataflow", type: "module", exports }))
  symlinkSync(join(root, "bench/node_modules"), join(draft, "bench/node_modules"), "junction")
  try {
    renameSync(draft, join(builds, version))
  } catch (error) {
    rmSync(draft, { recursive: true })
    if (!existsSync(join(builds, version))) throw error
  }
}

const version = Math.max(
  ...["src", "examples", "bench", "scripts"].map((folder) => lastChange(join(root, folder))),
  ...["tsconfig.json", "tsconfig.run.json"].map((file) => statSync(join(root, file)).mtimeMs)
).toFixed()
if (existsSync(join(builds, version))) utimesSync(join(builds, version), new Date(), new Date())
else await compile(version)
const [module] = process.argv.splice(2, 1)
await import(pathToFileURL(join(builds, version, `${module}.js`)).href)
