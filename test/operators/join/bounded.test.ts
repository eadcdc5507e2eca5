/** Joins and keyed operators behind a reader that stands still, and on records in any order. Work is counted. */
import { Effect, Metric, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Join, Keyed, Source, Stream } from "effect-dataflow"
import { Spans } from "effect-dataflow/internal/operators/join/spans"
import { WaitingRecords } from "effect-dataflow/internal/operators/record/waitingRecords"
import { Tree } from "effect-dataflow/internal/state/orderedIndex"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, it } from "vitest"
import { containers, deployment } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"

const Row = Schema.Struct({ at: Schema.Number, id: Schema.Int })
type Row = typeof Row.Type
type Rows = Stream.Stream<Row, unknown>

const rows = (records: Iterable<Row>, disorder = 0): Rows =>
  Stream.fromSource(Source.fromIterable(records, { schema: Row }), { eventTime: "at", disorder })

const counter = { key: "id", state: Schema.Int, initial: () => 0 } as const
const aggregate = { n: Aggregate.count }

const operators: Record<string, (rows: Rows, others?: Rows) => Stream.Stream<unknown, unknown>> = {
  window: (rows, others = rows) => Join.window(rows, others, { on: "id", size: 2, kind: "full" }),
  interval: (rows, others = rows) => Join.interval(rows, others, { on: "id", before: 1, after: 1, kind: "full" }),
  asOf: (rows, others = rows) => Join.asOf(rows, others, { on: "id", within: 5 }),
  during: (rows, others = rows) => Join.during(rows, others, { on: "id", until: ({ at }) => at + 3, aggregate }),
  deduplicate: (rows) => Keyed.deduplicate(rows, { key: "id", within: 2 }),
  timers: (rows) =>
    Keyed.process(rows, {
      ...counter,
      onRecord: (cell) => cell.setTimer(cell.time + 1 + cell.time * 7919 % 1000),
      onTimer: (cell) => cell.emit(cell.time)
    }),
  stateMachine: (rows) => Stream.stateMachine(rows, { ...counter, step: (n) => [n + 1, [n]] })
}

const settle = Effect.repeat(Effect.yieldNow, { times: 200 })

/** Takes a first batch, and gives a count once it has stopped growing. */
const whenStalled = (stream: Stream.Stream<unknown, unknown>, count: () => number, workers: number) =>
  Effect.gen(function*() {
    yield* yield* EffectStream.toPull(Stream.toEffectStream(stream))
    for (let before = -1; count() !== before && count() < 1e5;) {
      before = count()
      yield* settle
    }
    return count()
  }).pipe(Effect.scoped, Effect.provide(deployment("columnar", workers, 32)), Effect.runPromise)

/** Counts what is done to ordered indexes and spans, and the elements that arrays move. */
const stepsOf = async (stream: Stream.Stream<unknown, unknown>) => {
  let steps = 0
  const watched: Array<readonly [object, string, (self: Array<unknown>, result: unknown) => number]> = [
    [Array.prototype, "splice", (array) => array.length],
    [Array.prototype, "shift", (array) => array.length],
    [Tree.prototype, "insert", () => 1],
    [Tree.prototype, "shift", () => 1],
    [WaitingRecords.prototype, "take", () => 1],
    [Object.getPrototypeOf(new Tree().from(0)), "next", () => 1],
    [Spans.prototype, "matchOne", (_, tried) => tried as number]
  ]
  const undo = watched.map(([owner, name, cost]) => {
    const original = Reflect.get(owner, name)
    Reflect.set(owner, name, function(this: Array<unknown>, ...args: Array<unknown>) {
      const result = original.apply(this, args)
      steps += cost(this, result)
      return result
    })
    return () => Reflect.set(owner, name, original)
  })
  await Effect.runPromise(Effect.provide(Stream.runDrain(stream), deployment("columnar", 1, 128)))
    .finally(() => undo.forEach((restore) => restore()))
  return steps
}

describe.each(Object.keys(operators))("%s", (name) => {
  it("stops an endless source while its reader stands still", async () => {
    let made = 0
    const endless = function*() {
      for (;;) yield { at: made++, id: made % 3 }
    }
    expect(await whenStalled(operators[name](rows({ [Symbol.iterator]: endless })), () => made, 2)).toBeLessThan(60_000)
  })

  it.each(["newest first", "shuffled"])("does work in proportion to one key's records, %s", async (order) => {
    const stepsFor = (length: number) => {
      const rng = random(1)
      const times = Array.from({ length }, (_, i) => order === "shuffled" ? rng.below(length) : length - i)
      return stepsOf(operators[name](rows(times.map((at) => ({ at, id: 0 })), Infinity)))
    }
    const [few, many] = [await stepsFor(800), await stepsFor(3200)]
    expect(few).toBeGreaterThan(800)
    expect(many).toBeLessThan(6 * few)
  })
})

it.each(["window", "interval"])("%s pauses among the matches of one record", async (name) => {
  const pairs = operators[name](rows(Array.from({ length: 4000 }, () => ({ at: 1, id: 0 }))))
  const sent = await Effect.gen(function*() {
    yield* yield* EffectStream.toPull(Stream.toEffectStream(pairs))
    yield* Effect.sleep("1 hour")
    const isOwn = ({ attributes, id }: Metric.Metric.Snapshot) =>
      id === "dataflow_records_out" && attributes?.operator === `${name} join`
    return (yield* Metric.snapshot).filter(isOwn).map(({ state }) => "count" in state ? Number(state.count) : NaN)
  }).pipe(
    Effect.scoped,
    Effect.provideService(Metric.MetricRegistry, new Map()),
    Testing.simulate({ seed: 1, workers: 1, batchSize: 8 }),
    Effect.runPromise
  )
  expect(sent).toHaveLength(1)
  expect(sent[0]).toBeGreaterThan(0)
  expect(sent[0]).toBeLessThan(1000)
})

describe.each(["interval", "during"])("%s", (name) => {
  const sparse = (made: { sparse: number }) =>
    rows({
      *[Symbol.iterator]() {
        for (; made.sparse < 100_000; made.sparse++) yield { at: 100 * made.sparse, id: 0 }
      }
    })

  it("reads a sparse source in step with a dense one", async () => {
    const made = { sparse: 0 }
    const dense = rows(Array.from({ length: 80_000 }, (_, at) => ({ at, id: at % 100 })))

    const isLate = (row: unknown) => Object.values(row as object)[0] > 70_000
    await Stream.toEffectStream(Stream.filter(operators[name](sparse(made), dense), isLate)).pipe(
      EffectStream.runHead,
      Effect.provide(containers.columnar),
      Testing.simulate({ seed: 1, workers: 1, batchSize: 2048 }),
      Effect.runPromise
    )
    expect(made.sparse).toBeLessThan(60_000)
  })
})

it("reads on when the input that is behind has gone silent", async () => {
  let made = 0
  const many = Stream.inspect(rows(Array.from({ length: 60_000 }, (_, at) => ({ at, id: 0 }))), () => made++)
  const silent = Stream.fromSource(Source.fromEffectStream(EffectStream.never, { schema: Row }), { eventTime: "at" })
  await Stream.runDrain(operators.window(many, silent)).pipe(
    Effect.timeoutOption("1 second"),
    Testing.simulate({ seed: 1, workers: 2, batchSize: 2048 }),
    Effect.runPromise
  )
  expect(made).toBe(60_000)
})
