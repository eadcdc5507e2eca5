/** Takes up the files that are new: decides which log each belongs to, and whether it is only a copy. */
import { LF } from "../../../../internal/io/formats/index.ts"
import { naturally } from "../paths.ts"
import { inSlices } from "../system.ts"
import type { Entry } from "./entries.ts"
import type { Listing, Request } from "./listing.ts"
import { byAge, originalAt, Originals, sourcesOf, type Verdict } from "./locate.ts"
import type { Log } from "./log.ts"
import { isPacked, isSurelyRotated, rotationOf } from "./names.ts"
import { continues, fallsShortOf, look, lookIfAllowed, type Print, printOf, type Sight } from "./print.ts"
import { TrackedFile } from "./trackedFile.ts"

/** What an adopter needs of its tracker. */
export interface Registry<P> {
  readonly request: Request
  readonly logs: ReadonlyMap<string, Log<P>>
  /** The logs that a checkpoint has, but not the files of. */
  readonly unplaced: ReadonlyMap<string, unknown>
  readonly isResumed: boolean
  readonly isFirst: boolean
  logOf(name: string): Log<P>
}

/** A file that had gone when the adopting began, and its print then. */
interface Departed<P> {
  readonly log: Log<P>
  readonly file: TrackedFile<P>
  readonly print: Print
}

const rankOf = ({ path }: Entry): number => isPacked(path) ? 2 : rotationOf(path) === undefined ? 0 : 1

export class Adopter<P> {
  private readonly registry: Registry<P>
  /** The stamps of the copies that the last scan left alone, by id. One that outlasts its original is still not new. */
  private copies: ReadonlyMap<string, string> = new Map()
  private serial: number = 0

  constructor(registry: Registry<P>) {
    this.registry = registry
    for (const { files } of registry.logs.values()) {
      for (const { serial } of files) this.serial = Math.max(this.serial, serial)
    }
  }

  /** Tracks those of the unclaimed files that are new, but for any that `mustWait` for the next scan. */
  async adopt(listing: Listing, fresh: ReadonlyArray<Entry>, mustWait: (entry: Entry) => boolean): Promise<void> {
    if (fresh.length === 0) return
    const { registry } = this
    const [originals, copies] = [new Originals(), new Map<string, string>()]
    const departed = new Map<string, Departed<P>>()
    for (const log of registry.logs.values()) {
      for (const file of log.files) {
        const { fate, print } = file
        originals.add(file)
        if (fate === "gone" && print.lines.length > 1) {
          departed.set(`${print.lines[1]} ${log.name}`, { log, file, print })
        }
      }
    }
    const adopted: Array<{ readonly entry: Entry; readonly name: string; readonly file: TrackedFile<P> }> = []
    // Originals go first, so that their copies are known for what they are. Of two backups, the larger has more.
    const ranked = [0, 1, 2].map((rank) => fresh.filter((entry) => rankOf(entry) === rank))
    if (departed.size > 0) ranked[1].sort((a, b) => b.size - a.size)
    await inSlices(ranked.flat(), (entry) => {
      const owner = this.ownerOf(entry.path, listing)
      if (owner === undefined || originals.has(entry)) return
      const { isIgnored, name } = owner
      const mustOpen = listing.matched.has(entry.path) && (registry.isFirst || !this.isYoung(entry))
      const sight = mustWait(entry) ? undefined : mustOpen ? look(entry.path) : lookIfAllowed(entry.path)
      const wasCopy = this.copies.get(entry.id) === (sight ?? entry).stamp
      if (wasCopy) copies.set(entry.id, this.copies.get(entry.id)!)
      if (sight?.id !== entry.id) return
      const verdict = this.judge(sight, name, originals)
      const { lines } = printOf(sight.start)
      // A header alone does not show that a file is a copy.
      if (verdict === "copy" && lines.length > 1) copies.set(sight.id, sight.stamp)
      if (verdict !== "no") return
      const former = sight.path === name ? undefined : this.formerOf(sight, departed.get(`${lines[1]} ${name}`))
      if (former?.file.fate === "gone") {
        former.log.revive(former.file, sight)
        return originals.add(former.file)
      }
      const file = new TrackedFile<P>(++this.serial, entry.path)
      file.settleIn(sight)
      if (isIgnored || former !== undefined || (wasCopy && name !== sight.path)) file.fate = "ignored"
      originals.add(file)
      adopted.push({ entry, name, file })
    })
    this.copies = copies
    for (const name of naturally([...new Set(adopted.map(({ name }) => name))])) registry.logOf(name)
    for (const { file, name } of adopted.sort((a, b) => byAge(a.entry, b.entry))) registry.logOf(name).add(file)
  }

  /** A rotated file may be one that was given up too soon, or a backup of one that went while the run was down. */
  private formerOf({ start }: Sight, departed: Departed<P> | undefined): Departed<P> | undefined {
    if (departed === undefined || continues(start, departed.print)) return departed
    const { file, log, print } = departed
    return this.registry.isFirst && file.origin === log.name && fallsShortOf(start, print) ? departed : undefined
  }

  private isYoung({ changedAt }: Entry): boolean {
    return Math.abs(Date.now() - changedAt) < this.registry.request.settle
  }

  /** It is named like a rotated file, and nothing says to follow it under that name. */
  private isOfAnother(path: string): boolean {
    const { request: { paths, watch }, unplaced } = this.registry
    return watch && sourcesOf(path).length > 0 && !paths.includes(path) && unplaced.get(path) === undefined
  }

  /** Whether a file is a copy. Unless it is none, it is looked at again in the next scan. */
  private judge(sight: Sight, name: string, originals: Originals): Verdict {
    const { isFirst, logs, request: { follow, matches } } = this.registry
    if (name === sight.path && follow && (isFirst || logs.has(name)) && !this.isOfAnother(sight.path)) return "no"
    const isYoung = this.isYoung(sight)
    if (isYoung && (follow ? !sight.start.includes(LF) : sight.start.length === 0)) return "perhaps"
    // Its original may have slipped through this scan, and must be tracked first.
    const isAhead = (path: string): boolean => {
      const original = follow || matches(path) ? originalAt(path, sight) : undefined
      return original?.hasAll === true && !originals.has(original)
    }
    if (isYoung && sourcesOf(sight.path).some(isAhead)) return "perhaps"
    return originals.judge(sight, follow && isYoung)
  }

  /** The log that a new file belongs to. A rotated one that the source does not ask for is read only if it is recent. */
  private ownerOf(path: string, { entries, matched }: Listing): { name: string; isIgnored: boolean } | undefined {
    const { isFirst, isResumed, logs, request: { follow, matches, paths, watch }, unplaced } = this.registry
    const rotation = follow ? rotationOf(path) : undefined
    const isLog = (name: string): boolean => logs.has(name) || (matched.has(name) && entries.has(name))
    if (
      rotation === undefined || paths.includes(path) || unplaced.get(path) !== undefined ||
      !(isLog(rotation.log) || (watch && (rotation.isDated || (isSurelyRotated(path) && matches(rotation.log)))))
    ) {
      return matched.has(path) ? { name: path, isIgnored: false } : undefined
    }
    const name = rotation.log
    if (matched.has(path)) return { name, isIgnored: false }
    const files = logs.get(name)?.files ?? []
    if (!matched.has(name) && !files.some(({ origin }) => origin === name)) return undefined
    const wasThere = isFirst && (!isResumed || unplaced.has(name))
    // `sales-20010131.csv` may be anything, unless `sales.csv` has been seen to rotate in that way.
    const isRotated = rotation.isSuffix ||
      files.some(({ origin, path }) => origin === name && path !== name && rotationOf(path)?.isSuffix === false)
    return { name, isIgnored: wasThere || !isRotated }
  }
}
