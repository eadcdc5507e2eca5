import { it } from "@effect/vitest"
import {
  type Cause,
  Context,
  Deferred,
  Effect,
  Exit,
  Fiber,
  Queue,
  Schema,
  Scope,
  Sink,
  Stream as EffectStream
} from "effect"
import { Dataflow, Operator, Stream, Worker } from "effect-dataflow"
import { TestClock } from "effect/testing"
import { expect } from "vitest"
import { everywhere } from "../../support/deployments.ts"

const range = (length: number) => Array.from({ length }, (_, i) => i)
const settle = Effect.repeat(Effect.yieldNow, { times: 50 })

it("holds the frontier back until a slow effect's result is out", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const gate = yield* Deferred.make<void>()
      const input = Dataflow.input({ schema: Schema.Int })
      const out = input.pipe(Stream.exchange((n) => n), Stream.mapEffect((n) => Effect.as(Deferred.await(gate), n + 1)))
      const run = yield* Dataflow.start(Dataflow.make({ inputs: { input }, outputs: { out } }))
      yield* run.inputs.input.send(7, { time: 1 })
      yield* run.inputs.input.advanceTo(10)
      yield* run.inputs.input.close
      yield* run.outputs.out.awaitPast(0)
      yield* settle
      expect(yield* run.outputs.out.frontier).toEqual([1])
      yield* Deferred.succeed(gate, undefined)
      yield* run.outputs.out.awaitPast(1)
      expect(yield* run.outputs.out.takeEpochs).toEqual([{ time: 1, records: [8] }])
    })
  ))

for (const [unordered, expected] of [[false, [30, 10, 15, 1]], [true, [10, 15, 1, 30]]] as const) {
  it.effect(`runs two effects at a time on the TestClock, ${unordered ? "unordered" : "in order"}`, () =>
    Effect.gen(function*() {
      let [running, most] = [0, 0]
      const nap = (seconds: number) =>
        Effect.sync(() => most = Math.max(most, ++running)).pipe(
          Effect.andThen(Effect.sleep(seconds * 1000)),
          Effect.map(() => (running--, seconds))
        )
      const fiber = yield* Stream.fromIterable([30, 10, 15, 1]).pipe(
        Stream.mapEffect(nap, { concurrency: 2, unordered }),
        Stream.runCollect,
        Effect.forkChild
      )
      for (let second = 0; second <= 30; second++) yield* Effect.andThen(settle, TestClock.adjust(1000))
      expect(yield* Fiber.join(fiber)).toEqual(expected)
      expect(most).toBe(2)
    }))
}

it.effect("activates an operator by its timer, which a later call replaces", () =>
  Effect.gen(function*() {
    const ticks = Operator.source({ name: "ticks", output: { schema: Schema.Number } }, ({ context, output }) => {
      const capability = output.initial()
      return () => {
        output.session(capability).give(context.now())
        if (context.now() >= 120_000) return capability.drop()
        context.activateAfter("30 seconds")
        context.activateAfter("1 minute")
      }
    })
    const fiber = yield* Effect.forkChild(Stream.runCollect(ticks))
    for (let i = 0; i < 4; i++) yield* Effect.andThen(settle, TestClock.adjust("30 seconds"))
    expect(yield* Fiber.join(fiber)).toEqual([0, 60_000, 120_000])
  }))

it.live("takes services from the program, and filters and flattens with effects", () =>
  Effect.gen(function*() {
    class Copies extends Context.Service<Copies, number>()("Copies") {}
    const sum = yield* Stream.fromIterable(range(6)).pipe(
      Stream.filterEffect((n) => Effect.succeed(n % 2 === 1)),
      Stream.flatMapEffect((n) => Effect.map(Copies, (copies) => range(copies).map(() => n))),
      Stream.run(Sink.sum),
      Effect.provideService(Copies, 5000)
    )
    expect(sum).toBe(9 * 5000)
  }))

it.live("interrupts the effects under way when it is interrupted", () =>
  Effect.gen(function*() {
    let [started, stopped] = [0, 0]
    const forever = () =>
      Effect.sync(() => started++).pipe(
        Effect.andThen(Effect.never),
        Effect.onInterrupt(() => Effect.sync(() => stopped++))
      )
    const fiber = yield* Stream.fromIterable(range(9)).pipe(
      Stream.tap(forever, { concurrency: 3 }),
      Stream.runDrain,
      Effect.forkChild
    )
    yield* Effect.repeat(Effect.yieldNow, { until: () => started === 3 })
    yield* Fiber.interrupt(fiber)
    expect([started, stopped]).toEqual([3, 3])
  }))

it("goes from and to queues, Effect streams and async iterables", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const [from, to] = [yield* Queue.bounded<number, Cause.Done>(2), yield* Queue.bounded<number, unknown>(2)]
      yield* Effect.forkChild(EffectStream.runIntoQueue(EffectStream.range(0, 19), from))
      yield* Effect.forkChild(Stream.runIntoQueue(Stream.fromQueue(from, { schema: Schema.Int, time: (n) => n }), to))
      const iterable = yield* Stream.toAsyncIterableEffect(Stream.fromEffectStream(EffectStream.fromQueue(to)))
      expect(yield* Stream.runCollect(Stream.fromAsyncIterable(iterable, (error) => error))).toEqual(range(20))
    })
  ))

it.live("adds dataflows to running workers, and drops one without disturbing another", () =>
  Effect.gen(function*() {
    const echo = () => {
      const input = Dataflow.input({ schema: Schema.Int })
      return Dataflow.start(Dataflow.make({ inputs: { input }, outputs: { out: Stream.exchange(input, (n) => n) } }))
    }
    const scope = yield* Scope.make()
    const [dropped, kept] = [yield* Scope.provide(echo(), scope), yield* echo()]
    const waiting = yield* Effect.forkChild(dropped.outputs.out.awaitPast(0))
    yield* dropped.inputs.input.sendAll(range(100))
    yield* Scope.close(scope, Exit.void)
    expect(Exit.hasInterrupts(yield* Fiber.await(waiting))).toBe(true)

    yield* kept.inputs.input.send(1)
    yield* kept.inputs.input.advanceTo(3)
    expect((yield* Effect.flip(kept.inputs.input.send(2, { time: 2 }))).message).toMatch(
      /input.*at time 2.*advanced to 3/
    )
    yield* kept.inputs.input.close
    expect((yield* Effect.flip(kept.inputs.input.send(2))).message).toMatch(/closed/)
    expect(yield* EffectStream.runCollect(kept.outputs.out.epochs)).toEqual([{ time: 0, records: [1] }])
  }).pipe(Effect.provide(Worker.layerFibers(3))))
