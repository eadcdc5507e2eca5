// Builds `dist`: the bundle, and beside it the declarations of every module.
import { execFileSync } from "node:child_process"
import { rmSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { bundle } from "./bundle.mjs"

const root = fileURLToPath(new URL("..", import.meta.url))

rmSync(join(root, "dist"), { recursive: true, force: true })
const tsc = [join(root, "node_modules/typescript/bin/tsc"), "-p", "tsconfig.build.json"]
execFileSync(process.execPath, tsc, { cwd: root, stdio: "inherit" })
await bundle(join(root, "dist"))
