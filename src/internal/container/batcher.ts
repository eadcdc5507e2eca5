/** What the built-in builders share: one open container that is being filled, behind a queue of full ones. */
import { youngArray } from "./arrays.ts"
import type { ExactBuilder } from "./types.ts"

export abstract class Batcher<A, C> implements ExactBuilder<A, C> {
  readonly preservesLength = true as const
  readonly batchSize: number
  private readonly full: Array<C | undefined> = []
  private next: number = 0

  constructor(batchSize: number) {
    this.batchSize = batchSize
  }

  /** The number of records in the open container, which between calls is below the batch size. */
  abstract get length(): number
  abstract push(record: A): void
  /** Closes the open container and starts an empty one. */
  protected abstract seal(): C
  protected abstract discardOpen(): void
  protected abstract discard(container: C): void

  /** To be called after adding to the open container. */
  settle(): void {
    if (this.length >= this.batchSize) this.full.push(this.seal())
  }

  /** Puts a whole container after all that has been pushed. */
  protected append(make: () => C): void {
    if (this.length > 0) this.full.push(this.seal())
    this.full.push(make())
  }

  take(): C | undefined {
    if (this.full.length === 0) return undefined
    if (this.full.length === 1) return this.full.pop()
    const container = this.full[this.next]
    this.full[this.next++] = undefined
    if (this.next === this.full.length) this.full.length = this.next = 0
    return container
  }

  finish(): C | undefined {
    return this.full.length > 0 ? this.take() : this.length > 0 ? this.seal() : undefined
  }

  release(): void {
    while (this.full.length > 0) this.discard(this.take()!)
    this.discardOpen()
  }
}

/** Gathers records in an array, and has `close` make the container. */
export class RecordsBuilder<A, C> extends Batcher<A, C> {
  records: Array<A> = youngArray()
  private readonly close: (records: Array<A>) => C
  protected readonly discard: (container: C) => void

  constructor(batchSize: number, close: (records: Array<A>) => C, discard: (container: C) => void) {
    super(batchSize)
    this.close = close
    this.discard = discard
  }

  get length(): number {
    return this.records.length
  }

  push(record: A): void {
    if (this.records.push(record) >= this.batchSize) this.settle()
  }

  protected seal(): C {
    const records = this.records
    this.records = youngArray()
    return this.close(records)
  }

  protected discardOpen(): void {
    this.records = youngArray()
  }
}
