/** The window join. Batches are kept as they came, and stored once, until the last of their windows has closed. */
import * as Schema from "effect/Schema"
import * as Operator from "../../../Operator.ts"
import {
  batchOfTimed,
  type Emit,
  type Grid,
  inPieces,
  isTime,
  maxTime,
  placementOf,
  StoredBatches,
  type TimedBatch,
  type TimedStream
} from "../record/index.ts"
import { holdingOf, joined, type Joining, type Matcher, pairFields } from "./joining.ts"
import { Pairing } from "./pairing.ts"
import { type Both, both, type Side } from "./sides.ts"
import { cut, type Slice } from "./slices.ts"

interface OpenSlice extends Slice {
  readonly side: Side
  /** The batch as state, if no later window needs it. */
  readonly last: Operator.HeldRows | undefined
}

class Windows implements Matcher {
  private readonly grid: Grid
  private readonly pairing: Pairing
  private readonly pace: Operator.Pace
  private readonly stored: Both<StoredBatches>
  /** By the start of each one's window. */
  private readonly open: Operator.OrderedIndex<OpenSlice>
  /** The windows that start before this have closed, though batches that are still stored may have rows in them. */
  private closedBefore: number = -Infinity
  private readonly restored: Array<readonly [Side, TimedBatch]> = []

  constructor(joining: Joining, grid: Grid, context: Operator.Context<number>) {
    const windows = `${grid.size} ms every ${grid.slide} from ${grid.offset}`
    this.grid = grid
    this.pace = Operator.pace(context)
    this.pairing = new Pairing(joining.keySchema, joining.outer, this.pace)
    this.open = context.orderedIndex()
    this.stored = both((side) => {
      const holding = holdingOf(joining, side, { windows })
      return new StoredBatches(context, holding, (batch) => this.restored.push([side, batch]))
    })
    context.state({
      name: "closed",
      schema: Schema.Number,
      placement: "everywhere",
      save: () => [this.closedBefore],
      restore: (starts) => this.closedBefore = Math.max(...starts)
    })
    both((side) => this.declareFormer(context, joining, side, windows))
    context.onRestored(() =>
      this.restored.splice(0).forEach(([side, batch]) => this.add(side, batch, this.closedBefore))
    )
  }

  add(side: Side, batch: TimedBatch, from: number = -Infinity): void {
    const windows = cut(this.grid, batch)
    let latest = -Infinity
    for (const start of windows.keys()) if (start >= from) latest = Math.max(latest, start)
    if (latest === -Infinity) return batch.release()
    const stored = this.stored[side].add(batch)
    for (const [start, rows] of windows) {
      if (start >= from) this.open.insert(start, { batch, rows, side, last: start === latest ? stored : undefined })
    }
  }

  *run(frontiers: Both<number>, emit: Emit): Operator.Work<number> {
    const { grid, open } = this
    const frontier = Math.min(frontiers.left, frontiers.right)
    while (open.size > 0 && open.earliest + grid.size <= frontier) {
      const start = open.earliest
      const [left, right]: Array<Array<OpenSlice>> = [[], []]
      while (open.earliest === start) (open.first().side === "left" ? left : right).push(open.shift())
      yield* this.pairing.pair({ start, end: start + grid.size, left, right }, emit)
      for (const { last } of left.concat(right)) last?.drop()
    }
    const next = isTime(frontier) ? grid.firstWindow(frontier) : frontier - grid.size
    this.closedBefore = Math.max(this.closedBefore, next)
    return next
  }

  /**
   * A version 1 checkpoint has a record once for each of its windows, and with the window's start in place of its own
   * time. Such records belong to that window alone, so they are a state of their own until it closes.
   */
  private declareFormer(context: Operator.Context<number>, joining: Joining, side: Side, windows: string): void {
    const holding = { ...holdingOf(joining, side, { windows }), name: `${side} records of one window` }
    const { input, replicated } = holding
    const restore = (batch: TimedBatch): void => {
      const [rows, stored] = [new Map<number, Array<number>>(), single.add(batch)]
      batch.times.forEach((time, row) => rows.get(time)?.push(row) ?? rows.set(time, [row]))
      for (const [time, own] of rows) {
        const last = time === batch.greatest ? stored : undefined
        this.open.insert(this.grid.lastWindow(time), { batch, rows: own, side, last })
      }
    }
    const single: StoredBatches = new StoredBatches(context, holding, restore)
    context.formerState({
      name: `${side}, in windows of ${windows}`,
      schema: Schema.Struct({
        start: Schema.Number,
        key: input.formerKeySchema ?? input.keySchema,
        record: input.schema
      }),
      placement: placementOf(input),
      replicated,
      restore: (entries) => {
        const timed = entries.map(({ record, start }) => ({ time: Math.max(start, -maxTime), record }))
        for (const piece of inPieces(timed)) restore(batchOfTimed(input.keyOf, piece))
      }
    })
  }
}

export const windowJoin = (joining: Joining, grid: Grid): TimedStream => {
  const schema = Schema.Struct({ start: Schema.Number, end: Schema.Number, ...pairFields(joining) })
  const format = { schema, eventTime: "start" }
  return joined(joining, { format, exact: true }, (context) => new Windows(joining, grid, context))
}
