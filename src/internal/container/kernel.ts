/** Runs a chain of record operators from one container into another, a bounded amount of work at a time. */
import { canGenerate } from "../value/codegen.ts"
import { Batcher } from "./batcher.ts"
import { ColumnsBuilder } from "./columnar.ts"
import { loopOf, type Sieve, sieveOf } from "./emitLoop.ts"
import { fieldNode, type Layout, sameLayout } from "./layout.ts"
import { Cursor, type Loop, plainLoop, type Step } from "./steps.ts"
import { type ColumnBatch, type Numbers, open } from "./table.ts"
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

interface Compiled {
  readonly layout: Layout | undefined
  readonly builder: Builder<never, unknown>
  readonly loop: Loop
}

class FusedKernel implements Kernel {
  private readonly from: Minimal<unknown, unknown>
  private readonly steps: ReadonlyArray<Step>
  private readonly expands: boolean
  /** Whether its results are some of its records, unchanged. */
  private readonly filters: boolean
  private sieve: { readonly layout: Layout; readonly choose: Sieve } | undefined = undefined
  private readonly cursor: Cursor = new Cursor()
  private readonly compiled: Array<Compiled> = []
  /** The input in hand, as columns or as records. */
  private source: ColumnBatch | ReadonlyArray<unknown> | undefined = undefined
  private layout: Layout | undefined = undefined

  constructor(from: Minimal<unknown, unknown>, steps: ReadonlyArray<Step>) {
    this.from = from
    this.steps = steps
    this.expands = steps.some((step) => step._tag === "FlatMap")
    this.filters = steps.length > 0 && steps.every((step) => step._tag === "Filter")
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
    if (from.view !== undefined && canGenerate) {
      const batch = open(from.view(input))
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
    if (builder instanceof VectorsBuilder && this.shared(input, source, builder)) return true
    if (builder instanceof ColumnsBuilder && this.keepsLayout(builder)) return this.sift(source as ColumnBatch, builder)
    const loop = this.loopFor(builder)
    const count = source.length
    if (!(builder instanceof Batcher) || !canGenerate) return loop(source, count, cursor, builder, leastWork)
    const budget = Math.max(builder.batchSize, leastWork)
    for (let done = 0; done < budget;) {
      const before = builder.length
      // A flatMap's output is unknown, so its buffers grow from small.
      const work = Math.min(
        builder.batchSize - before,
        this.expands ? Math.max(before, done, 64) : count - cursor.index
      )
      if (builder instanceof ColumnsBuilder) builder.writer.reserve(before + work)
      else if (builder instanceof VectorsBuilder) builder.reserve(before + work)
      const finished = loop(source, count, cursor, builder, work)
      const filled = builder.length >= builder.batchSize
      builder.settle()
      if (finished) return true
      done += work
      if (filled && this.expands && done >= leastProgress) break
    }
    return false
  }

  /** Selecting fields that are columns of numbers already takes no work. False if these steps do more than that. */
  private shared(input: unknown, source: ColumnBatch | ReadonlyArray<unknown>, builder: VectorsBuilder): boolean {
    const { from, layout, steps } = this
    if (layout === undefined || steps.length !== 1 || steps[0]._tag !== "Select" || source.length < leastProgress) {
      return false
    }
    const columns: Array<Float64Array> = []
    for (const { numeric, select } of steps[0].selectors) {
      const node = typeof select === "string" && numeric ? fieldNode(layout.root, select) : undefined
      if (node?._tag !== "Number" && node?._tag !== "Int") return false
      columns.push(((source as ColumnBatch).columns[node.index] as Numbers).values)
    }
    builder.share(columns, source.length, () => {
      from.retain?.(input)
      return () => from.release?.(input)
    })
    return true
  }

  private keepsLayout({ writer }: ColumnsBuilder<never, unknown>): boolean {
    return this.filters && this.layout !== undefined && sameLayout(this.layout, writer.layout)
  }

  /** Filters from columns to columns only choose rows, so strings keep their codes and no record is written. */
  private sift(source: ColumnBatch, builder: ColumnsBuilder<never, unknown>): boolean {
    const { cursor } = this
    const { layout } = source
    if (this.sieve?.layout !== layout) this.sieve = { layout, choose: sieveOf(layout, this.steps) }
    const { choose } = this.sieve
    const [from, to] = [cursor.index, Math.min(source.length, cursor.index + builder.batchSize)]
    builder.pushRows(source, to - from, (rows) => choose(source, from, to, rows))
    cursor.index = to
    return to === source.length
  }

  private loopFor(builder: Builder<never, unknown>): Loop {
    const layout = this.layout
    for (const known of this.compiled) {
      const sameSource = known.layout === layout || (known.layout && layout && sameLayout(known.layout, layout))
      if (sameSource && known.builder.constructor === builder.constructor) return known.loop
    }
    const loop = canGenerate ? loopOf(layout, this.steps, builder) : plainLoop(this.steps)
    this.compiled.push({ layout, builder, loop })
    return loop
  }
}
