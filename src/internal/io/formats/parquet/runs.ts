/**
 * The hybrid encoding, run by run. A run of a few bytes can validly stand for 2^31 values, so a page that has far more
 * entries than bytes is never expanded as a whole.
 */
import { viewOf } from "../arrow/frames.ts"
import { pastDictionary, readHeader, truncated, unpack } from "./hybrid.ts"

interface Run {
  readonly length: number
  /** One that is repeated, or each of them. */
  readonly values: number | Uint32Array
}

/** The runs of the first `count` values of `bytes`, each `width` bits wide and less than `limit`. */
export function* runsOf(bytes: Uint8Array, width: number, count: number, limit: number): Generator<Run, undefined> {
  if (width > 32) throw new Error(`a page has values of ${width} bits`)
  if (count > 0 && limit === 0) throw pastDictionary()
  // Values of no bits can only be 0, so their runs may be left out.
  if (width === 0 && bytes.length === 0) {
    yield { length: count, values: 0 }
    return
  }
  const view = viewOf(bytes)
  const position = { at: 0 }
  for (let left = count; left > 0;) {
    const header = readHeader(bytes, position)
    const { at } = position
    const packed = (header & 1) === 1
    const length = Math.min(left, (header >>> 1) * (packed ? 8 : 1))
    const size = Math.ceil((packed ? length : 1) * width / 8)
    if (at + size > bytes.length) throw truncated()
    const values = packed && width > 0 ? new Uint32Array(length) : undefined
    const largest = values === undefined
      ? bytes.subarray(at, at + size).reduceRight((value, byte) => 256 * value + byte, 0)
      : unpack(view, at, width, values, 0, length)
    if (largest >= limit && length > 0) throw pastDictionary()
    yield { length, values: values ?? largest }
    position.at += size
    left -= length
  }
}

/** How many of the values are `wanted`. */
export const countIn = (runs: Iterable<Run>, wanted: number): number => {
  let count = 0
  for (const { length, values } of runs) {
    if (typeof values === "number") count += values === wanted ? length : 0
    else for (const value of values) count += value === wanted ? 1 : 0
  }
  return count
}

/** Gives the next so many values each time, which the runs must have. */
export const takerOf = (runs: Iterator<Run, undefined>): (count: number) => Uint32Array => {
  let run: Run = { length: 0, values: 0 }
  let taken = 0
  return (count) => {
    const output = new Uint32Array(count)
    for (let done = 0; done < count;) {
      if (taken === run.length) [run, taken] = [runs.next().value!, 0]
      const length = Math.min(run.length - taken, count - done)
      if (typeof run.values === "number") output.fill(run.values, done, done + length)
      else output.set(run.values.subarray(taken, taken + length), done)
      done += length
      taken += length
    }
    return output
  }
}
