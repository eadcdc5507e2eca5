/**
 * Records that wait for their turn, which comes in order of time. Input is mostly in order, so the index holds only the
 * first of each rising run, and the rest of a run is taken without it for as long as no other run is earlier. Batches
 * that are out of order are piled up, and sorted into long runs once one of their records is due.
 */
import { type Context, type OrderedIndex, withRoom } from "../../state/index.ts"
import { HeldRecords, type Holding, type KeyedRecord, type StoredBatches } from "./heldRecords.ts"
import type { TimedBatch } from "./timedBatch.ts"

const none = -1

/** Sorting this many takes a few milliseconds. */
const mostPiled = 1 << 16

/** Whether a batch's runs are so many and so short that sorting costs less than indexing them. */
const isScattered = (times: Float64Array): boolean => {
  let falls = 0
  for (let row = 1; row < times.length; row++) if (times[row] < times[row - 1]) falls++
  return falls > 8 + (times.length >> 3)
}

/**
 * A time is scaled down to share one number with its position, so that the sort needs no comparator. Times that are too
 * close to tell apart in that way may stay out of order, which only starts another run.
 */
const nearlySorted = (entries: ReadonlyArray<number>, times: Float64Array, least: number): Int32Array => {
  const { length } = entries
  const span = entries.reduce((most, entry) => Math.max(most, times[entry] - least), 0)
  const [packed, sorted, steps] = [new Float64Array(length), new Int32Array(length), Math.floor(2 ** 52 / length)]
  for (let i = 0; i < length; i++) packed[i] = Math.floor((times[entries[i]] - least) / span * steps) * length + i
  packed.sort()
  for (let i = 0; i < length; i++) sorted[i] = entries[packed[i] % length]
  return sorted
}

export class WaitingRecords {
  /** `Infinity` if there is none. */
  earliest: number = Infinity
  private readonly held: HeldRecords
  private readonly runs: OrderedIndex<number>
  /** By entry, its time and the next entry of its run. */
  private times: Float64Array = new Float64Array(0)
  private next: Int32Array = new Int32Array(0)
  /** The earliest entry of any run, which is not in the index. */
  private first: number = none
  /** The entries that are in no run yet. Not all of them have one time. */
  private pile: Array<number> = []
  private earliestPiled: number = Infinity

  /** Restored batches are pushed, unless `restore` is given. */
  constructor(context: Context<number>, holding: Holding, restore?: (batch: TimedBatch) => void) {
    this.held = new HeldRecords(context, holding, restore ?? ((batch) => this.push(batch)))
    this.runs = context.orderedIndex()
  }

  /** For batches that are part of the same state, but are not taken row by row. */
  get whole(): StoredBatches {
    return this.held.whole
  }

  push(batch: TimedBatch): void {
    const { held, pile } = this
    const entries = held.hold(batch)
    const times = this.times = withRoom(this.times, held.limit)
    this.next = withRoom(this.next, held.limit)
    // Adding zero turns -0 into 0.
    for (let row = 0; row < entries.length; row++) times[entries[row]] = batch.times[row] + 0
    if (isScattered(batch.times)) {
      for (let row = 0; row < entries.length; row++) pile.push(entries[row])
      this.earliestPiled = Math.min(this.earliestPiled, batch.least + 0)
      if (pile.length >= mostPiled) this.sortPile()
    } else this.addRuns(entries)
    this.earliest = Math.min(this.earliest, batch.least + 0)
    held.pack()
  }

  /** The earliest. Those of one time come in no fixed order. */
  take(): KeyedRecord {
    if (this.first === none || this.earliestPiled < this.times[this.first]) this.sortPile()
    const { first, held } = this
    const taken = held.take(first, this.times[first])
    this.goOnFrom(this.next[first])
    const time = this.first === none ? Infinity : this.times[this.first]
    this.earliest = time < this.earliestPiled ? time : this.earliestPiled
    return taken
  }

  private sortPile(): void {
    this.addRuns(nearlySorted(this.pile, this.times, this.earliestPiled))
    this.pile = []
    this.earliestPiled = Infinity
  }

  private addRuns(entries: Int32Array): void {
    const { next, runs, times } = this
    let previous = none
    for (let row = 0; row < entries.length; row++) {
      const entry = entries[row]
      next[entry] = none
      if (previous !== none && times[previous] <= times[entry]) next[previous] = entry
      else runs.insert(times[entry], entry)
      previous = entry
    }
    this.goOnFrom(this.first)
  }

  private goOnFrom(entry: number): void {
    const { runs } = this
    if (runs.size === 0 || (entry !== none && this.times[entry] <= runs.earliest)) return void (this.first = entry)
    this.first = runs.shift()
    if (entry !== none) runs.insert(this.times[entry], entry)
  }
}
