import { Effect, Fiber, Latch, Layer, Schema } from "effect"
import { Aggregate, Checkpoint, Dataflow, Operator, Stream, Worker } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { TestClock } from "effect/testing"
import { expect, it } from "vitest"
import { captureLogs, makeDisk, silently } from "./support.ts"

const numbers = Array.from({ length: 100 }, (_, i) => i)
const slowly = (f: (n: number) => Effect.Effect<unknown>) =>
  Stream.tap(Stream.fromIterable(numbers, { schema: Schema.Int }), f)
const simulated = <A, E>(effect: Effect.Effect<A, E>, seed = 1) =>
  Effect.runPromise(Testing.simulate(effect, { seed, workers: 1 + seed % 3, batchSize: 2 }))
const sorted = (values: ReadonlyArray<number>) => values.toSorted((a, b) => a - b)

it("takes a last checkpoint when it is interrupted, so that nothing is done twice", async () => {
  for (const seed of [1, 2, 3]) {
    const [disk, done] = [makeDisk<number>(), [] as Array<number>]
    const run = Stream.runInto(slowly((n) => Effect.delay(Effect.sync(() => done.push(n)), 100)), disk.sink).pipe(
      Effect.provide([Checkpoint.layer(disk.store, { every: "1 hour" }), silently])
    )
    await simulated(Effect.timeoutOption(run, 450), seed)
    expect([disk.finished, done.length > 0 && done.length < 100]).toEqual([false, true])
    expect(sorted(disk.published)).toEqual(sorted(done))
    await simulated(run, seed + 1)
    expect([sorted(disk.published), sorted(done)]).toEqual([numbers, numbers])
  }
})

it("gives up the last checkpoint at its time limit, even under a Clock that stands still", async () => {
  const [disk, logs, stuck] = [makeDisk<number>(), captureLogs(), Latch.makeUnsafe()]
  await Stream.runInto(slowly(() => Effect.andThen(stuck.open, Effect.never)), disk.sink).pipe(
    Effect.raceFirst(stuck.await),
    Effect.provide([Checkpoint.layer(disk.store, { stopTimeout: 20 }), logs.layer, TestClock.layer()]),
    Effect.runPromise
  )
  expect(logs.lines).toEqual([
    "Warn: dataflow stops without a last checkpoint in memory, as it was not stored within 20ms"
  ])
})

it("takes a checkpoint on request, or says why it cannot", async () => {
  const [disk, done] = [makeDisk<number>(), [] as Array<number>]
  const stream = slowly((n) => n === 30 ? Effect.never : Effect.delay(Effect.sync(() => done.push(n)), 1000))
  const why = Effect.map(Effect.flip(Checkpoint.take), ({ reason }) => reason)
  expect(await Effect.runPromise(why)).toContain("no checkpoint Layer")
  await Effect.gen(function*() {
    expect(yield* why).toContain("no dataflow is running")
    const run = yield* Effect.forkChild(Stream.runInto(stream, disk.sink))
    yield* Effect.sleep(2500)
    expect(disk.published).toEqual([])
    const before = [...done]
    yield* Checkpoint.take
    expect([before.length, disk.published]).toEqual([2, expect.arrayContaining(before)])
    yield* Effect.sleep("2 minutes")
    expect(yield* why).toContain("did not come to rest")
    yield* Fiber.interrupt(run)
  }).pipe(
    Effect.provide([Checkpoint.layer(disk.store, { every: "1 hour" }), silently]),
    (effect) => simulated(effect, 3)
  )
})

it("suspends at the end of what is there with its times open, and goes on next time", async () => {
  const Sale = Schema.Struct({ day: Schema.Int, amount: Schema.Int })
  const [disk, sales] = [makeDisk<typeof Sale.Type>(), [{ day: 1, amount: 5 }, { day: 2, amount: 1 }]]
  const growing = Operator.source({ name: "sales", output: { schema: Sale } }, ({ context, output }) => {
    let sent = 0
    const save = () => context.worker === 0 ? [sent] : []
    context.state({
      name: "sent",
      schema: Schema.Int,
      placement: "everywhere",
      save,
      restore: ([n]) => void (sent = n)
    })
    if (context.worker !== 0) return () => {}
    const capability = output.initial()
    return () => {
      for (; sent < sales.length; sent++) output.session(capability, sales[sent].day).give(sales[sent])
      capability.downgrade(sales[sent - 1].day)
      if (context.suspendsAtEnd) context.reachedEnd()
      else capability.drop()
    }
  })
  const daily = Stream.aggregate(growing, { key: "day", aggregate: { amount: Aggregate.sum("amount") } })
  const run = (atEnd: "finish" | "suspend", seed: number) =>
    simulated(
      Effect.provide(Stream.runInto(daily, disk.sink), [Checkpoint.layer(disk.store, { atEnd }), silently]),
      seed
    )
  await run("suspend", 1)
  expect([disk.published, disk.finished]).toEqual([[{ day: 1, amount: 5 }], false])
  sales.push({ day: 2, amount: 10 }, { day: 3, amount: 7 })
  await run("suspend", 2)
  await run("suspend", 3)
  expect([disk.published.slice(1), disk.finished]).toEqual([[{ day: 2, amount: 11 }], false])
  await run("finish", 4)
  expect([disk.published.slice(2), disk.finished]).toEqual([[{ day: 3, amount: 7 }], true])
})

it("logs why a started dataflow has failed, and nothing when it is only dropped", async () => {
  const [logs, input] = [captureLogs(), Dataflow.input<number>()]
  const dataflow = Dataflow.make({
    name: "api",
    inputs: { input },
    probes: { checked: Stream.tap(input, () => Effect.fail("no")) }
  })
  await Effect.gen(function*() {
    yield* Effect.scoped(Dataflow.start(dataflow))
    expect(logs.lines).toEqual([])
    const app = yield* Dataflow.start(dataflow)
    yield* app.inputs.input.send(1)
    yield* Effect.exit(app.await)
  }).pipe(Effect.scoped, Effect.provide(Layer.merge(logs.layer, Worker.layerFibers(2))), Effect.runPromise)
  expect([logs.lines, logs.causes]).toEqual([["Error: api has failed"], ["no"]])
})
