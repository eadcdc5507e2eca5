/** The updates of one time, gathered in any order and then sealed as a batch. */
import { Batch, compareRecords } from "./batch.ts"
import type { Keys } from "./keys.ts"
import type { Layout } from "./layout.ts"
import { type AnyUpdate, checkDiff } from "./update.ts"

/** Up to this many rows are sorted by insertion. */
const few = 16
const fewRows = new Int32Array(few)
/** A stage keeps this much room between uses. */
const keptCapacity = 1024

export class Stage {
  declare rows: Batch
  declare private readonly layout: Layout
  declare private readonly keys: Keys

  constructor(layout: Layout, keys: Keys) {
    this.rows = new Batch(layout, 2, [])
    this.layout = layout
    this.keys = keys
  }

  /** Takes over a reference to the key. */
  add(key: number, record: unknown, diff: number): void {
    if (this.rows.length === this.rows.capacity) this.rows = this.rows.resized(2 * this.rows.capacity)
    const { rows } = this
    this.layout.write(rows, rows.length, record)
    rows.setNumber(0, rows.length, checkDiff(diff))
    rows.keys[rows.length++] = key
  }

  /** Numbers all the keys first, so that their cache misses overlap. */
  addAll(keys: ReadonlyArray<unknown>, updates: ReadonlyArray<AnyUpdate>): void {
    const start = this.rows.length
    const end = start + updates.length
    if (end > this.rows.capacity) this.rows = this.rows.resized(Math.max(end, 2 * this.rows.capacity))
    const { layout: { write }, rows } = this
    this.keys.acquireAll(keys, updates.length, rows.keys, start)
    for (let i = 0; i < updates.length; i++) {
      write(rows, start + i, updates[i][0])
      rows.setNumber(0, start + i, checkDiff(updates[i][1]))
    }
    rows.length = end
  }

  /** Leaves the stage empty. */
  seal(time: unknown): Batch {
    const { keys } = this
    const { length } = this.rows
    // Moving the rows first, a column at a time, keeps all that follows within the cache.
    const rows = length <= few ? this.rows : this.rows.scattered(positionsByKey(this.rows, keys.index.limit))
    const order = sortRows(rows)
    const batch = new Batch(this.layout, length, [time], rows.wide)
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
    this.rows.length = 0
    if (this.rows.capacity > keptCapacity) this.rows = new Batch(this.layout, 2, [])
    else for (const column of this.rows.others) column.length = 0
    return batch.trimmed()
  }
}

/** The rows in order of key and record. Unless they are few, they are in order of key already. */
const sortRows = (rows: Batch): Int32Array => {
  const { keys, length } = rows
  const order = length <= few ? fewRows : new Int32Array(length)
  for (let i = 0; i < length; i++) order[i] = i
  for (let start = 0, end = 1; start < length; start = end++) {
    while (end < length && (length <= few || keys[end] === keys[start])) end++
    if (end - start <= 2 * few) insertionSort(rows, order, start, end)
    else order.subarray(start, end).sort((a, b) => compareRecords(rows, a, rows, b))
  }
  return order
}

const insertionSort = (rows: Batch, order: Int32Array, start: number, end: number): void => {
  const { keys } = rows
  for (let i = start + 1; i < end; i++) {
    const row = order[i]
    let at = i
    for (; at > start; at--) {
      const other = order[at - 1]
      if ((keys[other] - keys[row] || compareRecords(rows, other, rows, row)) <= 0) break
      order[at] = other
    }
    order[at] = row
  }
}

/** Where each row goes in a stable sort by key. Every key is below `limit`. */
const positionsByKey = ({ keys, length }: Batch, limit: number): Int32Array => {
  const positions = new Int32Array(length)
  if (limit <= 16 * length) {
    const next = new Int32Array(limit + 1)
    for (let row = 0; row < length; row++) next[keys[row] + 1]++
    for (let key = 0; key < limit; key++) next[key + 1] += next[key]
    for (let row = 0; row < length; row++) positions[row] = next[keys[row]]++
    return positions
  }
  // Few rows among many keys: a key and a row fit one number, so the sort needs no comparator.
  const packed = new Float64Array(length)
  for (let row = 0; row < length; row++) packed[row] = keys[row] * length + row
  packed.sort()
  for (let i = 0; i < length; i++) positions[packed[i] % length] = i
  return positions
}
