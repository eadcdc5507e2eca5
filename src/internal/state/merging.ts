/**
 * Which segments to merge. Their live entries are in memory, so merging reads nothing: it writes those entries again with
 * the next checkpoint's changes, and forgets the segments.
 */
import type { Segment } from "./segment.ts"

/** This many small segments of about one size become one, so an entry is rewritten a logarithmic number of times. */
const mergedAtOnce = 8

const sizeClass = (segment: Segment): number => Math.floor(Math.log(segment.length) / Math.log(mergedAtOnce))

/**
 * `deaths` is how many entries have died since the last cut. A segment that is more than half dead has paid for its
 * rewriting with those deaths, but many may get there at once, so they are taken at a pace that deaths set.
 */
export const segmentsToMerge = (
  segments: ReadonlyArray<Segment>,
  deaths: number,
  segmentBytes: number
): Set<Segment> => {
  const chosen = new Set(segments.filter(({ id, liveCount }) => id === 0 || liveCount === 0))
  const others = segments.filter((segment) => !chosen.has(segment) && segment.pinned === 0)

  const sparse = others.filter(({ count, liveCount }) => 2 * liveCount < count)
  let allowance = 2 * deaths
  for (const segment of sparse.sort((a, b) => a.liveCount / a.count - b.liveCount / b.count)) {
    if (allowance < 0) break
    allowance -= segment.liveCount
    chosen.add(segment)
  }

  const small: Array<Array<Segment>> = []
  for (const segment of others) {
    if (segment.length < segmentBytes && !chosen.has(segment)) (small[sizeClass(segment)] ??= []).push(segment)
  }
  small.forEach((alike) => alike.length >= mergedAtOnce && alike.forEach((segment) => chosen.add(segment)))
  return chosen
}
