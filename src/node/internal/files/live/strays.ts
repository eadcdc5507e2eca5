/** Finds what became of a tracked file whose inode has gone or holds something else, by its content. */
import { type Entry, entryAt } from "./entries.ts"
import type { Listing } from "./listing.ts"
import { byAge, originalAt, sourcesOf } from "./locate.ts"
import { familyOf, isBeside, isPacked, rotationOf, stemOf, unpacked } from "./names.ts"
import { continues, fallsShortOf, lookIfAllowed, printOf, type Sight, START_BYTES } from "./print.ts"
import type { TrackedFile } from "./trackedFile.ts"

type File = TrackedFile<unknown>

/**
 * A file's copy, or why there is none. `unsure`: the folder has changed under the search. `bare`: nothing of the file has
 * come out, and one that starts like it may not be its copy, so that is left to be judged as a new file.
 */
export type Claim = Sight | "none" | "unsure" | "bare"

const groupBy = <K>(entries: Iterable<Entry>, keyOf: (entry: Entry) => K): Map<K, Array<Entry>> => {
  const groups = new Map<K, Array<Entry>>()
  for (const entry of entries) {
    const key = keyOf(entry)
    if (groups.get(key)?.push(entry) === undefined) groups.set(key, [entry])
  }
  return groups
}

/** The files that no tracked one has claimed. */
export class Strays {
  private readonly entries: Map<string, Entry>
  private readonly listing: Listing
  private readonly follow: boolean
  private families: Map<string, Array<Entry>> | undefined = undefined
  /** Groups of them by their first two lines, so that many missing files do not each look at all. */
  private readonly indexes: Map<string, Map<number | undefined, Array<Entry>>> = new Map()

  /** It takes over `entries`, which are by id. */
  constructor(entries: Map<string, Entry>, listing: Listing, follow: boolean) {
    this.entries = entries
    this.listing = listing
    this.follow = follow
  }

  has({ id }: Entry): boolean {
    return this.entries.has(id)
  }

  /** Takes the one that has the content of a missing file. One that has exactly that is best, and then the oldest. */
  claim(file: File, isTruncated: boolean): Claim {
    const { print } = file
    if (print.length === 0) return "none"
    // Lines that have given no record may be a header, with which any other file starts too.
    const isBare = file.fate === "ignored" ? print.lines.length <= 1 : !file.hasGiven
    let [longer, shorter]: Array<Sight | undefined> = []
    let otherwise: "none" | "bare" = "none"
    for (const { id, path } of this.candidates(file, isTruncated)) {
      const sight = lookIfAllowed(path)
      // It may be there, and not for us to read.
      if (sight === undefined && entryAt(path)?.id === id) continue
      if (sight?.id !== id) return "unsure"
      const hasAll = continues(sight.start, print)
      if (!hasAll && !(isTruncated && fallsShortOf(sight.start, print))) continue
      const isOthers = (isBare || !hasAll) && (this.mayBeNew(path, isTruncated) || this.isOthers(sight))
      if (isOthers === undefined) return "unsure"
      if (isOthers) otherwise = hasAll ? "bare" : otherwise
      else if (!hasAll) shorter ??= sight
      else if (sight.start.length === print.length) return this.take(sight)
      else if (file.fate !== "ignored") longer ??= sight
    }
    const copy = longer ?? shorter
    return copy === undefined ? otherwise : this.take(copy)
  }

  private take(sight: Sight): Sight {
    this.entries.delete(sight.id)
    return sight
  }

  /** Whether a rotation would sooner have made a new file of this name than a copy, and it will be read as one. */
  private mayBeNew(path: string, isTruncated: boolean): boolean {
    const rotation = rotationOf(path)
    if (isPacked(path) || (isTruncated && rotation !== undefined)) return false
    return this.listing.matched.has(path) || (this.follow && rotation?.isSuffix === true)
  }

  /** Whether it may be a copy that is being made of a file which is still there. `undefined` if that has just gone. */
  private isOthers(sight: Sight): boolean | undefined {
    for (const path of sourcesOf(sight.path)) {
      const [listed, original] = [this.listing.entries.get(path), originalAt(path, sight)]
      if (original?.hasAll === true) return true
      if (listed !== undefined && (original?.id !== listed.id || original.size < listed.size)) return undefined
    }
    return false
  }

  /** Those of a group that may start as a file does. */
  private alike({ print: { lines } }: File, group: string, members: () => Iterable<Entry>): Array<Entry> {
    const keyOf = ({ id, path }: Entry): number | undefined => {
      const sight = lookIfAllowed(path)
      return sight?.id === id ? printOf(sight.start).lines[1] : undefined
    }
    if (!this.indexes.has(group)) this.indexes.set(group, groupBy(members(), keyOf))
    const index = this.indexes.get(group)!
    return (lines.length > 1 ? [index.get(lines[1]) ?? [], index.get(undefined) ?? []] : [...index.values()]).flat()
  }

  /** Files may have the same content by chance, so only those count that a rotation could have made of this one. */
  private candidates(file: File, isTruncated: boolean): Array<Entry> {
    const { entries, matched } = this.listing
    const families = this.families ??= groupBy(this.entries.values(), ({ path }) => familyOf(path))
    const relatives = [...new Set([familyOf(file.path), file.path])]
      .flatMap((name) => families.has(name) ? this.alike(file, `family ${name}`, () => families.get(name)!) : [])
      .filter(({ path }) =>
        this.follow || path === file.path || familyOf(path) === file.path || isPacked(path) !== isPacked(file.path)
      )
    const among = (group: string, isIn: (path: string) => boolean): Array<Entry> =>
      this.alike(
        file,
        `${isTruncated} ${group}`,
        () => Array.from(this.entries.values()).filter(({ path }) => (isTruncated || isPacked(path)) && isIn(path))
      )
    const stem = stemOf(file.path)
    const mayBeAnywhere = isTruncated || (!file.isGzip && (this.follow || !file.isDone))
    const others = !mayBeAnywhere ? [] : [
      ...among(`stem ${stem}`, (path) => stemOf(path) === stem),
      ...among("matched", (path) => matched.has(path)).filter(({ path }) => isTruncated || isBeside(path, file.path))
    ]
    const all = new Set([...relatives, ...others].filter((entry) => this.has(entry) && entry.id !== file.id))
    const isAsLarge = ({ size }: Entry): number => Number(size === file.size)
    // It may be half written for as long as the plain one is there.
    const isSecond = ({ path }: Entry): number => Number(isPacked(path) && all.has(entries.get(unpacked(path))!))
    // Those that have all of a full print are copies of one file, and the newest has the most of it.
    const order = file.print.length === START_BYTES ? -1 : 1
    return [...all].sort((a, b) => isSecond(a) - isSecond(b) || isAsLarge(b) - isAsLarge(a) || order * byAge(a, b))
  }
}
