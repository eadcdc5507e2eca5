/** The records that one side of an interval join holds, by key and time. They stay in their batches. */
import { youngArray } from "../../container/arrays.ts"
import { Backlog, type Run } from "../keyed/backlog.ts"
import { type Batch, batchesOf, type Side } from "../keyed/batch.ts"

/** A batch, with the entry of each row or -1. */
export interface Held extends Run {
  readonly batch: Batch
  readonly entries: Int32Array
}

/** A key's entries, earliest first. Most keys have one, which needs no array. */
export type Line = number | Array<number>

export const noLine = -1

export const lengthOf = (line: Line): number => typeof line !== "number" ? line.length : line === noLine ? 0 : 1

export const entryOf = (line: Line, at: number): number => typeof line === "number" ? line : line[at]

export class Timelines {
  backlog: Backlog<Held> = new Backlog()
  /** By entry. */
  times: Float64Array = new Float64Array(0)
  /** Two integers for each entry: its row, and 1 once it has matched. */
  private cells: Int32Array = new Int32Array(0)
  private batches: Array<Batch | undefined> = youngArray()
  private free: Array<number> = []
  /** By the id of each key. */
  private lines: Array<Line> = youngArray()

  get size(): number {
    return this.batches.length - this.free.length
  }

  lineOf(id: number): Line {
    return id >= 0 && id < this.lines.length ? this.lines[id] : noLine
  }

  hasMatched(entry: number): boolean {
    return this.cells[2 * entry + 1] === 1
  }

  /** Its record, which has now matched. */
  match(entry: number): unknown {
    this.cells[2 * entry + 1] = 1
    return this.batches[entry]!.recordAt(this.cells[2 * entry])
  }

  /** Takes a batch, whose rows are then inserted one by one. */
  hold(batch: Batch): Held {
    const { least, times } = batch
    const held = { batch, times, least, entries: new Int32Array(times.length).fill(-1) }
    this.backlog.push(held)
    const needed = this.size + times.length
    if (needed > this.times.length) {
      const [times, cells] = [new Float64Array(2 * needed), new Int32Array(4 * needed)]
      times.set(this.times)
      cells.set(this.cells)
      this.times = times
      this.cells = cells
    }
    return held
  }

  insert(id: number, held: Held, row: number, matched: boolean): void {
    const { lines, times } = this
    const entry = held.entries[row] = this.free.length > 0 ? this.free.pop()! : this.batches.push(undefined) - 1
    const time = times[entry] = held.times[row]
    this.batches[entry] = held.batch
    this.cells[2 * entry] = row
    this.cells[2 * entry + 1] = +matched
    while (lines.length <= id) lines.push(noLine)
    const line = lines[id]
    if (line === noLine) lines[id] = entry
    else if (typeof line === "number") lines[id] = times[line] <= time ? [line, entry] : [entry, line]
    else if (times[line[line.length - 1]] <= time) line.push(entry)
    else line.splice(this.firstWithin(line, time, 0), 0, entry)
  }

  /** The position of the first entry that is no more than `reach` before a time. */
  firstWithin(line: Line, time: number, reach: number): number {
    let low = 0
    for (let high = lengthOf(line); low < high;) {
      const middle = low + high >>> 1
      if (time - this.times[entryOf(line, middle)] > reach) low = middle + 1
      else high = middle
    }
    return low
  }

  /** Removes the entries of a key up to a time, all of which must have left the backlog. */
  sweep(id: number, until: number): void {
    const line = this.lineOf(id)
    let count = 0
    for (; count < lengthOf(line) && this.times[entryOf(line, count)] <= until; count++) {
      this.batches[entryOf(line, count)] = undefined
      this.free.push(entryOf(line, count))
    }
    if (count === 0) return
    if (typeof line === "number" || count === line.length) this.lines[id] = noLine
    else line.splice(0, count)
  }

  /** Moves the entries of small batches into large ones. Every row must have been inserted, or else swept. */
  compact(side: Side): void {
    const rows = this.backlog.takeSmall(
      ({ batch, entries, times }, row) => ({ time: times[row], record: batch.recordAt(row), entry: entries[row] }),
      ({ batch }) => batch.release()
    )
    for (const [batch, piece] of batchesOf(side, rows.filter(({ entry }) => entry >= 0))) {
      const entries = Int32Array.from(piece, ({ entry }) => entry)
      this.backlog.push({ batch, times: batch.times, least: batch.least, entries })
      entries.forEach((entry, row) => {
        this.batches[entry] = batch
        this.cells[2 * entry] = row
      })
    }
  }

  clear(): void {
    for (const { batch } of this.backlog.runs()) batch.release()
    Object.assign(this, new Timelines())
  }
}
