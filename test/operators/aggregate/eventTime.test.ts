/** On a stream with event time, nothing shows how the records were cut into batches. */
import { DateTime, Effect, Schema } from "effect"
import { Aggregate, Collection, Keyed, Source, Stream, Window } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import { expect, expectTypeOf, it } from "vitest"
import { silently, throughCrashes } from "../../driver/support.ts"
import { multiset } from "../../simulation/scenario.ts"
import { deployment } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import { type Event, generatePartitions, sortOut, sourceOf } from "../window/oracle.ts"

type Events = Stream.Stream<Event, unknown>
type Expected = Array<Stream.Timed<unknown>>

const groups = (events: ReadonlyArray<Event>, by: (event: Event) => unknown) =>
  [...new Set(events.map((event) => JSON.stringify(by(event))))]
    .map((name) => events.filter((event) => JSON.stringify(by(event)) === name))
const sum = (events: ReadonlyArray<Event>) => events.reduce((sum, { value }) => sum + value, 0)
const perTime = (events: ReadonlyArray<Event>, of: (group: Array<Event>) => unknown): Expected =>
  groups(events, ({ at }) => at).map((group) => ({ time: group[0].at, record: of(group) }))
const isTick = ({ value }: Event) => value < 3
const total = { total: Aggregate.sum<Event, "value">("value") }

const operators: Record<
  string,
  [(events: Events) => Stream.Stream<unknown, unknown>, (events: Array<Event>) => Expected]
> = {
  aggregate: [
    Stream.aggregate({ key: "user", aggregate: total }),
    (events) =>
      groups(events, ({ at, user }) => [at, user])
        .map((group) => ({ time: group[0].at, record: { user: group[0].user, total: sum(group) } }))
  ],
  "keyless aggregate": [
    Stream.aggregate({ aggregate: total }),
    (events) => perTime(events, (group) => ({ total: sum(group) }))
  ],
  count: [Stream.count, (events) => perTime(events, (group) => group.length)],
  accumulate: [
    Stream.accumulate({ schema: Schema.Int, initial: () => 0, add: (sum, { value }) => sum + value }),
    (events) => perTime(events, sum)
  ],
  distinct: [
    (events) => Stream.distinct(Stream.concat(events, events)),
    (events) => groups(events, (event) => event).map(([record]) => ({ time: record.at, record }))
  ],
  withTime: [(events) => events, (events) => events.map((record) => ({ time: record.at, record }))],
  delay: [
    Stream.delay(({ value }, time) => time + value),
    (events) => events.map((record) => ({ time: record.at + record.value, record }))
  ],
  delayBatch: [
    Stream.delayBatch((time) => time + 1),
    (events) => events.map((record) => ({ time: record.at + 1, record }))
  ],
  reclock: [
    (events) => Stream.reclock(events, Stream.filter(events, isTick)),
    (events) =>
      events.map((record) => {
        const ticks = events.filter((tick) => isTick(tick) && tick.at >= record.at).map(({ at }) => at)
        return { time: ticks.length === 0 ? record.at : Math.min(...ticks), record }
      })
  ],
  branchWhen: [
    (events) => Stream.branchWhen(events, (time) => time % 2 === 0).whenTrue,
    (events) => events.filter(({ at }) => at % 2 === 0).map((record) => ({ time: record.at, record }))
  ],
  stateMachine: [
    Stream.stateMachine({ key: "user", state: Schema.Null, initial: () => null, step: (_, event) => [null, [event]] }),
    (events) => events.map((record) => ({ time: record.at, record }))
  ],
  "Window.all": [
    Window.all({ key: "user", aggregate: total }),
    (events) =>
      groups(events, ({ user }) => user)
        .map((group) => ({ time: Number.MAX_SAFE_INTEGER, record: { user: group[0].user, total: sum(group) } }))
  ]
}

const layers = (["array", "columnar"] as const).flatMap((kind) => [deployment(kind, 1), deployment(kind, 3, 2)])

it.each(Object.keys(operators))("%s goes by each record's own time, through crashes too", async (name) => {
  const [operator, model] = operators[name]
  for (const [seed, layer] of layers.entries()) {
    const dice = random(seed + 100 * name.length)
    const [partitions, disorder] = [generatePartitions(dice, 12), dice.pick([4, 9, Infinity])]
    const events = Stream.fromSource(sourceOf(partitions), { eventTime: "at", disorder })
    const rows = Stream.withTime(operator(events))
    const expected = multiset(model(sortOut(partitions, disorder).onTime))
    const run = Stream.runCollect(rows).pipe(seed === 3 ? Effect.provide(Arrow.layer) : (run) => run)
    expect(multiset(await Effect.runPromise(Effect.provide(run, [layer, silently]))), `seed ${seed}`).toEqual(expected)
    if (seed < 2) expect(multiset((await throughCrashes(rows, dice)).published), `seed ${seed}`).toEqual(expected)
  }
})

it.each(Object.keys(operators))("%s goes by the event time that a map has lost", async (name) => {
  const [operator, model] = operators[name]
  const partitions = generatePartitions(random(name.length), 12)
  const events = Stream.fromSource(sourceOf(partitions), { eventTime: "at", disorder: Infinity })
  const { schema } = events
  const mapped = Stream.concat(
    Stream.inspectBatch(Stream.map(Stream.filter(events, isTick), (event) => event, { schema }), () => {}),
    Stream.mapEffect(Stream.tryMap(Stream.branch(events, isTick).whenFalse, (event) => event).successes, Effect.succeed)
  )
  for (const layer of [layers[0], layers[3]]) {
    const rows = await Effect.runPromise(Effect.provide(Stream.runCollect(Stream.withTime(operator(mapped))), layer))
    expect(multiset(rows)).toEqual(multiset(model(sortOut(partitions, Infinity).onTime)))
  }
})

it("gives the results of Keyed.process their cell's time, if they name none", async () => {
  const partitions = generatePartitions(random(1), 12)
  const times = Keyed.process(Stream.fromSource(sourceOf(partitions), { eventTime: "at", disorder: Infinity }), {
    key: "user",
    state: Schema.Null,
    initial: () => null,
    onRecord: (cell) => cell.emit(cell.time)
  })
  const rows = await Effect.runPromise(Effect.provide(Stream.runCollect(Stream.withTime(times)), layers[3]))
  expect(multiset(rows)).toEqual(
    multiset(sortOut(partitions, Infinity).onTime.map(({ at }) => ({ time: at, record: at })))
  )
})

it("goes by an event time whose field a Schema has dropped", async () => {
  const [Row, schema] = [Schema.Struct({ at: Schema.Int, k: Schema.Int }), Schema.Struct({ k: Schema.Int })]
  const source = Source.fromIterable([1, 1, 2].map((at) => ({ at, k: 0 })), { schema: Row })
  const events = Stream.fromSource(source, { eventTime: "at" })
  for (const narrowed of [Stream.withSchema(events, schema), Stream.concat(Stream.empty({ schema }), events)]) {
    expect(await Effect.runPromise(Stream.runCollectEpochs(Stream.count(narrowed))))
      .toEqual([{ time: 1, records: [2] }, { time: 2, records: [1] }])
  }
})

it("keeps the upsert that is latest by event time, and runs a shared map once", async () => {
  const schema = Schema.Struct({ at: Schema.Int })
  let calls = 0
  const upserts = Stream.fromSource(Source.fromIterable([{ at: 2 }, { at: 1 }], { schema }), {
    eventTime: "at",
    disorder: 5
  })
    .pipe(Stream.map(({ at }) => (calls++, ["key", at] as const)))
  const latest = Stream.concat(Collection.fromUpserts(upserts), Stream.drain(upserts))
  const updates = await Effect.runPromise(Stream.runCollect(latest))
  expect([multiset(updates), calls]).toEqual([multiset([[1, 1], [1, -1], [2, 1]]), 2])
})

it("aggregates 5,000 records with a DateTime into the same rows for any batch size", async () => {
  const Row = Schema.Struct({ at: Schema.DateTimeUtc })
  const records = Array.from({ length: 5000 }, (_, i) => ({ at: DateTime.makeUnsafe(1000 * Math.floor(i / 1250)) }))
  const events = Stream.fromSource(Source.fromIterable(records, { schema: Row }), { eventTime: "at" })
  const rows = Stream.runCollectEpochs(Stream.aggregate(events, { aggregate: { n: Aggregate.count } }))
  for (const container of ["array", "columnar"] as const) {
    for (const [workers, batchSize] of [[1, 2048], [3, 700]]) {
      expect(await Effect.runPromise(Effect.provide(rows, deployment(container, workers, batchSize))))
        .toEqual([0, 1000, 2000, 3000].map((time) => ({ time, records: [{ n: 1250 }] })))
    }
  }
})

it("totals a whole input that has no event time, and gives nothing for an empty one", async () => {
  const totals = (numbers: Array<number>) =>
    Stream.fromIterable(numbers, { time: (n) => n }).pipe(
      Window.all({ aggregate: { sum: Aggregate.sum((n) => n) } }),
      Stream.runCollect,
      Effect.provide(deployment("columnar", 3)),
      Effect.runPromise
    )
  expectTypeOf(await totals([])).toEqualTypeOf<Array<{ readonly sum: number }>>()
  expect([await totals([1, 2, 3, 4]), await totals([])]).toEqual([[{ sum: 10 }], []])
})
