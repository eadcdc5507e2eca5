/** Exact arithmetic on floats, for the part of a sum that two floats cannot hold. */
import * as Schema from "effect/Schema"

/** What rounding lost from `sum = a + b`. It is exact (Knuth's two-sum), or `NaN` if anything overflowed. */
export const roundingError = (a: number, b: number, sum: number): number => {
  const fromB = sum - a
  return (a - (sum - fromB)) + (b - fromB)
}

const bits = new DataView(new ArrayBuffer(8))

/** A finite float as a count of the least positive one, 2^-1074. */
const toUnits = (value: number): bigint => {
  bits.setFloat64(0, Math.abs(value))
  const word = bits.getBigUint64(0)
  const exponent = word >> 52n
  const units = exponent === 0n ? word : (BigInt.asUintN(52, word) | 1n << 52n) << exponent - 1n
  return value < 0 ? -units : units
}

/** The nearest float, ties to even. */
const fromUnits = (units: bigint): number => {
  if (units < 0n) return -fromUnits(-units)
  const dropped = BigInt(Math.max(0, units.toString(2).length - 53))
  let mantissa = units >> dropped
  const twiceRest = units - (mantissa << dropped) << 1n
  if (twiceRest > 1n << dropped || (twiceRest === 1n << dropped && (mantissa & 1n) === 1n)) mantissa++
  // The mantissa's leading bit, and any carry out of it, add to the exponent.
  const word = (dropped << 52n) + mantissa
  if (word >= 0x7ffn << 52n) return Infinity
  bits.setBigUint64(0, word)
  return bits.getFloat64(0)
}

/** The bigints are text, because they outgrow any column of integers. */
export const SavedRest = Schema.Struct({
  units: Schema.String,
  integer: Schema.String,
  bigints: Schema.Number,
  nans: Schema.Number,
  positives: Schema.Number,
  negatives: Schema.Number
})

/** The rest of a sum. Infinities and `NaN`s are counted, so that they can be taken away again. */
export class Rest {
  /** Floats that do not overlap, smallest first (Shewchuk's expansion). */
  private readonly parts: Array<number> = []
  private units: bigint = 0n
  private nans: number = 0
  private positives: number = 0
  private negatives: number = 0
  /** The sum of the bigints, and how many they are. */
  integer: bigint = 0n
  bigints: number = 0

  /** Adds a rounding error, which is far too small to overflow. */
  addError(error: number): void {
    const { parts } = this
    let carried = error
    let kept = 0
    for (let i = 0; i < parts.length; i++) {
      const sum = carried + parts[i]
      const lost = roundingError(carried, parts[i], sum)
      if (lost !== 0) parts[kept++] = lost
      carried = sum
    }
    parts[kept++] = carried
    while (parts.length > kept) parts.pop()
  }

  add(value: number | bigint, weight: number): void {
    if (typeof value === "bigint") {
      this.integer += weight === 1 ? value : value * BigInt(weight)
      this.bigints += weight
    } else if (value === Infinity) this.positives += weight
    else if (value === -Infinity) this.negatives += weight
    else if (value !== value) this.nans += weight
    else this.units += toUnits(value) * BigInt(weight)
  }

  save(): typeof SavedRest.Type {
    const { bigints, nans, negatives, positives } = this
    return { units: String(this.finite()), integer: String(this.integer), bigints, nans, positives, negatives }
  }

  merge(saved: typeof SavedRest.Type): void {
    this.units += BigInt(saved.units)
    this.integer += BigInt(saved.integer)
    this.bigints += saved.bigints
    this.nans += saved.nans
    this.positives += saved.positives
    this.negatives += saved.negatives
  }

  /** The float nearest to this plus `high` plus `low`. */
  round(high: number, low: number): number {
    if (this.nans !== 0 || (this.positives !== 0 && this.negatives !== 0)) return NaN
    if (this.positives !== 0) return Infinity
    if (this.negatives !== 0) return -Infinity
    return fromUnits(this.finite() + toUnits(high) + toUnits(low))
  }

  private finite(): bigint {
    return this.parts.reduce((units, part) => units + toUnits(part), this.units)
  }
}
