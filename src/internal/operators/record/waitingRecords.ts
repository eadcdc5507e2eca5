/** Records that wait for their turn, which comes in order of time. */
import type { Context } from "../../state/index.ts"
import { HeldRecords, type Holding, type KeyedRecord, type StoredBatches } from "./heldRecords.ts"
import type { TimedBatch } from "./timedBatch.ts"
import { TimeQueue } from "./timeQueue.ts"

export class WaitingRecords {
  private readonly held: HeldRecords
  private readonly queue: TimeQueue

  /** Restored batches are pushed, unless `restore` is given. */
  constructor(context: Context<number>, holding: Holding, restore?: (batch: TimedBatch) => void) {
    this.held = new HeldRecords(context, holding, restore ?? ((batch) => this.push(batch)))
    this.queue = new TimeQueue(context)
  }

  /** `Infinity` if there is none. */
  get earliest(): number {
    return this.queue.earliest
  }

  /** For batches that are part of the same state, but are not taken row by row. */
  get whole(): StoredBatches {
    return this.held.whole
  }

  push(batch: TimedBatch): void {
    const { held, queue } = this
    const entries = held.hold(batch)
    queue.push(entries, batch.times, entries.length, held.limit)
    held.pack()
  }

  /** The earliest. Those of one time come in no fixed order. */
  take(): KeyedRecord {
    const { earliest } = this.queue
    return this.held.take(this.queue.shift(), earliest)
  }
}
