import { it } from "@effect/vitest"
import { Effect, Layer, Logger, Metric, Schema } from "effect"
import { Container, Dataflow, Diagnostics, Exchange, Loop, Operator, Stream, Worker } from "effect-dataflow"
import { TestClock } from "effect/testing"
import { expect } from "vitest"

const int = { schema: Schema.Int }
const settle = Effect.repeat(Effect.yieldNow, { times: 50 })

it.live("explains a stall by an input, then a capability in a loop, then a queue", () =>
  Effect.gen(function*() {
    const orders = Dataflow.input({ ...int, name: "orders" })
    let letGo = () => {}
    const hoarded = Loop.iterate(orders, (current) => ({
      next: Stream.filter(current, () => false),
      result: Operator.unary(current, { name: "hoarder", output: current }, ({ context, input, output }) => {
        if (context.worker === 1) letGo = ((capability) => () => capability.drop())(output.initial([3, 2]))
        return () => input.forEach((message) => output.session(message).giveAll(message.records))
      })
    }))
    const out = Operator.sink(
      hoarded,
      { name: "sleeper", contract: Exchange.gather },
      ({ input }) => () => input.pause()
    )
    const run = yield* Dataflow.start(Dataflow.make({ inputs: { orders }, probes: { out } }))
    const why = Effect.map(Effect.andThen(settle, run.explain), (all) => all.map(({ text }) => text))

    expect(yield* why).toEqual([`"out" is at 0, because\n  "orders" on worker 0 has not advanced past 0`])
    yield* run.inputs.orders.sendAll([1, 2], { time: 5 })
    yield* run.inputs.orders.close
    expect(yield* why).toEqual([`"out" is at 3, because\n  "hoarder" on worker 1 holds a capability for (3, 2)`])
    letGo()
    expect(yield* why).toEqual([
      `"out" is at 5, because\n  "sleeper" on worker 0 has 2 unread records at 5, and has paused that input`
    ])
  }).pipe(Effect.provide(Worker.layerFibers(2))))

it.effect("the watchdog warns once for each stall", () =>
  Effect.gen(function*() {
    const warnings: Array<string> = []
    const input = Dataflow.input({ ...int, name: "orders" })
    const run = yield* Dataflow.start(Dataflow.make({ inputs: { input }, probes: { out: input } })).pipe(
      Effect.provide([
        Diagnostics.layerWatchdog("1 minute"),
        Logger.layer([Logger.make(({ message }) => void warnings.push(String(message)))])
      ])
    )
    const minutes = (count: number) =>
      Effect.repeat(Effect.andThen(settle, TestClock.adjust("1 minute")), { times: count - 1 })
    yield* minutes(5)
    yield* run.inputs.input.advanceTo(1)
    yield* minutes(5)
    expect(warnings).toEqual([
      expect.stringMatching(/for 1m.*\n.*"orders".*past 0/),
      expect.stringMatching(/"orders".*past 1/)
    ])
  }))

it.effect("publishes metrics while it runs and at its end, under a span", () =>
  Effect.gen(function*() {
    const read = (id: string) =>
      Effect.map(
        Metric.snapshot,
        (all) =>
          all.filter((metric) => metric.id === id && metric.attributes?.operator === "filter")
            .reduce(
              (sum, { state }) => sum + Number("count" in state ? state.count : "value" in state ? state.value : NaN),
              0
            )
      )
    const spans: Array<string> = []
    const input = Dataflow.input(int)
    const out = input.pipe(
      Stream.exchange((n) => n),
      Stream.filter((n) => n > 1),
      Stream.tap(() => Effect.map(Effect.currentSpan, (span) => spans.push(span.name)))
    )
    const run = yield* Dataflow.start(Dataflow.make({ inputs: { input }, probes: { out } }))
    yield* run.inputs.input.sendAll([1, 2, 3])
    yield* run.inputs.input.advanceTo(7)
    yield* run.probes.out.awaitPast(0)
    yield* Effect.andThen(settle, TestClock.adjust("1 second"))
    expect(yield* Effect.all(["dataflow_records_in", "dataflow_records_out", "dataflow_frontier"].map(read))).toEqual([
      3,
      2,
      7
    ])
    yield* run.inputs.input.send(4)
    yield* run.inputs.input.close
    yield* run.await
    expect(yield* Effect.all(["dataflow_records_in", "dataflow_frontier"].map(read))).toEqual([4, Infinity])
    expect(yield* read("dataflow_busy_milliseconds")).toBeGreaterThan(0)
    expect(spans).toEqual(["dataflow.run", "dataflow.run", "dataflow.run"])
  }).pipe(Effect.provide(Layer.merge(Worker.layerFibers(2), Layer.succeed(Metric.MetricRegistry, new Map())))))

it.effect("draws fusion, containers, exchanges and regions, with names as text", () =>
  Effect.gen(function*() {
    const stream = Stream.fromIterable([{ k: 1 }], { schema: Schema.Struct({ k: Schema.Int }), name: `a"]; <b>\\` })
      .pipe(
        Stream.exchange("k"),
        Stream.region("clean", (rows) => rows.pipe(Stream.filter(() => true), Stream.map((row) => row.k)))
      )
    expect((yield* Diagnostics.toMermaid(stream)).split("\n  ")).toEqual([
      "flowchart TD",
      `n0["a#34;#93;#59; #60;b#62;#92;"]`,
      `n2["output"]`,
      `subgraph r0["clean"]`,
      `  n1["filter + map"]`,
      "end",
      `n0 ==>|"columnar, by k"| n1`,
      `n1 ==>|"array, gather"| n2`
    ])
    expect(yield* Diagnostics.toDot(stream)).toContain(String.raw`n0 [shape=box, label="a\"]; <b>\\"];`)
  }).pipe(Effect.provide(Container.layerColumnar)))
