/** What the built-in builders share: one open container that is being filled, behind a queue of full ones. */
import type * as Schema from "effect/Schema"
import { youngArray } from "./arrays.ts"
import { conformed, recordConformerOf } from "./emitConform.ts"
import { type Layout, layoutOfSchema, sameLayout } from "./layout.ts"
import type { Builder, ExactBuilder } from "./types.ts"

export abstract class Batcher<A, C> implements ExactBuilder<A, C> {
  readonly preservesLength = true as const
  readonly batchSize: number
  /** The layout that it makes its records conform to, if it does. */
  readonly layout: Layout | undefined
  private readonly full: Array<C | undefined> = []
  private next: number = 0

  constructor(batchSize: number, layout?: Layout) {
    this.layout = layout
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
  private readonly close: (records: ReadonlyArray<A>) => C
  protected readonly discard: (container: C) => void

  constructor(
    layout: Layout | undefined,
    batchSize: number,
    close: (records: ReadonlyArray<A>) => C,
    discard: (container: C) => void
  ) {
    super(batchSize, layout)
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
    return this.close(this.layout === undefined ? records : conformed(this.layout, records))
  }

  protected discardOpen(): void {
    this.records = youngArray()
  }
}

/** A builder that is given only records as their Schema describes them, whoever wrote it. */
export const conforming = <A, C>(builder: Builder<A, C>, schema: Schema.Schema<A> | undefined): Builder<A, C> => {
  if (schema === undefined) return builder
  const layout = layoutOfSchema(schema)
  if (builder instanceof Batcher && builder.layout !== undefined && sameLayout(builder.layout, layout)) return builder
  const conform = recordConformerOf(layout)
  return {
    push: (record) => builder.push(conform(record) as A),
    take: () => builder.take(),
    finish: () => builder.finish(),
    release: () => builder.release()
  }
}
