/** Reads event times out of chunks, and judges records by them. */
import * as Columnar from "../../../Columnar.ts"
import { ValueError } from "../../../DataflowError.ts"
import type { Chunk } from "../../../Source.ts"
import { isTime, millisOf } from "../../operators/record/millis.ts"
import { getterOf } from "../../value/field.ts"
import type { Times } from "./delivery.ts"

const columnOf = (columns: Columnar.Columns<unknown>, field: string): Float64Array => {
  const batch = columns as Columnar.Columns<Record<string, number>>
  try {
    return Columnar.numbers(batch, field)
  } catch (error) {
    // A field that may be missing has no plain column.
    if (!(error instanceof ValueError)) throw error
    return Float64Array.from(Columnar.values(batch, field), millisOf)
  }
}

const stretch = 64

/** Whether some times are all between two others, or equal to them. Four at a time, they share V8's checks on the array. */
export const allBetween = (times: Float64Array, from: number, to: number, low: number, high: number): boolean => {
  let i = from
  for (; i + 4 <= to; i += 4) {
    const a = times[i], b = times[i + 1], c = times[i + 2], d = times[i + 3]
    if (!(a >= low && a <= high && b >= low && b <= high && c >= low && c <= high && d >= low && d <= high)) {
      return false
    }
  }
  while (i < to && times[i] >= low && times[i] <= high) i++
  return i === to
}

/**
 * Which record sets a new greatest time cannot be predicted, but the greatest of a stretch is mostly at its end. So a
 * stretch is first tried against that, and gone through in order only if some time in it is out of bounds.
 */
export const survey = (values: Float64Array, disorder: number): Times => {
  let least = Infinity
  let greatest = -Infinity
  let orderly = true
  for (let from = 0; from < values.length; from += stretch) {
    const to = Math.min(values.length, from + stretch)
    const high = Math.max(greatest, values[to - 1], values[Math.max(from, to - 2)])
    if (high < Infinity && allBetween(values, from, to, Math.max(least, high - disorder), high)) {
      greatest = high
      continue
    }
    for (let i = from; i < to; i++) {
      const time = values[i]
      if (time > greatest) greatest = time
      else if (!(time >= greatest - disorder)) orderly = false
      if (time < least) least = time
    }
  }
  const valid = (orderly && isTime(least) && isTime(greatest)) || values.every(isTime)
  return valid
    ? { values, orderly, first: values.at(0) ?? -Infinity, least, greatest }
    : { ...survey(values.filter(isTime), disorder), values, orderly: false }
}

/** Columns are read in place. */
export const timesReader = (field: string, disorder: number): (chunk: Chunk<unknown, unknown>) => Times => {
  const get = getterOf(field)
  return (chunk) => {
    if ("columns" in chunk) return survey(columnOf(chunk.columns, field), disorder)
    const { records } = chunk
    const values = new Float64Array(records.length)
    for (let i = 0; i < records.length; i++) values[i] = millisOf(get(records[i]))
    return survey(values, disorder)
  }
}

export const Verdict = { onTime: 0, late: 1, invalid: 2 } as const

/**
 * A verdict for each record, or `undefined` if all are on time. The watermark moves with every record, so where a chunk
 * ends makes no difference.
 */
export const judge = (times: Times, watermark: number, disorder: number): Uint16Array | undefined => {
  if (times.orderly && times.least >= watermark) return undefined
  let current = watermark
  return Uint16Array.from(times.values, (time) => {
    if (!isTime(time)) return Verdict.invalid
    current = Math.max(current, time - disorder)
    return time < current ? Verdict.late : Verdict.onTime
  })
}
