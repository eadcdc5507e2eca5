import { Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Dataflow, Exchange, Loop, Operator, Stream } from "effect-dataflow"
import { expect, it } from "vitest"
import { deployment } from "../../support/deployments.ts"

const int = { schema: Schema.Int }
const settle = Effect.repeat(Effect.yieldNow, { times: 300 })
const run = <A, E>(effect: Effect.Effect<A, E, import("effect").Scope.Scope>, workers = 2) =>
  Effect.runPromise(Effect.provide(Effect.scoped(effect), deployment("columnar", workers, 16)))

const endless = () => {
  const state = { made: 0, closed: false }
  function* records() {
    try {
      while (true) yield state.made++
    } finally {
      state.closed = true
    }
  }
  return { state, records }
}

/** What the source has made stops growing while the reader stands still, and grows again when it goes on. */
const isSlowed = (describe: (records: () => Iterable<number>) => Stream.Stream<unknown>) => async () => {
  const { records, state } = endless()
  await run(Effect.gen(function*() {
    const pull = yield* EffectStream.toPull(Stream.toEffectStream(describe(records)))
    yield* pull
    yield* settle
    const made = state.made
    yield* settle
    expect(state.made).toBe(made)
    expect(made).toBeLessThan(10_000)
    while (state.made < made + 1000) yield* pull
  }))
  expect(state.closed).toBe(true)
}

it(
  "a slow reader slows an iterable, across an exchange",
  isSlowed((records) => Stream.exchange(Stream.fromIterable(records(), int), (n) => n))
)
it("… and a flatMap of one record", isSlowed((records) => Stream.flatMap(Stream.fromIterable([0]), records, int)))
it(
  "… and a flatMapEffect",
  isSlowed((records) => Stream.flatMapEffect(Stream.fromIterable([0]), () => Effect.succeed(records())))
)
it(
  "… and a batch's iterable",
  isSlowed((records) => Stream.fromBatches(({ worker }) => worker === 0 ? [{ time: 0, records: records() }] : []))
)
it(
  "… and effects",
  isSlowed((records) => Stream.mapEffect(Stream.fromIterable(records()), Effect.succeed, { concurrency: 4 }))
)
it(
  "… and a loop's seed",
  isSlowed((records) =>
    Loop.iterate(
      Stream.fromIterable(records(), int),
      (current) => ({ next: Stream.exchange(current, (n) => n), result: current }),
      { rounds: 5 }
    )
  )
)

it(
  "… and a state machine's results",
  isSlowed((records) =>
    Stream.stateMachine(Stream.fromIterable([0], int), {
      key: (n) => n,
      state: Schema.Int,
      initial: () => 0,
      step: (state) => [state, records()]
    })
  )
)

it(
  "… and an aggregate of many times",
  isSlowed((records) =>
    Stream.fromIterable(records(), { ...int, time: (n) => Math.floor(n / 100) }).pipe(
      Stream.aggregate({ key: (n) => n, aggregate: { n: Aggregate.count } })
    )
  )
)

it("an aggregate sends one large time only as fast as it is read", async () => {
  let results = 0
  const total = Aggregate.make({
    state: Schema.Int,
    schema: Schema.Int,
    initial: () => 0,
    add: (n, key: number) => n + key,
    merge: (a, b) => a + b,
    result: (n) => (results++, n)
  })
  const keys = Stream.fromIterable(Array.from({ length: 5000 }, (_, n) => n), int)
  await run(Effect.gen(function*() {
    const rows = Stream.aggregate(keys, { key: (n) => n, aggregate: { total } })
    const pull = yield* EffectStream.toPull(Stream.toEffectStream(rows))
    let read = (yield* pull).length
    yield* settle
    expect(results).toBeLessThan(2500)
    while (read < 5000) read += (yield* pull).length
    expect(results).toBe(5000)
  }))
})

it("a stuck effect slows an input handle and an Effect stream", () =>
  run(Effect.gen(function*() {
    const [fed, pulled] = [endless(), endless()]
    const input = Dataflow.input(int)
    const both = Stream.concat(input, Stream.fromEffectStream(EffectStream.fromIteratorSucceed(pulled.records(), 10)))
    const flow = yield* Dataflow.start(
      Dataflow.make({ inputs: { input }, probes: { out: Stream.tap(both, () => Effect.never) } })
    )
    yield* Effect.forkScoped(flow.inputs.input.sendAll(fed.records()))
    yield* settle
    expect(Math.max(fed.state.made, pulled.state.made)).toBeLessThan(1000)
  })))

const many = Stream.fromIterable(Array.from({ length: 5000 }, (_, i) => i), int)

it.each([1, 3])(
  "a diamond whose join reads one side only after the other does not deadlock, on %i workers",
  async (workers) => {
    const contracts = { left: Exchange.byKey((n: number) => n), right: Exchange.byKey((n: number) => n) }
    const joined = Operator.binary(
      many,
      many,
      { name: "one by one", contracts, output: int },
      ({ left, output, right }) => () => {
        left.forEach((message) => output.session(message).giveAll(message.records))
        if (left.frontier.isEmpty) right.forEach((message) => output.session(message).giveAll(message.records))
      }
    )
    expect((await run(Stream.runCollect(joined), workers)).length).toBe(10_000)
  }
)

it.each([1, 3])("a loop that multiplies its records does not deadlock, on %i workers", async (workers) => {
  const grown = Loop.iterate(Stream.fromIterable([1], int), (current) => ({
    next: current.pipe(Stream.flatMap((n) => [2 * n, 2 * n + 1], int), Stream.exchange((n) => n)),
    result: current
  }), { rounds: 14 })
  expect(new Set(await run(Stream.runCollect(grown), workers)).size).toBe(2 ** 14 - 1)
})
