/** How an operator reads an arrangement, which may belong to an outer scope or to another dataflow. */
import type { Batch } from "./batch.ts"
import type { Hold, Trace } from "./trace.ts"

/** What an arrangement's stream carries: a new batch, or word to read all that was there before it was imported. */
export type Delivery = Batch | "history"

/** A trace, as one dataflow on one worker knows it. */
export interface Access {
  readonly trace: Trace
  /** Where its readers begin. */
  readonly position: number
  readonly imported: boolean
  /** For an import, the time at which all earlier history appears. It is known before the first delivery. */
  start: unknown
  readonly readers: Array<Reader>
}

const nothing: ReadonlyArray<Batch> = []

export class Reader implements Hold {
  readonly trace: Trace
  position: number
  catchingUp: boolean
  private readonly access: Access
  /** How many loops it is inside that the trace is not. */
  private readonly depth: number
  private readonly wanted: () => ReadonlyArray<unknown>

  /** `wanted` gives the times, in the reader's scope, from which it still needs the history to be exact. */
  constructor(access: Access, depth: number, wanted: () => ReadonlyArray<unknown>) {
    this.trace = access.trace
    this.position = access.position
    this.catchingUp = access.imported
    this.access = access
    this.depth = depth
    this.wanted = wanted
    access.readers.push(this)
    access.trace.holds.push(this)
  }

  /** All that it has acknowledged. */
  get batches(): ReadonlyArray<Batch> {
    return this.catchingUp ? nothing : this.trace.through(this.position)
  }

  /** The batches that a delivery stands for. They and their keys last until it is acknowledged. */
  open(delivery: Delivery): ReadonlyArray<Batch> {
    return delivery === "history" ? this.trace.through(this.position) : [delivery]
  }

  acknowledge(): void {
    if (this.catchingUp) {
      this.catchingUp = false
      this.trace.onUntidy()
    } else this.position++
    this.trace.settle()
  }

  /** One of the trace's times, in the reader's scope. */
  lift(time: unknown): unknown {
    const { imported, start } = this.access
    let lifted = imported ? this.trace.timestamp.lattice!.join(time, start) : time
    for (let i = 0; i < this.depth; i++) lifted = [lifted, 0]
    return lifted
  }

  needs(): ReadonlyArray<unknown> {
    let times = this.wanted()
    for (let i = 0; i < this.depth; i++) times = times.map((time) => (time as ReadonlyArray<unknown>)[0])
    return times
  }
}
