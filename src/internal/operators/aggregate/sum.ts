/**
 * Sums without rounding. A group's true sum is always `high + low + rest`: `low` collects what rounding loses from
 * `high`, and the rest, which most groups never need, what rounding loses from `low`. Only the result is rounded, once,
 * so it cannot depend on the order of the additions.
 */
import * as BigDecimal from "effect/BigDecimal"
import * as Duration from "effect/Duration"
import * as Schema from "effect/Schema"
import { misfit, refuse } from "../../value/index.ts"
import { unwrap } from "./absence.ts"
import { CellsWithRests } from "./cells.ts"
import { Rest, roundingError, SavedRest } from "./exact.ts"
import { schemaAdvice } from "./operand.ts"
import type { Batch, Table } from "./types.ts"

export const PartialSum = Schema.Struct({
  high: Schema.Number,
  low: Schema.Number,
  count: Schema.Number,
  rest: Schema.NullOr(SavedRest)
})
type PartialSum = typeof PartialSum.Type

type Total = number | bigint | null

/** A run takes values up to 2^4 times its first, and its sums need 11 bits more than its values. */
const headroomBits = 4
const longestRun = 2048
const mostRuns = 16

const notAddable = (value: unknown): Error => {
  const type = BigDecimal.isBigDecimal(value) ? "BigDecimal" : Duration.isDuration(value) ? "Duration" : undefined
  if (type === undefined) return misfit("a number or a bigint to add up", value)
  return refuse(`a ${type} adds up only with a Schema: ${schemaAdvice(type)}`)
}

/** A group's cells are `high`, `low` and how many values it has. */
export class SumTable extends CellsWithRests<Rest> implements Table<Total, PartialSum> {
  /** The values are integers that may be absent, for which `NaN` then stands. */
  declare private readonly packed: boolean

  constructor(packed: boolean) {
    super(3)
    this.packed = packed
  }

  add(groups: Int32Array, batch: Batch, length: number): void {
    const values = batch[0]
    if (values instanceof Float64Array) return this.addFloats(groups, values, length)
    for (let i = 0; i < length; i++) this.addValue(groups[i], values[i], 1)
  }

  addTo(group: number, batch: Batch, length: number): void {
    const values = batch[0]
    if (values instanceof Float64Array && !this.packed) return this.addFloatsTo(group, values, length)
    for (let i = 0; i < length; i++) this.addValue(group, values[i], 1)
  }

  addWeighted(groups: Int32Array, batch: Batch, weights: ArrayLike<number>, length: number): void {
    for (let i = 0; i < length; i++) this.addValue(groups[i], batch[0][i], weights[i])
  }

  merge(group: number, source: SumTable, sourceGroup: number): void {
    const { cells } = source
    const at = 3 * sourceGroup
    if (cells[at + 2] === 0 || !source.isFlat(sourceGroup)) return this.mergePartial(group, source.partial(sourceGroup))
    // The source may be this very group.
    const low = cells[at + 1]
    this.addFloat(group, cells[at])
    if (low !== 0) this.addFloat(group, low)
    this.cells[3 * group + 2] += cells[at + 2]
  }

  partial(group: number): PartialSum {
    const { cells } = this
    // Values that were all taken away again leave the state of an empty group, however their parts were spread.
    if (cells[3 * group + 2] === 0 && this.isZero(group)) return { high: 0, low: 0, count: 0, rest: null }
    const rest = this.restIfAny(group)?.save() ?? null
    return { high: cells[3 * group], low: cells[3 * group + 1], count: cells[3 * group + 2], rest }
  }

  mergePartial(group: number, { count, high, low, rest }: PartialSum): void {
    this.addFloat(group, high)
    if (low !== 0) this.addFloat(group, low)
    this.cells[3 * group + 2] += count
    if (rest !== null) this.rest(group).merge(rest)
  }

  result(group: number): Total {
    const { cells } = this
    const count = cells[3 * group + 2]
    if (count === 0) return null
    const rest = this.restIfAny(group)
    if (rest === undefined) return cells[3 * group] + cells[3 * group + 1]
    if (rest.bigints === 0) return rest.round(cells[3 * group], cells[3 * group + 1])
    if (rest.bigints !== count) throw refuse("a sum cannot mix numbers and bigints")
    return rest.integer
  }

  private addFloats(groups: Int32Array, values: Float64Array, length: number): void {
    const { cells, packed } = this
    this.preload(groups, length)
    for (let i = 0; i < length; i++) {
      if (packed && values[i] !== values[i]) continue
      this.addFloat(groups[i], values[i])
      cells[3 * groups[i] + 2]++
    }
  }

  /**
   * Sums runs in registers. Each value is cut in two at a bit that is fixed for its run (Rump's extraction), so that the
   * upper parts add up exactly, and so do the lower ones. A value that is too large or too fine starts another run.
   */
  private addFloatsTo(group: number, values: Float64Array, length: number): void {
    let i = 0
    for (let runs = 0; runs < mostRuns && i < length; runs++) {
      const limit = 2 ** (Math.ceil(Math.log2(Math.abs(values[i]) || 1)) + headroomBits)
      if (!(limit > 1e-250 && limit < 1e250)) break
      const coarse = 1.5 * 4 * longestRun * limit
      const fine = coarse * 4 * longestRun * Number.EPSILON
      let high = 0
      let low = 0
      for (const end = Math.min(length, i + longestRun); i < end; i++) {
        const value = values[i]
        const upper = coarse + value - coarse
        const lower = value - upper
        if (!(Math.abs(value) <= limit) || fine + lower - fine !== lower) break
        high += upper
        low += lower
      }
      this.addFloat(group, high)
      this.addFloat(group, low)
    }
    for (; i < length; i++) this.addFloat(group, values[i])
    this.cells[3 * group + 2] += length
  }

  private addValue(group: number, value: unknown, weight: number): void {
    if (typeof value === "number") {
      if (this.packed && value !== value) return
      const product = value * weight
      const isExact = weight === 1 || weight === -1 || (Number.isInteger(value) && Number.isSafeInteger(product))
      if (isExact && Number.isFinite(value)) this.addFloat(group, product)
      else this.rest(group).add(value, weight)
    } else if (typeof value === "bigint") this.rest(group).add(value, weight)
    else {
      const inner = unwrap(value)
      if (inner === null || inner === undefined) return
      if (inner === value) throw notAddable(value)
      return this.addValue(group, inner, weight)
    }
    this.cells[3 * group + 2] += weight
  }

  private addFloat(group: number, value: number): void {
    const { cells } = this
    const at = 3 * group
    const high = cells[at] + value
    const error = roundingError(cells[at], value, high)
    if (error !== 0) {
      const low = cells[at + 1] + error
      const lost = roundingError(cells[at + 1], error, low)
      if (lost !== lost) return this.rest(group).add(value, 1)
      if (lost !== 0) this.rest(group).addError(lost)
      cells[at + 1] = low
    }
    cells[at] = high
  }

  private isZero(group: number): boolean {
    const [high, low] = [this.cells[3 * group], this.cells[3 * group + 1]]
    const rest = this.restIfAny(group)
    return rest === undefined
      ? high + low === 0
      : rest.bigints === 0 && rest.integer === 0n && rest.round(high, low) === 0
  }

  private restIfAny(group: number): Rest | undefined {
    return this.rests.size === 0 ? undefined : this.rests.get(group)
  }

  private rest(group: number): Rest {
    let rest = this.rests.get(group)
    if (rest === undefined) this.rests.set(group, rest = new Rest())
    return rest
  }
}

/** A sum of integers may pass 53 bits on the way, but a result that does would be rounded. */
export class IntegerSumTable extends SumTable {
  private readonly name: string

  constructor(name: string, packed: boolean) {
    super(packed)
    this.name = name
  }

  override result(group: number): Total {
    const sum = super.result(group)
    if (typeof sum !== "number" || Math.abs(sum) <= Number.MAX_SAFE_INTEGER) return sum
    throw refuse(`the sum of ${this.name} is about ${sum}, past the 53 bits of an Int; make it a BigInt`)
  }
}

export class MeanTable extends SumTable {
  override result(group: number): number | null {
    const sum = super.result(group)
    return sum === null ? null : Number(sum) / this.cells[3 * group + 2]
  }
}
