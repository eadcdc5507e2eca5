/**
 * Operators count each batch in plain fields. This copies those counts to Effect Metrics on worker 0, a few times a
 * second while the dataflow is active and once at its end, so an idle dataflow has no timer.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"
import type { Statistics } from "./control.ts"
import type { Instance } from "./instance.ts"

const publishEveryMillis = 250

/** The simulator's own runs turn this off for most seeds, since they are too short to repay it. */
export const Publishes: Context.Reference<boolean> = Context.Reference<boolean>("effect-dataflow/Publishes", {
  defaultValue: () => true
})

const counter = (name: string, description: string): Metric.Counter<number> =>
  Metric.counter(name, { description, incremental: true })

const recordsIn: Metric.Counter<number> = counter("dataflow_records_in", "Records that an operator has read")
const recordsOut: Metric.Counter<number> = counter("dataflow_records_out", "Records that an operator has sent")
const busyMillis: Metric.Counter<number> = counter("dataflow_busy_milliseconds", "Time spent in an operator")
const queueDepth: Metric.Gauge<number> = Metric.gauge("dataflow_queue_depth", {
  description: "Batches that wait for an operator"
})
const stateSize: Metric.Gauge<number> = Metric.gauge("dataflow_state_size", {
  description: "Entries that an operator holds, such as the updates in an arrangement"
})
const stateBytes: Metric.Gauge<number> = Metric.gauge("dataflow_state_bytes", {
  description: "An estimate of the memory that an operator's tables, indexes and batches take"
})
const frontier: Metric.Gauge<number> = Metric.gauge("dataflow_frontier", {
  description: "The earliest outermost time that can still reach an operator"
})

const outermost = (time: unknown): number =>
  Array.isArray(time) ? outermost(time[0]) : typeof time === "object" ? NaN : Number(time)

export class Publisher {
  private readonly dataflow: string
  private readonly leader: Instance
  private readonly services: Context.Context<never>
  /** By worker: the totals that have been published. */
  private readonly published: Map<number, ReadonlyArray<Statistics>> = new Map()

  constructor(dataflow: string, leader: Instance, services: Context.Context<never>) {
    this.dataflow = dataflow
    this.leader = leader
    this.services = services
  }

  publish(worker: number, totals: ReadonlyArray<Statistics>): void {
    const before = this.published.get(worker)
    this.published.set(worker, totals)
    totals.forEach((now, index) => {
      const attributes = { ...this.attributes(index), worker: String(worker) }
      const update = (metric: Metric.Metric<number, unknown>, field: keyof Statistics, isCounter: boolean): void => {
        const last = before?.[index][field] ?? 0
        if (now[field] === last) return
        Metric.withAttributes(metric, attributes).updateUnsafe(now[field] - (isCounter ? last : 0), this.services)
      }
      update(recordsIn, "recordsIn", true)
      update(recordsOut, "recordsOut", true)
      update(busyMillis, "busyMillis", true)
      update(queueDepth, "queued", false)
      update(stateSize, "stateSize", false)
      update(stateBytes, "stateBytes", false)
    })
    if (worker === 0) this.publishFrontiers()
  }

  /** Calls `publishAll` a moment after each spell of activity begins. */
  follow(publishAll: Effect.Effect<unknown, unknown>): Effect.Effect<never, unknown> {
    const activity = Effect.callback<void>((resume) => void (this.leader.onActivity = () => resume(Effect.void)))
    return activity.pipe(Effect.andThen(Effect.sleep(publishEveryMillis)), Effect.andThen(publishAll), Effect.forever)
  }

  private publishFrontiers(): void {
    const { plan, tracker } = this.leader
    for (const { edges, index, outputs } of plan.operators) {
      const locations = edges.length > 0 ? edges.map((edge) => edge.location) : outputs
      const times = locations.flatMap((location) => tracker.frontier(location).elements.map(outermost))
      Metric.withAttributes(frontier, this.attributes(index)).updateUnsafe(Math.min(...times), this.services)
    }
  }

  private attributes(index: number): Record<string, string> {
    return { dataflow: this.dataflow, operator: this.leader.operators[index].node.name, index: String(index) }
  }
}
