/** The rows that a batch has in one window of a window join. */
import type { Grid, TimedBatch } from "../record/index.ts"

export interface Slice {
  readonly batch: TimedBatch
  /** If `undefined`, they are found by their times. */
  readonly rows: ReadonlyArray<number> | undefined
}

/** How many rows must be looked at. */
export const lengthOf = ({ batch, rows }: Slice): number => (rows ?? batch.times).length

export const keysOf = ({ batch: { keys }, rows }: Slice): ArrayLike<unknown> => {
  if (rows === undefined) return keys
  if (!(keys instanceof Float64Array) || rows.length < fewestSkipped) return rows.map((row) => keys[row])
  const chosen = new Float64Array(rows.length)
  for (let at = 0; at < rows.length; at++) chosen[at] = keys[rows[at]]
  return chosen
}

/** The rows of each window, by its start. A batch that is not much longer than a window is not worth sorting out. */
export const cut = (grid: Grid, { greatest, least, times }: TimedBatch): Map<number, Array<number> | undefined> => {
  const windows = new Map<number, Array<number> | undefined>()
  if (greatest - least < 2 * grid.size) {
    for (let start = grid.firstWindow(least); start <= greatest; start += grid.slide) windows.set(start, undefined)
    return windows
  }
  // All times of a pane are in the same windows, and a row is mostly in the pane of the one before.
  for (let from = 0, to = 1; from < times.length; from = to++) {
    const time = times[from]
    const paneStart = grid.paneStart(time)
    const paneEnd = grid.paneEnd(time)
    while (to < times.length && times[to] >= paneStart && times[to] < paneEnd) to++
    for (let start = grid.firstWindow(time); start <= time; start += grid.slide) {
      let rows = windows.get(start)
      if (rows === undefined) windows.set(start, rows = [])
      for (let row = from; row < to; row++) rows.push(row)
    }
  }
  return windows
}

const fewestSkipped = 256

/**
 * Only the rows of a slice whose keys are between two numbers, if those are few. That is so where the other side is a
 * summary of this one, such as its highest price.
 */
export const narrowed = (slice: Slice, low: number, high: number): Slice => {
  const { keys } = slice.batch
  if (slice.rows !== undefined || !(keys instanceof Float64Array) || keys.length < fewestSkipped) return slice
  const rows: Array<number> = []
  for (let row = firstBetween(keys, 0, low, high); row < keys.length; row = firstBetween(keys, row + 1, low, high)) {
    if (rows.push(row) > 16 + (row >> 4)) return slice
  }
  return { batch: slice.batch, rows }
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
