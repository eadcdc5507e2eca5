/** Updates in columns. Once it is in a trace, a batch is sorted by key and record, consolidated, and never changed. */
import type { Order } from "effect/Order"

/** Which columns the records of one Schema take. */
export interface Columns {
  /** How many hold numbers. */
  readonly width: number
  /** The order of each of the rest. */
  readonly orders: ReadonlyArray<Order<unknown>>
}

const none: ReadonlyArray<Array<unknown>> = []

export class Batch {
  length: number = 0
  declare readonly capacity: number
  declare readonly columns: Columns
  /** The id of each row's key. */
  declare readonly keys: Int32Array
  /** Each row's time, as a position in `times`. */
  declare readonly stamps: Int32Array
  declare readonly times: ReadonlyArray<unknown>
  /**
   * Column `c` starts at `c * capacity`. The first holds the differences, and the records' numbers follow. They take 32
   * bits each until one needs more.
   */
  declare numbers: Int32Array | Float64Array
  declare readonly others: ReadonlyArray<Array<unknown>>

  constructor(columns: Columns, capacity: number, times: ReadonlyArray<unknown>, wide: boolean = false) {
    this.capacity = capacity
    this.columns = columns
    this.keys = new Int32Array(capacity)
    this.stamps = new Int32Array(capacity)
    this.times = times
    this.numbers = wide
      ? new Float64Array((columns.width + 1) * capacity)
      : new Int32Array((columns.width + 1) * capacity)
    this.others = columns.orders.length === 0 ? none : columns.orders.map(() => [])
  }

  get wide(): boolean {
    return this.numbers instanceof Float64Array
  }

  /** `-0` is stored as `0`, which is the same record. */
  setNumber(column: number, row: number, value: number): void {
    if ((value | 0) !== value && !this.wide) this.numbers = new Float64Array(this.numbers)
    this.numbers[column * this.capacity + row] = value + 0
  }

  /** Adds the key and record of a row of another batch, which must not be wider. */
  append(from: Batch, row: number, stamp: number, diff: number): void {
    const at = this.length++
    this.setNumber(0, at, diff)
    const { capacity, numbers, others } = this
    this.keys[at] = from.keys[row]
    this.stamps[at] = stamp
    for (let c = this.columns.width; c > 0; c--) numbers[c * capacity + at] = from.numbers[c * from.capacity + row]
    for (let c = 0; c < others.length; c++) others[c][at] = from.others[c][row]
  }

  /** The first row whose key is this one or a greater. */
  seek(key: number): number {
    const { keys } = this
    let low = 0
    for (let high = this.length; low < high;) {
      const middle = (low + high) >>> 1
      if (keys[middle] < key) low = middle + 1
      else high = middle
    }
    return low
  }

  /** The same rows, with room for this many. */
  resized(capacity: number): Batch {
    const { columns, length } = this
    const copy = new Batch(columns, capacity, this.times, this.wide)
    if (length < 32) {
      for (let row = 0; row < length; row++) copy.append(this, row, this.stamps[row], this.numbers[row])
      return copy
    }
    copy.length = length
    copy.keys.set(this.keys.subarray(0, length))
    copy.stamps.set(this.stamps.subarray(0, length))
    for (let c = 0; c <= columns.width; c++) {
      copy.numbers.set(this.numbers.subarray(c * this.capacity, c * this.capacity + length), c * capacity)
    }
    this.others.forEach((column, c) => (copy.others as Array<Array<unknown>>)[c] = column)
    return copy
  }

  /** The same rows, of one time, each moved to its position. */
  scattered(positions: Int32Array): Batch {
    const { capacity, columns, keys, length, numbers, others } = this
    const copy = new Batch(columns, length, this.times, this.wide)
    copy.length = length
    for (let row = 0; row < length; row++) copy.keys[positions[row]] = keys[row]
    for (let c = 0; c <= columns.width; c++) {
      scatter(numbers.subarray(c * capacity, c * capacity + length), positions, copy.numbers.subarray(c * length))
    }
    others.forEach((column, c) => {
      const target = (copy.others as Array<Array<unknown>>)[c] = column.slice()
      for (let row = 0; row < length; row++) target[positions[row]] = column[row]
    })
    return copy
  }

  /** Gives back the room of rows that cancelled, if that is much. */
  trimmed(): Batch {
    return this.capacity - this.length > 16 + (this.length >> 2) ? this.resized(this.length) : this
  }
}

const scatter = (from: Batch["numbers"], positions: Int32Array, to: Batch["numbers"]): void => {
  for (let row = 0; row < from.length; row++) to[positions[row]] = from[row]
}

/** Some total order of two rows' records, which is zero exactly when they are equal. */
export const compareRecords = (a: Batch, i: number, b: Batch, j: number): number => {
  const { orders, width } = a.columns
  for (let c = 1; c <= width; c++) {
    const x = a.numbers[c * a.capacity + i]
    const y = b.numbers[c * b.capacity + j]
    if (x < y) return -1
    if (x > y) return 1
    if (x !== y && (x === x || y === y)) return x === x ? -1 : 1
  }
  for (let c = 0; c < orders.length; c++) {
    const x = a.others[c][i]
    const y = b.others[c][j]
    const order = x === y ? 0 : orders[c](x, y)
    if (order !== 0) return order
  }
  return 0
}
