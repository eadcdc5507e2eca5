// Runs the flights example as compiled JavaScript, which starts several times sooner than TypeScript through a loader.
// It compiles first if any source is newer than the last build.
import { execFileSync } from "node:child_process"
import { readdirSync, rmSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

const root = fileURLToPath(new URL("..", import.meta.url))
const manifest = join(root, "build/package.json")
const built = statSync(manifest, { throwIfNoEntry: false })?.mtimeMs ?? 0
const isNewer = (folder) =>
  readdirSync(join(root, folder), { recursive: true }).some((file) =>
    statSync(join(root, folder, file)).mtimeMs > built
  )

if (isNewer("src") || isNewer("examples")) {
  rmSync(join(root, "build"), { recursive: true, force: true })
  const tsc = join(root, "node_modules/typescript/bin/tsc")
  execFileSync(process.execPath, [tsc, "-p", "tsconfig.examples.json"], { cwd: root, stdio: ["ignore", 2, 2] })
  // With this the examples find the library by its name, as a user's program does.
  const exports = { ".": "./src/index.js", "./*": "./src/*.js" }
  writeFileSync(manifest, JSON.stringify({ name: "effect-dataflow", type: "module", exports }))
}
await import("../build/examples/flights/main.js")
