/** What windows and per-time operators cost, by counting records, merges and comparisons. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Source, Stream, Timestamp, Window } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { deployment } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import { Event } from "./oracle.ts"
import { at, timed } from "./support.ts"

type Events = Stream.Stream<Event, unknown>

const totals = { key: "user", aggregate: { n: Aggregate.count } } as const

/** Each gives about one row for each record. */
const operators: Record<string, (events: Events) => Stream.Stream<unknown, unknown>> = {
  tumbling: Window.tumbling(1, totals),
  keyless: Window.tumbling(1, { aggregate: totals.aggregate }),
  sliding: Window.sliding(2, { ...totals, slide: 1 }),
  session: Window.session(1, totals),
  "count window": Window.count(2, { ...totals, slide: 1 }),
  aggregate: Stream.aggregate(totals),
  count: Stream.count,
  accumulate: Stream.accumulate({ schema: Schema.Int, initial: () => 0, add: (n) => n + 1 }),
  distinct: Stream.distinct(),
  reclock: (events) => Stream.reclock(events, events)
}

const batchSize = 4

/** Sorted partitions, one for each worker. Each stops at the limit, so that a test that fails ends. */
const sorted = (partitions: number, limit: number, onRead: () => void): Events =>
  Stream.fromSource(
    Source.make<Event, number>({
      name: "sorted",
      schema: Event,
      position: Schema.Int,
      partitions: Effect.succeed(Array.from({ length: partitions }, (_, index) => String(index))),
      read: (name) =>
        EffectStream.map(EffectStream.range(0, limit / batchSize - 1, 1), (position) => ({
          position,
          records: Array.from({ length: batchSize }, (_, i) => (onRead(), at(batchSize * position + i, `${name}.${i}`)))
        }))
    }),
    { eventTime: "at" }
  )

it.each(Object.keys(operators))("stops reading behind a stalled consumer of %s", async (name) => {
  for (const workers of [1, 3]) {
    let read = 0
    const rows = operators[name](sorted(workers, 4000, () => read++))
    // Under the simulator, a sleep ends only when all work before it is done.
    await Effect.andThen(Effect.forkScoped(Stream.runForEach(rows, () => Effect.never)), Effect.sleep(1000)).pipe(
      Effect.scoped,
      Testing.simulate({ seed: workers, workers, batchSize }),
      Effect.runPromise
    )
    expect(read).toBeGreaterThan(0)
    expect(read, `${workers} workers`).toBeLessThan(workers === 1 ? 200 : 4000)
  }
})

it.each(["tumbling", "session", "aggregate", "accumulate"])(
  "holds few of the times that %s has passed",
  async (name) => {
    let [held, most] = [0, 0]
    const rows = operators[name](sorted(1, 4000, () => most = Math.max(most, ++held)))
    await Effect.runPromise(
      Effect.provide(Stream.runDrain(Stream.inspect(rows, () => held--)), deployment("array", 1, 16))
    )
    expect(held).toBe(0)
    expect(most).toBeLessThan(600)
  }
)

it.each(["time", "count"])(
  "merges a constant number of times for each row of a window that slides by %s",
  async (by) => {
    for (const size of [20, 500]) {
      let merges = 0
      const most = Aggregate.make({
        state: Schema.Int,
        schema: Schema.Int,
        initial: () => 0,
        add: (most, { value }: Event) => Math.max(most, value),
        merge: (a, b) => (merges++, Math.max(a, b)),
        result: (most) => most
      })
      const { below } = random(size)
      const values = Array.from({ length: 3 * size }, () => below(1e6))
      const events = timed(values.map((value, time) => at(time, "a", value)))
      const options = { slide: 1, aggregate: { most } }
      const rows = await Effect.runPromise(
        Stream.runCollect(by === "time" ? Window.sliding(events, size, options) : Window.count(events, size, options))
      )
      const ends = Array.from({ length: by === "time" ? 4 * size - 1 : 3 * size }, (_, last) => last + 1)
      expect(rows.map(({ most }) => most)).toEqual(
        ends.map((end) => Math.max(...values.slice(Math.max(0, end - size), end)))
      )
      // Each merge of two groups calls the aggregate's twice, as it copies the one first.
      expect(merges / 2 / rows.length).toBeLessThan(7)
    }
  }
)

it("compares times n log n times when epochs arrive in any order", async () => {
  const size = 4096
  const { below } = random(1)
  for (const timeOf of [(i: number) => size - i, () => below(1e9)]) {
    let comparisons = 0
    const { compare } = Timestamp.number
    const timestamp = Timestamp.make({ ...Timestamp.number, compare: (a, b) => (comparisons++, compare(a, b)) })
    const times = Array.from({ length: size }, (_, i) => timeOf(i))
    const counts = Stream.fromIterable(times, { schema: Schema.Int, timestamp }).pipe(
      Stream.delay((time) => time),
      Stream.aggregate({ aggregate: { time: Aggregate.max((time) => time) } })
    )
    const rows = await Effect.runPromise(Effect.provide(Stream.runCollect(counts), deployment("array", 1, 16)))
    expect(rows.map(({ time }) => time)).toEqual(times.toSorted((a, b) => a - b))
    expect(comparisons / size).toBeLessThan(30 * Math.log2(size))
  }
})
