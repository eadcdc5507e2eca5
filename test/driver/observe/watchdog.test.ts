import { it } from "@effect/vitest"
import { type Duration, Effect, Layer, Metric, type Scope } from "effect"
import { Aggregate, Checkpoint, Dataflow, Diagnostics, Loop, Operator, Stream, Window } from "effect-dataflow"
import { expect } from "vitest"
import { deployment } from "../../support/deployments.ts"
import { captureLogs } from "../support.ts"
import { int, pass, puppet, stuckSink } from "./support.ts"

const layers = [deployment("array", 1, 2), deployment("columnar", 2, 2)]

/** What the watchdog says of a scene, without who holds what. */
const sees = (
  name: string,
  expected: Array<string>,
  scene: () => Generator<Effect.Effect<unknown, unknown, Scope.Scope>>
) =>
  it.effect(name, () =>
    Effect.gen(function*() {
      for (const layer of process.env.EVERY_DEPLOYMENT ? layers : [layers[name.length % 2]]) {
        const logs = captureLogs()
        const gauge = yield* Effect.gen(
          scene as () => Generator<Effect.Effect<unknown, unknown, Scope.Scope>, void, never>
        ).pipe(
          Effect.andThen(Metric.snapshot),
          Effect.scoped,
          Effect.provide([layer, logs.layer, Diagnostics.layerWatchdog("20 seconds")]),
          Effect.provideService(Metric.MetricRegistry, new Map()),
          Effect.map((metrics) => metrics.find(({ id }) => id === "dataflow_health")!.state)
        )
        expect(logs.lines.map((line) => line.split("\n  It is ")[1])).toEqual(expected)
        const last = expected.at(-1)?.split(":")[0] ?? "healthy"
        expect(gauge).toEqual({ value: ["healthy", "quiet", "slow", "hung"].indexOf(last) })
      }
    }))

const watched = <A, E>(out: Stream.Stream<A, E>) => Dataflow.start(Dataflow.make({ probes: { out } }))
const timed = { eventTime: "at" } as const

/** Does something every five seconds, for a minute. */
const often = (act: (round: number) => Effect.Effect<unknown, unknown>) =>
  Effect.forEach(Array.from({ length: 12 }, (_, round) => round), (round) => Effect.andThen(act(round), pass(5)))

sees("leaves a batch job alone while its time stands still", [], function*() {
  const numbers = Stream.fromIterable(Array.from({ length: 1000 }, (_, i) => i), int)
  yield* watched(Stream.count(Stream.tap(numbers, () => Effect.sleep("5 seconds"))))
  yield* pass(60)
})

sees("leaves a sink alone that writes the last records after the operators have ended", [], function*() {
  const open: typeof stuckSink.open = (options) =>
    Effect.map(stuckSink.open(options), (writer) => ({ ...writer, write: () => Effect.sleep("15 seconds") }))
  yield* Effect.forkScoped(Stream.runInto(Stream.fromIterable([1, 2, 3, 4, 5, 6, 7, 8], int), { ...stuckSink, open }))
  yield* pass(50)
})

sees("leaves a long window alone while its source moves", [], function*() {
  const { give, source } = yield* puppet("a")
  yield* watched(
    Stream.fromSource(source, timed).pipe(Window.tumbling("1 hour", { aggregate: { n: Aggregate.count } }))
  )
  yield* often((round) => give("a", [1000 * round]))
})

sees("looks behind a window for the source that has stopped", [
  `quiet: "events" has had no records for 20s, and does not say whether it has any`
], function*() {
  const { give, source } = yield* puppet("a")
  yield* watched(
    Stream.fromSource(source, timed).pipe(Window.tumbling("1 hour", { aggregate: { n: Aggregate.count } }))
  )
  yield* Effect.all([give("a", [0, 1000]), pass(60)])
})

sees("calls a source quiet that has caught up", [`quiet: "events" has had no records for 20s`], function*() {
  const { backlog, give, source } = yield* puppet("a")
  yield* watched(Stream.fromSource(source, timed))
  yield* Effect.all([give("a", [1]), backlog("a", 0), pass(60)])
})

sees("names the quiet partition that holds the others back", [
  `quiet: "b" has had no records for 20s, and holds back the watermark of "events"`
], function*() {
  const { backlog, give, source } = yield* puppet("a", "b")
  yield* watched(Stream.fromSource(source, timed))
  yield* Effect.all([give("b", [0]), backlog("b", 0), often((round) => give("a", [round + 1]))])
})

sees("calls a source hung that has a backlog and gives nothing", [
  `hung: "events" has more to read in "a", and has had nothing from it for 20s`
], function*() {
  const { backlog, give, source } = yield* puppet("a")
  yield* watched(Stream.fromSource(source, timed))
  yield* Effect.all([backlog("a", 9), give("a", [1]), pass(60)])
})

sees("calls a source slow whose backlog keeps growing", [
  `slow: "events" is falling behind: its backlog has grown to 90`
], function*() {
  const { backlog, give, source } = yield* puppet("a")
  yield* watched(Stream.fromSource(source, timed))
  yield* often((round) => Effect.andThen(backlog("a", 10 + 10 * round), give("a", [round])))
})

sees("leaves a source alone that is working off a backlog", [], function*() {
  const { backlog, give, source } = yield* puppet("a")
  yield* watched(Stream.fromSource(source, timed))
  yield* often((round) => Effect.andThen(backlog("a", 200 - 10 * round), give("a", [round])))
})

/** Sends a time's records through more operators, and keeps the input moving. */
function* fed(rest: (input: Stream.Stream<number>) => Stream.Stream<unknown>) {
  const input = Dataflow.input(int)
  const run = yield* Dataflow.start(Dataflow.make({ inputs: { input }, probes: { out: rest(input) } }))
  yield* run.inputs.input.sendAll([1, 2, 3, 4, 5, 6])
  yield* often((round) => run.inputs.input.advanceTo(round + 1))
}

sees(
  "calls an effect slow that still finishes",
  [`slow: "tap" is still at work on it`],
  () => fed((input) => Stream.tap(input, () => Effect.sleep("15 seconds")))
)

sees(
  "calls an effect hung that does not",
  [`hung: "tap" on worker 0 has finished none of its effects in 20s`],
  () => fed((input) => Stream.tap(input, () => Effect.never))
)

sees(
  "calls a loop slow that does not end",
  [`slow: the loop around "tap" is still at work on it`],
  () =>
    fed((input) =>
      Loop.iterate(Stream.filter(input, (n) => n === 1), (current) => ({
        next: Stream.tap(current, () => Effect.sleep("5 seconds")),
        result: current
      }))
    )
)

sees("calls an operator hung that has paused for good", [
  `hung: "sleeper" holds it back, and has done nothing for 20s`
], () => fed((input) => Operator.sink(input, { name: "sleeper" }, ({ input }) => () => input.pause())))

sees(
  "sees a sink hang behind a frontier that moves",
  [`hung: "database" on worker 0 has finished no write in 20s`],
  function*() {
    const input = Dataflow.input(int)
    const run = yield* Dataflow.start(
      Dataflow.make({ inputs: { input }, sinks: { out: Stream.writeTo(input, stuckSink) } })
    )
    yield* run.inputs.input.send(1)
    yield* often((round) => run.inputs.input.advanceTo(round + 1))
  }
)

/** The services of a store whose every write takes so long. */
const slowStore = (seconds: number, every: Duration.Input) => {
  const store = Checkpoint.memoryStore()
  const acquire = Effect.map(store.acquire, (lease): Checkpoint.Lease => ({
    ...lease,
    write: (id, bytes) => Effect.delay(lease.write(id, bytes), 1000 * seconds),
    log: { ...lease.log!, append: (...entry) => Effect.delay(lease.log!.append(...entry), 1000 * seconds) }
  }))
  return Layer.build(Checkpoint.layer({ location: "the share", acquire }, { every, stopTimeout: 0 }))
}

for (const seconds of [15, 1000]) {
  const hung = (what: string) => seconds < 20 ? [] : [`hung: the store at the share has not finished ${what} in 20s`]

  sees(`judges a store that takes ${seconds} s for a checkpoint`, hung("writing a checkpoint"), function*() {
    const { give, source } = yield* puppet("a")
    yield* Effect.provide(watched(Stream.fromSource(source, timed)), yield* slowStore(seconds, "5 seconds"))
    yield* often((round) => give("a", [round]))
  })
}

sees("does not call an input quiet whose log cannot be written", [
  "hung: the store at the share has not finished writing to the log in 20s"
], function*() {
  const input = Dataflow.input(int)
  const dataflow = Dataflow.make({ inputs: { input }, probes: { input } })
  const run = yield* Effect.provide(Dataflow.start(dataflow), yield* slowStore(1000, "1 hour"))
  yield* Effect.forkScoped(run.write({ input: [1] }), { startImmediately: true })
  yield* pass(60)
})
