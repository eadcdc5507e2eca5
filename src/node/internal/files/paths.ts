/** From paths and glob patterns to files. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as FileSystem from "effect/FileSystem"
import { stat } from "node:fs/promises"
import { resolve } from "node:path"
import { FileError } from "../../../internal/io/formats/index.ts"
import { checkNotDoomed } from "./replace.ts"
import { codeOf, errorOf, STANDARD } from "./system.ts"

/** A file, a glob pattern such as `logs/*.csv`, or several of either. `"-"` is standard input. */
export type Paths = string | ReadonlyArray<string>

export const listOf = (paths: Paths): ReadonlyArray<string> => typeof paths === "string" ? [paths] : paths

export const isPattern = (path: string): boolean => /[*?[{]/.test(path)

/** Orders `part-2` before `part-10`, in every locale. */
const naturally = (a: string, b: string): number => {
  const [x, y] = [a, b].map((path) => `${path.replace(/\d+/g, (digits) => digits.padStart(20, "0"))}\0${path}`)
  return x < y ? -1 : x > y ? 1 : 0
}

const matches = async (pattern: string): Promise<Array<string>> => {
  const { layer } = await import("@effect/platform-node/NodeFileSystem")
  // Effect's glob takes no `..`, so the directories before the first wildcard become its root.
  const root = pattern.slice(0, pattern.lastIndexOf("/", pattern.search(/[*?[{]/)) + 1)
  const glob = FileSystem.FileSystem.use((fs) => fs.glob(pattern.slice(root.length), { root: root || "." }))
  const found = (await Effect.runPromise(Effect.provide(glob, layer))).map((path) => root + path)
  const entries = await Promise.all(found.map((path) => stat(path)))
  return found.filter((_, i) => !entries[i].isDirectory()).sort(naturally)
}

const filesOf = async (path: string): Promise<Array<string>> => {
  if (path === STANDARD) return [path]
  try {
    // A file may have brackets in its very name.
    if (!(await stat(path)).isDirectory()) return [path]
  } catch (error) {
    if (!isPattern(path) || codeOf(error) !== "ENOENT") throw error
    const files = await matches(path)
    if (files.length > 0) return files
    throw new FileError({ path, kind: "NotFound", reason: "no file matches" })
  }
  throw new FileError({ path, kind: "Invalid", reason: "a directory; name its files with a pattern that has a *" })
}

const inputsOf = async (path: string): Promise<Array<string>> => {
  const files = await filesOf(path)
  await Promise.all(files.map(checkNotDoomed))
  return files
}

/** Keeps the first spelling of each path, so that `a.csv` and `./a.csv` are not both read. */
const distinct = (files: ReadonlyArray<string>): Array<string> =>
  Object.values(Arr.groupBy(files, (path) => path === STANDARD ? path : resolve(path))).map(([first]) => first)

/** The files, each once, in an order that every worker agrees on. */
export const expand = (paths: Paths): Effect.Effect<Array<string>, FileError> =>
  Effect.forEach(
    listOf(paths),
    (path) => Effect.tryPromise({ try: () => inputsOf(path), catch: errorOf(path, "cannot be listed") })
  )
    .pipe(Effect.map((lists) => distinct(lists.flat())))
