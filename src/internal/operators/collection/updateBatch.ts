/** Updates in columns. Once it is in a trace, a batch is sorted by key and record, consolidated, and never changed. */
import type { Order } from "effect/Order"
import type { HeldRows } from "../../state/index.ts"

/** Which columns the records of one Schema take. */
export interface Columns {
  /** How many hold numbers. */
  readonly width: number
  /** The order of each of the rest. */
  readonly orders: ReadonlyArray<Order<unknown>>
}

/** Some rows of a batch. It may be pointed at a copy of them. */
export interface RowSource {
  batch: UpdateBatch
  from: number
}

const none: ReadonlyArray<never> = []
const noStamps = new Int32Array(0)

export class UpdateBatch {
  length: number = 0
  /** Its place in the operator's state, once it is in a trace. */
  held: HeldRows | undefined = undefined
  /** Where that state reads its rows from. */
  source: RowSource | undefined = undefined
  declare readonly capacity: number
  declare readonly columns: Columns
  /** The id of each row's key. */
  declare readonly keys: Int32Array
  declare readonly times: ReadonlyArray<unknown>
  /** Whether its rows may have different times. Only then can a record have several rows. */
  declare readonly stamped: boolean
  /** If it is stamped, each row's time, as a position in `times`. */
  declare readonly stamps: Int32Array
  /**
   * Column `c` starts at `c * capacity`. The first holds the differences, and the records' numbers follow. They take 32
   * bits each until one needs more, which makes the batch wide.
   */
  declare numbers: Int32Array | Float64Array
  declare wide: boolean
  declare readonly others: ReadonlyArray<Array<unknown>>

  constructor(columns: Columns, capacity: number, times: ReadonlyArray<unknown>, stamped: boolean, wide: boolean) {
    this.capacity = capacity
    this.columns = columns
    this.keys = new Int32Array(capacity)
    this.times = times
    this.stamped = stamped
    this.stamps = stamped ? new Int32Array(capacity) : noStamps
    this.numbers = wide
      ? new Float64Array((columns.width + 1) * capacity)
      : new Int32Array((columns.width + 1) * capacity)
    this.wide = wide
    this.others = columns.orders.length === 0 ? none : columns.orders.map(() => [])
  }

  stampAt(row: number): number {
    return this.stamped ? this.stamps[row] : 0
  }

  timeAt(row: number): unknown {
    return this.times[this.stampAt(row)]
  }

  /** `-0` is stored as `0`, which is the same record. */
  setNumber(column: number, row: number, value: number): void {
    if ((value | 0) !== value) this.widen()
    this.numbers[column * this.capacity + row] = value + 0
  }

  widen(): void {
    if (!this.wide) this.numbers = new Float64Array(this.numbers)
    this.wide = true
  }

  /** Adds the key and record of a row of another batch, which must not be wider. */
  append(from: UpdateBatch, row: number, stamp: number, diff: number): void {
    const at = this.length++
    this.setNumber(0, at, diff)
    const { capacity, numbers, others } = this
    this.keys[at] = from.keys[row]
    if (this.stamped) this.stamps[at] = stamp
    for (let c = this.columns.width; c > 0; c--) numbers[c * capacity + at] = from.numbers[c * from.capacity + row]
    for (let c = 0; c < others.length; c++) others[c][at] = from.others[c][row]
  }

  /** An empty batch for rows such as this one's. */
  blank(capacity: number): UpdateBatch {
    return new UpdateBatch(this.columns, capacity, this.times, this.stamped, this.wide)
  }

  /** This batch if it has room for so many more rows, and otherwise a copy that has. */
  withRoom(rows: number): UpdateBatch {
    const needed = this.length + rows
    return needed <= this.capacity ? this : this.resized(Math.max(needed, 2 * this.capacity))
  }

  /** Gives back the room of rows that cancelled, if that is much. */
  trimmed(): UpdateBatch {
    return this.capacity - this.length > 16 + (this.length >> 2) ? this.resized(this.length) : this
  }

  /** The same rows, each moved to its position. */
  scattered(positions: Int32Array): UpdateBatch {
    const { capacity, columns, length, numbers, others } = this
    const copy = this.blank(length)
    copy.length = length
    scatter(this.keys, positions, copy.keys)
    if (this.stamped) scatter(this.stamps, positions, copy.stamps)
    for (let c = 0; c <= columns.width; c++) {
      scatter(numbers.subarray(c * capacity), positions, copy.numbers.subarray(c * length))
    }
    others.forEach((column, c) => {
      const target = (copy.others as Array<Array<unknown>>)[c] = column.slice()
      for (let row = 0; row < length; row++) target[positions[row]] = column[row]
    })
    return copy
  }

  private resized(capacity: number): UpdateBatch {
    const { columns, length } = this
    const copy = this.blank(capacity)
    if (length < 32) {
      for (let row = 0; row < length; row++) copy.append(this, row, this.stampAt(row), this.numbers[row])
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
}

const scatter = (from: UpdateBatch["numbers"], positions: Int32Array, to: UpdateBatch["numbers"]): void => {
  for (let row = 0; row < positions.length; row++) to[positions[row]] = from[row]
}

/** Some total order of two rows' records, which is zero exactly when they are equal. */
export const compareRecords = (a: UpdateBatch, i: number, b: UpdateBatch, j: number): number => {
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
