/**
 * Records that wait for their turn, which comes in order of time. Input is mostly in order, so the index holds only the
 * first of each rising run of a batch, and the rest of a run is taken without it for as long as no other run is earlier.
 */
import { type Context, type OrderedIndex, withRoom } from "../../state/index.ts"
import { HeldRecords, type Holding, type StoredBatches } from "./heldRecords.ts"
import type { TimedBatch, TimedRecord } from "./timedBatch.ts"

/** A record that has had its turn. */
export interface KeyedRecord extends TimedRecord {
  readonly key: unknown
}

const none = -1

export class WaitingRecords {
  private readonly held: HeldRecords
  private readonly runs: OrderedIndex<number>
  /** By entry, its time and the next entry of its run. */
  private times: Float64Array = new Float64Array(0)
  private next: Int32Array = new Int32Array(0)
  /** The earliest entry, which is not in the index. */
  private first: number = none

  /** Restored batches are pushed, unless `restore` is given. */
  constructor(context: Context<number>, holding: Holding, restore?: (batch: TimedBatch) => void) {
    this.held = new HeldRecords(context, holding, restore ?? ((batch) => this.push(batch)))
    this.runs = context.orderedIndex()
  }

  /** For batches that are part of the same state, but are not taken row by row. */
  get whole(): StoredBatches {
    return this.held.whole
  }

  /** `Infinity` if there is none. */
  get earliest(): number {
    return this.first === none ? Infinity : this.times[this.first]
  }

  push(batch: TimedBatch): void {
    const { held, runs } = this
    const entries = held.hold(batch)
    const times = this.times = withRoom(this.times, held.limit)
    const next = this.next = withRoom(this.next, held.limit)
    let previous = none
    for (let row = 0; row < entries.length; row++) {
      const entry = entries[row]
      // Adding zero turns -0 into 0.
      const time = times[entry] = batch.times[row] + 0
      next[entry] = none
      if (previous !== none && times[previous] <= time) next[previous] = entry
      else runs.insert(time, entry)
      previous = entry
    }
    this.goOnFrom(this.first)
    held.pack()
  }

  /** The earliest. Those of one time come in no fixed order. */
  take(): KeyedRecord {
    const { first, held } = this
    const taken = { key: held.keyAt(first), time: this.times[first], record: held.resultAt(first) }
    held.remove(first)
    this.goOnFrom(this.next[first])
    return taken
  }

  private goOnFrom(entry: number): void {
    const { runs } = this
    if (runs.size === 0 || (entry !== none && this.times[entry] <= runs.earliest)) return void (this.first = entry)
    this.first = runs.shift()
    if (entry !== none) runs.insert(this.times[entry], entry)
  }
}
