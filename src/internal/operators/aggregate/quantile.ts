/** Quantiles, from a count for each bucket of values. Counts add and subtract exactly, so no order can matter. */
import * as BigDecimal from "effect/BigDecimal"
import * as Schema from "effect/Schema"
import { describeValue, normalDecimal, printDecimal, refuse } from "../../value/index.ts"
import { bucketOf, bucketsOf, valueOf } from "./buckets.ts"
import { Histogram } from "./histogram.ts"
import { type Amount, durationOfNanos, type Measure } from "./measure.ts"
import { type AnyPlan, orNull } from "./plans.ts"
import type { Batch, Records, Table } from "./types.ts"

/** The buckets whose counts are not zero, in order. */
const PartialQuantile = Schema.Struct({ buckets: Schema.Array(Schema.Int), counts: Schema.Array(Schema.Int) })
type PartialQuantile = typeof PartialQuantile.Type

/** The least rank whose share of `count` is at least `q`. The product alone can round up: 0.07 × 100 is above 7. */
const rankOf = (q: number, count: number): number => {
  const rank = Math.ceil(q * count)
  return Math.max(1, (rank - 1) / count >= q ? rank - 1 : rank / count < q ? rank + 1 : rank)
}

const powersOfTen = Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`))

/** The nearest number, which is the same for equal decimals of any scale. */
const numberOfDecimal = (decimal: BigDecimal.BigDecimal): number => {
  const [units, divisor] = [Number(decimal.value), powersOfTen[decimal.scale]]
  return Number.isSafeInteger(units) && divisor !== undefined ? units / divisor : Number(printDecimal(decimal))
}

/** Durations of a millisecond or more are counted in those, so that whole ones stay whole, in buckets after the nanoseconds. */
const millisAhead = 20 * 64
const firstOfMillis = bucketOf(1) + millisAhead

const bucketOfNanos = (nanos: number): number =>
  Math.abs(nanos) < 1e6 ? bucketOf(nanos) : bucketOf(nanos / 1e6) + Math.sign(nanos) * millisAhead

const nanosOfBucket = (bucket: number): number =>
  Math.abs(bucket) < firstOfMillis ? valueOf(bucket) : 1e6 * valueOf(bucket - Math.sign(bucket) * millisAhead)

class QuantileTable implements Table<unknown, PartialQuantile> {
  private readonly measure: Measure
  private readonly q: number
  private histograms: Array<Histogram | undefined> = []

  constructor(measure: Measure, q: number) {
    this.measure = measure
    this.q = q
  }

  reserve(limit: number): void {
    while (this.histograms.length < limit) this.histograms.push(undefined)
  }

  add(groups: Int32Array, batch: Batch, length: number): void {
    const values = batch[0]
    if (values instanceof Float64Array && this.measure.kind === "number") return this.addFloats(groups, values, length)
    for (let i = 0; i < length; i++) this.addValue(groups[i], values[i], 1)
  }

  addTo(group: number, batch: Batch, length: number): void {
    const values = batch[0]
    if (values instanceof Float64Array && this.measure.kind === "number") return this.addFloatsTo(group, values, length)
    for (let i = 0; i < length; i++) this.addValue(group, values[i], 1)
  }

  addWeighted(groups: Int32Array, batch: Batch, weights: ArrayLike<number>, length: number): void {
    for (let i = 0; i < length; i++) if (weights[i] !== 0) this.addValue(groups[i], batch[0][i], weights[i])
  }

  merge(group: number, source: QuantileTable, sourceGroup: number): void {
    const other = source.histograms[sourceGroup]
    if (other === undefined) return
    const histogram = this.histogram(group)
    other.find((bucket, count) => histogram.add(bucket, count))
  }

  partial(group: number): PartialQuantile {
    const [buckets, counts]: Array<Array<number>> = [[], []]
    this.histograms[group]?.find((bucket, count) => {
      buckets.push(bucket)
      counts.push(count)
    })
    return { buckets, counts }
  }

  mergePartial(group: number, { buckets, counts }: PartialQuantile): void {
    for (let i = 0; i < buckets.length; i++) this.histogram(group).add(buckets[i], counts[i])
  }

  result(group: number): unknown {
    const histogram = this.histograms[group]
    const total = histogram?.total() ?? 0
    if (total <= 0) return null
    const rank = rankOf(this.q, total)
    let seen = 0
    const bucket = histogram!.find((_, count) => {
      seen += count
      return seen >= rank
    })!
    const { kind } = this.measure
    if (kind === "duration") return durationOfNanos(nanosOfBucket(bucket))
    return kind === "number" ? valueOf(bucket) : normalDecimal(BigDecimal.fromStringUnsafe(String(valueOf(bucket))))
  }

  bytesAt(group: number): number {
    return this.histograms[group]?.bytes ?? 8
  }

  reset(group: number): void {
    this.histograms[group] = undefined
  }

  clear(): void {
    this.histograms = []
  }

  private histogram(group: number): Histogram {
    return this.histograms[group] ??= new Histogram()
  }

  private addFloats(groups: Int32Array, values: Float64Array, length: number): void {
    const { histograms } = this
    const buckets = bucketsOf(values, length)
    for (let i = 0; i < length; i++) (histograms[groups[i]] ?? this.histogram(groups[i])).add(buckets[i], 1)
  }

  private addFloatsTo(group: number, values: Float64Array, length: number): void {
    const histogram = this.histogram(group)
    const buckets = bucketsOf(values, length)
    for (let i = 0; i < length; i++) histogram.add(buckets[i], 1)
  }

  private addValue(group: number, value: unknown, weight: number): void {
    const amount = this.measure.read(value)
    if (amount === undefined) return
    const near = this.nearest(amount)
    this.histogram(group).add(this.measure.kind === "duration" ? bucketOfNanos(near) : bucketOf(near), weight)
  }

  private nearest(amount: Amount): number {
    if (typeof amount === "number") return amount
    const near = typeof amount === "bigint" ? Number(amount) : numberOfDecimal(amount)
    const size = Math.abs(near)
    if ((size >= 1e-300 && size <= 1e300) || (typeof amount === "bigint" ? amount : amount.value) === 0n) return near
    throw refuse(`a quantile takes sizes from 1e-300 to 1e300, but ${this.measure.name} is ${describeValue(amount)}`)
  }
}

export const quantile = (measure: Measure, q: number, records: Records<unknown>): AnyPlan => {
  if (typeof q !== "number" || !(q >= 0 && q <= 1)) {
    throw refuse(`q must be from 0 to 1, such as 0.99 for the 99th percentile, not ${describeValue(q)}`)
  }
  const schema = { number: Schema.Number, decimal: Schema.BigDecimal, duration: Schema.Duration }[measure.kind]
  return {
    columns: [measure.column],
    schema: orNull(schema, measure.mayBeAbsent, records),
    partial: PartialQuantile,
    invertible: true,
    table: () => new QuantileTable(measure, q)
  }
}
