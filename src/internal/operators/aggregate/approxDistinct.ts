/**
 * About how many different values there are: HyperLogLog, with Ertl's estimator ("New cardinality estimation algorithms for
 * HyperLogLog sketches", 2017), which needs no table of corrections.
 *
 * A small group keeps its hashes themselves. Either form depends only on the set of hashes, and so not on any order.
 * Checkpoints have both, so neither the hash nor the number of registers may change.
 */
import * as Schema from "effect/Schema"
import { Hash, hasherOf, hashesAlike, lowerBound, refuse, shapeOf, somePart } from "../../value/index.ts"
import { unwrap } from "./absence.ts"
import type { Fold } from "./fold.ts"
import { type Operand, withoutOptions } from "./operand.ts"
import { type AnyPlan, folding } from "./plans.ts"

/** The standard error is 1.04 / √registers, which is 1.15%. */
const indexBits = 13
const registerCount = 1 << indexBits
const rankBits = 32 - indexBits
const mostHashes = 512

/** One of the two is empty. */
const PartialSketch = Schema.Struct({ hashes: Schema.Array(Schema.Int), registers: Schema.Uint8Array })
type PartialSketch = typeof PartialSketch.Type

/** Hashes in order, or for each register the greatest rank that it has seen. */
type Sketch = Array<number> | Uint8Array

const noRegisters = new Uint8Array(0)

const note = (registers: Uint8Array, hash: number): Uint8Array => {
  const at = hash >>> rankBits
  const rank = Math.clz32(hash << indexBits | 1 << indexBits - 1) + 1
  if (rank > registers[at]) registers[at] = rank
  return registers
}

const registersOf = (sketch: Sketch): Uint8Array =>
  Array.isArray(sketch) ? sketch.reduce(note, new Uint8Array(registerCount)) : sketch

const add = (sketch: Sketch, hash: number): Sketch => {
  if (!Array.isArray(sketch)) return note(sketch, hash)
  const at = lowerBound(sketch, hash, 0, sketch.length)
  if (at < sketch.length && sketch[at] === hash) return sketch
  sketch.splice(at, 0, hash)
  return sketch.length > mostHashes ? registersOf(sketch) : sketch
}

/** What the registers that are still zero stand for, given their share. */
const sigma = (share: number): number => {
  let sum = share
  for (let [power, weight, before] = [share, 1, NaN]; sum !== before; weight *= 2) {
    before = sum
    sum += (power *= power) * weight
  }
  return sum
}

/** What the registers that are full stand for, given the share of the others. */
const tau = (share: number): number => {
  let sum = 1 - share
  for (let [root, weight, before] = [share, 1, NaN]; sum !== before;) {
    before = sum
    root = Math.sqrt(root)
    sum -= (1 - root) * (1 - root) * (weight /= 2)
  }
  return sum / 3
}

const estimate = (registers: Uint8Array): number => {
  const counts = new Int32Array(rankBits + 2)
  for (let at = 0; at < registerCount; at++) counts[registers[at]]++
  if (counts[rankBits + 1] === registerCount) throw refuse("there are too many different values to estimate")
  let sum = registerCount * tau(1 - counts[rankBits + 1] / registerCount)
  for (let rank = rankBits; rank > 0; rank--) sum = (sum + counts[rank]) / 2
  sum += registerCount * sigma(counts[0] / registerCount)
  return Math.max(mostHashes + 1, Math.round(registerCount * registerCount / (2 * Math.LN2 * sum)))
}

const float = new DataView(new ArrayBuffer(8))

/** The hash of keys gives no two small integers the same bits, while the estimator allows for chance collisions. */
const hashOfNumber = (value: number): number => {
  if (value !== value) return 1
  float.setFloat64(0, value + 0)
  return Hash.mix(Hash.mix(float.getInt32(0) ^ 0x3c6ef372) + float.getInt32(4) | 0)
}

const sketching = ({ column, held }: Operand): Fold<Sketch, number, PartialSketch> => {
  const hashOfAny = hasherOf(shapeOf(column.schema))
  const hashOf = (value: unknown, given: unknown): number => {
    if (typeof value === "string") return Hash.hashString(value)
    if (typeof value === "number") return hashOfNumber(value)
    const isSmall = typeof value === "bigint" && Number.isSafeInteger(Number(value))
    return isSmall ? Hash.mix(hashOfNumber(Number(value)) + 1 | 0) : hashOfAny(held(given))
  }
  return {
    initial: () => [],
    add: (sketch, batch, i) => {
      const value = unwrap(batch[0][i])
      return value === null || value === undefined ? sketch : add(sketch, hashOf(value, batch[0][i]))
    },
    invertible: false,
    partial: (sketch) =>
      Array.isArray(sketch)
        ? { hashes: sketch.slice(), registers: noRegisters }
        : { hashes: [], registers: sketch.slice() },
    merge: (sketch, { hashes, registers: others }) => {
      if (others.length === 0) return hashes.reduce<Sketch>(add, sketch)
      const registers = registersOf(sketch)
      for (let at = 0; at < registerCount; at++) if (others[at] > registers[at]) registers[at] = others[at]
      return registers
    },
    result: (sketch) => Array.isArray(sketch) ? sketch.length : estimate(sketch),
    bytes: (sketch) => Array.isArray(sketch) ? 48 + 12 * sketch.length : 200 + registerCount
  }
}

export const approxDistinct = (value: Operand): AnyPlan => {
  if (somePart(shapeOf(value.column.schema), hashesAlike)) {
    throw refuse(`${value.name} has a type whose values all hash alike; give it Value.withHash, or use countDistinct`)
  }
  return folding([withoutOptions(value.column)], { schema: Schema.Int, partial: PartialSketch }, sketching(value))
}
