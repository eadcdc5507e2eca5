/** Passes over a column of event times. */
import { isTime } from "./millis.ts"

/** The event times of a chunk's records. */
export interface Times {
  readonly values: Float64Array
  /** Whether all are valid and none is late by the chunk's own order. */
  readonly orderly: boolean
  /** These three are of the valid ones. */
  readonly first: number
  readonly least: number
  readonly greatest: number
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
