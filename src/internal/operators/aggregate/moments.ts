/** The exact sum of some values and of their squares, and the variance that follows from those. */
import * as Schema from "effect/Schema"
import type { Amount } from "./measure.ts"

/** The sum is `sum / d` and that of the squares is `squares / d²`, where `d` is `2^twos × 10^tens`. */
export interface Moments {
  readonly sum: bigint
  readonly squares: bigint
  readonly twos: number
  readonly tens: number
}

export const noMoments: Moments = { sum: 0n, squares: 0n, twos: 0, tens: 0 }

/** The bigints are text, because they outgrow any column of integers. */
export const SavedMoments = Schema.Struct({
  sum: Schema.String,
  squares: Schema.String,
  twos: Schema.Int,
  tens: Schema.Int
})

export const saveMoments = (moments: Moments): typeof SavedMoments.Type => ({
  ...moments,
  sum: String(moments.sum),
  squares: String(moments.squares)
})

export const loadMoments = (saved: typeof SavedMoments.Type): Moments => ({
  sum: BigInt(saved.sum),
  squares: BigInt(saved.squares),
  twos: saved.twos,
  tens: saved.tens
})

const scaleOf = (twos: number, tens: number): bigint => (tens === 0 ? 1n : 10n ** BigInt(tens)) << BigInt(twos)

const widen = (moments: Moments, twos: number, tens: number): Moments => {
  if (moments.twos === twos && moments.tens === tens) return moments
  const scale = scaleOf(twos - moments.twos, tens - moments.tens)
  return { sum: moments.sum * scale, squares: moments.squares * scale * scale, twos, tens }
}

export const addMoments = (one: Moments, other: Moments): Moments => {
  const [twos, tens] = [Math.max(one.twos, other.twos), Math.max(one.tens, other.tens)]
  const [a, b] = [widen(one, twos, tens), widen(other, twos, tens)]
  return { sum: a.sum + b.sum, squares: a.squares + b.squares, twos, tens }
}

/** A finite float as `units / 2^twos`, with `twos` even. */
const split = (value: number): readonly [units: bigint, twos: number] => {
  let [whole, twos] = [value, 0]
  for (; !Number.isInteger(whole); twos += 32) whole *= 0x1_0000_0000
  return [BigInt(whole), twos]
}

/** The moments that add a float to the sum alone. */
export const partOfSum = (value: number): Moments => {
  const [sum, twos] = split(value)
  return { sum, squares: 0n, twos, tens: 0 }
}

/** The moments that add a float to the sum of squares alone. */
export const partOfSquares = (value: number): Moments => {
  const [squares, twos] = split(value)
  return { sum: 0n, squares, twos: twos / 2, tens: 0 }
}

const copies = (units: bigint, twos: number, tens: number, weight: number): Moments => {
  const sum = weight === 1 ? units : units * BigInt(weight)
  return { sum, squares: sum * units, twos, tens }
}

/** Those of `weight` copies of a finite amount. */
export const momentsOf = (amount: Amount, weight: number): Moments => {
  if (typeof amount === "bigint") return copies(amount, 0, 0, weight)
  if (typeof amount === "number") return copies(...split(amount), 0, weight)
  const { scale, value } = amount
  return scale < 0 ? copies(value * scaleOf(0, -scale), 0, 0, weight) : copies(value, 0, scale, weight)
}

/** In two steps, since the power itself may be out of range when the product is not. */
const timesTwoTo = (value: number, exponent: number): number =>
  value * 2 ** (exponent >> 1) * 2 ** (exponent - (exponent >> 1))

/**
 * The sum of squared deviations from the mean, over `divisor`, rounded once. With `root`, the square root of that, which
 * may be in range when the variance is not.
 */
export const spreadOf = (moments: Moments, count: number, divisor: number, root: boolean): number => {
  const deviations = BigInt(count) * moments.squares - moments.sum * moments.sum
  // It is negative only if records were taken away that had not been added.
  if (deviations <= 0n) return deviations === 0n ? 0 : NaN
  const below = BigInt(count) * BigInt(divisor) * scaleOf(2 * moments.twos, 2 * moments.tens)
  // A quotient of more than 60 bits, the last of which says whether anything is left, rounds as the fraction does.
  const shift = 4 * (17 + below.toString(16).length - deviations.toString(16).length)
  const [over, under] = shift > 0 ? [deviations << BigInt(shift), below] : [deviations, below << BigInt(-shift)]
  const quotient = over / under
  const rounded = Number(quotient * under === over ? quotient : quotient | 1n)
  return root ? timesTwoTo(Math.sqrt(rounded), -shift / 2) : timesTwoTo(rounded, -shift)
}
