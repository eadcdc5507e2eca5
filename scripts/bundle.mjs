// Bundles the library, since Node takes longer over finding and linking hundreds of modules than over running them.
//
// Each public module stays a file, and each source module is in exactly one chunk, so every class exists once. All that
// the package's root reaches is one chunk. The root is there twice. Node gets it bundled, and so loads no file for each
// module. Bundlers get it as it is written, since they could drop nothing from the objects that its namespaces become.
import MagicString from "magic-string"
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { build } from "rolldown"
import { Visitor } from "rolldown/utils"
import { buildPage } from "./page.mjs"

const src = fileURLToPath(new URL("../src", import.meta.url))
const network = join(src, "node/internal/network")

const modulesIn = (folder) =>
  readdirSync(join(src, folder)).filter((name) => /^[A-Z].*\.ts$/.test(name))
    .map((name) => [folder + name.slice(0, -".ts".length), join(src, folder, name)])

/**
 * Marks the calls that define a module's constants and classes as pure. A user's bundler can no longer drop a whole
 * module that is not used, so it must be able to drop each of its definitions.
 */
const pureDefinitions = {
  name: "pure-definitions",
  renderChunk(code) {
    const marked = new MagicString(code)
    let functions = 0
    const mark = ({ start }) => functions === 0 && marked.appendLeft(start, "/* @__PURE__ */ ")
    const visits = { CallExpression: mark, NewExpression: mark }
    for (const type of ["ArrowFunctionExpression", "FunctionExpression", "FunctionDeclaration", "PropertyDefinition"]) {
      visits[type] = () => functions++
      visits[`${type}:exit`] = () => functions--
    }
    const program = this.parse(code)
    const body = program.body.filter(({ type }) => type === "VariableDeclaration" || type === "ClassDeclaration")
    new Visitor(visits).visit({ ...program, body })
    return { code: marked.toString(), map: marked.generateMap({ hires: "boundary" }) }
  }
}

/** One character past Latin-1 makes V8 keep a whole file in two bytes for each, which it scans more slowly. */
const narrowText = {
  name: "narrow-text",
  renderChunk(code) {
    const escape = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`
    const escaped = new MagicString(code).replaceAll(/[\u0100-\ud7ff]/g, escape)
    return escaped.hasChanged() ? { code: escaped.toString(), map: escaped.generateMap({ hires: "boundary" }) } : null
  }
}

/** The dashboard's page becomes a constant, which a user's bundler carries along like any other. */
const builtPage = {
  name: "built-page",
  load: async (id) =>
    id === join(src, "node/internal/dashboard/page.ts")
      ? `export const loadPage = async () => (${JSON.stringify(await buildPage())})`
      : null
}

/** `internals` are further modules that can be imported from `dir`, by their paths under src/ without the extension. */
export const bundle = async (dir, internals = []) => {
  const index = readFileSync(join(src, "index.ts"), "utf8")
  const core = new Set([...index.matchAll(/"\.\/(.*)"/g)].map(([, name]) => join(src, name)))
  await build({
    input: {
      ...Object.fromEntries([...modulesIn(""), ...modulesIn("node/")]),
      ...Object.fromEntries(internals.map((name) => [name, join(src, `${name}.ts`)])),
      "internal/root": join(src, "index.ts"),
      "internal/command": join(src, "node/internal/command/main.ts"),
      // These are started by their URLs, from the chunk of their folder.
      "internal/child": join(network, "child.ts"),
      "internal/relay": join(network, "relay.ts")
    },
    external: (id) => !id.startsWith(".") && !id.startsWith(src),
    platform: "neutral",
    checks: { bundlerTimings: false },
    plugins: [builtPage, pureDefinitions, narrowText],
    output: {
      dir,
      chunkFileNames: "internal/[name].bundle.js",
      codeSplitting: {
        groups: [
          { name: "core", test: (id) => core.has(id), priority: 3 },
          // `Preload` must load nothing of Effect.
          { name: "spawn", test: (id) => id === join(src, "node/internal/threads/spawn.ts"), priority: 2 },
          { name: "threads", test: (id) => id.startsWith(join(src, "node/internal/threads")), priority: 1 },
          { name: "network", test: (id) => id.startsWith(network) && !/(child|relay)\.ts$/.test(id) }
        ]
      },
      comments: { jsdoc: false },
      minifyInternalExports: false,
      sourcemap: true,
      sourcemapExcludeSources: true
    }
  })
  writeFileSync(join(dir, "index.js"), index.replaceAll(`.ts"`, `.js"`))
  for (const name of ["fork.mjs", "lifeline.mjs"]) copyFileSync(join(network, name), join(dir, "internal", name))
}
