/** The runs under one Layer. Snapshots are taken only when somebody asks, so a slow reader costs the runs nothing. */
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import * as EffectStream from "effect/Stream"
import { Observer } from "./observer.ts"
import { CurrentMonitor, type Monitoring, type Sampler, type Standing } from "./sampler.ts"
import type { Snapshot } from "./snapshot.ts"

/** Sees every dataflow that is started under its Layer. */
export interface Monitor {
  /** A snapshot of each run that is going, and the last snapshots of 16 that have ended, oldest run first. */
  readonly snapshots: Effect.Effect<ReadonlyArray<Snapshot>>
}

/** Sees every dataflow that is started under its Layer. */
export const Monitor: Context.Service<Monitor, Monitor> = Context.Service<Monitor>("effect-dataflow/Monitor")

const mostEnded = 16

class Runs implements Monitoring {
  following: number = 0
  private readonly going: Set<Observer> = new Set()
  /** Only the snapshots, so that the runs' memory can go. */
  private readonly ended: Array<Snapshot> = []
  /** Those after which another run of the same name has begun, such as a retry. */
  private readonly replaced: WeakSet<Snapshot> = new WeakSet()
  private count: number = 0

  readonly snapshots: Effect.Effect<ReadonlyArray<Snapshot>> = Effect.suspend(() =>
    Effect.forEach([...this.going], (observer) => observer.look, { concurrency: "unbounded" })
  ).pipe(Effect.map((going) =>
    // One may have ended while another was being asked.
    [...new Map([...going, ...this.ended].map((run) => [run.id, run])).values()].sort((a, b) => a.id - b.id)
  ))

  add(sampler: Sampler, patienceMillis: number | undefined): () => void {
    const observer = new Observer(sampler, ++this.count, patienceMillis)
    const { name } = sampler.prepared
    for (const run of this.ended) if (run.name === name) this.replaced.add(run)
    this.going.add(observer)
    return () => {
      this.going.delete(observer)
      const last = observer.snapshot()
      if ([...this.going].some(({ id, standing }) => id > last.id && standing.name === name)) this.replaced.add(last)
      if (this.ended.push(last) <= mostEnded) return
      // A failure is not pushed out by runs that went well.
      const older = this.ended.slice(0, -1).findIndex(({ status }) => status !== "failed")
      this.ended.splice(Math.max(0, older), 1)
    }
  }

  standings(): ReadonlyArray<Standing> {
    const ended = this.ended.filter((run) => !this.replaced.has(run))
    return [
      ...ended.map(({ health, name, status }) => ({ name, status, health })),
      ...Array.from(this.going, ({ standing }) => standing)
    ]
  }
}

/**
 * Provides a `Monitor` of the dataflows that are started under this Layer, finite or live.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Diagnostics, Stream } from "effect-dataflow"
 *
 * const [run] = await Stream.runDrain(Stream.fromIterable([1, 2, 3])).pipe(
 *   Effect.andThen(Diagnostics.Monitor.use((monitor) => monitor.snapshots)),
 *   Effect.provide(Diagnostics.layerMonitor),
 *   Effect.runPromise
 * )
 * console.log(run.status, run.operators[0].total.recordsOut) // => finished 3
 * ```
 */
export const layerMonitor: Layer.Layer<Monitor> = Layer.effectContext(Effect.sync(() => {
  const runs = new Runs()
  return Context.make(Monitor, { snapshots: runs.snapshots }).pipe(Context.add(CurrentMonitor, runs))
}))

/** The monitor's snapshots, at once and then at each interval, which is a second by default. It never ends. */
export const snapshots = (
  every: Duration.Input = "1 second"
): EffectStream.Stream<ReadonlyArray<Snapshot>, never, Monitor> =>
  EffectStream.fromEffectSchedule(Monitor.use((monitor) => monitor.snapshots), Schedule.spaced(every))
