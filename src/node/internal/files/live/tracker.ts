/**
 * Keeps track of all the files of a live source, for one run.
 *
 * Each file belongs to one log for as long as it is about, whatever names it goes through. A scan first accounts for
 * every tracked file, and only what is left over can be new: that is why a rotated file is not read twice.
 *
 * A writer may act between any two of a scan's system calls. So nothing is concluded from a file's absence unless its
 * family held still while it was listed, and until then no file of that family is taken for new.
 */
import { FileError } from "../../../../internal/io/formats/index.ts"
import { matcherOf } from "../paths.ts"
import { inSlices } from "../system.ts"
import { Adopter, type Registry } from "./adopter.ts"
import { type Entry, restlessAmong } from "./entries.ts"
import { list, type Listing, type Request } from "./listing.ts"
import { locate } from "./locate.ts"
import { Log, type Rules } from "./log.ts"
import { familyOf } from "./names.ts"
import { Strays } from "./strays.ts"
import { type LogPosition, TrackedFile } from "./trackedFile.ts"

const POLL_MILLIS = 100
/** A scan is followed by a rest this many times as long, so that a huge folder does not take all the time. */
const REST = 4
/** For how many times `settle` a file that has gone is remembered, in case it comes back. */
const LINGER = 20
/** A family that never holds still is waited for only so long. */
const RESTLESS_MILLIS = 10_000

/** A position of a log, or one in the single file of that name, as a source that is not live takes them. */
export type Saved<P> = LogPosition<P> | P | undefined

export const isOfLog = <P>(position: Saved<P>): position is LogPosition<P> =>
  typeof position === "object" && position !== null && "files" in position

interface Missing<P> {
  readonly log: Log<P>
  readonly file: TrackedFile<P>
  readonly isTruncated: boolean
}

export class Tracker<P> implements Registry<P> {
  readonly logs: Map<string, Log<P>> = new Map()
  readonly request: Request
  /** The first scan. */
  readonly started: Promise<void>
  failure: { readonly error: unknown } | undefined = undefined
  isScanning: boolean = false
  /** Logs that have been forgotten, for the run to forget too. */
  removed: Array<string> = []
  /** Called after each scan. */
  onScan: (() => void) | undefined = undefined
  readonly isResumed: boolean
  /** With the position in the single file of that name, if there is one. */
  readonly unplaced: Map<string, P | undefined> = new Map()
  isFirst: boolean = true
  private readonly adopter: Adopter<P>
  /** The families that have a missing file, and since when. */
  private unsettled: ReadonlyMap<string, number> = new Map()
  private users: number = 0
  private timer: NodeJS.Timeout | undefined = undefined

  constructor(paths: ReadonlyArray<string>, rules: Rules, known: ReadonlyMap<string, Saved<P>>) {
    this.request = { ...rules, paths, matches: matcherOf(paths) }
    this.isResumed = known.size > 0
    for (const [name, position] of known) {
      const log = this.logOf(name)
      if (isOfLog(position)) log.files = position.files.map((file) => TrackedFile.restore(file))
      else this.unplaced.set(name, position)
    }
    this.adopter = new Adopter(this)
    this.started = this.poll()
  }

  logOf(name: string): Log<P> {
    if (!this.logs.has(name)) this.logs.set(name, new Log(name, this.request))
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
    const millis = Math.max(Math.min(POLL_MILLIS, this.request.settle / 4), REST * scanned)
    if (this.failure === undefined) this.timer = setTimeout(() => void this.poll(), millis)
  }

  private async poll(): Promise<void> {
    const start = performance.now()
    this.isScanning = true
    await this.scan().catch((error: unknown) => this.failure = { error })
    this.isScanning = this.isFirst = false
    for (const log of this.logs.values()) {
      log.review()
      log.wake?.()
    }
    this.onScan?.()
    if (this.users > 0) this.rest(performance.now() - start)
  }

  private async scan(): Promise<void> {
    const { isFirst, logs, request } = this
    let listing = await list(request, logs, isFirst, [])
    let { missing, strays } = await this.locateAll(listing)
    const suspects = new Set(missing.map(({ file }) => file))
    if (missing.length > 0) {
      // A file's copy is made before the file goes, so only a listing that starts after that is sure to have it.
      listing = await list(request, logs, isFirst, [...suspects])
      ;({ missing, strays } = await this.locateAll(listing))
    }
    const waiting = await this.settle(missing, suspects, strays, listing)
    // A truncated file's copy may have any name.
    const isAllWaiting = !isFirst && waiting.some(({ isTruncated }) => isTruncated)
    const families = new Set(waiting.flatMap(({ file, log }) => [familyOf(file.path), familyOf(log.name)]))
    const fresh: Array<Entry> = []
    for (const path of isAllWaiting ? [] : listing.wanted) {
      const entry = listing.entries.get(path)
      if (entry !== undefined && strays.has(entry)) fresh.push(entry)
    }
    await this.adopter.adopt(listing, fresh, ({ path }) => families.size > 0 && families.has(familyOf(path)))
    for (const [name, position] of this.unplaced) {
      const { files, gaps } = this.logOf(name)
      // If nothing had been read of it, it may be any of the log's files by now.
      if (files.some(({ fate, origin }) => origin === name || (position === undefined && fate !== "ignored"))) continue
      gaps.push({ source: name, reason: "the file went while the run was down, and may not have been read" })
    }
    this.unplaced.clear()
    this.forget()
  }

  /** Finds the copy of each missing file, or gives the file up. The result is those that new files must wait for. */
  private async settle(
    missing: Array<Missing<P>>,
    suspects: ReadonlySet<TrackedFile<P>>,
    strays: Strays,
    listing: Listing
  ): Promise<Array<Missing<P>>> {
    const restless = await restlessAmong(missing.map(({ file }) => file.path), listing.entries)
    for (const { file } of missing) if (!suspects.has(file)) restless.add(familyOf(file.path))
    const [waiting, unsettled] = [[] as Array<Missing<P>>, new Map<string, number>()]
    // A file that is the start of another must not take the other's copy.
    await inSlices(missing.sort((a, b) => b.file.print.length - a.file.print.length), (one) => {
      const { file, isTruncated, log } = one
      const family = familyOf(file.path)
      const since = this.unsettled.get(family) ?? Date.now()
      const isOverdue = Date.now() - since > RESTLESS_MILLIS
      const claim = restless.has(family) && !isOverdue ? "unsure" : strays.claim(file, isTruncated)
      if (claim === "unsure") restless.add(family)
      if (restless.has(family)) unsettled.set(family, since)
      if (typeof claim === "object") log.relocate(file, claim, isTruncated)
      else if (claim === "unsure" && !isOverdue) waiting.push(one)
      else if (suspects.has(file)) this.giveUp(one, listing, claim === "bare")
    })
    this.unsettled = unsettled
    return waiting
  }

  private async locateAll(listing: Listing): Promise<{ missing: Array<Missing<P>>; strays: Strays }> {
    const { entries } = listing
    const byId = new Map<string, Entry>()
    for (const entry of entries.values()) if (!byId.has(entry.id)) byId.set(entry.id, entry)
    const missing: Array<Missing<P>> = []
    await inSlices(this.logs.values(), (log) => {
      for (const file of log.files) {
        const { fate, path } = file
        const result = locate(file, entries, byId)
        if (result === "found") byId.delete(file.id)
        else if (file.leftAt === undefined) {
          file.isMissing = true
          missing.push({ log, file, isTruncated: result === "truncated" })
        }
        if (file.path !== path || file.fate !== fate) log.touch()
      }
    })
    return { missing, strays: new Strays(byId, listing, this.request.follow) }
  }

  private giveUp({ file, isTruncated, log }: Missing<P>, { entries }: Listing, mayHaveCopy: boolean): void {
    const isRewritten = isTruncated && entries.get(file.path)?.id === file.id
    if (isRewritten && !this.request.follow && file.hasGiven) {
      const reason = "the file was rewritten after it was read; rename it to have it read as a new one"
      throw new FileError({ path: file.path, kind: "Changed", reason })
    }
    if (isTruncated || mayHaveCopy || !file.isHeld) {
      return log.lose(file, isTruncated ? "truncated" : "removed", mayHaveCopy)
    }
    Object.assign(file, { isMissing: false, drained: "", leftAt: Date.now(), changedAt: Date.now() })
  }

  private forget(): void {
    const since = Date.now() - LINGER * this.request.settle
    const isForgotten = ({ fate, leftAt }: TrackedFile<P>): boolean => fate === "gone" && leftAt! < since
    for (const log of this.logs.values()) {
      if (log.files.some(isForgotten)) log.files = log.files.filter((file) => !isForgotten(file))
      if (log.files.length > 0 || log.gaps.length > 0 || log.state !== "unread" || !this.request.watch) continue
      this.logs.delete(log.name)
      this.removed.push(log.name)
    }
  }
}
