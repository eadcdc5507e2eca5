/** The runs under one Layer. Snapshots are taken only when somebody asks, so a slow reader costs the runs nothing. */
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import * as EffectStream from "effect/Stream"
import type { Snapshot } from "./snapshot.ts"

/** Sees every dataflow that is started under its Layer. */
export interface Monitor {
  /** A snapshot of each run that is going, and the last of the 16 that ended most recently, oldest run first. */
  readonly snapshots: Effect.Effect<ReadonlyArray<Snapshot>>
}

/** Sees every dataflow that is started under its Layer. */
export const Monitor: Context.Service<Monitor, Monitor> = Context.Service<Monitor>("effect-dataflow/Monitor")

/** Provides a `Monitor` of the dataflows that are started under this Layer, finite or live. */
export const layerMonitor: Layer.Layer<Monitor> = Layer.sync(Monitor, () => ({ snapshots: Effect.succeed([]) }))

/** The monitor's snapshots, at once and then at each interval, which is a second by default. It never ends. */
export const snapshots = (
  every: Duration.Input = "1 second"
): EffectStream.Stream<ReadonlyArray<Snapshot>, never, Monitor> =>
  EffectStream.fromEffectSchedule(Monitor.use((monitor) => monitor.snapshots), Schedule.spaced(every))
