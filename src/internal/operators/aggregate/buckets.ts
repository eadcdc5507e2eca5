/**
 * The buckets of a quantile's histogram. A number's bucket is the number rounded to seven significant bits, so there are 64
 * for each doubling, and none is further than 1/128 from its values. It takes no logarithm, on which runtimes may differ.
 *
 * Buckets are integers in the order of their values. Checkpoints have them, so they must never change.
 */
import { withRoom } from "../../state/index.ts"

const bits = new DataView(new ArrayBuffer(8))

/** Subnormal numbers have too few significant bits, and are scaled by 2^64. All other buckets make room for theirs. */
const subnormalScale = 18_446_744_073_709_551_616
const room = 64 * 64

const infinite = room + 2047 * 64
const notANumber = infinite + 1

const upperWordOf = (size: number): number => {
  bits.setFloat64(0, size)
  return bits.getInt32(0)
}

/** For zero, subnormal numbers, those that would round to infinity, and what is not finite. */
const rareBucketOf = (value: number): number => {
  if (value === 0 || value !== value) return value === 0 ? 0 : notANumber
  const size = Math.abs(value)
  const bucket = size < 1 ? upperWordOf(size * subnormalScale) + 0x2000 >> 14 : infinite - (size < Infinity ? 1 : 0)
  return value < 0 ? -bucket : bucket
}

/** From a number's upper 32 bits, or 0 if those are not enough. */
const usualBucketOf = (word: number): number => {
  const size = word & 0x7fffffff
  if (size < 0x00100000 || size >= 0x7fefe000) return 0
  const bucket = room + (size + 0x2000 >> 14)
  return word < 0 ? -bucket : bucket
}

export const bucketOf = (value: number): number => usualBucketOf(upperWordOf(value)) || rareBucketOf(value)

let scratch: Int32Array = new Int32Array(0)

/** The buckets of the first values of a column, until the next call. */
export const bucketsOf = (values: Float64Array, length: number): Int32Array => {
  const buckets = scratch = withRoom(scratch, length)
  const words = new Int32Array(values.buffer, values.byteOffset, 2 * length)
  for (let i = 0; i < length; i++) buckets[i] = usualBucketOf(words[2 * i + 1]) || rareBucketOf(values[i])
  return buckets
}

const middleOf = (bucket: number): number => {
  const isSubnormal = bucket < room + 64
  bits.setInt32(0, (isSubnormal ? bucket : bucket - room) << 14)
  bits.setInt32(4, 0)
  return isSubnormal ? bits.getFloat64(0) / subnormalScale : bits.getFloat64(0)
}

/** Just under 1%, which leaves room for the rounding of decimals and of this check. */
const tolerance = 0.00999

/** The number of fewest digits that is near enough to all of a bucket: 0.1, say, and not 0.099609375. */
const roundestOf = (bucket: number): number => {
  const middle = middleOf(bucket)
  if (!(middle > 1e-300 && middle < 1e300)) return middle
  const [least, greatest] = [(middleOf(bucket - 1) + middle) / 2, (middleOf(bucket + 1) + middle) / 2]
  for (let digits = 1;; digits++) {
    const round = Number(middle.toPrecision(digits))
    if (round <= least * (1 + tolerance) && round >= greatest * (1 - tolerance)) return round
  }
}

const known = new Map<number, number>()

/** A number within 1% of every value of a bucket. It is whole if one of them is. */
export const valueOf = (bucket: number): number => {
  if (bucket <= 0) return bucket === 0 ? 0 : -valueOf(-bucket)
  if (bucket === notANumber) return NaN
  let value = known.get(bucket)
  if (value === undefined) known.set(bucket, value = roundestOf(bucket))
  return value
}
