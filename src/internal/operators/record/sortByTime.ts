/** A sort that deals entries into as many stretches of time as there are entries, and so compares hardly any. */

/** Up to this many are sorted by insertion. */
const few = 24

/** Times that crowd together at every scale are sorted by comparison after this many deals. */
const mostDeals = 4

/** Sorts entries in place by `times[entry]`, which are finite. Those of one time keep their order. */
export const sortByTime = (entries: Int32Array, times: Float64Array): void => {
  if (entries.length > few) deal(entries, times, mostDeals)
  for (let i = 1; i < entries.length; i++) {
    const entry = entries[i]
    const time = times[entry]
    let at = i
    for (; at > 0 && times[entries[at - 1]] > time; at--) entries[at] = entries[at - 1]
    entries[at] = entry
  }
}

/** Leaves each entry within `few` places of its own. */
const deal = (entries: Int32Array, times: Float64Array, deals: number): void => {
  const { length } = entries
  let least = Infinity
  let greatest = -Infinity
  for (let i = 0; i < length; i++) {
    least = Math.min(least, times[entries[i]])
    greatest = Math.max(greatest, times[entries[i]])
  }
  if (least === greatest) return
  const scale = (length - 1) / (greatest - least)
  if (deals === 0 || scale === Infinity) return void entries.sort((a, b) => times[a] - times[b])
  const given = entries.slice()
  const next = new Int32Array(length + 1)
  for (let i = 0; i < length; i++) next[((times[given[i]] - least) * scale | 0) + 1]++
  for (let i = 0; i < length; i++) next[i + 1] += next[i]
  for (let i = 0; i < length; i++) entries[next[(times[given[i]] - least) * scale | 0]++] = given[i]
  for (let i = 0, from = 0; i < length; from = next[i++]) {
    if (next[i] - from > few) deal(entries.subarray(from, next[i]), times, deals - 1)
  }
}
