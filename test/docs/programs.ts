/** Compiles and runs the examples of the manual and of the reference, each kind in one process. */
import { execFile } from "node:child_process"
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { promisify } from "node:util"
import { afterAll, expect } from "vitest"

const run = promisify(execFile)
export const root = resolve(import.meta.dirname, "../..")

/** A folder for this test file. It is inside the checkout, so that the examples find its packages and its tsconfig. */
export const makeFolder = () => {
  mkdirSync(join(root, "test/docs/.generated"), { recursive: true })
  const folder = mkdtempSync(join(root, "test/docs/.generated/run-"))
  afterAll(() => rmSync(folder, { recursive: true }))
  return folder
}

/** A block whose first line is `// name.ts` gets that name, so that other blocks can import it. */
export const moduleNameOf = (code: string) => /^\/\/ ([\w-]+\.ts)\n/.exec(code)?.[1]

export const writeAll = (examples: ReadonlyArray<{ code: string; file: string }>) => {
  for (const { code, file } of examples) {
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, code)
  }
}

/** What the compiler says of the folder and some other files. */
export const compile = async (folder: string, others: ReadonlyArray<string> = []): Promise<string> => {
  const tsconfig = join(folder, "tsconfig.json")
  writeFileSync(tsconfig, JSON.stringify({ extends: join(root, "tsconfig.json"), include: ["**/*.ts", ...others] }))
  const { stdout } = await run(join(root, "node_modules/.bin/tsc"), ["-p", tsconfig]).catch((error) => error)
  return stdout
}

/** What each example prints, when run in its own file's folder. Starting a process takes longer than most of them do. */
export const runAll = async (folder: string, examples: ReadonlyArray<{ file: string }>) => {
  const separator = "\u001e"
  const driver = join(folder, "driver.mjs")
  const step = ({ file }: { file: string }) =>
    `process.chdir(${JSON.stringify(dirname(file))}); await import(${JSON.stringify(file)}); ` +
    `console.log(${JSON.stringify(separator)})`
  writeFileSync(driver, examples.map(step).join("\n"))
  const env = { ...process.env, NO_COLOR: "1" }
  const { stdout } = await run(process.execPath, ["--import", "tsx", driver], { cwd: folder, env })
  const printed = stdout.split(`${separator}\n`)
  expect(printed.length).toBe(examples.length + 1)
  return printed
}
