/** Listing folders that change meanwhile. */
import { type Dirent, readdirSync, realpathSync, type Stats, statSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { codeOf, errorOf, inSlices, stampOf } from "../system.ts"
import { beside, familyOf, stemOf } from "./names.ts"

/** A regular file under one of its names. */
export interface Entry {
  readonly path: string
  /** Outlasts renaming. The time of birth is part of it because a new file often gets the inode of a deleted one. */
  readonly id: string
  readonly stamp: string
  readonly size: number
  readonly bornAt: number
  readonly modifiedAt: number
  /** When it was last written or renamed. */
  readonly changedAt: number
}

export const entryOf = (path: string, stats: Stats): Entry => ({
  path,
  id: [stats.dev, stats.ino, stats.birthtimeMs].join(":"),
  stamp: stampOf(stats),
  size: stats.size,
  bornAt: stats.birthtimeMs,
  modifiedAt: stats.mtimeMs,
  changedAt: stats.ctimeMs
})

/** `undefined` if the path fails with one of `codes`, which by default say that it has gone. */
export const unlessAbsent = <A>(path: string, use: () => A, codes: RegExp = /^E(NOENT|NOTDIR)$/): A | undefined => {
  try {
    return use()
  } catch (error) {
    if (codes.test(codeOf(error))) return undefined
    throw errorOf(path, "cannot be read")(error)
  }
}

/** The regular file at a path, if there is one. */
export const entryAt = (path: string): Entry | undefined => {
  const stats = unlessAbsent(path, () => statSync(path, { throwIfNoEntry: false }), /^E(NOTDIR|LOOP)$/)
  return stats?.isFile() ? entryOf(path, stats) : undefined
}

/** The regular files among some paths, by path. */
export const entriesAt = async (paths: ReadonlySet<string>): Promise<Map<string, Entry>> => {
  const entries = new Map<string, Entry>()
  await inSlices(paths, (path) => {
    const entry = entryAt(path)
    if (entry !== undefined) entries.set(path, entry)
  })
  return entries
}

/** A file may be readable in a folder that is not. */
const contentsOf = (folder: string): Array<Dirent> =>
  unlessAbsent(folder, () => readdirSync(folder, { withFileTypes: true }), /^E(NOENT|NOTDIR|ACCES|PERM)$/) ?? []

/** One of the paths for each folder that they are in. */
const onePerFolder = (paths: ReadonlyArray<string>): Array<string> =>
  Array.from(new Map(paths.map((path) => [dirname(path), path])).values())

/** The paths beside these that are named like their rotated or compressed files. */
export const relativesOf = (paths: ReadonlyArray<string>): Array<string> => {
  const families = new Set(paths.flatMap((path) => [path, familyOf(path)]))
  return onePerFolder(paths).flatMap((path) =>
    contentsOf(dirname(path)).filter((entry) => !entry.isDirectory()).map(({ name }) => beside(path, name))
      .filter((other) => families.has(familyOf(other)))
  )
}

/**
 * The families of these paths that `entries` may not have whole, because a file was made or renamed while they were
 * gathered. For any other family, there was a moment at which `entries` had every file under its name.
 */
export const restlessAmong = async (
  paths: ReadonlyArray<string>,
  entries: ReadonlyMap<string, Entry>
): Promise<Set<string>> => {
  const restless = new Set<string>()
  await inSlices(relativesOf(paths), (path) => {
    const before = entries.get(path)
    if (before === undefined || before.id !== entryAt(path)?.id) restless.add(familyOf(path))
  })
  return restless
}

/** Where else these files may have gone: under any name in their folders, or under a like name one folder down. */
export const surroundingsOf = (paths: ReadonlyArray<string>): Array<string> => {
  const targets = paths.flatMap((path) => unlessAbsent(path, () => realpathSync(path)) ?? [])
  const stems = new Set([...paths, ...targets].map(stemOf))
  return onePerFolder([...paths, ...targets]).flatMap((path) =>
    contentsOf(dirname(path)).flatMap((entry) => {
      const inner = beside(path, entry.name)
      if (!entry.isDirectory()) return [inner]
      return contentsOf(inner).map(({ name }) => join(inner, name)).filter((one) => stems.has(stemOf(basename(one))))
    })
  )
}
