/** A partition of a live source: the files that have had one name, in the order in which they were written. */
import type { Gap } from "../../../../Source.ts"
import { isPacked } from "./names.ts"
import { changedPosition } from "./positions.ts"
import type { Sight } from "./print.ts"
import type { LogPosition, SavedFile, TrackedFile } from "./trackedFile.ts"

export interface Rules {
  readonly follow: boolean
  readonly watch: boolean
  /** How long a file must stay as it is before its end is taken for final, in milliseconds. */
  readonly settle: number
}

/** A file that ends with a whole line is waited for less, since reading on after that does no harm. */
const WHOLE_MILLIS = 1000

/** A list of so few files costs less to make than to put off. */
const FEW_FILES = 16

export class Log<P> {
  readonly name: string
  files: Array<TrackedFile<P>> = []
  /** What has yet to be reported. */
  gaps: Array<Gap> = []
  /** What the last read reported up to its first record. If the next starts at the same place, nothing has heard it. */
  lastRead: { readonly from: unknown; readonly gaps: Array<Gap> } | undefined = undefined
  /** Its position has changed in a way that no record shows. */
  isDirty: boolean = false
  /** `asked`: the run has been told to read it. */
  state: "unread" | "asked" | "read" = "unread"
  /** Set while its reader waits for something to do. */
  wake: (() => void) | undefined = undefined
  /** Counts the times that any of its files may have changed, other than the one being read. */
  revision: number = 0
  /** The files before this one were done, in this revision. */
  private firstOpen: number = 0
  /** Its files at some point in this revision, and how the reader has moved them since. */
  private journal: { readonly files: Array<SavedFile<P>>; readonly changes: Array<SavedFile<P>> } | undefined =
    undefined
  private readonly rules: Rules

  constructor(name: string, rules: Rules) {
    this.name = name
    this.rules = rules
  }

  get position(): LogPosition<P> {
    const save = (): Array<SavedFile<P>> => this.files.map((file) => file.save())
    if (this.files.length <= FEW_FILES) return { version: 2, files: save() }
    this.journal ??= { files: save(), changes: [] }
    return changedPosition(this.journal, this.journal.changes)
  }

  /** Any of its files may have changed. */
  review(): void {
    this.revision++
    this.firstOpen = 0
    this.journal = undefined
  }

  /** They have, in a way that a checkpoint must have. */
  touch(): void {
    this.review()
    this.isDirty = true
  }

  /** Its reader has got further in a file. */
  moved(file: TrackedFile<P>): void {
    this.journal?.changes.push(file.save())
  }

  /** Whether all is read, and no file is expected to grow. */
  get isDone(): boolean {
    return this.gaps.length === 0 && this.files.every((file) => file.isDone)
  }

  /** Adds a file after those that were written before it. */
  add(file: TrackedFile<P>): void {
    const last = this.files.at(-1)
    const isBeforeLast = file.path !== this.name && last?.path === this.name && last.leftAt === undefined
    // Growing an empty array would reserve room for 17, and most logs have one file.
    if (last === undefined) this.files = [file]
    else this.files.splice(isBeforeLast ? -1 : this.files.length, 0, file)
    this.touch()
  }

  /** Whether the end of a file is final. That of the file which is being followed never is. */
  isSettled(file: TrackedFile<P>): boolean {
    const { follow, settle } = this.rules
    if (file.fate === "copied") return true
    const isInPlace = file.leftAt === undefined && file.path === file.origin && !isPacked(file.path)
    const isNewest = (): boolean => file === this.files.findLast(({ fate }) => fate !== "ignored")
    if (follow && file.leftAt === undefined && (file.path === this.name ? !file.isGzip : isInPlace && isNewest())) {
      return false
    }
    return Date.now() - file.changedAt >= (file.isWhole ? Math.min(settle, WHOLE_MILLIS) : settle)
  }

  /** The file to read now. One that is missing, or may yet complete its last line, keeps the later ones waiting. */
  next(): TrackedFile<P> | undefined {
    const { files } = this
    while (files[this.firstOpen]?.isDone) this.firstOpen++
    for (let at = this.firstOpen; at < files.length; at++) {
      const file = files[at]
      if (file.isDone) continue
      if (file.isMissing) return undefined
      if (file.drained !== file.stamp || this.isSettled(file)) return file
      if (!file.isWhole && !file.isGzip && file.print.length > 0) return undefined
    }
    return undefined
  }

  /** Goes on with a file in its copy. */
  relocate(file: TrackedFile<P>, copy: Sight, isTruncated: boolean): void {
    const unread = file.size - file.hole - Math.max(file.length, copy.size - copy.hole)
    if (isTruncated && !copy.isGzip && unread > 0 && !file.isDone) {
      this.report(file, `at least ${unread} bytes were written between the copying of the file and its truncation`)
    }
    if ((isTruncated || (!copy.isGzip && copy.size < file.length)) && file.fate === "kept") file.fate = "copied"
    file.settleIn(copy)
    file.drained = ""
    this.touch()
  }

  /** Does so with one that had been given up, and reported. A copy that lacks some of it may stop anywhere. */
  revive(file: TrackedFile<P>, copy: Sight): void {
    file.fate = file.id === "" || copy.start.length < file.print.length ? "copied" : "kept"
    this.relocate(file, copy, false)
  }

  /** Gives up a file that cannot be found, and says what may have gone with it. */
  lose(file: TrackedFile<P>, how: "truncated" | "removed", mayHaveCopy: boolean = false): void {
    const wasDrained = file.drained === file.stamp && file.isWhole
    const isSafe = mayHaveCopy || file.isDone || file.print.length === 0 || (!this.rules.follow && wasDrained)
    if (file.fate === "ignored") this.files = this.files.filter((other) => other !== file)
    file.fate = "gone"
    file.isMissing = false
    file.leftAt = Date.now()
    this.touch()
    // Its inode belongs to the next file now.
    if (how === "truncated") file.id = ""
    if (isSafe) return
    const unread = file.isGzip ? 0 : file.size - file.hole - file.length
    const lost = unread > 0
      ? `at least ${unread} bytes had not been read`
      : `anything written after its first ${file.length} bytes is lost`
    this.report(file, `the file was ${how} and no copy of it was found; ${lost}`)
  }

  report({ path }: TrackedFile<P>, reason: string): void {
    this.gaps.push({ source: path, reason })
  }
}
