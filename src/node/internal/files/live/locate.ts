/** Decides which file on disk is which tracked one: by its inode where that holds, and otherwise by its content. */
import type { Entry } from "./entries.ts"
import { familyOf, isBeside, isPacked, rotationOf, stemOf, unpacked } from "./names.ts"
import { continues, fallsShortOf, look, lookIfAllowed, type Print, printOf, type Sight } from "./print.ts"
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
  if (entry.stamp === file.checked && !file.isMissing && file.leftAt === undefined) {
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

/** The files that no tracked one has claimed. */
export class Strays {
  private readonly entries: Map<string, Entry>
  private readonly families: Map<string, Array<Entry>> = new Map()
  private readonly follow: boolean

  constructor(entries: ReadonlyArray<Entry>, follow: boolean) {
    this.entries = new Map(entries.map((entry) => [entry.id, entry]))
    this.follow = follow
    for (const entry of entries) {
      const family = familyOf(entry.path)
      if (this.families.get(family)?.push(entry) === undefined) this.families.set(family, [entry])
    }
  }

  has({ id }: Entry): boolean {
    return this.entries.has(id)
  }

  /** Takes the one that has the content of a missing file. One that has exactly that is best, and then the oldest. */
  claim(file: File, isTruncated: boolean, isListed: (path: string) => boolean): Sight | undefined {
    if (file.print.length === 0) return undefined
    let longer: Sight | undefined
    let shorter: Sight | undefined
    for (const { id, path } of this.candidates(file, isTruncated, isListed)) {
      const sight = lookIfAllowed(path)
      if (sight?.id !== id) continue
      if (!continues(sight.start, file.print)) {
        if (isTruncated && fallsShortOf(sight.start, file.print)) shorter ??= sight
      } else if (sight.start.length === file.print.length) return this.take(sight)
      else if (file.fate !== "ignored") longer ??= sight
    }
    return this.take(longer ?? shorter)
  }

  private take(sight: Sight | undefined): Sight | undefined {
    if (sight !== undefined) this.entries.delete(sight.id)
    return sight
  }

  /** Files may have the same content by chance, so only those count that a rotation could have made of this one. */
  private candidates(file: File, isTruncated: boolean, isListed: (path: string) => boolean): Array<Entry> {
    const family = familyOf(file.path)
    const relatives = [...new Set([family, file.path])].flatMap((name) => this.families.get(name) ?? [])
      .filter(({ path }) =>
        this.follow || path === file.path || familyOf(path) === file.path || isPacked(path) !== isPacked(file.path)
      )
    const mayBeAnywhere = isTruncated || (!file.isGzip && (this.follow || !file.isDone))
    const others = !mayBeAnywhere ?
      [] :
      Array.from(this.entries.values()).filter(({ path }) =>
        (isTruncated || isPacked(path)) &&
        (stemOf(path) === stemOf(file.path) || (isListed(path) && (isTruncated || isBeside(path, file.path))))
      )
    const isAsLarge = ({ size }: Entry): number => Number(size === file.size)
    return [...new Set([...relatives, ...others])].filter((entry) => this.has(entry) && entry.id !== file.id)
      .sort((a, b) => isAsLarge(b) - isAsLarge(a) || byAge(a, b))
  }
}

/** What two files share if one is a copy of the other, or of at least its first two lines. */
const keyOf = ({ lines }: Print): number | undefined => lines[1] ?? lines[0]

/** Whether a file is a copy of a tracked one. `perhaps`: it is too soon to tell. */
export type Verdict = "copy" | "perhaps" | "no"

/** The tracked files that a new one may be a copy of, made to be compressed or before a truncation. */
export class Originals {
  private readonly byPath: Map<string, File> = new Map()
  private readonly byLines: Map<number, File> = new Map()

  add(file: File): void {
    if (file.leftAt !== undefined) return
    this.byPath.set(file.path, file)
    for (const line of file.print.lines.slice(0, 2)) this.byLines.set(line, file)
  }

  /** With `anyName` a copy need not be named after its original, but may then be alike by chance. */
  judge(sight: Sight, anyName: boolean): Verdict {
    const family = familyOf(sight.path)
    const alike = this.byLines.get(keyOf(printOf(sight.start))!)
    const named = [unpacked(sight.path), family].map((path) => this.byPath.get(path))
    let verdict: Verdict = "no"
    for (const file of new Set([...named, anyName || alike?.origin === family ? alike : undefined])) {
      if (file === undefined || file.path === sight.path) continue
      // A copy may be made over an older file, so it need only have been written since its original was born.
      if (file.bornAt > sight.bornAt && file.bornAt >= sight.modifiedAt) continue
      const original = look(file.path, file.hole)
      // The original has changed since it was located, so the next scan must come first.
      if (original?.id !== file.id || !isIntact(file, original)) return "perhaps"
      if (!continues(original.start, printOf(sight.start))) continue
      // An original may have been rotated since. Its successor would have been born after its last line.
      if (named.includes(file) || (file.origin === family && sight.bornAt < original.modifiedAt)) return "copy"
      if (anyName) verdict = "perhaps"
    }
    return verdict
  }
}
