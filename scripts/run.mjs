// `node scripts/run.mjs MODULE …` runs an example or a benchmark as compiled JavaScript, on the bundle that is published.
// Through a TypeScript loader it would start several times later, and pay to name every closure that it makes.
import { readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { built, root } from "./builds.mjs"

const sources = [
  "src",
  "dashboard",
  "examples",
  "bench",
  "scripts",
  "package.json",
  "tsconfig.json",
  "tsconfig.run.json"
]

const folder = await built("run", sources, async (draft) => {
  const { execFileSync } = await import("node:child_process")
  const tsc = [join(root, "node_modules/typescript/bin/tsc"), "-p", "tsconfig.run.json", "--outDir", draft]
  execFileSync(process.execPath, tsc, { cwd: root, stdio: ["ignore", 2, 2] })
  const { bundle } = await import("./bundle.mjs")
  await bundle(join(draft, "dist"))
  // With this the programs find the library by its name, as a user's program does.
  const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"))
  writeFileSync(join(draft, "package.json"), JSON.stringify({ name: "effect-dataflow", type: "module", exports }))
  symlinkSync(join(root, "bench/node_modules"), join(draft, "bench/node_modules"), "junction")
})
const [module] = process.argv.splice(2, 1)
await import(pathToFileURL(join(folder, `${module}.js`)).href)
