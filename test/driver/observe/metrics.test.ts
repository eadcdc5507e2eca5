import { it } from "@effect/vitest"
import { Effect, Layer, Metric } from "effect"
import { Checkpoint, Dataflow, Operator, Stream, Worker } from "effect-dataflow"
import { FetchHttpClient } from "effect/http"
import { OtlpMetrics, OtlpSerialization, PrometheusMetrics } from "effect/observability"
import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"
import { expect, onTestFinished } from "vitest"
import { contents, makeDisk, silently } from "../support.ts"
import { int, pass, puppet } from "./support.ts"

const isolated = () => Layer.merge(silently, Layer.succeed(Metric.MetricRegistry, new Map()))

const scrape = Effect.map(PrometheusMetrics.format(), (text) => text.split("\n").filter((line) => /^\w/.test(line)))

it.effect("gives Prometheus ages and lags that grow while nothing runs, and no partition as a label", () =>
  Effect.gen(function*() {
    const { backlog, give, source } = yield* puppet("a.log", "b.log")
    const store = Checkpoint.memoryStore()
    const dataflow = Dataflow.make({ name: "shop", probes: { out: Stream.fromSource(source, { eventTime: "at" }) } })
    const ofSource = `dataflow="shop",source="events",index="1"`
    yield* Effect.gen(function*() {
      const run = yield* Dataflow.start(dataflow)
      yield* Effect.all([backlog("a.log", 0), backlog("b.log", 0), give("a.log", [2000, 1]), give("b.log", [3000])])
      yield* Effect.all([pass(5), run.checkpoint, pass(60, 30)])
      expect(yield* scrape).toEqual(expect.arrayContaining([
        `dataflow_running{dataflow="shop"} 1`,
        `dataflow_checkpoint_age_seconds{dataflow="shop"} 60`,
        `dataflow_checkpoints_stored_total{dataflow="shop"} 1`,
        `dataflow_source_lag_seconds{${ofSource}} 63`,
        `dataflow_source_idle_seconds{${ofSource}} 65`,
        `dataflow_source_partitions{${ofSource},state="open"} 2`,
        `dataflow_source_rejected_records_total{${ofSource}} 0`,
        `dataflow_late_records{source="events"} 1`
      ]))
      yield* Effect.all([backlog("b.log", 40), scrape, pass(5)])
      expect(yield* scrape).toContain(`dataflow_source_backlog{${ofSource}} 40`)
    }).pipe(Effect.scoped, Effect.provide(Checkpoint.layer(store, { every: "1 hour", stopTimeout: 0 })))
    const lines = yield* scrape
    expect(lines).toContain(`dataflow_running{dataflow="shop"} 0`)
    expect(lines).toContain(`dataflow_checkpoint_bytes{dataflow="shop"} ${(yield* contents(store)).get(1)!.length}`)
    expect(lines.filter((line) => /\.log|lag_seconds/.test(line))).toEqual([])
  }).pipe(Effect.provide([isolated(), Worker.layerFibers(2)])))

it.effect("does not show a run the gauges that the one before it left, and survives a size that throws", () =>
  Effect.gen(function*() {
    const sizes = (size: () => number) =>
      Effect.scoped(Effect.gen(function*() {
        const input = Dataflow.input(int)
        const out = Operator.sink(input, { name: "holder" }, ({ context }) => () => context.reportSize(size))
        const run = yield* Dataflow.start(Dataflow.make({ inputs: { input }, probes: { out } }))
        yield* Effect.all([run.inputs.input.send(1), run.inputs.input.advanceTo(1), pass(5)])
        return (yield* scrape).filter((line) => /^dataflow_state_size.*"holder"/.test(line)).map((line) =>
          line.split(" ")[1]
        )
      }))
    expect(yield* Effect.forEach([() => 7, () => 0, () => JSON.parse("{")], sizes)).toEqual([["7"], ["0"], ["NaN"]])
  }).pipe(Effect.provide(isolated())))

it.live("reaches a collector through OTLP", () =>
  Effect.gen(function*() {
    type Point = { asDouble: number; attributes: Array<{ value: { stringValue: string } }> }
    type Sent = { name: string; gauge?: { dataPoints: Array<Point> }; sum?: { dataPoints: Array<Point> } }
    const received = new Map<string, Array<Point>>()
    const collector = createServer((request, response) =>
      void json(request).then((body) => {
        const { resourceMetrics } = body as { resourceMetrics: [{ scopeMetrics: [{ metrics: Array<Sent> }] }] }
        const [{ scopeMetrics: [{ metrics }] }] = resourceMetrics
        for (const { gauge, name, sum } of metrics) received.set(name, (gauge ?? sum)!.dataPoints)
        response.end("{}")
      })
    ).listen(0, "127.0.0.1")
    onTestFinished(() => collector.close().closeAllConnections())
    yield* Effect.promise(() => once(collector, "listening"))
    const url = `http://127.0.0.1:${(collector.address() as AddressInfo).port}/v1/metrics`
    const otlp = OtlpMetrics.layer({ url, resource: { serviceName: "shop" } }).pipe(
      Layer.provide([FetchHttpClient.layer, OtlpSerialization.layerJson])
    )
    const { sink, store } = makeDisk<number>()
    yield* Stream.runInto(Stream.fromIterable([1, 2, 3], int), sink).pipe(
      Effect.provide([otlp, Checkpoint.layer(store)])
    )
    const values = (name: string) => received.get(`dataflow_${name}`)!.map(({ asDouble }) => asDouble)
    expect(values("checkpoint_bytes")).toEqual([(yield* contents(store)).get(1)!.length])
    expect(values("checkpoint_age_seconds")[0]).toBeGreaterThanOrEqual(0)
    expect(["records_in", "running", "failures_total"].map(values)).toEqual([[3], [0], [0]])
  }).pipe(Effect.provide(isolated())))

it.effect("counts failures, and forgets the oldest series of a program that names each run anew", () =>
  Effect.gen(function*() {
    const chain = Array.from({ length: 100 }).reduce<Stream.Stream<number>>(
      (stream) => Stream.tap(stream, () => Effect.void),
      Stream.fromIterable([1], int)
    )
    const input = Dataflow.input(int)
    yield* Dataflow.start(Dataflow.make({ name: "lasting", inputs: { input } }))
    for (let run = 0; run < 8; run++) yield* Dataflow.run(Dataflow.make({ name: `run ${run}`, probes: { chain } }))
    const broken = Stream.tap(Stream.fromIterable([1], int), () => Effect.fail("no"))
    yield* Effect.replicateEffect(Effect.flip(Dataflow.run(Dataflow.make({ name: "broken", probes: { broken } }))), 2)
    const lines = yield* scrape
    expect(lines).toContain(`dataflow_failures_total{dataflow="broken"} 2`)
    expect(lines).toContain(`dataflow_running{dataflow="lasting"} 1`)
    const has = (run: number) => lines.some((line) => line.includes(`"run ${run}"`))
    expect([0, 1, 2, 4, 7].map(has)).toEqual([false, false, false, true, true])
  }).pipe(Effect.provide(isolated())))
