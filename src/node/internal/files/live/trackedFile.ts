/** One file of a log, under whatever name and in whatever copy it is now, and how far it has been read. */
import * as Schema from "effect/Schema"
import type { Entry } from "./entries.ts"
import { isPacked } from "./names.ts"
import { Print, printOf, type Sight } from "./print.ts"

const savedFile = <P>(position: Schema.Schema<P>) =>
  Schema.Struct({
    serial: Schema.Int,
    path: Schema.String,
    origin: Schema.String,
    id: Schema.String,
    size: Schema.Int,
    print: Print,
    length: Schema.Int,
    at: Schema.Array(position),
    ahead: Schema.Int,
    closed: Schema.NullOr(Schema.String),
    fate: Schema.Literals(["kept", "copied", "ignored", "gone"])
  })

/** What a position holds of a file. The members of `TrackedFile` say what the fields mean. */
export type SavedFile<P> = ReturnType<typeof savedFile<P>>["Type"]

/** The position of a log: each of its files that is still about, oldest first. */
export interface LogPosition<P> {
  readonly version: 2
  readonly files: ReadonlyArray<SavedFile<P>>
}

export const logPosition = <P>(position: Schema.Schema<P>): Schema.Schema<LogPosition<P>> =>
  Schema.Struct({ version: Schema.Literal(2), files: Schema.Array(savedFile(position)) })

export class TrackedFile<P> {
  readonly serial: number
  /** Where it was first seen. */
  readonly origin: string
  path: string
  id: string = ""
  size: number = 0
  print: Print = printOf(new Uint8Array(0))
  /** How many bytes of its content have been read. */
  length: number = 0
  /** The format's position in it, and how many records after that have been given too. */
  at: P | undefined = undefined
  ahead: number = 0
  /** Its stamp when it was read to its very end. */
  closed: string | null = null
  /**
   * `copied`: it was truncated, and what is left is a copy, which may stop anywhere. `ignored`: it is not to be read,
   * and is tracked only so that it is never taken for a new one.
   */
  fate: SavedFile<P>["fate"] = "kept"

  stamp: string = ""
  /** The stamp at which its print was last compared. */
  checked: string = ""
  /** The stamp at which all that it had was read, but perhaps for half a line. */
  drained: string = ""
  changedAt: number = 0
  bornAt: number = 0
  hole: number = 0
  isGzip: boolean = false
  /** What has been read of it ends with a line. */
  isWhole: boolean = false
  /** It is not where it was, and the next scan will say what became of it. */
  isMissing: boolean = false
  /** A reader has it open, and so can finish it wherever it goes. */
  isHeld: boolean = false
  /** When it was found to be out of sight. */
  leftAt: number | undefined = undefined
  private saved: SavedFile<P> | undefined = undefined

  constructor(serial: number, origin: string) {
    this.serial = serial
    this.origin = origin
    this.path = origin
  }

  static restore<P>(saved: SavedFile<P>): TrackedFile<P> {
    const { closed, fate, id, length, origin, path, print, serial, size } = saved
    const file = Object.assign(new TrackedFile<P>(serial, origin), { fate, id, length, path, print, size })
    file.rewind(saved)
    file.stamp = file.checked = closed ?? ""
    file.isGzip = isPacked(path)
    if (fate === "gone") file.leftAt = Date.now()
    return file
  }

  /** Whether nothing in it is waiting to be read. */
  get isDone(): boolean {
    return this.fate === "ignored" || this.fate === "gone" || this.closed === this.stamp
  }

  /** Whether any of its records has come out. */
  get hasGiven(): boolean {
    return this.at !== undefined || this.ahead > 0
  }

  /** Every chunk's position lists all the files of its log, so those that have not changed share one record. */
  save(): SavedFile<P> {
    const { ahead, at, closed, fate, id, length, origin, path, print, saved, serial, size } = this
    const isSame = saved !== undefined && saved.at[0] === at && saved.ahead === ahead && saved.closed === closed &&
      saved.fate === fate && saved.id === id && saved.length === length && saved.path === path &&
      saved.print === print && saved.size === size
    if (isSame) return saved
    return this.saved = {
      serial,
      path,
      origin,
      id,
      size,
      print,
      length,
      at: at === undefined ? [] : [at],
      ahead,
      closed,
      fate
    }
  }

  /** Goes back to what had been given of it at a position. */
  rewind(saved: SavedFile<P> | undefined): void {
    this.at = saved?.at[0]
    this.ahead = saved?.ahead ?? 0
    this.closed = saved?.closed ?? null
    this.drained = ""
  }

  /** Notes its size and age. Only on first sight is the file system's clock trusted, since it may not be ours. */
  observe({ changedAt, size, stamp }: Entry): void {
    if (this.changedAt === 0) this.changedAt = Math.min(changedAt, Date.now())
    else if (stamp !== this.stamp) this.changedAt = Date.now()
    // Equal strings are not replaced, here and below, so that all who hold one share it.
    if (stamp !== this.stamp) this.stamp = stamp
    this.size = size
  }

  /** Notes its name. Its writer may not have noticed a new one yet, so it counts as a change. */
  moveTo(path: string): void {
    if (path !== this.path && this.changedAt > 0) this.changedAt = Date.now()
    if (path !== this.path) this.path = path
    this.isMissing = false
    this.leftAt = undefined
    if (this.fate === "gone") this.fate = "kept"
  }

  /** Takes what was seen for this file. */
  settleIn(sight: Sight): void {
    this.moveTo(sight.path)
    this.observe(sight)
    if (sight.id !== this.id) this.id = sight.id
    this.checked = this.stamp
    this.bornAt = sight.bornAt
    this.hole = sight.hole
    this.isGzip = sight.isGzip
    this.print = printOf(sight.start)
  }
}
