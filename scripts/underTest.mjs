// Tests run on the library bundled as it is published, with a way in to each internal module that one of them imports.
// As hundreds of TypeScript modules it would take seconds to load in every thread and process that a test starts.
import { createHash } from "node:crypto"
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { built, root } from "./builds.mjs"

const importedInternals = () => {
  const files = readdirSync(join(root, "test"), { recursive: true })
    .filter((file) => file.endsWith(".ts") && !file.includes(".generated"))
  const imports = files.flatMap((file) => [
    ...readFileSync(join(root, "test", file), "utf8").matchAll(
      /from "effect-dataflow\/((?:node\/)?internal\/[^"]*)/g
    )
  ])
  return [...new Set(imports.map(([, name]) => name))].sort()
}

/** The bundle's folder. Its tsconfig.json leads tsx to it. */
export const underTest = () => {
  const internals = importedInternals()
  const name = `test-${createHash("sha256").update(internals.join()).digest("hex").slice(0, 8)}`
  return built(name, ["src", "dashboard", "scripts"], async (draft) => {
    const { bundle } = await import("./bundle.mjs")
    await bundle(draft, internals)
    const paths = { "effect-dataflow": ["./internal/root.js"], "effect-dataflow/*": ["./*.js"] }
    const tsconfig = { extends: "../../tsconfig.json", compilerOptions: { paths } }
    writeFileSync(join(draft, "tsconfig.json"), JSON.stringify(tsconfig))
  })
}
