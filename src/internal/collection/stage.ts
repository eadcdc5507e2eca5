/** The updates of one time, gathered in any order and then sealed as a batch. */
import { Batch, compareRecords } from "./batch.ts"
import type { Keys } from "./keys.ts"
import type { Layout } from "./layout.ts"
import { checkDiff } from "./update.ts"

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
    rows.numbers[rows.length] = checkDiff(diff)
    rows.keys[rows.length++] = key
  }

  /** Leaves the stage empty. */
  seal(time: unknown): Batch {
    const { keys, rows } = this
    const { length } = rows
    const order = sortRows(rows, keys.index.limit)
    const batch = new Batch(this.layout, length, [time])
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
    rows.length = 0
    if (rows.capacity > keptCapacity) this.rows = new Batch(this.layout, 2, [])
    else for (const column of rows.others) column.length = 0
    return batch.trimmed()
  }
}

/** The rows in order of key and record. Every key is below `limit`. */
const sortRows = (rows: Batch, limit: number): Int32Array => {
  const { keys, length } = rows
  if (length <= few) {
    for (let i = 0; i < length; i++) fewRows[i] = i
    insertionSort(rows, fewRows, 0, length)
    return fewRows
  }
  const order = limit <= 16 * length ? countingSort(keys, length, limit) : packedSort(keys, length)
  for (let start = 0, end = 1; start < length; start = end++) {
    while (end < length && keys[order[end]] === keys[order[start]]) end++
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

const countingSort = (keys: Int32Array, length: number, limit: number): Int32Array => {
  const next = new Int32Array(limit + 1)
  for (let row = 0; row < length; row++) next[keys[row] + 1]++
  for (let key = 0; key < limit; key++) next[key + 1] += next[key]
  const order = new Int32Array(length)
  for (let row = 0; row < length; row++) order[next[keys[row]]++] = row
  return order
}

/** For a few rows among many keys. A key and a row fit one number, so the sort needs no comparator. */
const packedSort = (keys: Int32Array, length: number): Int32Array => {
  const packed = new Float64Array(length)
  for (let row = 0; row < length; row++) packed[row] = keys[row] * length + row
  packed.sort()
  const order = new Int32Array(length)
  for (let i = 0; i < length; i++) order[i] = packed[i] % length
  return order
}
