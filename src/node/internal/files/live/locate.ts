/** Finds a tracked file under its own inode, and tells a new file from a copy of a tracked one. */
import { type Entry, entryAt } from "./entries.ts"
import { familyOf, isPacked, rotationOf, unpacked } from "./names.ts"
import { continues, look, lookIfAllowed, printOf, type Sight } from "./print.ts"
import type { TrackedFile } from "./trackedFile.ts"

type File = TrackedFile<unknown>

/** Looks for a file under its own inode. `truncated`: that holds something else now. */
export const locate = (
  file: File,
  byPath: ReadonlyMap<string, Entry>,
  byId: ReadonlyMap<string, Entry>
): "found" | "truncated" | "absent" => {
  const named = byPath.get(file.path)
  const entry = named?.id === file.id ? named : byId.get(file.id)
  if (entry === undefined) return "absent"
  // Its reader may have noted an older stamp since, from a call that was under way.
  if (entry.stamp === file.checked && entry.stamp === file.stamp && !file.isMissing && file.leftAt === undefined) {
    file.moveTo(entry.path)
    file.bornAt = entry.bornAt
    return "found"
  }
  const sight = look(entry.path, file.hole)
  if (sight?.id !== file.id) return "absent"
  if (!isIntact(file, sight)) return "truncated"
  file.settleIn(sight)
  return "found"
}

const isIntact = (file: File, sight: Sight): boolean =>
  file.print.length === 0 || continues(sight.start, file.print) &&
    (sight.isGzip || file.fate === "copied" || sight.size - sight.hole >= file.length)

/** Oldest first. Of two that are as old as each other, `app.log.2` comes before `app.log.1`. */
export const byAge = (a: Entry, b: Entry): number => {
  const isCounted = a.modifiedAt === b.modifiedAt && rotationOf(a.path)?.isDated === false
  return a.modifiedAt - b.modifiedAt || (isCounted ? -1 : 1) * (a.path < b.path ? -1 : 1)
}

/** Where the original is, if a file is being made by compressing one or by copying a log. */
export const sourcesOf = (path: string): Array<string> =>
  [...new Set([unpacked(path), familyOf(path)])].filter((source) => source !== path)

/** Whether the file at a path has all of a copy's start. `undefined` if there is none. */
export const originalAt = (path: string, copy: Sight): (Sight & { readonly hasAll: boolean }) | undefined => {
  const original = entryAt(path) && lookIfAllowed(path)
  return original && { ...original, hasAll: original.id !== copy.id && continues(original.start, printOf(copy.start)) }
}

/** It lives on in a copy, whose time of birth says nothing of its own. */
const isInCopy = ({ fate, origin, path }: File): boolean => fate === "copied" || (isPacked(path) && !isPacked(origin))

/** Whether a file is a copy of a tracked one. `perhaps`: it is too soon to tell. */
export type Verdict = "copy" | "perhaps" | "no"

/** The tracked files that a new one may be a copy of, made to be compressed or before a truncation. */
export class Originals {
  private readonly byPath: Map<string, File> = new Map()
  private readonly byLines: Map<number, File> = new Map()
  private readonly ids: Set<string> = new Set()

  add(file: File): void {
    if (file.leftAt !== undefined) return
    this.byPath.set(file.path, file)
    this.ids.add(file.id)
    for (const line of file.print.lines.slice(0, 2)) this.byLines.set(line, file)
  }

  has({ id }: Entry): boolean {
    return this.ids.has(id)
  }

  /** With `anyName` a copy need not be named after its original, but may then be alike by chance. */
  judge(sight: Sight, anyName: boolean): Verdict {
    const family = familyOf(sight.path)
    const alike = printOf(sight.start).lines.slice(0, 2).map((line) => this.byLines.get(line))
      .findLast((file) => file !== undefined)
    const named = sourcesOf(sight.path).map((path) => this.byPath.get(path))
    const isKin = alike !== undefined && familyOf(alike.origin) === family
    let verdict: Verdict = "no"
    for (const file of new Set([...named, anyName || isKin ? alike : undefined])) {
      if (file === undefined || file.id === sight.id) continue
      // A copy may be made over an older file, so it need only have been written since its original was born.
      if (!isInCopy(file) && file.bornAt > sight.bornAt && file.bornAt >= sight.modifiedAt) continue
      const original = look(file.path, file.hole)
      // The original has changed since it was located, so the next scan must come first.
      if (original?.id !== file.id || !isIntact(file, original)) return "perhaps"
      // Its print must have all that the copy has, or a truncation could go unnoticed and the copy stay unread.
      file.settleIn(original)
      if (!continues(original.start, printOf(sight.start))) continue
      // An original may have been rotated since. Its successor would have been born after its last line.
      const isOlder = Math.min(sight.bornAt, sight.modifiedAt) < original.modifiedAt
      if (named.includes(file) || (file.origin === family && isOlder)) return "copy"
      if (anyName) verdict = "perhaps"
    }
    return verdict
  }
}
