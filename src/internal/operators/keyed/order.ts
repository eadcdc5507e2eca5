/** Sorts valid event times by dealing them into as many equal buckets as there are times, and then tidying each bucket. */
import { survey } from "../record/survey.ts"

const mostInserted = 24

let starts: Uint32Array = new Uint32Array(0)

/** The rows in order of time, or `undefined` if they are in order already. */
export const orderOf = (times: Float64Array): Uint32Array | undefined => {
  const { length } = times
  let sorted = 1
  while (sorted < length && times[sorted - 1] <= times[sorted]) sorted++
  if (sorted >= length) return undefined
  const order = new Uint32Array(length)
  if (deal(times, order) > mostInserted) {
    for (let bucket = 0, from = 0; bucket < length; from = starts[bucket++]) {
      if (starts[bucket] - from > mostInserted) order.subarray(from, starts[bucket]).sort((a, b) => times[a] - times[b])
    }
  }
  for (let i = 1; i < length; i++) {
    const row = order[i]
    let at = i
    for (; at > 0 && times[order[at - 1]] > times[row]; at--) order[at] = order[at - 1]
    order[at] = row
  }
  return order
}

/** Leaves each bucket's end in `starts`, and gives the size of the largest. */
const deal = (times: Float64Array, order: Uint32Array): number => {
  const { length } = times
  const { greatest, least } = survey(times, Infinity)
  const scale = (length - 1) / Math.max(greatest - least, 1e-9)
  const cursors = starts = starts.length > length ? starts.fill(0, 0, length + 1) : new Uint32Array(length + 1)
  for (let i = 0; i < length; i++) cursors[((times[i] - least) * scale | 0) + 1]++
  let largest = 0
  for (let bucket = 1; bucket <= length; bucket++) {
    if (cursors[bucket] > largest) largest = cursors[bucket]
    cursors[bucket] += cursors[bucket - 1]
  }
  for (let i = 0; i < length; i++) order[cursors[(times[i] - least) * scale | 0]++] = i
  return largest
}
