/** From paths and glob patterns to files. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as FileSystem from "effect/FileSystem"
import * as Glob from "effect/Glob"
import { lstatSync, statSync } from "node:fs"
import { resolve } from "node:path"
import { FileError } from "../../../internal/io/formats/index.ts"
import { checkNotDoomed } from "./replace.ts"
import { errorOf, inSlices, STANDARD } from "./system.ts"

/** A file, a glob pattern such as `logs/*.csv`, or several of either. `"-"` is standard input. */
export type Paths = string | ReadonlyArray<string>

export const listOf = (paths: Paths): ReadonlyArray<string> => typeof paths === "string" ? [paths] : paths

export const isPattern = (path: string): boolean => /[*?[{]/.test(path)

/** Orders `part-2` before `part-10`, in every locale. It gives the same strings, since a slice of a key would keep that. */
export const naturally = (paths: ReadonlyArray<string>): Array<string> => {
  const keys = paths.map((path) => `${path.replace(/\d+/g, (digits) => digits.padStart(20, "0"))}\0${path}`)
  return Array.from(keys.keys()).sort((a, b) => keys[a] < keys[b] ? -1 : Number(keys[a] > keys[b])).map((at) =>
    paths[at]
  )
}

/** Effect's glob takes no `..`, so the directories before the first wildcard become its root. */
const rootOf = (pattern: string): string => pattern.slice(0, pattern.lastIndexOf("/", pattern.search(/[*?[{]/)) + 1)

const glob = async (pattern: string): Promise<Array<string>> => {
  const { layer } = await import("@effect/platform-node/NodeFileSystem")
  const root = rootOf(pattern)
  const found = FileSystem.FileSystem.use((fs) => fs.glob(pattern.slice(root.length), { root: root || "." }))
  return (await Effect.runPromise(Effect.provide(found, layer))).map((path) => root + path)
}

/** Whether there is a file of this very name, which may have brackets in it. */
const exists = (path: string): boolean => {
  const entry = statSync(path, { throwIfNoEntry: false })
  if (entry?.isDirectory() !== true) return entry !== undefined
  throw new FileError({ path, kind: "Invalid", reason: "a directory; name its files with a pattern that has a *" })
}

const refuse = (path: string): never => {
  throw new FileError({ path, kind: "NotFound", reason: isPattern(path) ? "no file matches" : "no such file" })
}

const filesOf = async (path: string): Promise<Array<string>> => {
  if (path === STANDARD || exists(path)) return [path]
  const files: Array<string> = []
  await inSlices(isPattern(path) ? await glob(path) : [], (file) => {
    // A file may have been rotated away since, but a link that leads nowhere is left for its reader to refuse.
    const entry = statSync(file, { throwIfNoEntry: false }) ?? lstatSync(file, { throwIfNoEntry: false })
    if (entry?.isDirectory() === false) files.push(file)
  })
  return naturally(files)
}

/** Keeps the first spelling of each path, so that `a.csv` and `./a.csv` are not both read. */
const distinct = (files: ReadonlyArray<string>): Array<string> =>
  Object.values(Arr.groupBy(files, (path) => path === STANDARD ? path : resolve(path))).map(([first]) => first)

/** The files, each once, in an order that every worker agrees on. `orElse` stands in for a path that gives none. */
export const expand = (
  paths: Paths,
  orElse: (path: string) => Array<string> = refuse
): Effect.Effect<Array<string>, FileError> => {
  const inputsOf = async (path: string): Promise<Array<string>> => {
    const files = await filesOf(path)
    for (const file of files) await checkNotDoomed(file)
    return files.length > 0 ? files : orElse(path)
  }
  return Effect.forEach(
    listOf(paths),
    (path) => Effect.tryPromise({ try: () => inputsOf(path), catch: errorOf(path, "cannot be listed") })
  ).pipe(Effect.map((lists) => distinct(lists.flat())))
}

/** Whether a file of some name would be among the candidates. */
export const matcherOf = (paths: ReadonlyArray<string>): (path: string) => boolean => {
  const names = new Set(paths)
  const patterns = paths.filter(isPattern).map((pattern) => {
    const root = rootOf(pattern)
    return { root, rest: Glob.make(pattern.slice(root.length)) }
  })
  return (path) =>
    names.has(path) ||
    patterns.some(({ rest, root }) => path.startsWith(root) && Glob.match(rest, path.slice(root.length)))
}

/** Whatever matches at this moment, in no order, and perhaps not only files. */
export const candidatesOf = async (paths: ReadonlyArray<string>): Promise<Array<string>> => {
  const matches = async (path: string): Promise<Array<string>> =>
    exists(path) ? [path] : isPattern(path) ? glob(path) : []
  return (await Promise.all(paths.filter((path) => path !== STANDARD).map(matches))).flat()
}
