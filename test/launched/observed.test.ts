import { Effect, Layer, Logger, Metric } from "effect"
import { Diagnostics, Stream } from "effect-dataflow"
import * as Network from "effect-dataflow/node/Network"
import * as Threads from "effect-dataflow/node/Threads"
import { expect, it } from "vitest"
import { latest } from "../driver/observe/support.ts"
import { closeGate } from "../support/gate.ts"
import { events } from "./observedEntry.ts"

const entry = new URL("./observedEntry.ts", import.meta.url)
const observed = Layer.mergeAll(
  Diagnostics.layerMonitor,
  Logger.layer([]),
  Layer.sync(Metric.MetricRegistry, () => new Map())
)

const seen = (block: boolean, until: (run: Diagnostics.Snapshot) => boolean) =>
  Effect.andThen(
    Effect.forkScoped(Stream.runDrain(events({ block })), { startImmediately: true }),
    Effect.repeat(Effect.delay(latest, 20), { until })
  )

it.each([
  ["threads", () => Threads.layer({ workers: 2, entry })],
  ["processes", () => Network.layerLocal({ processes: 2, threads: 1, entry })]
])("gathers partitions, bad rows, holders and metrics from %s", (_, layer) =>
  Effect.gen(function*() {
    const run = yield* seen(
      false,
      ({ outputs, sources }) => sources[0]?.rejected === 2 && outputs[0].frontier[0] === "5"
    )
    expect(run.sources[0].partitions).toMatchObject([{ name: "b", worker: 1, late: 1 }, { name: "a", worker: 0 }])
    expect(run.sources[0].badRows.filter(({ partition }) => partition === "b")).toHaveLength(2)
    expect((yield* latest).outputs[0].text).toContain(`"feed" on worker 1 has not advanced past 5`)
    expect((yield* Metric.snapshot).find(({ id }) => id === "dataflow_late_records")!.state).toMatchObject({ count: 2 })
  }).pipe(Effect.scoped, Effect.provide([layer(), observed]), Effect.runPromise))

it("goes on giving snapshots while a thread is stuck, and names it", () => {
  const gate = closeGate()
  return Effect.gen(function*() {
    const run = yield* seen(true, ({ health }) => gate.isReached() && health === "hung")
    expect(run).toMatchObject({ silentWorkers: [1], outputs: [{ diagnosis: "worker 1 has not answered for 2s" }] })
    gate.open()
    yield* Effect.repeat(latest, { until: ({ silentWorkers }) => silentWorkers.length === 0 })
  }).pipe(
    Effect.scoped,
    Effect.provide([Threads.layer({ workers: 2, entry }), observed, Diagnostics.layerWatchdog("2 seconds")]),
    Effect.runPromise
  )
})
