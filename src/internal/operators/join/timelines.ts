/** The records that one side of an interval join holds, by key and time. */
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import { youngArray } from "../../container/index.ts"
import { withRoom } from "../../state/index.ts"
import { fewRows, HeldRecords, type Holding, type TimedBatch } from "../record/index.ts"

/** A key's entries. Most keys have one, which needs no index. */
export type Line = number | Operator.OrderedIndex<number>

export const noLine = -1

export class Timelines {
  readonly records: HeldRecords
  /** In entries. */
  size: number = 0
  /** By entry. */
  times: Float64Array = new Float64Array(0)
  /**
   * Every entry, if they are let go of in order of time. Those of a batch stay together, at its least time, until that
   * comes up, so that the index is small and records that are held to the end are never sorted.
   */
  private readonly aging: Operator.OrderedIndex<number | Int32Array> | undefined
  /** By entry, the id of its key. */
  private ids: Int32Array = new Int32Array(0)
  /** By entry, 1 once it has matched. Only an outer side notes that. */
  private matched: Uint8Array = new Uint8Array(0)
  /**
   * The time and key of each entry that has matched, so that a match does not rewrite the record. Records that share
   * both have met the same others.
   */
  private readonly matches: Operator.OrderedIndex<unknown> | undefined
  /** By the id of each key. */
  private lines: Array<Line> = youngArray()

  constructor(
    context: Operator.Context<number>,
    holding: Holding,
    { ages, outer }: { readonly outer: boolean; readonly ages: boolean },
    restore: (batch: TimedBatch) => void
  ) {
    const { input: { keySchema: value }, meaning, name } = holding
    const placement = { key: Key.make((key: unknown) => key, value) }
    this.records = new HeldRecords(context, holding, restore)
    this.aging = ages || outer ? context.orderedIndex() : undefined
    this.matches = outer ? context.orderedIndex({ name: `matched ${name}`, meaning, value, placement }) : undefined
  }

  /** No entry that ages is before this, which is `Infinity` if there is none. */
  get earliest(): number {
    return this.aging?.earliest ?? Infinity
  }

  lineOf(id: number): Line {
    return id >= 0 && id < this.lines.length ? this.lines[id] : noLine
  }

  hasMatched(entry: number): boolean {
    return this.matched[entry] === 1
  }

  keyIdAt(entry: number): number {
    return this.ids[entry]
  }

  noteMatch(entry: number): void {
    if (this.matches === undefined || this.matched[entry] === 1) return
    this.matched[entry] = 1
    this.matches.insert(this.times[entry], this.records.keyAt(entry))
  }

  /** Holds each row whose key has an id. Gives the entry of each row, or -1. */
  hold(batch: TimedBatch, ids: Int32Array): Int32Array {
    const entries = this.records.hold(batch)
    const { limit } = this.records
    this.times = withRoom(this.times, limit)
    this.ids = withRoom(this.ids, limit)
    this.matched = withRoom(this.matched, limit)
    for (let row = 0; row < entries.length; row++) {
      // Adding zero turns -0 into 0.
      if (ids[row] >= 0) this.insert(ids[row], batch.times[row] + 0, entries[row])
    }
    if (entries.length >= fewRows) this.aging?.insert(batch.least, entries)
    else entries.forEach((entry, row) => ids[row] >= 0 && this.aging?.insert(this.times[entry], entry))
    return entries
  }

  /**
   * Takes the earliest entry out of the indexes. Its record is still to be removed, as is any other of its time. Gives
   * -1 if it only sorted in a batch's entries.
   */
  shift(): number {
    const entry = this.aging!.shift()
    if (typeof entry !== "number") {
      for (const each of entry) if (each >= 0) this.aging!.insert(this.times[each], each)
      return -1
    }
    const { lines, matches } = this
    const id = this.ids[entry]
    const line = lines[id]
    if (typeof line === "number" || line.size === 1) lines[id] = noLine
    else line.shift()
    while (matches !== undefined && matches.earliest <= this.times[entry]) matches.shift()
    this.size--
    return entry
  }

  /** For a side that is not outer. */
  clear(): void {
    this.records.clear()
    while (this.aging !== undefined && this.aging.size > 0) this.aging.shift()
    this.lines = youngArray()
    this.size = 0
  }

  /** Marks the entries that had matched before the checkpoint. */
  restoreMatches(keys: Key.Index<unknown>): void {
    for (const match = this.matches?.from(-Infinity); match?.done === false; match.next()) {
      const line = this.lineOf(keys.find(match.value))
      if (typeof line === "number") this.matched[line] = 1
      else {
        const same = line.from(match.time)
        for (; !same.done && same.time === match.time && !this.hasMatched(same.value); same.next()) {
          this.matched[same.value] = 1
        }
      }
    }
  }

  private insert(id: number, time: number, entry: number): void {
    const { lines } = this
    this.times[entry] = time
    this.ids[entry] = id
    this.matched[entry] = 0
    this.size++
    while (lines.length <= id) lines.push(noLine)
    let line = lines[id]
    if (line === noLine) return void (lines[id] = entry)
    if (typeof line === "number") {
      const only = line
      line = lines[id] = Operator.orderedIndex()
      line.insert(this.times[only], only)
    }
    line.insert(time, entry)
  }
}
