/**
 * The window join. Batches are kept as they came until a window closes. Its smaller side is then indexed, and the keys
 * of the larger are looked up, so records that are in no result need never be built.
 */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import type { Context } from "../../../Operator.ts"
import { isMissing } from "../aggregate/cells.ts"
import { type AnyStream, type Batch, batchOf, type Side } from "../keyed/batch.ts"
import { type Emit, Pace, type Work } from "../keyed/drive.ts"
import type { Grid } from "../record/grid.ts"
import { Heap } from "../record/heap.ts"
import { isTime, maxTime } from "../record/millis.ts"
import { type Both, type Hand, hands, joined, type Joining, type Matcher, otherHand, pairFields } from "./sides.ts"

/** The records of a batch that are in one window. */
interface Slice {
  readonly batch: Batch
  /** If `undefined`, they are found by their times. */
  readonly rows: ReadonlyArray<number> | undefined
  /** Whether no later window needs the batch. */
  readonly last: boolean
}

interface Window extends Both<Array<Slice>> {
  readonly start: number
  readonly end: number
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

const isIn = (time: number, { end, start }: Window): boolean => time >= start && time < end

const forEachRecord = (window: Window, hand: Hand, f: (key: unknown, record: unknown) => void): void => {
  for (const slice of window[hand]) {
    const [{ batch: { keys, times }, rows }, records] = [slice, slice.batch.records()]
    for (let at = 0; at < lengthOf(slice); at++) {
      const row = rows === undefined ? at : rows[at]
      if (isIn(times[row], window)) f(keys[row], records[row])
    }
  }
}

/** The rows of each window, by its start. A batch that is not much longer than a window is not worth sorting out. */
const cut = (grid: Grid, { greatest, least, times }: Batch): Map<number, Array<number> | undefined> => {
  const windows = new Map<number, Array<number> | undefined>()
  if (greatest - least < 2 * grid.size) {
    for (let start = grid.firstWindow(least); start <= greatest; start += grid.slide) windows.set(start, undefined)
    return windows
  }
  for (let row = 0; row < times.length; row++) {
    for (let start = grid.firstWindow(times[row]); start <= times[row]; start += grid.slide) {
      if (windows.get(start)?.push(row) === undefined) windows.set(start, [row])
    }
  }
  return windows
}

const fewestSkipped = 256

/**
 * Only the rows of a slice whose keys are between two numbers, if those are few. That is so where the other side is a
 * summary of this one, such as its highest price.
 */
const narrowed = (slice: Slice, low: number, high: number): Slice => {
  const { keys } = slice.batch
  if (slice.rows !== undefined || !(keys instanceof Float64Array) || keys.length < fewestSkipped) return slice
  const rows: Array<number> = []
  for (let row = firstBetween(keys, 0, low, high); row < keys.length; row = firstBetween(keys, row + 1, low, high)) {
    if (rows.push(row) > 16 + (row >> 4)) return slice
  }
  return { ...slice, rows }
}

/** `NaN` counts as between any two. Four at a time share V8's checks on the array. */
const firstBetween = (keys: Float64Array, from: number, low: number, high: number): number => {
  let i = from
  for (; i + 4 <= keys.length; i += 4) {
    const a = keys[i], b = keys[i + 1], c = keys[i + 2], d = keys[i + 3]
    if (!((a < low || a > high) && (b < low || b > high) && (c < low || c > high) && (d < low || d > high))) break
  }
  while (i < keys.length && (keys[i] < low || keys[i] > high)) i++
  return i
}

class Windows implements Matcher {
  private readonly grid: Grid
  private readonly outer: Both<boolean>
  private readonly open: Map<number, Window> = new Map()
  private readonly starts: Heap<number> = new Heap()
  private readonly keys: Key.Index<unknown>
  private readonly pace: Pace = new Pace()
  /** For each record of the slice in hand, the id of its key or -1. */
  private ids: Int32Array = new Int32Array(0)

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

  size(): number {
    return [...this.open.values()].reduce((size, { left, right }) => size + sizeOf(left) + sizeOf(right), 0)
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
      yield* this.close(window, emit)
      open.delete(start)
      for (const hand of hands) for (const { batch, last } of window[hand]) if (last) batch.release()
    }
    return isTime(frontier) ? grid.firstWindow(frontier) : frontier - grid.size
  }

  private windowAt(start: number): Window {
    let window = this.open.get(start)
    if (window !== undefined) return window
    this.open.set(start, window = { start, end: start + this.grid.size, left: [], right: [] })
    this.starts.push(start, start)
    return window
  }

  private *close(window: Window, emit: Emit): Generator<void> {
    const { end, start } = window
    const indexed = sizeOf(window.left) <= sizeOf(window.right) ? "left" : "right"
    const probing = otherHand(indexed)
    const give: Give = indexed === "left"
      ? (left, right) => emit(start, { start, end, left, right })
      : (right, left) => emit(start, { start, end, left, right })
    const groups: Array<Group> = []
    let [low, high] = [Infinity, -Infinity]
    forEachRecord(window, indexed, (key, record) => {
      if (isMissing(key)) return this.outer[indexed] ? give(record, null) : undefined
      if (typeof key === "number" && key < low) low = key
      if (typeof key === "number" && key > high) high = key
      const id = this.keys.intern(key)
      if (id === groups.length) groups.push({ records: [record], matched: false })
      else groups[id].records.push(record)
    })
    for (const whole of window[probing]) {
      const slice = this.outer[probing] ? whole : narrowed(whole, low, high)
      this.lookUp(slice)
      for (let at = 0; at < lengthOf(slice); yield) {
        at = this.probe(window, slice, at, groups, this.outer[probing], give)
      }
    }
    for (const { matched, records } of this.outer[indexed] ? groups : []) {
      if (!matched) records.forEach((record) => give(record, null))
      if (this.pace.isDue(records.length)) yield
    }
    this.keys.clear()
  }

  private lookUp({ batch: { keys, times }, rows }: Slice): void {
    if (this.ids.length < times.length) this.ids = new Int32Array(times.length)
    this.keys.findAll(rows?.map((row) => keys[row]) ?? keys, (rows ?? times).length, this.ids)
  }

  /** Stops early if there are many results, and gives the position to go on from. */
  private probe(window: Window, slice: Slice, from: number, groups: Array<Group>, outer: boolean, give: Give): number {
    const [{ batch, rows }, length, { ids }] = [slice, lengthOf(slice), this]
    for (let at = from; at < length; at++) {
      if (ids[at] < 0 && !outer) continue
      const row = rows === undefined ? at : rows[at]
      if (!isIn(batch.times[row], window)) continue
      if (ids[at] < 0) {
        give(null, batch.recordAt(row))
        continue
      }
      const group = groups[ids[at]]
      group.matched = true
      const own = batch.recordAt(row)
      for (const record of group.records) give(record, own)
      if (this.pace.isDue(group.records.length)) return at + 1
    }
    return length
  }

  private save(hand: Hand): Array<Saved> {
    const entries: Array<Saved> = []
    this.open.forEach((window, start) =>
      forEachRecord(window, hand, (key, record) => entries.push({ start, key, record }))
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
      const batch = batchOf(side, records, new Float64Array(records.length).fill(Math.max(start, -maxTime)), start)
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
