/** The records of each key that a count window still needs, as panes: runs of them that are in all the same windows. */
import * as Schema from "effect/Schema"
import type * as Operator from "../../../Operator.ts"
import { withRoom } from "../../state/index.ts"
import { type Boxing, boxingOf, Slicer } from "../aggregate/index.ts"
import { Queue, Queues } from "./queues.ts"
import { type Span, Spans } from "./spans.ts"
import { type Described, meaningOf } from "./stages.ts"
import { removeEntry } from "./store.ts"

export interface Counting extends Described {
  readonly size: number
  readonly slide: number
  readonly partial: boolean
}

/** All that a count window needs of a record. */
export interface Item {
  readonly key: unknown
  readonly time: number
  readonly values: ReadonlyArray<unknown>
}

/** A key's complete panes, and the one after them if it has begun. */
class Run extends Queue {
  filling: number = -1
}

/** A key's panes as version 1 stored them. */
interface FormerRun {
  readonly key: unknown
  readonly count: number
  readonly end: number
  readonly panes: ReadonlyArray<{ readonly from: number; readonly start: number; readonly state: unknown }>
}

export class Runs {
  private readonly counting: Counting
  private readonly boxings: ReadonlyArray<Boxing>
  private readonly slicer: Slicer
  /** How many records each key has had since it last had no panes. */
  private readonly counts: Operator.Table<unknown, number>
  /** Labelled with the key's count when the pane began. */
  private readonly panes: Operator.SectionedTable<number, unknown, Span>
  private readonly spans: Spans
  private readonly queues: Queues
  /** By the id that the key has in `counts`. */
  private readonly runs: Array<Run | undefined> = []
  private ids: Int32Array = new Int32Array(0)

  constructor(counting: Counting, context: Operator.Context<number>) {
    const { grouping: { keySchema: key, plan }, size, slide } = counting
    const extent = `counts of ${size} every ${slide}`
    const meaning = meaningOf(counting, extent)
    const pane = Schema.Struct({ from: Schema.Int, start: Schema.Number, state: plan.partial })
    this.counting = counting
    this.boxings = plan.columns.map(boxingOf)
    this.slicer = new Slicer(context)
    this.spans = new Spans(counting.grouping)
    this.queues = new Queues(plan, this.spans.aggregates)
    this.counts = context.table({ name: "counts", meaning, key, value: Schema.Int, initial: () => 0 })
    this.panes = context.sectionedTable({ ...this.spans.options, name: "panes", meaning, label: Schema.Int })
    context.formerState<FormerRun>({
      name: extent,
      schema: Schema.Struct({ key, count: Schema.Int, end: Schema.Number, panes: Schema.Array(pane) }),
      placement: { key: "key" },
      restore: (runs) => this.restoreFormer(runs)
    })
    context.onRestored(() => this.relink())
  }

  /** The items are in order. Windows close after all have been added, as each pane is complete by its window's end. */
  add(items: ReadonlyArray<Item>, output: Operator.Session<unknown, unknown>): void {
    const { boxings, counting: { slide }, counts, panes, runs, spans } = this
    const ids = this.ids = withRoom(this.ids, items.length)
    const completed: Array<{ readonly keyId: number; readonly pane: number; readonly count: number }> = []
    items.forEach(({ key, time }, i) => {
      const keyId = counts.add(key)
      const run = runs[keyId] ??= new Run()
      const count = counts.get(keyId) + 1
      if (run.filling < 0) run.filling = panes.section(count - 1).add(key)
      else panes.change(run.filling)
      spans.widen(ids[i] = run.filling, time, time)
      counts.set(keyId, count)
      if (!this.endsPane(count)) return
      completed.push({ keyId, pane: run.filling, count })
      run.filling = -1
    })
    const columns = boxings.map(({ unbox }, at) => items.map(({ values }) => unbox(values[at])))
    spans.aggregates.add(ids, columns, items.length)
    for (const { count, keyId, pane } of completed) {
      this.queues.push(runs[keyId]!, pane)
      if (count % slide === 0) this.close(keyId, count, output)
    }
  }

  /** Emits the window that each key was filling, if it has records that were in no other. */
  flush(output: () => Operator.Session<unknown, unknown>): Operator.Work {
    const { counting: { slide }, counts, queues, runs } = this
    return this.slicer.each(counts.ids(), (keyId) => {
      const run = runs[keyId]!
      if (run.filling >= 0) queues.push(run, run.filling)
      if (counts.get(keyId) % slide !== 0) this.emit(keyId, output())
      while (run.length > 0) removeEntry(this.panes, queues.shift(run))
      this.forget(keyId)
    })
  }

  /** Whether a window starts or ends after this many records. */
  private endsPane(count: number): boolean {
    const { size, slide } = this.counting
    return count % slide === 0 || (count + size) % slide === 0
  }

  private close(keyId: number, count: number, output: Operator.Session<unknown, unknown>): void {
    const { counting: { size, slide }, panes } = this
    const run = this.runs[keyId]!
    this.emit(keyId, output)
    while (run.length > 0 && panes.sectionAt(run.first).label < count + slide - size) {
      removeEntry(panes, this.queues.shift(run))
    }
    if (run.length === 0 && this.counts.get(keyId) === count) this.forget(keyId)
  }

  private emit(keyId: number, output: Operator.Session<unknown, unknown>): void {
    const { counting: { grouping }, queues, spans: { ends, starts } } = this
    const run = this.runs[keyId]!
    const header = { start: starts[run.first], end: ends[run.last] }
    output.give(grouping.row(this.panes.keyAt(run.last), queues.totals, queues.total(run), header))
  }

  private forget(keyId: number): void {
    this.counts.remove(keyId)
    this.runs[keyId] = undefined
  }

  private relink(): void {
    const { counts, panes, queues, runs } = this
    for (let keyId = runs.length; keyId < counts.limit; keyId++) runs.push(undefined)
    for (const section of panes.sections().sort((a, b) => a.label - b.label)) {
      for (const pane of section.ids()) {
        const run = runs[counts.find(panes.keyAt(pane))] ??= new Run()
        if (run.filling >= 0) queues.push(run, run.filling)
        run.filling = pane
      }
    }
    for (const keyId of counts.ids()) {
      const run = runs[keyId]!
      if (!this.endsPane(counts.get(keyId))) continue
      queues.push(run, run.filling)
      run.filling = -1
    }
  }

  /**
   * Version 1 kept some equal keys apart. The run that is nearest to closing takes the others into its newest pane, and
   * counts their new records for as long as that closes no window, so that none of them is lost.
   */
  private restoreFormer(former: ReadonlyArray<FormerRun>): void {
    const { counting: { slide }, counts, panes, spans } = this
    const newest = new Map<number, number>()
    for (const { count, end, key, panes: stored } of former.toSorted((a, b) => b.count % slide - a.count % slide)) {
      const keyId = counts.add(key)
      const [known, into] = [counts.get(keyId), newest.get(keyId)]
      for (const { from, start, state } of stored) {
        const pane = into ?? panes.section(from).add(key)
        spans.aggregates.mergePartial(pane, state)
        spans.widen(pane, start, end)
        newest.set(keyId, pane)
      }
      counts.set(keyId, into === undefined ? count : known + Math.min(count % slide, slide - 1 - known % slide))
    }
  }
}
