/** A partition of a live source: the files that have had one name, in the order in which they were written. */
import type { Gap } from "../../../../Source.ts"
import { isPacked } from "./names.ts"
import type { LogPosition, TrackedFile } from "./trackedFile.ts"

export interface Rules {
  readonly follow: boolean
  readonly watch: boolean
  /** How long a file must stay as it is before its end is taken for final, in milliseconds. */
  readonly settle: number
}

/** A file that ends with a whole line is waited for less, since reading on after that does no harm. */
const WHOLE_MILLIS = 1000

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
  private readonly rules: Rules

  constructor(name: string, rules: Rules) {
    this.name = name
    this.rules = rules
  }

  get position(): LogPosition<P> {
    return { version: 2, files: this.files.map((file) => file.save()) }
  }

  /** Whether all is read, and no file is expected to grow. */
  get isDone(): boolean {
    return this.gaps.length === 0 && this.files.every((file) => file.isDone)
  }

  /** Adds a file after those that were written before it. */
  add(file: TrackedFile<P>): void {
    const last = this.files.at(-1)
    const isBeforeLast = file.path !== this.name && last?.path === this.name && last.leftAt === undefined
    this.files.splice(isBeforeLast ? -1 : this.files.length, 0, file)
    this.isDirty = true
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
    for (const file of this.files) {
      if (file.isDone) continue
      if (file.isMissing) return undefined
      if (file.drained !== file.stamp || this.isSettled(file)) return file
      if (!file.isWhole && !file.isGzip && file.print.length > 0) return undefined
    }
    return undefined
  }

  /** Gives up a file that cannot be found, and says what may have gone with it. */
  lose(file: TrackedFile<P>, how: "truncated" | "removed"): void {
    const wasDrained = file.drained === file.stamp && file.isWhole
    const isSafe = file.isDone || file.print.length === 0 || (!this.rules.follow && wasDrained)
    if (file.fate === "ignored") this.files = this.files.filter((other) => other !== file)
    file.fate = "gone"
    file.isMissing = false
    file.leftAt = Date.now()
    this.isDirty = true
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
