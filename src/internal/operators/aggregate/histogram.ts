/**
 * Counts by bucket. A group may have one value, or values of every size, so counts start in a map. Where its buckets come
 * to lie close together they move to a run in an array. Which of the two holds a count changes nothing that is read.
 */

/** The run reaches no further than this from a bucket that it has: 64 doublings. */
const reach = 4096
/** Room on both sides for the next values. */
const margin = 32
/** A run may have this many cells for each bucket that it takes from the map. */
const cellsPerBucket = 12
const fewestToMove = 16

const noRun = new Float64Array(0)

/** The median of three, so that one bucket far from the rest, such as zero's, is never where a run starts. */
const typicalOf = (buckets: ReadonlyArray<number>): number => {
  const [a, b, c] = [buckets[0], buckets[buckets.length >> 1], buckets[buckets.length - 1]]
  return Math.max(Math.min(a, b), Math.min(Math.max(a, b), c))
}

export class Histogram {
  /** The counts of the buckets from `low` on. */
  private run: Float64Array = noRun
  private low: number = 0
  /** The other counts that are not zero. */
  private others: Map<number, number> = new Map()
  private moveAt: number = fewestToMove

  get bytes(): number {
    return 240 + 40 * this.others.size + (this.run === noRun ? 0 : 200 + 8 * this.run.length)
  }

  add(bucket: number, count: number): void {
    const at = bucket - this.low
    if (at >= 0 && at < this.run.length) this.run[at] += count
    else this.addOther(bucket, count)
  }

  total(): number {
    const { others, run } = this
    let total = 0
    for (let at = 0; at < run.length; at++) total += run[at]
    for (const count of others.values()) total += count
    return total
  }

  /** Visits the counts that are not zero in order, until `visit` gives true. Gives the bucket at which it did. */
  find(visit: (bucket: number, count: number) => boolean | void): number | undefined {
    const { low, others, run } = this
    const sorted = [...others.keys()].sort((a, b) => a - b)
    let next = 0
    for (; next < sorted.length && sorted[next] < low; next++) {
      if (visit(sorted[next], others.get(sorted[next])!)) return sorted[next]
    }
    for (let at = 0; at < run.length; at++) if (run[at] !== 0 && visit(low + at, run[at])) return low + at
    for (; next < sorted.length; next++) if (visit(sorted[next], others.get(sorted[next])!)) return sorted[next]
    return undefined
  }

  private addOther(bucket: number, count: number): void {
    const { others } = this
    const sum = (others.get(bucket) ?? 0) + count
    if (sum === 0) others.delete(bucket)
    else if (others.set(bucket, sum).size >= this.moveAt) this.move()
  }

  private move(): void {
    const { low, others, run } = this
    const buckets = [...others.keys()]
    const start = run === noRun ? typicalOf(buckets) : low
    const end = start + run.length
    let [from, to, near] = [start, end, 0]
    for (const bucket of buckets) {
      if (bucket <= end - reach || bucket >= start + reach) continue
      from = Math.min(from, bucket - margin)
      to = Math.max(to, bucket + margin)
      near++
    }
    if (near > 0 && to - from <= 2 * run.length + cellsPerBucket * near) {
      this.run = new Float64Array(to - from)
      this.run.set(run, start - from)
      this.low = from
      this.others = new Map()
      others.forEach((count, bucket) => {
        if (bucket >= from && bucket < to) this.run[bucket - from] = count
        else this.others.set(bucket, count)
      })
    }
    this.moveAt = Math.max(fewestToMove, 2 * this.others.size)
  }
}
