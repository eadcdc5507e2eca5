/** How a new thread or process comes to load modules the way that this one does. */
import { existsSync } from "node:fs"
import { createRequire } from "node:module"
import { extname } from "node:path"
import { pathToFileURL } from "node:url"
import { hasRegisteredTsx, type Launch } from "./bootstrap.ts"

const isTypeScript = (url: string): boolean => /\.[cm]?tsx?$/.test(new URL(url).pathname)

const findTsx = (from: string): string | undefined => {
  try {
    const manifest = createRequire(from).resolve("tsx/package.json")
    return pathToFileURL(manifest).href
  } catch {
    return undefined
  }
}

/** The tsx that runs this program, which may be installed globally or by npx. */
const runningTsx = (): string | undefined => {
  const flags = [...process.execArgv, ...(process.env.NODE_OPTIONS ?? "").split(" ")]
  const flag = flags.find((flag) => /(^|[=/\\])tsx($|[/\\])/.test(flag))
  return flag?.replace(/^--[a-z-]+=/, "")
}

/** Any program that a test starts inherits the variable, but only vitest's own workers and ours run its modules. */
const isUnderVitest = (): boolean =>
  process.env.VITEST !== undefined &&
  ("__vitest_worker__" in globalThis || hasRegisteredTsx())

/**
 * Threads inherit neither tsx's hooks nor vitest's, so tsx stands in for both. Where Node strips types itself, tsx
 * stays out even if it is installed: it follows tsconfig paths, and could find another copy of this library.
 */
const chooseTsx = (module: string, entry: string | undefined): string | undefined => {
  const running = runningTsx()
  const transformed = running !== undefined || isUnderVitest()
  // Under either tool, `entry.js` may be the name of `entry.ts`.
  const needed = isTypeScript(module) || (entry !== undefined && (transformed || isTypeScript(entry)))
  const stripsTypes = "typescript" in process.features && Boolean(process.features.typescript)
  if (!needed || (stripsTypes && !transformed)) return undefined
  return [running, entry, module, import.meta.url].map((from) => from && findTsx(from)).find(Boolean)
}

/** Launches one of this library's modules, given without extension, which may go on to import `entry`. */
export const launch = (name: URL, entry: string | undefined): Launch => {
  const module = name.href + extname(new URL(import.meta.url).pathname)
  if (existsSync(new URL(module))) return { module, isEntry: false, tsx: chooseTsx(module, entry) }
  throw new Error(
    `${module} is missing; a program that runs on several processes must leave effect-dataflow out of its bundle`
  )
}

export const launchEntry = (entry: string): Launch => ({ module: entry, isEntry: true, tsx: chooseTsx(entry, entry) })

/** Node's flags, less those that say what to run or that claim a port. */
export const inheritedFlags = (): Array<string> => {
  const takesValue = /^(-e|-p|-pe|--eval|--print|--input-type|--inspect-port)$/
  const dropped = /^--(eval=|print=|input-type=|inspect|watch$|test$)/
  return process.execArgv.filter((flag, i, flags) =>
    !takesValue.test(flag) && !dropped.test(flag) && !takesValue.test(flags[i - 1] ?? "")
  )
}
