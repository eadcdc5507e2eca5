/**
 * The window join. Batches are kept as they came until a window closes. Its smaller side is then indexed, and the keys
 * of the larger are looked up, so records that are in no result need never be built.
 */
import * as Schema from "effect/Schema"
import * as Key from "../../Key.ts"
import type { Context } from "../../Operator.ts"
import { isMissing } from "../aggregate/cells.ts"
import { type AnyStream, type Batch, batchOf, type Side } from "../keyed/batch.ts"
import { type Emit, Pace, type Work } from "../keyed/drive.ts"
import { isTime } from "../time/millis.ts"
import type { Grid } from "../window/grid.ts"
import { Heap } from "../window/heap.ts"
import {
  type Both,
  both,
  type Hand,
  hands,
  joined,
  type Joining,
  type Matcher,
  otherHand,
  pairFields
} from "./sides.ts"

/** The records of a batch that are in one window. */
interface Slice {
  readonly batch: Batch
  /** All of them if `undefined`. */
  readonly rows: ReadonlyArray<number> | undefined
  /** Whether no later window needs the batch. */
  readonly last: boolean
}

interface Saved {
  readonly start: number
  readonly key: unknown
  readonly record: unknown
}

/** The records of the smaller side that have one key. */
interface Group {
  readonly records: Array<unknown>
  matched: boolean
}

type Give = (indexed: unknown, probing: unknown) => void

const lengthOf = ({ batch, rows }: Slice): number => (rows ?? batch.times).length
const sizeOf = (slices: ReadonlyArray<Slice>): number => slices.reduce((size, slice) => size + lengthOf(slice), 0)

const forEachRecord = (slices: ReadonlyArray<Slice>, f: (key: unknown, record: unknown) => void): void => {
  for (const { batch, rows } of slices) {
    const records = batch.records()
    for (const row of rows ?? records.keys()) f(batch.keys[row], records[row])
  }
}

/** The rows of each window, by its start. */
const cut = (grid: Grid, { greatest, least, times }: Batch): Map<number, Array<number> | undefined> => {
  const windows = new Map<number, Array<number> | undefined>()
  const rowsOf = (time: number, make: () => Array<number> | undefined): Array<Array<number>> => {
    const lists: Array<Array<number>> = []
    for (let start = grid.firstWindow(time); start <= time; start += grid.slide) {
      if (!windows.has(start)) windows.set(start, make())
      lists.push(windows.get(start)!)
    }
    return lists
  }
  if (greatest < grid.paneEnd(least)) {
    rowsOf(least, () => undefined)
    return windows
  }
  // The records of one pane are in the same windows.
  const panes = new Map<number, Array<Array<number>>>()
  for (let row = 0; row < times.length;) {
    const start = grid.paneStart(times[row])
    const end = grid.paneEnd(start)
    let lists = panes.get(start)
    if (lists === undefined) panes.set(start, lists = rowsOf(start, () => []))
    do for (let i = 0; i < lists.length; i++) lists[i].push(row)
    while (++row < times.length && times[row] >= start && times[row] < end)
  }
  return windows
}

class Windows implements Matcher {
  private readonly grid: Grid
  private readonly outer: Both<boolean>
  private readonly open: Map<number, Both<Array<Slice>>> = new Map()
  private readonly starts: Heap<number> = new Heap()
  private readonly keys: Key.Index<unknown>
  private readonly pace: Pace = new Pace()

  constructor({ keySchema, outer, sides }: Joining, grid: Grid, context: Context<number>) {
    this.grid = grid
    this.outer = outer
    this.keys = Key.index(keySchema)
    for (const hand of hands) {
      context.state<Saved>({
        name: `${hand}, in windows of ${grid.size} ms every ${grid.slide} from ${grid.offset}`,
        schema: Schema.Struct({ start: Schema.Number, key: sides[hand].keySchema, record: sides[hand].schema }),
        placement: { key: "key" },
        save: () => this.save(hand),
        restore: (entries) => this.restore(hand, sides[hand], entries)
      })
    }
  }

  add(hand: Hand, batch: Batch): void {
    const windows = cut(this.grid, batch)
    let latest = -Infinity
    for (const start of windows.keys()) latest = Math.max(latest, start)
    for (const [start, rows] of windows) this.windowAt(start)[hand].push({ batch, rows, last: start === latest })
    if (windows.size === 0) batch.release()
  }

  *run(frontiers: Both<number>, emit: Emit): Work {
    const { grid, open, starts } = this
    const frontier = Math.min(frontiers.left, frontiers.right)
    while (open.size > 0 && starts.earliest + grid.size <= frontier) {
      const start = starts.pop()
      const window = open.get(start)!
      yield* this.close(start, window, emit)
      open.delete(start)
      for (const hand of hands) for (const { batch, last } of window[hand]) if (last) batch.release()
    }
    return isTime(frontier) ? grid.firstWindow(frontier) : frontier - grid.size
  }

  private windowAt(start: number): Both<Array<Slice>> {
    let window = this.open.get(start)
    if (window !== undefined) return window
    this.open.set(start, window = both(() => []))
    this.starts.push(start, start)
    return window
  }

  private *close(start: number, window: Both<Array<Slice>>, emit: Emit): Generator<void> {
    const end = start + this.grid.size
    const indexed = sizeOf(window.left) <= sizeOf(window.right) ? "left" : "right"
    const probing = otherHand(indexed)
    const give: Give = indexed === "left"
      ? (left, right) => emit(start, { start, end, left, right })
      : (right, left) => emit(start, { start, end, left, right })
    const groups: Array<Group> = []
    forEachRecord(window[indexed], (key, record) => {
      if (!isMissing(key)) (groups[this.keys.intern(key)] ??= { records: [], matched: false }).records.push(record)
      else if (this.outer[indexed]) give(record, null)
    })
    for (const slice of window[probing]) {
      for (let at = 0; at < lengthOf(slice);) {
        at = this.probe(slice, at, groups, this.outer[probing], give)
        yield
      }
    }
    for (const { matched, records } of this.outer[indexed] ? groups : []) {
      if (!matched) { for (const record of records) give(record, null) }
      if (this.pace.isDue(records.length)) yield
    }
    this.keys.clear()
  }

  /** Stops early if there are many results, and gives the position to go on from. */
  private probe(slice: Slice, from: number, groups: ReadonlyArray<Group>, outer: boolean, give: Give): number {
    const { batch, batch: { keys }, rows } = slice
    const length = lengthOf(slice)
    for (let at = from; at < length; at++) {
      const row = rows === undefined ? at : rows[at]
      const id = isMissing(keys[row]) ? -1 : this.keys.find(keys[row])
      if (id < 0) {
        if (outer) give(null, batch.records()[row])
        continue
      }
      const group = groups[id]
      group.matched = true
      for (const record of group.records) give(record, batch.records()[row])
      if (this.pace.isDue(group.records.length)) return at + 1
    }
    return length
  }

  private save(hand: Hand): Array<Saved> {
    const entries: Array<Saved> = []
    this.open.forEach((window, start) =>
      forEachRecord(window[hand], (key, record) => entries.push({ start, key, record }))
    )
    return entries
  }

  private restore(hand: Hand, side: Side, entries: ReadonlyArray<Saved>): void {
    const windows = new Map<number, Array<unknown>>()
    for (const { record, start } of entries) {
      if (!windows.has(start)) windows.set(start, [])
      windows.get(start)!.push(record)
    }
    for (const [start, records] of windows) {
      // Only `add` looks at the times.
      const batch = batchOf(side, records, new Float64Array(records.length), 0)
      this.windowAt(start)[hand].push({ batch, rows: undefined, last: true })
    }
  }
}

export const windowJoin = (joining: Joining, grid: Grid): AnyStream =>
  joined(
    joining,
    { schema: Schema.Struct({ start: Schema.Number, end: Schema.Number, ...pairFields(joining) }), eventTime: "start" },
    (context) => new Windows(joining, grid, context),
    true
  )
