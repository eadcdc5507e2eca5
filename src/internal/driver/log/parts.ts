/**
 * A log as one sequence of entries, over the numbered parts that a store keeps.
 *
 * A part is only ever added to by the run that began it. So nothing is written after a torn end, and where a run that had
 * been taken over added one more entry, which it never acknowledged, the next part's entry of that number stands instead.
 */
import * as Effect from "effect/Effect"
import { CheckpointError } from "../../../DataflowError.ts"
import type { Log } from "../../state/index.ts"
import { decodePart, encodeEntry, type Entry, version } from "./entries.ts"

/** Where a checkpoint leaves off: the first part that it lacks, and the number of that part's first entry. */
export interface Position {
  readonly part: number
  readonly entry: number
}

export const beginning: Position = { part: 1, entry: 0 }

/** A part is read whole, so it is ended at this size even if no checkpoint comes. */
const longestPart = 2 ** 24

export class Parts {
  private readonly log: Log
  private readonly location: string
  private stored: Array<number>
  private part: number
  private entry: number
  private offset: number = 0

  constructor(log: Log, location: string, stored: ReadonlyArray<number>, from: Position) {
    this.log = log
    this.location = location
    this.stored = stored.toSorted((a, b) => a - b)
    this.part = from.part
    this.entry = from.entry
  }

  /** The next entry will be the first of its part. */
  get isAtStartOfPart(): boolean {
    return this.offset === 0
  }

  /** Gives `f` every entry from where it was opened. It comes before anything else. */
  replay(f: (entry: Entry) => Effect.Effect<void, unknown>): Effect.Effect<void, unknown> {
    const read = (part: number): Effect.Effect<ReadonlyArray<Entry>, CheckpointError> => this.read(part)
    return Effect.gen({ self: this }, function*() {
      let entries: ReadonlyArray<Entry> = []
      const giveUpTo = (end: number): Effect.Effect<void, unknown> =>
        Effect.forEach(entries.filter(({ number }) => number < end), (entry) => {
          if (entry.number === this.entry++) return f(entry)
          return this.damaged(`entry ${entry.number} of the log comes where entry ${this.entry - 1} should`)
        }, { discard: true })
      for (const part of this.stored.filter((part) => part >= this.part)) {
        const next = yield* read(part)
        this.part = part + 1
        if (next.length === 0) continue
        yield* giveUpTo(next[0].number)
        entries = next
      }
      yield* giveUpTo(Infinity)
    })
  }

  /** One at a time. */
  append(body: Uint8Array): Effect.Effect<void, CheckpointError> {
    const bytes = encodeEntry({ number: this.entry, body })
    return Effect.map(this.log.append(this.part, this.offset, bytes), () => {
      if (this.offset === 0) this.stored.push(this.part)
      this.entry++
      this.offset += bytes.length
      if (this.offset >= longestPart) this.cut()
    })
  }

  /** Ends the part, between two appends. */
  cut(): Position {
    if (this.offset > 0) this.part++
    this.offset = 0
    return { part: this.part, entry: this.entry }
  }

  trim(before: number): Effect.Effect<void, CheckpointError> {
    const old = this.stored.filter((part) => part < before)
    this.stored = this.stored.slice(old.length)
    return Effect.forEach(old, (part) => this.log.remove(part), { discard: true })
  }

  private read(part: number): Effect.Effect<ReadonlyArray<Entry>, CheckpointError> {
    const { location } = this
    return Effect.flatMap(this.log.read(part), (bytes) => {
      const contents = decodePart(bytes)
      if (contents._tag === "Damaged") {
        return this.damaged(`part ${part} of the log is corrupt at byte ${contents.offset}`)
      }
      if (contents._tag === "OtherVersion") {
        const reason =
          `part ${part} of the log is in version ${contents.version} of the format, and this one reads ${version}`
        return Effect.fail(new CheckpointError({ location, kind: "Mismatch", reason }))
      }
      const news = `Part ${part} of the log in ${location} ends in half an entry, as after a crash; that is left out`
      return Effect.as(contents.torn ? Effect.logWarning(news) : Effect.void, contents.entries)
    })
  }

  private damaged(what: string): Effect.Effect<never, CheckpointError> {
    const reason = `${what}, so acknowledged writes would be lost; restore it from a backup, or accept the loss by `
      + "deleting the log from there on"
    return Effect.fail(new CheckpointError({ location: this.location, kind: "Damaged", reason }))
  }
}
