/** Selections from records, column by column: how operators get keys and values out of any container. */
import * as DateTime from "effect/DateTime"
import * as Option from "effect/Option"
import type { Key } from "../../Key.ts"
import { misfit, within } from "../value/index.ts"
import { type Allocator, Lease, type Leased, releaseLeased, retainLeased } from "./allocator.ts"
import { arrayOfLength, mapSteadily, youngArray } from "./arrays.ts"
import { Batcher } from "./batcher.ts"
import type { Kind, Options } from "./options.ts"
import { handOver, resize } from "./tableWriter.ts"

/** One thing to take from each record. A list of fields gives an object of those fields. */
export interface Selector {
  readonly select: Key<never>
  /**
   * Gather it in a `Float64Array`. Anything but a number is then a `ValueError`, or with `"usually"` makes that batch's
   * column a plain array.
   */
  readonly numeric?: boolean | "usually" | undefined
  /**
   * With `numeric: true`, a `Date` or a `DateTime` is its epoch milliseconds, and anything else but a number is `NaN`.
   *
   * @internal
   */
  readonly instant?: boolean | undefined
  /**
   * Allows a field of decimals, of durations or of optional integers to come as a `Float64Array`, in a batch where all
   * of them fit: a `BigDecimal` as `unscaled * 32 + scale`, a `Duration` as its whole milliseconds, an `Int` as itself,
   * and an absent one as `NaN`.
   *
   * @internal
   */
  readonly packed?: boolean | undefined
  /**
   * Allows a field of strings or of literals to come in the batch's `coded`, in place of its column.
   *
   * @internal
   */
  readonly coded?: boolean | undefined
}

/** A batch of selections, with one column of `length` values for each selector. */
export interface Vectors {
  readonly length: number
  readonly columns: ReadonlyArray<Float64Array | ReadonlyArray<unknown>>
  /**
   * By selector, the codes that stand in for a column, which is then empty. Batches often share one dictionary, which
   * may grow. Its entries never change, but may repeat.
   *
   * @internal
   */
  readonly coded?: CodedColumns | undefined
}

type CodedColumns = ReadonlyArray<Coded<unknown> | undefined>

/** Row `i` holds `dictionary[codes[i]]`. Entries may repeat or go unused. */
export interface Coded<out A> {
  readonly codes: Uint32Array
  readonly dictionary: ReadonlyArray<A>
}

/** The epoch milliseconds of a number, a `Date` or a `DateTime`, also in an `Option`, and `NaN` for anything else. */
export const millisOf = (value: unknown): number =>
  typeof value === "number"
    ? value
    : value instanceof Date
    ? value.getTime()
    : DateTime.isDateTime(value)
    ? value.epochMilliseconds
    : Option.isOption(value) && Option.isSome(value)
    ? millisOf(value.value)
    : NaN

export class LeasedVectors implements Vectors, Leased {
  declare readonly length: number
  declare readonly columns: Vectors["columns"]
  declare readonly coded: CodedColumns | undefined
  declare readonly lease: Lease

  constructor(length: number, columns: Vectors["columns"], coded: CodedColumns | undefined, lease: Lease) {
    this.length = length
    this.columns = columns
    this.coded = coded
    this.lease = lease
  }
}

/** How many batches' worth of one batch of columns the built-in operators take at once, which saves messages. */
export const longVectors = 4

/** The container of the tuples that these selectors give. It stays on its worker. */
export const vectors =
  (
    selectors: ReadonlyArray<Selector>,
    batchesAtOnce: number = 1
  ): Kind<ReadonlyArray<unknown>, Vectors> =>
  (_, options) => ({
    name: "vectors",
    count,
    read: (batch) => Array.from({ length: count(batch) }, (_, row) => batch.columns.map((column, at) => {
      const coded = batch.coded?.[at]
      return coded === undefined ? column[row] : coded.dictionary[coded.codes[row]]
    })),
    builder: () => new VectorsBuilder(selectors, options, batchesAtOnce),
    retain,
    release
  })

const count = (batch: Vectors): number => {
  if (batch instanceof LeasedVectors) batch.lease.assertHeld()
  return batch.length
}
const retain = (batch: Vectors): void => retainLeased(batch as LeasedVectors)
const release = (batch: Vectors): void => releaseLeased(batch as LeasedVectors)

export const failNotNumeric = ({ select }: Selector, value: unknown): never => {
  throw typeof select === "string" ? within(misfit("a number", value), select) : misfit("a number", value)
}

const noNumbers: Float64Array = new Float64Array(0)

export class VectorsBuilder extends Batcher<ReadonlyArray<unknown>, Vectors> {
  rows: number = 0
  readonly selectors: ReadonlyArray<Selector>
  /** The most rows that a long batch of columns may add up to before the open container is closed. */
  readonly longest: number
  slots: Array<Float64Array | Array<unknown>>
  /** What is not a number in the columns that usually are. */
  private strays: Array<readonly [column: number, row: number, value: unknown]> = []
  private capacity: number = 0
  readonly allocator: Allocator

  constructor(selectors: ReadonlyArray<Selector>, options: Options, batchesAtOnce: number) {
    super(options.batchSize)
    // A budget is set by the batch size, and may have no room for longer vectors.
    this.longest = (options.allocator.policy.budget < Infinity ? 1 : batchesAtOnce) * options.batchSize
    this.selectors = selectors
    this.allocator = options.allocator
    this.slots = this.emptySlots()
  }

  get length(): number {
    return this.rows
  }

  reserve(rows: number): void {
    if (rows <= this.capacity) return
    let capacity = this.batchSize
    for (let at = 0; at < this.slots.length; at++) {
      const slot = this.slots[at]
      if (!Array.isArray(slot)) capacity = (this.slots[at] = resize(slot, this.rows, rows, this.allocator)).length
      else if (this.rows === 0) this.slots[at] = arrayOfLength(rows)
    }
    this.capacity = capacity
  }

  push(tuple: ReadonlyArray<unknown>): void {
    this.reserve(this.rows + 1)
    for (let at = 0; at < this.selectors.length; at++) {
      if (this.selectors[at].numeric === true && typeof tuple[at] !== "number") {
        failNotNumeric(this.selectors[at], tuple[at])
      }
    }
    for (let at = 0; at < this.selectors.length; at++) {
      if (this.selectors[at].numeric === "usually" && typeof tuple[at] !== "number") {
        this.stray(at, this.rows, tuple[at])
      } else this.slots[at][this.rows] = tuple[at]
    }
    this.rows++
    this.settle()
  }

  /** Adds a whole batch, after all that has been pushed. */
  pushBatch(make: () => Vectors): void {
    this.append(make)
  }

  stray(column: number, row: number, value: unknown): void {
    this.strays.push([column, row, value])
  }

  protected seal(): Vectors {
    const { rows, slots } = this
    const lease = new Lease(this.allocator)
    const columns = mapSteadily(slots, (slot) => {
      if (Array.isArray(slot)) {
        slot.length = rows
        return slot
      }
      const buffer = handOver(slot, rows, lease)
      return buffer.length === rows ? buffer : buffer.subarray(0, rows)
    })
    for (const [at, row, value] of this.strays) {
      if (!Array.isArray(columns[at])) columns[at] = Array.from(columns[at])
      columns[at][row] = value
    }
    this.reset()
    return new LeasedVectors(rows, columns, undefined, lease)
  }

  protected discardOpen(): void {
    for (const slot of this.slots) if (!Array.isArray(slot) && slot.length > 0) this.allocator.free(slot)
    this.reset()
  }

  protected discard(batch: Vectors): void {
    release(batch)
  }

  private reset(): void {
    this.slots = this.emptySlots()
    this.rows = this.capacity = 0
    if (this.strays.length > 0) this.strays = []
  }

  private emptySlots(): Array<Float64Array | Array<unknown>> {
    return mapSteadily(this.selectors, (selector) => selector.numeric ? noNumbers : youngArray())
  }
}
