import { it } from "@effect/vitest"
import { Data, Effect, Layer, Schema, Stream as EffectStream } from "effect"
import { Checkpoint, Container, Dataflow, Diagnostics, Loop, Source, Stream, Worker } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import { TestClock } from "effect/testing"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, onTestFinished } from "vitest"
import { deployment, everywhere } from "../../support/deployments.ts"
import { contents, makeDisk, silently } from "../support.ts"
import { all, Event, int, latest, named, pass, puppet, settle, stuckSink } from "./support.ts"

const monitored = Layer.merge(Diagnostics.layerMonitor, silently)
const upTo = (count: number) => Array.from({ length: count }, (_, i) => i)

it("counts what each operator and edge has carried, on any workers and container", () =>
  everywhere((workers) =>
    Effect.gen(function*() {
      const numbers = upTo(100)
      const kept = numbers.filter((n) => n % 3 === 0)
      yield* Stream.fromIterable(numbers, int).pipe(
        Stream.filter((n) => n % 3 === 0),
        Stream.exchange(() => "hot"),
        Stream.mapEffect(Effect.succeed, { ...int, name: "look up" }),
        Stream.runCollect
      )
      const run = yield* latest
      expect(run).toMatchObject({ status: "finished", failure: null, workers, checkpoints: null, silentWorkers: [] })
      expect(run.operators.map(({ frontier, kind, total }) => [kind, total.recordsIn, total.recordsOut, frontier]))
        .toEqual([
          ["source", 0, 100, []],
          ["operator", 100, kept.length, []],
          ["operator", kept.length, kept.length, []],
          ["output", kept.length, 0, []]
        ])
      expect(run.edges.map(({ exchange, records }) => [exchange, records]))
        .toEqual([[null, 100], ["by key", kept.length], ["gather", kept.length]])
      expect(named(run, "look up").skew).toBeCloseTo(workers > 1 ? workers : 0)
      expect(named(run, "output").skew).toBeNull()
    }).pipe(Effect.provide(monitored))
  ))

it.effect("shows loops, regions and containers, and the path from a forgotten input to each output and sink", () =>
  Effect.gen(function*() {
    const [orders, refunds] = ["orders", "refunds"].map((name) => Dataflow.input({ ...int, name }))
    const halved = Loop.iterate(Stream.concat(orders, refunds), (current) => ({
      next: Stream.map(Stream.filter(current, (n) => n > 1), (n) => n >> 1, int),
      result: current
    }))
    const doubled = halved.pipe(Stream.region("clean", (rows) => Stream.mapEffect(rows, Effect.succeed, int)))
    const sinks = { saved: Stream.writeTo(doubled, makeDisk<number>().sink) }
    const run = yield* Dataflow.start(Dataflow.make({ inputs: { orders, refunds }, outputs: { orders }, sinks }))
    yield* run.inputs.orders.advanceTo(10)
    expect((yield* run.explain).map(({ text }) => text)).toEqual([
      `"orders" is at 10, because\n  "orders" on worker 0 has not advanced past 10`,
      `"list" is at 0, because\n  "refunds" on worker 0 has not advanced past 0`
    ])
    const snapshot = yield* latest
    const { edges, operators, outputs } = snapshot
    expect(snapshot.status).toBe("running")
    expect(named(snapshot, "mapEffect")).toMatchObject({ regions: ["clean"], loops: [], frontier: ["0"] })
    expect(operators.find(({ kind }) => kind === "feedback")!.loops).toEqual([0])
    expect(edges.filter(({ feedback }) => feedback).map(({ to }) => operators[to].kind)).toEqual(["feedback"])
    expect(new Set(edges.map(({ container }) => container))).toEqual(new Set(["columnar"]))
    const [{ operator, path }] = outputs[1].holders
    expect(operators[operator]).toMatchObject({ name: "refunds", kind: "input" })
    expect(path.map((edge) => edges[edge].from)).toEqual([operator, ...path.slice(0, -1).map((edge) => edges[edge].to)])
    expect(operators[edges[path.at(-1)!].to]).toMatchObject({ name: "list", kind: "sink" })
  }).pipe(Effect.provide([monitored, deployment("columnar", 2)])))

const slowly = () => Effect.sleep("2 millis")
const endless = Stream.fromIterable({ [Symbol.iterator]: () => ({ next: () => ({ value: 1 }) }) }, int)

it.live.each(
  [
    [
      "slow",
      "an effect",
      Stream.runDrain(Stream.tap(Stream.tap(endless, () => Effect.void), () => Effect.never, { name: "slow" }))
    ],
    ["output", "a sink", Stream.runInto(endless, stuckSink)],
    ["output", "the program", Stream.runForEach(endless, () => Effect.never)]
  ] as const
)("names %s as the bottleneck when %s holds everything up", ([name, , running]) =>
  Effect.gen(function*() {
    yield* Effect.forkScoped(running as Effect.Effect<void, unknown>)
    yield* settle
    // It is held up for good, so however slow the machine is, the shares get there.
    const run = yield* Effect.repeat(Effect.delay(latest, 5), { until: (run) => run.operators[0]?.total.blocked > 0.9 })
    expect(run.operators[run.bottleneck!.operator].name).toBe(name)
    expect(named(run, name).total.queued).toBeGreaterThan(0)
  }).pipe(Effect.provide([monitored, Container.layerBatchSize(4)])))

it.live("counts the time of effects as busy, and names no bottleneck in a run that waits for input", () =>
  Effect.gen(function*() {
    const input = Dataflow.input(int)
    const run = yield* Dataflow.start(Dataflow.make({ inputs: { input }, probes: { out: Stream.tap(input, slowly) } }))
    yield* run.write({ input: upTo(10) })
    expect(named(yield* latest, "tap").total.busyMillis).toBeGreaterThan(9)
    yield* Effect.repeat(Effect.delay(latest, 10), { until: ({ bottleneck }) => bottleneck === null })
  }).pipe(Effect.provide(monitored)))

it.effect("shows partitions with their lag and idleness, and the latest bad rows", () =>
  Effect.gen(function*() {
    const { backlog, give, source } = yield* puppet("a.log", "b.log")
    const events = Stream.fromSource(source, { eventTime: "at" })
    yield* Dataflow.start(Dataflow.make({ probes: { events, rejected: events.rejected } }))
    const bad = (line: number) =>
      new Source.RowError({ source: "a.log", line, field: "at", reason: "not a number", text: "x".repeat(1000) })
    yield* Effect.all([backlog("a.log", 0), backlog("b.log", 0), give("a.log", [4000, 3000]), give("b.log", [1000])])
    yield* pass(10)
    yield* Effect.andThen(give("a.log", [], upTo(30).map(bad)), backlog("b.log", 7))
    const [shown] = (yield* latest).sources
    expect(shown).toMatchObject({ name: "events", records: 3, late: 1, rejected: 30, watermark: 1000, lagMillis: 9000 })
    expect(shown.partitions).toMatchObject([
      { name: "b.log", worker: 1, position: "2", watermark: 1000, lagMillis: 9000, idleMillis: 10_000, backlog: 7 },
      { name: "a.log", worker: 0, position: "3", watermark: 4000, idleMillis: 0, late: 1, rejected: 30 }
    ])
    expect(shown.badRows.map(({ place }) => place)).toEqual([...upTo(20).map((i) => `line ${29 - i}`), "line 2"])
    expect(shown.badRows[0]).toMatchObject({ reason: "at: not a number", row: `${"x".repeat(497)}...` })
    expect(shown.badRows[20]).toMatchObject({ kind: "late", row: expect.stringContaining("3000") })
  }).pipe(Effect.provide([monitored, deployment("columnar", 2)])))

it.live("shows a followed log by its file, and where in it the reader is", () =>
  Effect.gen(function*() {
    const folder = mkdtempSync(join(tmpdir(), "observed-"))
    onTestFinished(() => rmSync(folder, { recursive: true }))
    const path = join(folder, "app.log")
    writeFileSync(path, `{"at":1}\n{"at":2}\n{"at"`)
    yield* Effect.forkScoped(Stream.runDrain(Stream.fromSource(Files.ndjson(path, Event, { follow: true }))))
    const { sources: [{ partitions }] } = yield* Effect.repeat(Effect.delay(latest, 5), {
      until: ({ sources }) => sources[0]?.records === 2 && sources[0].backlog === 0
    })
    expect(partitions).toMatchObject([{ name: path, position: expect.stringMatching(/app\.log.*offset 18\b/) }])
  }).pipe(Effect.scoped, Effect.provide(monitored)))

it.live("counts all of a source's partitions, and lists a hundred", () =>
  Effect.gen(function*() {
    const source = Source.make({
      name: "many",
      schema: Event,
      position: Schema.Int,
      partitions: Effect.succeed(upTo(500).map(String)),
      read: (name) => EffectStream.succeed({ records: [{ at: name === "444" ? NaN : 0 }], position: 1 })
    })
    yield* Stream.runDrain(Stream.fromSource(source, { eventTime: "at" }).rejected)
    const [{ partitionCounts, partitions, records }] = (yield* latest).sources
    expect([partitionCounts, records]).toEqual([{ waiting: 0, open: 0, idle: 0, finished: 500 }, 500])
    expect([partitions.length, partitions[0]]).toMatchObject([100, { name: "444", rejected: 1 }])
  }).pipe(Effect.provide([monitored, Worker.layerFibers(2)])))

it.effect("shows checkpoints with their age and size, those that failed, and where a run resumed", () =>
  Effect.gen(function*() {
    const store = Checkpoint.memoryStore()
    const input = Dataflow.input(int)
    const held = Stream.tap(input, (n) => n < 0 ? Effect.sleep("8 seconds") : Effect.void)
    const start = Dataflow.start(Dataflow.make({ inputs: { input }, probes: { held, total: Stream.count(input) } }))
    const options = { every: "1 hour", timeout: "5 seconds", segmentBytes: 1, keep: 1, stopTimeout: 0 } as const
    const layer = Checkpoint.layer(store, options)
    yield* Effect.gen(function*() {
      const run = yield* start
      yield* Effect.andThen(run.inputs.input.sendAll([1, 2]), run.checkpoint)
      yield* pass(10)
      yield* Effect.andThen(Effect.forkChild(run.write({ input: [-1] })), settle)
      yield* Effect.andThen(Effect.forkChild(Effect.ignore(run.checkpoint)), pass(10))
    }).pipe(Effect.scoped, Effect.provide(layer))
    const bytes = [...(yield* contents(store)).values()].reduce((sum, { length }) => sum + length, 0)
    expect(yield* latest).toMatchObject({
      status: "stopped",
      checkpoints: {
        ageMillis: 20_000,
        count: 1,
        failures: 1,
        resumedFrom: null,
        lastFailure: { at: 15_000, reason: expect.stringContaining("none was taken") },
        recent: [{ id: 1, bytes, writtenBytes: bytes }]
      }
    })
    yield* Effect.andThen(Effect.forkScoped(Effect.provide(start, layer)), settle)
    expect(yield* latest).toMatchObject({ status: "starting", checkpoints: { resumedFrom: 1, count: 0 } })
  }).pipe(Effect.provide(monitored)))

it.effect("names the operator or sink whose own error has ended a run", () =>
  Effect.gen(function*() {
    const numbers = Stream.tap(Stream.fromIterable([1, 2], int), () => Effect.void)
    const disk = makeDisk<number>()
    disk.crashAfter(0)
    yield* Effect.flip(Stream.runDrain(Stream.tap(numbers, (n) => n === 2 ? Effect.fail("no") : Effect.void)))
    yield* Effect.flip(Stream.runInto(numbers, disk.sink))
    expect((yield* all).map(({ failure }) => failure)).toMatchObject([
      { message: "no", operator: 2 },
      { name: "Crash", operator: 2, worker: 0 }
    ])
  }).pipe(Effect.provide([monitored, Worker.layerFibers(2)])))

class Refused extends Data.Error<{ name: string; message: unknown }> {}

it.each([
  ["Refused", new Refused({ name: "Ada", message: undefined })],
  ["Refused", new Refused({ name: "Ada", message: 404 })],
  ["Error", Object.create(null)],
  ["Error", Symbol()],
  ["Error", {
    get _tag() {
      throw new Error("not now")
    }
  }]
])("lets a run fail with whatever it fails with: %s %#", (name, error) =>
  Effect.gen(function*() {
    const failing = Stream.tap(Stream.fromIterable([1], int), () => Effect.fail(error))
    expect((yield* Effect.flip(Stream.runDrain(failing))) === error).toBe(true)
    expect(yield* latest).toMatchObject({ status: "failed", failure: { name } })
  }).pipe(Effect.provide(monitored), Effect.runPromise))

it.effect("keeps how runs ended, failures before the rest", () =>
  Effect.gen(function*() {
    const numbers = Stream.fromIterable([1, 2], int)
    yield* Effect.flip(Stream.runCollect(Stream.map(numbers, () => JSON.parse("{"), { name: "parse" })))
    yield* Effect.flip(Stream.runForEach(numbers, () => Effect.fail("full")))
    yield* Effect.flip(Stream.runCollect(Stream.mapEffect(numbers, Effect.succeed, { concurrency: 0 })))
    yield* Effect.replicateEffect(Stream.runDrain(numbers), 20)
    yield* Effect.scoped(Dataflow.start(Dataflow.make({ inputs: { input: Dataflow.input(int) } })))
    const runs = yield* all
    expect(runs.map(({ id }) => id)).toEqual([1, 2, 3, ...upTo(13).map((i) => 12 + i)])
    expect(runs.map(({ status }) => status).slice(2).join()).toMatch(/^failed,(finished,){12}stopped$/)
    expect(runs.slice(0, 3).map(({ failure }) => failure)).toMatchObject([
      { name: "OperatorError", operator: 1, worker: 0, cause: expect.stringContaining("SyntaxError") },
      { message: "full", operator: null },
      { name: "GraphError", message: expect.stringContaining("concurrency") }
    ])
    const reading = yield* Effect.forkChild(EffectStream.runCollect(EffectStream.take(Diagnostics.snapshots(), 2)))
    yield* TestClock.adjust("1 second")
    expect(yield* Effect.map(settle, () => reading.pollUnsafe())).toMatchObject({ value: [runs, runs] })
  }).pipe(Effect.provide(monitored)))
