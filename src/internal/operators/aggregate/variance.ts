/**
 * Variances without rounding. A group keeps the exact sum of its values and that of their squares, so their difference
 * loses nothing however far the values are from zero, and no order can matter. Only the result is rounded.
 *
 * Each sum is a few floats, of which each collects what rounding loses from the one before. What the last loses, and any
 * value whose square two floats cannot hold, goes to a rest in bigints, which most groups never need.
 */
import * as Schema from "effect/Schema"
import { refuse } from "../../value/index.ts"
import { CellsWithRests } from "./cells.ts"
import { roundingError } from "./exact.ts"
import { durationOfNanos, type Measure } from "./measure.ts"
import {
  addMoments,
  loadMoments,
  type Moments,
  momentsOf,
  noMoments,
  partOfSquares,
  partOfSum,
  SavedMoments,
  saveMoments,
  spreadOf
} from "./moments.ts"
import type { AnyPlan } from "./plans.ts"
import type { Batch, Table } from "./types.ts"

/** A group's cells: how many values it has, how many of those are not finite, three floats of the sum, four of squares. */
const [COUNT, NOT_FINITE, SUM, SQUARES, WIDTH] = [0, 1, 2, 5, 9]

const PartialVariance = Schema.Struct({ cells: Schema.Array(Schema.Number), rest: Schema.NullOr(SavedMoments) })
type PartialVariance = typeof PartialVariance.Type

/** Multiplying by 2^27 + 1 cuts a float into halves whose products are exact (Dekker). */
const splitter = 134_217_729

export interface Spread {
  /** Gives the standard deviation. */
  readonly root: boolean
  readonly population: boolean
}

class VarianceTable extends CellsWithRests<Moments> implements Table<unknown, PartialVariance> {
  private readonly measure: Measure
  private readonly spread: Spread

  constructor(measure: Measure, spread: Spread) {
    super(WIDTH)
    this.measure = measure
    this.spread = spread
  }

  add(groups: Int32Array, batch: Batch, length: number): void {
    const values = batch[0]
    if (values instanceof Float64Array && this.measure.kind === "number") {
      for (let i = 0; i < length; i++) this.addNumber(groups[i], values[i], 1)
    } else for (let i = 0; i < length; i++) this.addValue(groups[i], values[i], 1)
  }

  addTo(group: number, batch: Batch, length: number): void {
    const values = batch[0]
    if (values instanceof Float64Array && this.measure.kind === "number") {
      for (let i = 0; i < length; i++) this.addNumber(group, values[i], 1)
    } else for (let i = 0; i < length; i++) this.addValue(group, values[i], 1)
  }

  addWeighted(groups: Int32Array, batch: Batch, weights: ArrayLike<number>, length: number): void {
    for (let i = 0; i < length; i++) this.addValue(groups[i], batch[0][i], weights[i])
  }

  merge(group: number, source: VarianceTable, sourceGroup: number): void {
    this.addCells(group, source.cells, WIDTH * sourceGroup)
    if (!source.isFlat(sourceGroup)) this.addRest(group, source.rests.get(sourceGroup)!)
  }

  partial(group: number): PartialVariance {
    const cells = Array.from(this.cells.subarray(WIDTH * group, WIDTH * (group + 1)))
    if (cells[COUNT] === 0 && cells[NOT_FINITE] === 0) {
      // Values that were all taken away again leave the state of an empty group, however their parts were spread.
      const { squares, sum } = this.moments(group)
      if (sum === 0n && squares === 0n) return { cells: [], rest: null }
    }
    return { cells, rest: this.isFlat(group) ? null : saveMoments(this.rests.get(group)!) }
  }

  mergePartial(group: number, { cells, rest }: PartialVariance): void {
    if (cells.length > 0) this.addCells(group, cells, 0)
    if (rest !== null) this.addRest(group, loadMoments(rest))
  }

  result(group: number): unknown {
    const { cells, measure: { kind, name }, spread: { population, root } } = this
    const count = cells[WIDTH * group + COUNT]
    const divisor = population ? count : count - 1
    if (divisor <= 0) return null
    const spread = cells[WIDTH * group + NOT_FINITE] !== 0
      ? NaN
      : this.ofSmallIntegers(group, count, divisor) ?? spreadOf(this.moments(group), count, divisor, root)
    if (kind !== "duration") return spread
    if (spread === spread) return durationOfNanos(spread)
    throw refuse(`${name} has no standard deviation: a duration is infinite, or was removed without being added`)
  }

  override bytesAt(group?: number): number {
    return super.bytesAt() + (group === undefined || this.isFlat(group) ? 0 : 160)
  }

  private addValue(group: number, value: unknown, weight: number): void {
    const amount = this.measure.read(value)
    if (amount === undefined) return
    if (typeof amount === "number") return this.addNumber(group, amount, weight)
    if (typeof amount === "bigint" && Number.isSafeInteger(Number(amount))) {
      return this.addNumber(group, Number(amount), weight)
    }
    this.cells[WIDTH * group + COUNT] += weight
    this.addRest(group, momentsOf(amount, weight))
  }

  private addNumber(group: number, value: number, weight: number): void {
    const size = Math.abs(value)
    this.cells[WIDTH * group + COUNT] += weight
    if (size > 1e-120 && size < 1e120 && (weight === 1 || weight === -1)) {
      const square = size * size
      const scaled = splitter * size
      const upper = scaled - (scaled - size)
      const lower = size - upper
      this.carry(group, SUM, SQUARES, weight * value)
      this.carry(group, SQUARES, WIDTH, weight * square)
      this.carry(group, SQUARES + 1, WIDTH, weight * (upper * upper - square + 2 * upper * lower + lower * lower))
    } else if (!(size < Infinity)) this.cells[WIDTH * group + NOT_FINITE] += weight
    else if (size !== 0) this.addRest(group, momentsOf(value, weight))
  }

  /** Adds a float to the sum whose cells end before `end`. */
  private carry(group: number, from: number, end: number, value: number): void {
    const { cells } = this
    let carried = value
    for (let at = WIDTH * group + from; carried !== 0; at++) {
      if (at === WIDTH * group + end) return this.addRest(group, (end === WIDTH ? partOfSquares : partOfSum)(carried))
      const sum = cells[at] + carried
      carried = roundingError(cells[at], carried, sum)
      cells[at] = sum
    }
  }

  private addCells(group: number, others: ArrayLike<number>, from: number): void {
    for (let i = 0; i < SUM; i++) this.cells[WIDTH * group + i] += others[from + i]
    for (let i = SUM; i < WIDTH; i++) this.carry(group, i, i < SQUARES ? SQUARES : WIDTH, others[from + i])
  }

  private addRest(group: number, moments: Moments): void {
    this.rests.set(group, addMoments(this.rests.get(group) ?? noMoments, moments))
  }

  private moments(group: number): Moments {
    let moments = this.rests.get(group) ?? noMoments
    for (let i = SUM; i < WIDTH; i++) {
      const part = this.cells[WIDTH * group + i]
      if (part !== 0) moments = addMoments(moments, i < SQUARES ? partOfSum(part) : partOfSquares(part))
    }
    return moments
  }

  /** What `spreadOf` gives, where every step but the division is exact in floats. */
  private ofSmallIntegers(group: number, count: number, divisor: number): number | undefined {
    const { cells } = this
    const at = WIDTH * group
    for (let i = SUM + 1; i < WIDTH; i++) if (i !== SQUARES && cells[at + i] !== 0) return undefined
    const [sum, squares] = [cells[at + SUM], cells[at + SQUARES]]
    const isExact = this.isFlat(group) && Number.isInteger(sum) && Number.isInteger(squares)
      && Math.max(count * squares, count * divisor) <= Number.MAX_SAFE_INTEGER && sum * sum <= count * squares
    if (!isExact) return undefined
    const variance = (count * squares - sum * sum) / (count * divisor)
    return this.spread.root ? Math.sqrt(variance) : variance
  }
}

export const variance = (measure: Measure, spread: Spread): AnyPlan => {
  const isDuration = measure.kind === "duration"
  if (isDuration && !spread.root) {
    throw refuse(`the variance of ${measure.name} would be a duration squared; take its stddev, or give a number`)
  }
  return {
    columns: [measure.column],
    schema: Schema.NullOr(isDuration ? Schema.Duration : Schema.Number),
    partial: PartialVariance,
    invertible: true,
    table: () => new VarianceTable(measure, spread)
  }
}
