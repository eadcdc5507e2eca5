/** How an operator reads an arrangement, which may belong to an outer scope or to another dataflow. */
import type * as Operator from "../../../Operator.ts"
import type { Hold, KeyRows, Trace } from "./trace.ts"
import type { UpdateBatch } from "./updateBatch.ts"

/** What an arrangement's stream carries: a new batch, or word to read all that was there before it was imported. */
export type Delivery = UpdateBatch | "history"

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

const count = (delivery: Delivery): number => delivery === "history" ? 1 : delivery.length

/** Each message is one delivery, which counts as its rows, so that a slow reader holds the arrangement back. */
export const deliveryFormat: Operator.OutputFormat<never, Delivery> = {
  container: () => ({ name: "deliveries", count })
}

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

  /** Whether it has acknowledged nothing that is still there. */
  get isEmpty(): boolean {
    return this.catchingUp || this.trace.isEmptyAt(this.position)
  }

  /** Finds the rows that it has acknowledged of the key with this id. An id of -1 has none. */
  find(key: number, into: KeyRows): void {
    into.clear()
    if (key >= 0 && !this.catchingUp) this.trace.find(key, this.position, into)
  }

  /** The batches that a delivery stands for. They and their keys last until it is acknowledged. */
  open(delivery: Delivery): ReadonlyArray<UpdateBatch> {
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
