/** Sorts the rows of a batch by key and record. */
import { compareRecords, type UpdateBatch } from "./updateBatch.ts"

/** Up to this many rows are sorted by insertion. */
const few = 16
const fewRows = new Int32Array(few)

/**
 * The same rows with those of each key together, unless they are few. Every key is below `limit`. Moving the rows a
 * column at a time keeps the rest of the sort within the cache.
 */
export const groupedByKey = (rows: UpdateBatch, limit: number): UpdateBatch =>
  rows.length <= few ? rows : rows.scattered(positionsByKey(rows, limit))

/** The rows of what `groupedByKey` gave, in order of key and record. The array lasts until the next call. */
export const sortedRows = (rows: UpdateBatch): Int32Array => {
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

const insertionSort = (rows: UpdateBatch, order: Int32Array, start: number, end: number): void => {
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
const positionsByKey = ({ keys, length }: UpdateBatch, limit: number): Int32Array => {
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
