/**
 * Exact sums of decimals and of spans, which are decimals of milliseconds. A group's sum is a safe integer at a scale, plus
 * a rest for what outgrows that. Results are normalised, so that their scale depends on their value alone.
 */
import * as BigDecimal from "effect/BigDecimal"
import * as Duration from "effect/Duration"
import * as Schema from "effect/Schema"
import { misfit, normalDecimal, normalDuration, refuse } from "../../value/index.ts"
import { unwrap } from "./absence.ts"
import { CellsWithRests } from "./cells.ts"
import type { Batch, Table } from "./types.ts"

/** Infinite spans are counted, so that they can be taken away again. */
const Rest = Schema.Struct({ sum: Schema.BigDecimal, positives: Schema.Number, negatives: Schema.Number })
type Rest = typeof Rest.Type

export const PartialScaledSum = Schema.Struct({
  units: Schema.Number,
  scale: Schema.Number,
  count: Schema.Number,
  rest: Schema.NullOr(Rest)
})
type PartialScaledSum = typeof PartialScaledSum.Type

const zero = BigDecimal.make(0n, 0)
const most = Number.MAX_SAFE_INTEGER
const powersOfTen = Array.from({ length: 16 }, (_, exponent) => Number(`1e${exponent}`))
const tenTo = (exponent: number): number => exponent < powersOfTen.length ? powersOfTen[exponent] : Infinity

export interface Summing {
  /** What is summed, for errors. */
  readonly name: string
  /** Whether numbers stand for values, as `Column.packed` describes. */
  readonly packed: boolean
  readonly mean: boolean
}

/** A group's cells are the integer, its scale, and how many values the group has. */
abstract class ScaledSumTable<B> extends CellsWithRests<Rest> implements Table<B | null, PartialScaledSum> {
  protected readonly options: Summing

  constructor(options: Summing) {
    super(3)
    this.options = options
  }

  abstract result(group: number): B | null
  protected abstract addPacked(group: number, packed: number, weight: number): void
  /** False if the value is not of the table's type. */
  protected abstract addObject(group: number, value: unknown, weight: number): boolean

  add(groups: Int32Array, batch: Batch, length: number): void {
    const values = batch[0]
    if (values instanceof Float64Array && this.options.packed) return this.addAllPacked(groups, values, length)
    for (let i = 0; i < length; i++) this.addValue(groups[i], values[i], 1)
  }

  addTo(group: number, batch: Batch, length: number): void {
    const values = batch[0]
    for (let i = 0; i < length; i++) this.addValue(group, values[i], 1)
  }

  addWeighted(groups: Int32Array, batch: Batch, weights: ArrayLike<number>, length: number): void {
    for (let i = 0; i < length; i++) this.addValue(groups[i], batch[0][i], weights[i])
  }

  merge(group: number, source: ScaledSumTable<B>, sourceGroup: number): void {
    this.mergePartial(group, source.partial(sourceGroup))
  }

  partial(group: number): PartialScaledSum {
    const { cells } = this
    const rest = this.restOf(group) ?? null
    const count = cells[3 * group + 2]
    // Values that were all taken away again leave the state of an empty group, whatever their scales were.
    const isEmpty = count === 0 && (rest === null || (rest.positives === 0 && rest.negatives === 0))
      && this.total(group).value === 0n
    return isEmpty
      ? { units: 0, scale: 0, count: 0, rest: null }
      : { units: cells[3 * group], scale: cells[3 * group + 1], count, rest }
  }

  mergePartial(group: number, { count, rest, scale, units }: PartialScaledSum): void {
    this.addUnits(group, units, scale, 1)
    this.cells[3 * group + 2] += count
    if (rest !== null) this.addRest(group, rest.sum, rest.positives, rest.negatives)
  }

  override isFlat(): boolean {
    return false
  }

  override get isAllFlat(): boolean {
    return false
  }

  /** Adds `units / 10^scale`, `weight` times. `units` must be an integer. */
  protected addUnits(group: number, units: number, scale: number, weight: number): void {
    const { cells } = this
    const at = 3 * group
    const own = cells[at] === 0 ? scale : cells[at + 1]
    // A product or a sum of integers is exact if what it gives is safe.
    const before = scale > own ? cells[at] * tenTo(scale - own) : cells[at]
    const added = scale < own ? units * weight * tenTo(own - scale) : units * weight
    if (Math.abs(before) <= most && Math.abs(added) <= most && Math.abs(before + added) <= most) {
      cells[at] = before + added
      cells[at + 1] = scale > own ? scale : own
      return
    }
    const both = BigDecimal.sum(this.safePart(group), BigDecimal.make(BigInt(units) * BigInt(weight), scale))
    cells[at] = 0
    this.addRest(group, both, 0, 0)
  }

  protected addBigUnits(group: number, units: bigint, scale: number, weight: number): void {
    const near = Number(units)
    if (Math.abs(near) <= most) this.addUnits(group, near, scale, weight)
    else this.addRest(group, BigDecimal.make(units * BigInt(weight), scale), 0, 0)
  }

  protected addRest(group: number, sum: BigDecimal.BigDecimal, positives: number, negatives: number): void {
    const rest = this.rests.get(group)
    this.rests.set(
      group,
      rest === undefined ? { sum, positives, negatives } : {
        sum: BigDecimal.sum(rest.sum, sum),
        positives: rest.positives + positives,
        negatives: rest.negatives + negatives
      }
    )
  }

  protected restOf(group: number): Rest | undefined {
    return this.rests.size === 0 ? undefined : this.rests.get(group)
  }

  /** The sum of the finite values, normalised. */
  protected total(group: number): BigDecimal.BigDecimal {
    const rest = this.restOf(group)
    if (rest !== undefined) return normalDecimal(BigDecimal.sum(rest.sum, this.safePart(group)))
    let units = this.cells[3 * group]
    let scale = this.cells[3 * group + 1]
    if (units === 0) return zero
    for (; units % 10 === 0; scale--) units /= 10
    return BigDecimal.make(BigInt(units), scale)
  }

  private safePart(group: number): BigDecimal.BigDecimal {
    return BigDecimal.make(BigInt(this.cells[3 * group]), this.cells[3 * group + 1])
  }

  private addAllPacked(groups: Int32Array, values: Float64Array, length: number): void {
    for (let i = 0; i < length; i++) {
      if (values[i] !== values[i]) continue
      this.addPacked(groups[i], values[i], 1)
      this.cells[3 * groups[i] + 2]++
    }
  }

  private addValue(group: number, value: unknown, weight: number): void {
    if (value === null || value === undefined) return
    if (typeof value === "number" && this.options.packed) {
      if (value !== value) return
      this.addPacked(group, value, weight)
    } else if (!this.addObject(group, value, weight)) {
      const inner = unwrap(value)
      if (inner === value) throw misfit(`${this.options.name} to fit its Schema`, value)
      return this.addValue(group, inner, weight)
    }
    this.cells[3 * group + 2] += weight
  }
}

/** A mean has the 100 digits that `BigDecimal.divide` gives, if it needs them. */
export class DecimalSumTable extends ScaledSumTable<BigDecimal.BigDecimal> {
  result(group: number): BigDecimal.BigDecimal | null {
    const count = this.cells[3 * group + 2]
    if (count === 0) return null
    const sum = this.total(group)
    return this.options.mean ? normalDecimal(BigDecimal.divideUnsafe(sum, BigDecimal.make(BigInt(count), 0))) : sum
  }

  protected addPacked(group: number, packed: number, weight: number): void {
    const units = Math.floor(packed / 32)
    this.addUnits(group, units, packed - 32 * units, weight)
  }

  protected addObject(group: number, value: unknown, weight: number): boolean {
    if (!BigDecimal.isBigDecimal(value)) return false
    this.addBigUnits(group, value.value, value.scale, weight)
    return true
  }
}

/** Nanoseconds are milliseconds at this scale. */
const nanosScale = 6

/** A mean is rounded to the nearest nanosecond, and a half away from zero. */
export class DurationSumTable extends ScaledSumTable<Duration.Duration> {
  result(group: number): Duration.Duration | null {
    const { cells, options: { mean, name } } = this
    const count = cells[3 * group + 2]
    if (count === 0) return null
    const rest = this.restOf(group)
    if (rest === undefined && cells[3 * group + 1] === 0 && !mean) return Duration.millis(cells[3 * group])
    if (rest !== undefined && (rest.positives !== 0 || rest.negatives !== 0)) {
      if (rest.negatives === 0) return Duration.infinity
      if (rest.positives === 0) return Duration.negativeInfinity
      throw refuse(`${name} has infinite durations of both signs, which have no sum`)
    }
    const nanos = BigDecimal.scale(this.total(group), nanosScale).value
    return normalDuration(Duration.nanos(mean ? roundedQuotient(nanos, BigInt(count)) : nanos))
  }

  protected addPacked(group: number, millis: number, weight: number): void {
    if (Number.isFinite(millis)) this.addUnits(group, millis, 0, weight)
    else this.addRest(group, zero, millis > 0 ? weight : 0, millis > 0 ? 0 : weight)
  }

  protected addObject(group: number, span: unknown, weight: number): boolean {
    if (!Duration.isDuration(span)) return false
    const { value } = span
    if (value._tag === "Nanos") this.addBigUnits(group, value.nanos, nanosScale, weight)
    else this.addPacked(group, value._tag === "Millis" ? value.millis : Duration.toMillis(span), weight)
    return true
  }
}

const roundedQuotient = (dividend: bigint, divisor: bigint): bigint =>
  (2n * dividend + (dividend < 0n === divisor < 0n ? divisor : -divisor)) / (2n * divisor)
