/** Estimates of memory on the JavaScript heap, in about constant time. The constants are V8's on a 64-bit machine. */

/** How many items stand for a whole array, map or set. */
const itemsSampled = 4
const deepest = 5

const mean = (items: Iterable<unknown>, depth: number): number => {
  let [total, count] = [0, 0]
  for (const item of items) {
    total += footprint(item, depth + 1)
    if (++count === itemsSampled) break
  }
  return count === 0 ? 0 : total / count
}

const spread = (items: ReadonlyArray<unknown>): ReadonlyArray<unknown> =>
  items.length <= itemsSampled
    ? items
    : Array.from({ length: itemsSampled }, (_, i) => items[Math.floor(i * (items.length - 1) / (itemsSampled - 1))])

/** The bytes of a value, the reference to it included. */
export const footprint = (value: unknown, depth: number = 0): number => {
  if (typeof value === "string") return 24 + value.length
  if (typeof value === "number") return (value | 0) === value ? 8 : 24
  if (typeof value === "bigint") return 32
  if (typeof value !== "object" || value === null) return 8
  if (ArrayBuffer.isView(value)) return 112 + value.byteLength
  if (value instanceof Date) return 104
  if (depth >= deepest) return 48
  if (Array.isArray(value)) return 56 + value.length * mean(spread(value), depth)
  if (value instanceof Set) return 160 + value.size * (16 + mean(value, depth))
  if (value instanceof Map) return 192 + value.size * (16 + mean(value.keys(), depth) + mean(value.values(), depth))
  const fields = Object.values(value)
  if (fields.length > 64) return 32 + fields.length * (48 + mean(fields, depth))
  return fields.reduce<number>((total, field) => total + footprint(field, depth + 1), 32)
}

const entriesSampled = 16

/** An entry this large is counted by itself, as it would throw the mean off. */
const largeBytes = 1 << 16
const mostLarge = 32

/** The heap bytes of entries with dense ids, from a sample. */
export class Sampler {
  /** The entry that changed last. A key that grows large is one that changes often, so it is soon found here. */
  latest: number = 0
  private readonly large: Set<number> = new Set()
  private readonly bytesAt: (id: number) => number | undefined

  /** `bytesAt` gives `undefined` for an id that is not in use. */
  constructor(bytesAt: (id: number) => number | undefined) {
    this.bytesAt = bytesAt
  }

  estimate(size: number, limit: number): number {
    const { large } = this
    if (size === 0) return 0
    let [apart, sampled, count] = [0, 0, 0]
    if (large.size < mostLarge) large.add(this.latest)
    for (const id of large) {
      const bytes = this.bytesAt(id)
      if (bytes !== undefined && bytes >= largeBytes) apart += bytes
      else large.delete(id)
    }
    const stride = Math.ceil(limit / entriesSampled)
    for (let id = this.latest % stride; id < limit; id += stride) {
      const bytes = large.has(id) ? undefined : this.bytesAt(id)
      if (bytes === undefined) continue
      sampled += bytes
      count++
    }
    const typical = count > 0 ? sampled / count : this.bytesAt(this.latest) ?? 64
    return Math.round(apart + (size - large.size) * typical)
  }
}
