/**
 * Keeps track of all the files of a live source, for one run.
 *
 * Each file belongs to one log for as long as it is about, whatever names it goes through. A scan first accounts for
 * every tracked file, and only what is left over can be new: that is why a rotated file is not read twice.
 */
import { FileError, LF } from "../../../../internal/io/formats/index.ts"
import { candidatesOf, naturally } from "../paths.ts"
import { inSlices } from "../system.ts"
import { entriesAt, type Entry, relativesOf, surroundingsOf } from "./entries.ts"
import { byAge, locate, Originals, Strays, type Verdict } from "./locate.ts"
import { Log, type Rules } from "./log.ts"
import { isPacked, rotationOf } from "./names.ts"
import { continues, look, lookIfAllowed, printOf, type Sight } from "./print.ts"
import { type LogPosition, TrackedFile } from "./trackedFile.ts"

const POLL_MILLIS = 100
/** A scan is followed by a rest this many times as long, so that a huge folder does not take all the time. */
const REST = 4
/** For how many times `settle` a file that has gone is remembered, in case it comes back. */
const LINGER = 20

/** A position of a log, or one in the single file of that name, as a source that is not live takes them. */
export type Saved<P> = LogPosition<P> | P | undefined

export const isOfLog = <P>(position: Saved<P>): position is LogPosition<P> =>
  typeof position === "object" && position !== null && "files" in position

interface Listing {
  readonly entries: ReadonlyMap<string, Entry>
  /** The paths that the source asks for. */
  readonly matched: ReadonlySet<string>
  /** Those, and the relatives of followed logs. */
  readonly wanted: ReadonlySet<string>
}

interface Missing<P> {
  readonly log: Log<P>
  readonly file: TrackedFile<P>
  readonly isTruncated: boolean
}

export class Tracker<P> {
  readonly logs: Map<string, Log<P>> = new Map()
  readonly rules: Rules
  /** The first scan. */
  readonly started: Promise<void>
  failure: { readonly error: unknown } | undefined = undefined
  isScanning: boolean = false
  /** Logs that have been forgotten, for the run to forget too. */
  removed: Array<string> = []
  /** Called after each scan. */
  onScan: (() => void) | undefined = undefined
  private readonly paths: ReadonlyArray<string>
  private readonly isResumed: boolean
  /** The logs that a checkpoint has, but not the files of. */
  private readonly unplaced: Set<string> = new Set()
  /** The stamps of the copies that the last scan left alone, by id. One that outlasts its original is still not new. */
  private copies: ReadonlyMap<string, string> = new Map()
  private isFirst: boolean = true
  private serial: number = 0
  private users: number = 0
  private timer: NodeJS.Timeout | undefined = undefined

  constructor(paths: ReadonlyArray<string>, rules: Rules, known: ReadonlyMap<string, Saved<P>>) {
    this.paths = paths
    this.rules = rules
    this.isResumed = known.size > 0
    for (const [name, position] of known) {
      const log = this.logOf(name)
      if (isOfLog(position)) log.files = position.files.map((file) => TrackedFile.restore(file))
      else this.unplaced.add(name)
      for (const { serial } of log.files) this.serial = Math.max(this.serial, serial)
    }
    this.started = this.poll()
  }

  private logOf(name: string): Log<P> {
    if (!this.logs.has(name)) this.logs.set(name, new Log(name, this.rules))
    return this.logs.get(name)!
  }

  /** Keeps it scanning until the result is called. */
  use(): () => void {
    if (this.users++ === 0 && !this.isScanning) this.rest(0)
    return () => {
      if (--this.users === 0) clearTimeout(this.timer)
    }
  }

  private rest(scanned: number): void {
    const millis = Math.max(Math.min(POLL_MILLIS, this.rules.settle / 4), REST * scanned)
    if (this.failure === undefined) this.timer = setTimeout(() => void this.poll(), millis)
  }

  private async poll(): Promise<void> {
    const start = performance.now()
    this.isScanning = true
    await this.scan().catch((error: unknown) => this.failure = { error })
    this.isScanning = this.isFirst = false
    for (const log of this.logs.values()) log.wake?.()
    this.onScan?.()
    if (this.users > 0) this.rest(performance.now() - start)
  }

  private async scan(): Promise<void> {
    let listing = await this.list([])
    let { missing, strays } = await this.locateAll(listing)
    const suspects = new Set(missing.map(({ file }) => file))
    if (missing.length > 0) {
      // A listing takes time, and may have passed over a file that was being renamed or a copy that was being made.
      listing = await this.list(missing.map(({ file }) => file))
      ;({ missing, strays } = await this.locateAll(listing))
    }
    // A file that is the start of another must not take the other's copy.
    await inSlices(missing.sort((a, b) => b.file.print.length - a.file.print.length), (one) => {
      const copy = strays.claim(one.file, one.isTruncated, (path) => listing.matched.has(path))
      if (copy !== undefined) this.relocate(one, copy)
      else if (suspects.has(one.file)) this.giveUp(one, listing)
    })
    if (this.isFirst || !missing.some(({ file, isTruncated }) => isTruncated && file.isMissing)) {
      await this.adopt(listing, strays)
    }
    for (const name of this.unplaced) {
      const log = this.logOf(name)
      if (log.files.some(({ origin }) => origin === name)) continue
      log.gaps.push({ source: name, reason: "the file went while the run was down, and may not have been read" })
    }
    this.unplaced.clear()
    this.forget()
  }

  private async list(missing: ReadonlyArray<TrackedFile<P>>): Promise<Listing> {
    const { follow, watch } = this.rules
    const names = Array.from(this.logs.keys())
    const matched = new Set([...watch || this.isFirst ? await candidatesOf(this.paths) : [], ...watch ? [] : names])
    const wanted = follow ? new Set([...matched, ...relativesOf([...matched, ...names])]) : matched
    const files = Array.from(this.logs.values()).flatMap(({ files }) => files)
    const entries = await entriesAt([
      ...wanted,
      ...files.flatMap(({ fate, path }) => fate === "gone" ? [] : path),
      ...relativesOf(missing.map(({ path }) => path)),
      ...surroundingsOf(missing.flatMap(({ isDone, path }) => isDone ? [] : path))
    ])
    return { entries, matched, wanted }
  }

  private async locateAll({ entries }: Listing): Promise<{ missing: Array<Missing<P>>; strays: Strays }> {
    const byId = new Map<string, Entry>()
    for (const entry of entries.values()) if (!byId.has(entry.id)) byId.set(entry.id, entry)
    const missing: Array<Missing<P>> = []
    await inSlices(this.logs.values(), (log) => {
      for (const file of log.files) {
        const { path } = file
        const result = locate(file, entries, byId)
        if (result === "found") byId.delete(file.id)
        else if (file.leftAt === undefined) {
          file.isMissing = true
          missing.push({ log, file, isTruncated: result === "truncated" })
        }
        log.isDirty ||= file.path !== path
      }
    })
    return { missing, strays: new Strays(Array.from(byId.values()), this.rules.follow) }
  }

  private relocate({ file, isTruncated, log }: Missing<P>, copy: Sight): void {
    const unread = file.size - file.hole - Math.max(file.length, copy.size - copy.hole)
    if (isTruncated && !copy.isGzip && unread > 0 && !file.isDone) {
      log.report(file, `at least ${unread} bytes were written between the copying of the file and its truncation`)
    }
    if ((isTruncated || (!copy.isGzip && copy.size < file.length)) && file.fate === "kept") file.fate = "copied"
    file.settleIn(copy)
    file.drained = ""
    log.isDirty = true
  }

  private giveUp({ file, isTruncated, log }: Missing<P>, { entries }: Listing): void {
    const isRewritten = isTruncated && entries.get(file.path)?.id === file.id
    if (isRewritten && !this.rules.follow && (file.at !== undefined || file.ahead > 0)) {
      const reason = "the file was rewritten after it was read; rename it to have it read as a new one"
      throw new FileError({ path: file.path, kind: "Changed", reason })
    }
    if (isTruncated || !file.isHeld) return log.lose(file, isTruncated ? "truncated" : "removed")
    Object.assign(file, { isMissing: false, drained: "", leftAt: Date.now(), changedAt: Date.now() })
  }

  /** Tracks the files that are new. Originals go first, so that their copies are known for what they are. */
  private async adopt(listing: Listing, strays: Strays): Promise<void> {
    const rank = ({ path }: Entry): number => isPacked(path) ? 2 : rotationOf(path) === undefined ? 0 : 1
    const fresh = Array.from(listing.wanted).flatMap((path) => listing.entries.get(path) ?? [])
      .filter((entry) => strays.has(entry))
    if (fresh.length === 0) return
    const [originals, copies] = [new Originals(), new Map<string, string>()]
    for (const { files } of this.logs.values()) files.forEach((file) => originals.add(file))
    const adopted = new Map<string, { readonly entry: Entry; readonly name: string; readonly file: TrackedFile<P> }>()
    await inSlices([0, 1, 2].flatMap((turn) => fresh.filter((entry) => rank(entry) === turn)), (entry) => {
      const owner = this.ownerOf(entry.path, listing)
      if (owner === undefined || adopted.has(entry.id)) return
      const { isIgnored, name } = owner
      const mustOpen = listing.matched.has(entry.path) && (this.isFirst || !this.isYoung(entry))
      const sight = mustOpen ? look(entry.path) : lookIfAllowed(entry.path)
      if (sight?.id !== entry.id) return
      const wasCopy = this.copies.get(sight.id) === sight.stamp
      const verdict = this.judge(sight, name, originals)
      // A header alone does not show that a file is a copy.
      if (verdict === "copy" ? printOf(sight.start).lines.length > 1 : wasCopy) copies.set(sight.id, sight.stamp)
      if (verdict !== "no" || this.revives(sight, name)) return
      const file = new TrackedFile<P>(++this.serial, entry.path)
      file.settleIn(sight)
      if (isIgnored || (wasCopy && name !== sight.path)) file.fate = "ignored"
      originals.add(file)
      adopted.set(entry.id, { entry, name, file })
    })
    this.copies = copies
    const all = Array.from(adopted.values())
    for (const name of naturally(all.map(({ name }) => name))) this.logOf(name)
    for (const { file, name } of all.sort((a, b) => byAge(a.entry, b.entry))) this.logOf(name).add(file)
  }

  /** Takes a rotated file for one that was given up too soon, because it was renamed during both listings. */
  private revives(sight: Sight, name: string): boolean {
    const log = sight.path === name ? undefined : this.logs.get(name)
    const file = log?.files.find(({ fate, print }) =>
      fate === "gone" && print.lines.length > 1 && continues(sight.start, print)
    )
    if (log === undefined || file === undefined) return false
    file.fate = "kept"
    this.relocate({ log, file, isTruncated: file.id === "" }, sight)
    return true
  }

  private isYoung({ changedAt }: Entry): boolean {
    return Math.abs(Date.now() - changedAt) < this.rules.settle
  }

  /** Whether a file is a copy. Unless it is none, it is looked at again in the next scan. */
  private judge(sight: Sight, name: string, originals: Originals): Verdict {
    const { follow } = this.rules
    if (name === sight.path && follow && (this.isFirst || this.logs.has(name))) return "no"
    const isYoung = this.isYoung(sight)
    if (isYoung && (follow ? !sight.start.includes(LF) : sight.start.length === 0)) return "perhaps"
    return originals.judge(sight, follow && isYoung)
  }

  /** The log that a new file belongs to. A rotated one that the source does not ask for is read only if it is recent. */
  private ownerOf(path: string, { entries, matched }: Listing): { name: string; isIgnored: boolean } | undefined {
    const { follow, watch } = this.rules
    const rotation = follow ? rotationOf(path) : undefined
    const isNamed = this.paths.includes(path) || this.unplaced.has(path)
    const isLog = (name: string): boolean => this.logs.has(name) || (matched.has(name) && entries.has(name))
    if (rotation === undefined || isNamed || !(isLog(rotation.log) || (watch && rotation.isDated))) {
      return matched.has(path) ? { name: path, isIgnored: false } : undefined
    }
    const name = rotation.log
    if (matched.has(path)) return { name, isIgnored: false }
    const files = this.logs.get(name)?.files ?? []
    if (!matched.has(name) && !files.some(({ origin }) => origin === name)) return undefined
    const wasThere = this.isFirst && (!this.isResumed || this.unplaced.has(name))
    // `sales-20010131.csv` may be anything, unless `sales.csv` has been seen to rotate in that way.
    const isRotated = rotation.isSuffix ||
      files.some(({ origin, path }) => origin === name && path !== name && rotationOf(path)?.isSuffix === false)
    return { name, isIgnored: wasThere || !isRotated }
  }

  private forget(): void {
    const since = Date.now() - LINGER * this.rules.settle
    const isForgotten = ({ fate, leftAt }: TrackedFile<P>): boolean => fate === "gone" && leftAt! < since
    for (const log of this.logs.values()) {
      if (log.files.some(isForgotten)) log.files = log.files.filter((file) => !isForgotten(file))
      if (log.files.length > 0 || log.gaps.length > 0 || log.state !== "unread" || !this.rules.watch) continue
      this.logs.delete(log.name)
      this.removed.push(log.name)
    }
  }
}
