/**
 * The series that runs have in a registry of Effect Metrics. They stay after a run, so that its totals can be read. But
 * a program may name each run or operator anew, so only so many sets of labels are kept that no run is using.
 */
import * as Context from "effect/Context"
import * as Metric from "effect/Metric"

const mostRetired = 1000

export type Counter = Metric.Counter<number>
export type Gauge = Metric.Gauge<number>

/** The series that have one set of labels, and how many runs use them. */
interface Family {
  readonly series: Map<Counter | Gauge, Metric.Metric<number, unknown>>
  users: number
}

interface Families {
  readonly all: Map<string, Family>
  /** Oldest first. */
  readonly retired: Set<string>
}

const byRegistry: WeakMap<object, Families> = new WeakMap()

/** One run's hold on a set of labels. */
export class Labelled {
  private readonly family: Family
  private readonly labels: Metric.Metric.AttributeSet
  private readonly services: Context.Context<never>
  private readonly published: Map<Counter | Gauge, number> = new Map()

  constructor(family: Family, labels: Metric.Metric.AttributeSet, services: Context.Context<never>) {
    this.family = family
    this.labels = labels
    this.services = services
  }

  /** Gives a gauge its value, or a counter this run's total. A series begins with the first value that is not `unless`. */
  set(metric: Counter | Gauge, value: number, unless?: number): void {
    // An earlier run may have begun the series, and left a gauge at its last value.
    const last = this.published.get(metric) ?? (this.family.series.has(metric) ? undefined : unless)
    if (Object.is(value, last)) return
    this.published.set(metric, value)
    this.of(metric).updateUnsafe(metric.type === "Counter" ? value - (last ?? 0) : value, this.services)
  }

  /** For a gauge that several runs add up to. */
  add(metric: Gauge, amount: number): void {
    this.of(metric).modifyUnsafe(amount, this.services)
  }

  /** Has a gauge worked out whenever it is read, so that it needs no timer. Without a function the series goes. */
  compute(metric: Gauge, value: (() => number) | undefined): void {
    if (value === undefined) return Metric.removeUnsafe(this.of(metric), this.services)
    Metric.registerUnsafe(this.of(metric), this.services, { get: () => ({ value: value() }), update() {}, modify() {} })
  }

  private of(metric: Counter | Gauge): Metric.Metric<number, unknown> {
    const { series } = this.family
    if (!series.has(metric)) {
      series.set(metric, Metric.withAttributes(metric as Metric.Metric<number, unknown>, this.labels))
    }
    return series.get(metric)!
  }
}

export class Series {
  private readonly families: Families
  private readonly inherited: Metric.Metric.AttributeSet
  /** The registry alone, as a series must not keep the program's other services alive. */
  private readonly services: Context.Context<never>
  private readonly held: Map<string, Labelled> = new Map()

  constructor(services: Context.Context<never>) {
    const registry = Context.get(services, Metric.MetricRegistry)
    if (!byRegistry.has(registry)) byRegistry.set(registry, { all: new Map(), retired: new Set() })
    this.families = byRegistry.get(registry)!
    this.inherited = Context.get(services, Metric.CurrentMetricAttributes)
    this.services = Context.make(Metric.MetricRegistry, registry)
  }

  labelled(own: Metric.Metric.AttributeSet): Labelled {
    const { families: { all, retired }, held } = this
    const labels = { ...this.inherited, ...own }
    const key = JSON.stringify(labels)
    if (held.has(key)) return held.get(key)!
    const family = all.get(key) ?? all.set(key, { series: new Map(), users: 0 }).get(key)!
    family.users++
    retired.delete(key)
    return held.set(key, new Labelled(family, labels, this.services)).get(key)!
  }

  /** Room is made first, so that the latest run keeps all of its own. */
  release(): void {
    const { all, retired } = this.families
    for (const key of retired) {
      if (retired.size <= mostRetired) break
      for (const series of all.get(key)!.series.values()) Metric.removeUnsafe(series, this.services)
      all.delete(key)
      retired.delete(key)
    }
    for (const key of this.held.keys()) if (--all.get(key)!.users === 0) retired.add(key)
  }
}
