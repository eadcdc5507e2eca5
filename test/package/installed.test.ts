/** The library as a user gets it: installed outside the checkout, with no optional peer. */
import * as esbuild from "esbuild"
import { execFileSync, spawnSync } from "node:child_process"
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { build } from "vite"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { launchChromium } from "../support/chromium.ts"

const root = resolve(import.meta.dirname, "../..")
const scratch = mkdtempSync(join(tmpdir(), "effect-dataflow-"))
afterAll(() => rmSync(scratch, { recursive: true }))

const run = (cwd: string, command: string, ...args: Array<string>) =>
  execFileSync(command, args, {
    cwd,
    encoding: "utf8",
    env: { ...process.env, NO_COLOR: "1" },
    stdio: ["ignore", "pipe", "pipe"]
  })

const blocks = (page: string) =>
  [...readFileSync(join(root, page), "utf8").matchAll(/^```ts\n(.*?)^```\n(?:\s*```text\n(.*?)^```$)?/gms)]
    .map(([, code, output]) => ({ code, output }))

const [first] = blocks("README.md")
const tutorial = blocks("docs/tutorial.md")
const threaded = tutorial.at(-1)!
const { devDependencies: versions } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"))

const served = "the page has its script and licences: true\nready\n"

const strict = [
  "--noEmit",
  "--strict",
  "--skipLibCheck",
  "--module",
  "nodenext",
  "--allowImportingTsExtensions",
  "--types",
  "node"
]

const origins = {
  packed: () => join(scratch, run(root, "npm", "pack", "--pack-destination", scratch).trim().split("\n").at(-1)!),
  git: () => `git+file://${root}`
}

describe.each(["packed", "git"] as const)("%s", (origin) => {
  const app = join(scratch, origin)

  beforeAll(() => {
    mkdirSync(app)
    writeFileSync(join(app, "package.json"), JSON.stringify({ private: true, type: "module" }))
    const others = ["effect", "@effect/platform-node", "tsx", "typescript", "@types/node"].map((name) =>
      `${name}@${versions[name]}`
    )
    run(app, "npm", "install", "--prefer-offline", "--no-audit", origins[origin](), ...others)
    writeFileSync(join(app, "first.ts"), first.code)
    writeFileSync(join(app, "threaded.ts"), threaded.code)
    for (const { code } of tutorial) {
      const name = /^\/\/ (.*\.ts)\n/.exec(code)?.[1]
      if (name !== undefined) writeFileSync(join(app, name), code)
    }
  })

  it("runs the README's first program", () => expect(run(app, "npx", "tsx", "first.ts")).toBe(first.output))

  it("runs the tutorial's threaded program", () => expect(run(app, "npx", "tsx", "threaded.ts")).toBe(threaded.output))

  it("serves the dashboard's page", () => {
    cpSync(join(import.meta.dirname, "programs/dashboard.ts"), join(app, "dashboard.ts"))
    expect(run(app, "npx", "tsx", "dashboard.ts")).toBe(served)
  })

  it("has a command that inspects checkpoints", () => {
    const printed = run(app, "npx", "--no", "effect-dataflow", "inspect", join(root, "test/fixtures/log-v1"))
    expect(printed).toContain("Checkpoint 2 is whole")
  })

  it.runIf(origin === "packed")("runs columns on threads and processes from a CommonJS project", () => {
    cpSync(join(import.meta.dirname, "programs"), join(app, "commonjs"), { recursive: true })
    writeFileSync(join(app, "commonjs/package.json"), JSON.stringify({ type: "commonjs" }))
    const lines = ["0,250,500,750", "OperatorError: boom", "PeerError: its thread exited with code 5"]
    expect(run(app, "npx", "tsx", "commonjs/main.ts").trim().split("\n")).toEqual([...lines, ...lines])
  })

  describe.runIf(origin === "packed")("whole programs", () => {
    const folder = join(app, "uses")
    beforeAll(() => cpSync(join(import.meta.dirname, "programs/uses"), folder, { recursive: true }))

    const printed = {
      "service.ts": [
        "{ sku: 'tea', units: 4 }",
        `{"status":"ready","dataflows":[{"name":"shop","status":"running","health":"healthy"}]}`
      ],
      "pipeline.ts": [
        "2024-03-30T23:00:00.000Z,DE,1203.3,3",
        "2024-03-30T23:00:00.000Z,unknown,1,1",
        "2024-03-31T22:00:00.000Z,FR,7.5,7.5",
        "start,country,total,median",
        "message",
        expect.stringMatching(/^"orders.csv:3: placedAt: .* skip or repeat/)
      ],
      "library.ts": ["LawError"]
    }

    it.each(Object.entries(printed))("runs %s", (file, lines) => {
      expect(run(folder, "node", "--import", "tsx", file).trim().split("\n")).toEqual(lines)
    })

    it("types them without a cast", () => {
      const stricter = ["--exactOptionalPropertyTypes", "--noUncheckedIndexedAccess"]
      expect(run(folder, "npx", "tsc", ...strict, ...stricter, ...Object.keys(printed))).toBe("")
    })
  })

  describe.runIf(origin === "packed")("bundled, with no node_modules", () => {
    const entryPoints = ["bundled", "job"].map((name) => join(app, `bundled/${name}.ts`))
    const withEsbuild = (options: esbuild.BuildOptions) => (outdir: string) =>
      esbuild.build({ entryPoints, outdir, bundle: true, platform: "node", ...options })
    const bundlers = {
      esbuild: withEsbuild({ format: "esm", minify: true }),
      "esbuild, split": withEsbuild({ format: "esm", splitting: true }),
      "esbuild, CommonJS": withEsbuild({ format: "cjs" }),
      vite: (outDir: string) =>
        build({
          root: app,
          configFile: false,
          logLevel: "error",
          ssr: { noExternal: true },
          build: { ssr: true, outDir, rolldownOptions: { input: entryPoints } }
        })
    }

    it.each(Object.entries(bundlers))("starts threads: %s", async (name, bundle) => {
      const out = mkdtempSync(join(scratch, "bundle-"))
      cpSync(join(import.meta.dirname, "programs"), join(app, "bundled"), { recursive: true })
      await bundle(out)
      writeFileSync(join(out, "package.json"), JSON.stringify({ type: name.endsWith("JS") ? "commonjs" : "module" }))
      expect(run(out, "node", "bundled.js")).toBe("0,250,500,750\ntrue boom\n")
    })

    it.each(["esm", "cjs"] as const)("serves the dashboard: esbuild, %s", async (format) => {
      const outfile = join(mkdtempSync(join(scratch, "bundle-")), format === "esm" ? "main.mjs" : "main.cjs")
      const banner = /--banner:js='(.*)'/.exec(readFileSync(join(root, "docs/dashboard.md"), "utf8"))![1]
      await esbuild.build({
        stdin: { contents: readFileSync(join(import.meta.dirname, "programs/dashboard.ts")), resolveDir: app },
        banner: { js: format === "esm" ? banner : "" },
        outfile,
        format,
        bundle: true,
        minify: true,
        platform: "node"
      })
      expect(run(scratch, "node", outfile)).toBe(served)
    })

    it("leaves out what a program does not use", async () => {
      const sizeOf = async (contents: string) => {
        const options = { stdin: { contents, resolveDir: app }, external: ["effect"], format: "esm" as const }
        return (await esbuild.build({ ...options, bundle: true, minify: true, write: false })).outputFiles[0].text
          .length
      }
      const whole = await sizeOf(`export * from "effect-dataflow"`)
      expect(await sizeOf(`export { number } from "effect-dataflow/Timestamp"`)).toBeLessThan(whole / 20)
    })

    it("keeps the README's first program under 580 KB for a browser", async () => {
      const lib = { entry: "first.ts", formats: ["es" as const] }
      const options = { lib, write: false, rolldownOptions: { output: { minify: true } } }
      const built = await build({ root: app, configFile: false, logLevel: "error", build: options })
      const files = [built].flat().flatMap((each) => "output" in each ? each.output : [])
      const size = files.reduce((bytes, file) => bytes + ("code" in file ? file.code.length : 0), 0)
      expect(size).toBeGreaterThan(100_000)
      expect(size).toBeLessThan(580_000)
    })
  })

  it("has one copy of each class, and maps its stack traces to the source", () => {
    const program = `
      import { DataflowError, Wire } from "effect-dataflow"
      import { DecodeError } from "effect-dataflow/DataflowError"
      try { new Wire.Reader(new Uint8Array()).u32() } catch (error) {
        console.log(error instanceof DecodeError && DecodeError === DataflowError.DecodeError, error.stack)
      }`
    expect(run(app, "node", "--enable-source-maps", "--input-type=module", "-e", program))
      .toMatch(/^true .*effect-dataflow\/src\/Wire\.ts:\d+/s)
  })

  it("has types that a strict project accepts", () => {
    expect(run(app, "npx", "tsc", ...strict, "first.ts", "threaded.ts")).toBe("")
  })

  // In the checkout, which has every optional peer. The peers' own declarations have errors.
  it.runIf(origin === "packed")("has declarations that name nothing that was stripped from them", () => {
    const modules = ["dist", "dist/node"].flatMap((folder) =>
      readdirSync(join(root, folder)).filter((name) => name.endsWith(".d.ts")).map((name) => `${folder}/${name}`)
    )
    const flags = [...strict.filter((flag) => flag !== "--skipLibCheck"), "--ignoreConfig", "--listFiles"]
    const lines = spawnSync("npx", ["tsc", ...flags, ...modules], { cwd: root, encoding: "utf8" }).stdout.split("\n")
    expect(lines).toContain(join(root, "dist/Stream.d.ts"))
    expect(lines.filter((line) => line.startsWith("dist/"))).toEqual([])
  })

  it("keeps its internals to itself", () => {
    const load = (name: string) => run(app, "node", "--input-type=module", "-e", `await import("${name}")`)
    expect(existsSync(join(app, "node_modules/hyparquet"))).toBe(false)
    expect(load("effect-dataflow/node/Files")).toBe("")
    expect(() => load("effect-dataflow/internal/runtime/core")).toThrow(/ERR_PACKAGE_PATH_NOT_EXPORTED/)
  })

  it.runIf(origin === "packed")("runs the README's first program, bundled, in a browser", async () => {
    writeFileSync(
      join(app, "page.ts"),
      `console.log = (value) => document.title = JSON.stringify(value)\nawait import("./first.ts")`
    )
    const output = { codeSplitting: false }
    const bundled = await build({
      root: app,
      configFile: false,
      logLevel: "error",
      build: {
        write: false,
        lib: { entry: "page.ts", formats: ["es"] },
        rolldownOptions: { output, external: [/^node:/] }
      }
    })
    const { code, imports } =
      (bundled as Array<{ output: Array<{ code: string; imports: Array<string> }> }>)[0].output[0]
    expect(imports).toEqual([])

    const server = createServer((request, response) => {
      const script = request.url === "/page.js"
      response.setHeader("content-type", script ? "text/javascript" : "text/html")
      response.end(script ? code : `<script type="module" src="/page.js"></script>`)
    })
    await new Promise<void>((listening) => server.listen(0, "127.0.0.1", listening))
    const browser = await launchChromium()
    try {
      const page = await browser.newPage()
      await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`)
      await page.waitForFunction(() => document.title !== "")
      expect(JSON.parse(await page.title())).toEqual([{ origin: "ATL", late: 2, minutes: 65 }])
    } finally {
      await browser.close()
      server.close()
    }
  })
})
