/** Runs a chain of record operators from one container into another, a bounded amount of work at a time. */
import { canGenerate } from "../value/index.ts"
import { Lease } from "./allocator.ts"
import { takesBothForms, Unchecked } from "./asGiven.ts"
import { Batcher } from "./batcher.ts"
import { ColumnsBuilder } from "./columnar.ts"
import { preloadEntries } from "./dictionary.ts"
import { loopOf, type Sieve, sieveOf } from "./emitLoop.ts"
import { type Layout, sameLayout } from "./layout.ts"
import { type Selection, selectionOf } from "./selection.ts"
import { Cursor, type Loop, plainLoop, type Step } from "./steps.ts"
import { ColumnBatch, open } from "./table.ts"
import type { Builder, Minimal } from "./types.ts"
import { VectorsBuilder } from "./vectors.ts"

export type { Step } from "./steps.ts"
export type { Selector } from "./vectors.ts"

export interface Kernel {
  /**
   * Pushes results into `builder`. False means that it stopped after about a batch of work: drain the builder, then
   * call again with the same input. After a throw it is ready for a new input.
   */
  run(input: unknown, builder: Builder<never, unknown>): boolean
  /** Abandons the input in hand, and closes the iterators of its flatMaps. */
  close(): void
}

/** Nothing is compiled until the first batch. With no steps, the kernel converts. */
export const compileKernel = <A, C, B, D>(
  from: Minimal<A, C>,
  steps: ReadonlyArray<Step>,
  _to: Minimal<B, D>
): Kernel => new FusedKernel(from as Minimal<unknown, unknown>, steps)

/** The records taken per call, at least, and how many go to a builder that is not built in. */
const leastWork = 2048
/** A call also ends once it has filled a container, unless it has done less than this. */
const leastProgress = 256
/** How many batches' worth of rows a call may filter to fill one. */
const mostPasses = 8

interface Compiled {
  readonly layout: Layout | undefined
  readonly unchecked: Layout | undefined
  readonly builder: Builder<never, unknown>
  readonly loop: Loop
}

const preload = ({ columns }: ColumnBatch, from: number, to: number): void => {
  for (const column of columns) if (column._tag === "Coded") preloadEntries(column, from, to)
}

class FusedKernel implements Kernel {
  private readonly from: Minimal<unknown, unknown>
  private readonly steps: ReadonlyArray<Step>
  private readonly expands: boolean
  /** Its loop builds each record of its input once. */
  private readonly preloads: boolean
  /** The filters that its steps start with. */
  private readonly leading: ReadonlyArray<Step>
  private selecting: { readonly layout: Layout; readonly selection: Selection | undefined } | undefined = undefined
  private sieve: { readonly layout: Layout; readonly choose: Sieve } | undefined = undefined
  private readonly cursor: Cursor = new Cursor()
  private readonly compiled: Array<Compiled> = []
  /** The input in hand, as columns or as records. */
  private source: ColumnBatch | ReadonlyArray<unknown> | undefined = undefined
  private layout: Layout | undefined = undefined
  /** What the records in hand have yet to conform to. */
  private unchecked: Layout | undefined = undefined

  constructor(from: Minimal<unknown, unknown>, steps: ReadonlyArray<Step>) {
    this.from = from
    this.steps = steps
    this.expands = steps.some((step) => step._tag === "FlatMap")
    this.preloads = !this.expands && steps.some((step) => "f" in step)
    const others = steps.findIndex((step) => step._tag !== "Filter")
    this.leading = others < 0 ? steps : steps.slice(0, others)
  }

  run(input: unknown, builder: Builder<never, unknown>): boolean {
    try {
      if (!this.advance(input, this.source ??= this.load(input), builder)) return false
    } catch (error) {
      if (builder instanceof ColumnsBuilder) builder.writer.rewind()
      try {
        this.close()
      } catch {
        // As in `for…of`, the first error wins over one from closing an iterator.
      }
      throw error
    }
    this.source = undefined
    this.cursor.index = 0
    return true
  }

  close(): void {
    this.source = undefined
    this.cursor.reset()
  }

  private load(input: unknown): ColumnBatch | ReadonlyArray<unknown> {
    const from = this.from
    const columns = takesBothForms(from) && input instanceof ColumnBatch ? input : from.view?.(input)
    this.layout = undefined
    this.unchecked = input instanceof Unchecked ? input.layout : undefined
    if (input instanceof Unchecked) return input.records
    if (columns !== undefined && canGenerate) {
      const batch = open(columns)
      this.layout = batch.layout
      return batch
    }
    if (from.read === undefined) throw new TypeError(`the records of a "${from.name}" container cannot be read`)
    return from.read(input)
  }

  /** Each turn takes no more records than the open container has room for, so the loop needs no check of its own. */
  private advance(
    input: unknown,
    source: ColumnBatch | ReadonlyArray<unknown>,
    builder: Builder<never, unknown>
  ): boolean {
    const { cursor } = this
    const selection = builder instanceof VectorsBuilder ? this.selectionFor(source) : undefined
    if (selection !== undefined) return this.select(input, source as ColumnBatch, selection, builder as VectorsBuilder)
    if (builder instanceof ColumnsBuilder && this.keepsLayout(builder)) return this.sift(source as ColumnBatch, builder)
    const loop = this.loopFor(builder)
    const count = source.length
    if (!(builder instanceof Batcher) || !canGenerate) return loop(source, count, cursor, builder, leastWork)
    const budget = Math.max(builder.batchSize, leastWork)
    // Vectors may stay open for a long batch of columns, but a call still does only a batch's work.
    const isLong = builder instanceof VectorsBuilder && this.layout !== undefined && !this.expands
    const room = isLong && count > builder.batchSize ? builder.longest : builder.batchSize
    for (let done = 0; done < budget;) {
      const before = builder.length
      // A flatMap's output is unknown, so its buffers grow from small.
      const coming = Math.min(room - before, this.expands ? Math.max(before, done, 64) : count - cursor.index)
      const work = Math.min(coming, builder.batchSize)
      if (builder instanceof ColumnsBuilder) builder.writer.reserve(before + work)
      else if (builder instanceof VectorsBuilder) builder.reserve(before + coming)
      if (this.preloads && this.layout !== undefined) preload(source as ColumnBatch, cursor.index, cursor.index + work)
      const finished = loop(source, count, cursor, builder, work)
      const filled = builder.length >= room
      if (filled || finished) builder.settle()
      if (finished) return true
      done += work
      if (filled && this.expands && done >= leastProgress) break
    }
    return false
  }

  /** For steps that filter columns and then select named fields, where a column at a time is the better way. */
  private selectionFor(source: ColumnBatch | ReadonlyArray<unknown>): Selection | undefined {
    const { layout, steps } = this
    const last = steps.at(-1)
    if (layout === undefined || last?._tag !== "Select" || source.length < leastProgress) return undefined
    if (this.selecting?.layout !== layout) {
      const selection = this.leading.length === steps.length - 1 ? selectionOf(layout, last.selectors) : undefined
      this.selecting = { layout, selection: steps.length === 1 || selection?.isCompact ? selection : undefined }
    }
    return this.selecting.selection
  }

  /** The vectors may be the input's own memory, so they hold a reference to it. */
  private select(input: unknown, source: ColumnBatch, selection: Selection, builder: VectorsBuilder): boolean {
    const { cursor, from } = this
    builder.allocator.withIndices(Math.min(builder.longest, source.length - cursor.index), (rows) => {
      const count = this.choose(source, builder.longest, rows)
      if (count === 0) return
      builder.pushBatch(() => {
        from.retain?.(input)
        const pick = (lease: Lease) => selection.pick(source, { rows, count }, lease)
        return Lease.use(builder.allocator, pick, () => from.release?.(input))
      })
    })
    return cursor.index === source.length
  }

  /** Lists up to `most` rows that pass the filters. Where few do it reads on, since each batch has a cost downstream. */
  private choose(source: ColumnBatch, most: number, rows: Uint32Array): number {
    const { cursor } = this
    const sieve = this.sieveFor(source.layout)
    let count = 0
    for (let pass = 0; pass < mostPasses && count <= most * 3 / 4 && cursor.index < source.length; pass++) {
      const [from, to] = [cursor.index, Math.min(source.length, cursor.index + most - count)]
      if (this.leading.length > 0) preload(source, from, to)
      count += sieve(source, from, to, count === 0 ? rows : rows.subarray(count))
      cursor.index = to
    }
    return count
  }

  private sieveFor(layout: Layout): Sieve {
    if (this.sieve?.layout !== layout) this.sieve = { layout, choose: sieveOf(layout, this.leading) }
    return this.sieve.choose
  }

  private keepsLayout({ writer }: ColumnsBuilder<never, unknown>): boolean {
    const onlyFilters = this.steps.length > 0 && this.leading.length === this.steps.length
    return onlyFilters && this.layout !== undefined && sameLayout(this.layout, writer.layout)
  }

  /** Filters from columns to columns only choose rows, so strings keep their codes and no record is written. */
  private sift(source: ColumnBatch, builder: ColumnsBuilder<never, unknown>): boolean {
    const { cursor } = this
    const most = Math.min(builder.batchSize, source.length - cursor.index)
    builder.pushRows(source, most, (rows) => this.choose(source, builder.batchSize, rows))
    return cursor.index === source.length
  }

  private loopFor(builder: Builder<never, unknown>): Loop {
    const { layout, unchecked } = this
    for (const known of this.compiled) {
      const sameSource = known.layout === layout || (known.layout && layout && sameLayout(known.layout, layout))
      if (sameSource && known.unchecked === unchecked && known.builder.constructor === builder.constructor) {
        return known.loop
      }
    }
    const steps: ReadonlyArray<Step> = unchecked ? [{ _tag: "Conform", layout: unchecked }, ...this.steps] : this.steps
    const loop = canGenerate ? loopOf(layout, steps, builder) : plainLoop(steps)
    this.compiled.push({ layout, unchecked, builder, loop })
    return loop
  }
}
