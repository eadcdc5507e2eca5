/** The updates of one time, gathered in any order and then sealed as a batch. */
import type { Keys } from "./keys.ts"
import type { Layout } from "./layout.ts"
import { groupedByKey, sortedRows } from "./sort.ts"
import { type AnyUpdate, checkDiff } from "./update.ts"
import { compareRecords, UpdateBatch } from "./updateBatch.ts"

export class Stage {
  /** Rows are only ever added, so a checkpoint may read the earlier ones while more come. */
  declare rows: UpdateBatch
  declare private readonly layout: Layout
  declare private readonly keys: Keys

  constructor(layout: Layout, keys: Keys, time: unknown, capacity: number) {
    this.rows = new UpdateBatch(layout, capacity, [time], false, false)
    this.layout = layout
    this.keys = keys
  }

  /** Takes over a reference to the key. */
  add(key: number, record: unknown, diff: number): void {
    const rows = this.rows = this.rows.withRoom(1)
    this.layout.write(rows, rows.length, record)
    this.layout.writeKey?.(rows, rows.length, this.keys.index.keyAt(key))
    rows.setNumber(0, rows.length, checkDiff(diff))
    rows.keys[rows.length++] = key
  }

  /** For a layout without keys. It numbers all the keys first, so that their cache misses overlap. */
  addAll(keys: ReadonlyArray<unknown>, updates: ReadonlyArray<AnyUpdate>): void {
    const rows = this.rows = this.rows.withRoom(updates.length)
    const { length: start } = rows
    const { write } = this.layout
    this.keys.acquireAll(keys, updates.length, rows.keys, start)
    for (let i = 0; i < updates.length; i++) {
      write(rows, start + i, updates[i][0])
      rows.setNumber(0, start + i, checkDiff(updates[i][1]))
    }
    rows.length = start + updates.length
  }

  /** Its updates, sorted and consolidated. Nothing may be added afterwards. */
  seal(): UpdateBatch {
    if (isSealed(this.rows)) return this.rows.trimmed()
    const { keys } = this
    const rows = groupedByKey(this.rows, keys.index.limit)
    const { length } = rows
    const order = sortedRows(rows)
    const batch = rows.blank(length)
    for (let i = 0; i < length;) {
      const start = i
      const first = order[i++]
      const key = rows.keys[first]
      let diff = rows.numbers[first]
      while (i < length && rows.keys[order[i]] === key && compareRecords(rows, first, rows, order[i]) === 0) {
        diff = checkDiff(diff + rows.numbers[order[i++]])
      }
      if (diff !== 0) batch.append(rows, first, 0, diff)
      const dropped = i - start - (diff === 0 ? 0 : 1)
      if (dropped > 0) keys.release(key, dropped)
    }
    return batch.trimmed()
  }
}

/** Whether the rows are sorted and consolidated as they are. */
const isSealed = (rows: UpdateBatch): boolean => {
  const { keys, length, numbers } = rows
  for (let row = 0; row < length; row++) {
    if (numbers[row] === 0) return false
    if (row > 0 && (keys[row - 1] - keys[row] || compareRecords(rows, row - 1, rows, row)) >= 0) return false
  }
  return true
}
