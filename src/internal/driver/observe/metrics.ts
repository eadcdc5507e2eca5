/**
 * Copies a run's samples to Effect Metrics on worker 0. Samples are taken a few times a second while the dataflow is
 * active and once at its end, and what only grows with time is worked out when it is read. So an idle dataflow has no
 * timer. No label has a partition, a key or a time in it.
 */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"
import type { Instance, OperatorStatistics, SourceStatistics, Statistics } from "../../engine/runtime/index.ts"
import { type Counter, type Gauge, type Labelled, Series } from "./series.ts"
import type { Snapshot } from "./snapshot.ts"
import { isMoment, sourceTotals } from "./totals.ts"

const publishEveryMillis = 250

/** The simulator's own runs turn this off for most seeds, since they are too short to repay it. */
export const Publishes: Context.Reference<boolean> = Context.Reference<boolean>("effect-dataflow/Publishes", {
  defaultValue: () => true
})

/** Effect's exporter adds no `_total`, so a counter has it in its name, unless it was released without. */
const counter = (name: string, description: string): Counter =>
  Metric.counter(`dataflow_${name}`, { description, incremental: true })

const gauge = (name: string, description: string): Gauge => Metric.gauge(`dataflow_${name}`, { description })

const running = gauge("running", "Runs of a dataflow that have begun and not ended")
const failures = counter("failures_total", "Runs of a dataflow that have failed")

const ofOperators: ReadonlyArray<readonly [Exclude<keyof OperatorStatistics, "waiting">, Counter | Gauge]> = [
  ["recordsIn", counter("records_in", "Records that an operator has read")],
  ["recordsOut", counter("records_out", "Records that an operator has sent")],
  ["busyMillis", counter("busy_milliseconds", "Time spent in an operator")],
  ["queued", gauge("queue_depth", "Batches that wait for an operator")],
  ["stateSize", gauge("state_size", "Entries that an operator holds, such as the updates in an arrangement")],
  ["stateBytes", gauge("state_bytes", "An estimate of the memory that an operator's tables, indexes and batches take")]
]
const blocked = counter("blocked_seconds_total", "Time that an operator has waited for its readers to have room")
const frontier = gauge("frontier", "The earliest outermost time that can still reach an operator")

/** It was released with the source's name for its only label. */
const late = counter("late_records", "Records that came after their source's watermark had passed them")
const ofSources: ReadonlyArray<readonly ["ahead" | "rejected" | "gaps", Counter]> = [
  ["ahead", counter("source_ahead_records_total", "Records that were too far ahead of the clock")],
  ["rejected", counter("source_rejected_records_total", "Rows that a source could not decode")],
  ["gaps", counter("source_gaps_total", "Times that a source has known itself to miss records")]
]
const lag = gauge("source_lag_seconds", "How far a source's watermark is behind the clock")
const idleness = gauge("source_idle_seconds", "How long a source has given no record")
const backlog = gauge("source_backlog", "What a source says is there to be read, in its own unit")
const partitions = gauge("source_partitions", "The partitions of a source that are in a state")

const checkpointAge = gauge("checkpoint_age_seconds", "Time since the latest checkpoint was cut, or the run began")
const checkpointBytes = gauge("checkpoint_bytes", "The size of the latest checkpoint, with all its segments")
const checkpointDuration = gauge("checkpoint_duration_seconds", "How long the latest checkpoint took")
const checkpointsStored = counter("checkpoints_stored_total", "Checkpoints that have been stored and committed")
const checkpointFailures = counter("checkpoint_failures_total", "Checkpoints that were skipped, or could not be stored")

const outermost = (time: unknown): number =>
  Array.isArray(time) ? outermost(time[0]) : typeof time === "object" ? NaN : Number(time)

/** It is not made in the publisher, which a gauge would then keep alive with its run. */
const secondsSince = (clock: Clock.Clock, moment: number) => (): number =>
  (clock.currentTimeMillisUnsafe() - moment) / 1000

/** What is published. */
export interface Condition {
  readonly startedAt: number
  readonly hasEnded: boolean
  readonly statistics: ReadonlyArray<Statistics | undefined>
  readonly checkpoints: Omit<NonNullable<Snapshot["checkpoints"]>, "ageMillis"> | undefined
}

export class Publisher {
  /** The series that have only the dataflow's name for a label. */
  readonly own: Labelled
  private readonly dataflow: string
  private readonly condition: Condition
  private readonly clock: Clock.Clock
  private readonly series: Series
  /** By worker and operator. */
  private readonly operators: Array<Array<Labelled>> = []
  private readonly frontiers: Array<Labelled> = []
  private readonly published: Array<Statistics | undefined> = []
  private leader: Instance | undefined = undefined
  private isOver: boolean = false

  constructor(dataflow: string, condition: Condition, services: Context.Context<never>) {
    this.dataflow = dataflow
    this.condition = condition
    this.clock = Context.get(services, Clock.Clock)
    this.series = new Series(services)
    this.own = this.series.labelled({ dataflow })
    this.own.add(running, 1)
    this.own.set(failures, 0)
  }

  /** Samples a moment after each spell of activity begins. */
  follow(leader: Instance, sample: Effect.Effect<void>): Effect.Effect<never> {
    this.leader = leader
    const activity = Effect.callback<void>((resume) => void (leader.onActivity = () => resume(Effect.void)))
    return activity.pipe(Effect.andThen(Effect.sleep(publishEveryMillis)), Effect.andThen(sample), Effect.forever)
  }

  publish(): void {
    if (this.isOver) return
    this.publishCheckpoints()
    const { statistics } = this.condition
    if (this.leader === undefined) return
    if (!this.condition.hasEnded && statistics.every((totals, worker) => totals === this.published[worker])) return
    statistics.forEach((totals, worker) => totals && this.publishOperators(worker, totals))
    this.publishFrontiers(this.leader)
    this.publishSources(sourceTotals(statistics))
  }

  end(hasFailed: boolean): void {
    this.publish()
    this.isOver = true
    this.own.add(running, -1)
    this.own.set(failures, Number(hasFailed))
    this.series.release()
  }

  private publishOperators(worker: number, totals: Statistics): void {
    this.published[worker] = totals
    const labelled = this.operators[worker] ??= totals.operators.map((_, index) =>
      this.series.labelled({ ...this.labelsOf(index), worker: String(worker) })
    )
    totals.operators.forEach((now, index) => {
      for (const [field, metric] of ofOperators) labelled[index].set(metric, now[field], 0)
      labelled[index].set(blocked, now.blockedMillis / 1000, 0)
    })
  }

  private publishFrontiers({ plan, tracker }: Instance): void {
    for (const { edges, index, outputs } of plan.operators) {
      const locations = edges.length > 0 ? edges.map((edge) => edge.location) : outputs
      const times = locations.flatMap((location) => tracker.frontier(location).elements.map(outermost))
      this.frontiers[index] ??= this.series.labelled(this.labelsOf(index))
      this.frontiers[index].set(frontier, Math.min(...times))
    }
  }

  private publishSources(sources: ReadonlyArray<SourceStatistics>): void {
    const { clock, condition: { hasEnded }, dataflow, leader, series } = this
    const nameOf = ({ operator }: SourceStatistics): string => leader!.operators[operator].node.name
    // A backlog changes without any activity, so whoever reads these has the next reading brought up to date.
    const since = (moment: number | undefined): (() => number) | undefined =>
      moment === undefined || hasEnded ? undefined : () => {
        leader!.onActivity?.()
        return secondsSince(clock, moment)()
      }
    for (const one of sources) {
      const source = nameOf(one)
      const namesakes = sources.filter((other) => nameOf(other) === source)
      series.labelled({ source }).set(late, namesakes.reduce((sum, other) => sum + other.late, 0))
      const labels = { dataflow, source, index: String(one.operator) }
      const own = series.labelled(labels)
      for (const [field, metric] of ofSources) own.set(metric, one[field])
      own.compute(lag, since(isMoment(one.watermark) ? one.watermark : undefined))
      own.compute(
        idleness,
        since(one.idleMillis === undefined ? undefined : clock.currentTimeMillisUnsafe() - one.idleMillis)
      )
      own.set(backlog, one.backlog ?? 0, one.backlog === undefined ? 0 : undefined)
      for (const state of one.reader === undefined ? [] : ["waiting", "open", "idle", "finished"] as const) {
        series.labelled({ ...labels, state }).set(partitions, one[state])
      }
    }
  }

  private publishCheckpoints(): void {
    const { clock, condition: { checkpoints, startedAt }, own } = this
    if (checkpoints === undefined) return
    const latest = checkpoints.recent.at(0)
    own.compute(checkpointAge, secondsSince(clock, latest?.at ?? startedAt))
    own.set(checkpointsStored, checkpoints.count)
    own.set(checkpointFailures, checkpoints.failures)
    own.set(checkpointBytes, latest?.bytes ?? 0)
    own.set(checkpointDuration, (latest?.durationMillis ?? 0) / 1000)
  }

  private labelsOf(index: number): Record<string, string> {
    return { dataflow: this.dataflow, operator: this.leader!.operators[index].node.name, index: String(index) }
  }
}
