import { Effect, Schema } from "effect"
import { Aggregate, Dataflow, Key, Stream, Window } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { expect, expectTypeOf, it } from "vitest"
import { everyTurns, makeDisk, silently, throughCrashes } from "../../driver/support.ts"
import { multiset } from "../../simulation/scenario.ts"
import { everywhere } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import {
  Event,
  expectedRows,
  generatePartitions,
  generateShape,
  type Row,
  sortOut,
  sourceOf,
  windowOf
} from "./oracle.ts"
import { at, live, simulated, timed, watch } from "./support.ts"

const aggregate = { n: Aggregate.count }

it("puts 11.5 and -1.5 in the windows of length 10 and slide 3 that cover them", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const rows = yield* Stream.runCollect(
        Window.sliding(timed([at(11.5), at(-1.5)], 20), 10, { slide: 3, aggregate })
      )
      expect(multiset(rows)).toEqual(multiset([3, 6, 9, -9, -6, -3].map((start) => ({ start, end: start + 10, n: 1 }))))
    })
  ))

it("sums exactly across workers, whether or not a state is only floats", () => {
  const values = [1e300, 0.1, -1e300, 1e100, 0.2, -1e100, 1e-300, 0.3]
  const events = ["a", "b", "c"].flatMap((user, plain) => values.map((_, i) => at(i, user, plain > 0 ? -1 - i : i)))
  const spread = Stream.exchange(timed(events, 10), "at")
  const price = Key.make(({ value }: Event) => values[value] ?? value, Schema.Number)
  const options = { key: "user", aggregate: { sum: Aggregate.sum(price), least: Aggregate.min(price) } } as const
  const windows = [
    Window.tumbling(spread, 10, options),
    Window.session(spread, 10, options),
    Window.all(spread, options)
  ]
  return everywhere(() =>
    Effect.forEach(
      windows,
      (rows) =>
        Effect.map(
          Stream.runCollect(Stream.map(rows, ({ least, sum, user }) => `${user} ${least} ${sum}`)),
          (lines) => expect(lines.sort()).toEqual(["a -1e+300 0.6", "b -8 -36", "c -8 -36"])
        )
    )
  )
})

it("makes one session of events at 10 and 11 from two inputs, in either order", () =>
  simulated(Effect.forEach([[10, 11], [11, 10]], (order) =>
    Effect.gen(function*() {
      const feeds = [yield* live, yield* live]
      const inputs = feeds.map(({ source }) => Stream.fromSource(source, { eventTime: "at" }))
      const sessions = yield* watch(
        inputs[0].pipe(Stream.concat(inputs[1]), Window.session(60, { key: "user", aggregate }))
      )
      for (const [index, feed] of feeds.entries()) {
        yield* Effect.all([feed.send(at(order[index])), feed.end, Effect.sleep(1)])
      }
      expect(yield* sessions.rest).toEqual([{ start: 10, end: 71, user: "a", n: 2 }])
    }))))

it("chains windows, each closing as soon as the frontier reaches its end", () =>
  simulated(Effect.gen(function*() {
    const feed = yield* live
    const top = Stream.fromSource(feed.source, { eventTime: "at" }).pipe(
      Window.tumbling(10, { key: "user", aggregate: { total: Aggregate.sum("value") } }),
      Window.tumbling(10, { aggregate: { users: Aggregate.top(2, { by: "total", value: "user" }) } })
    )
    const rows = yield* watch(top)
    yield* feed.send(at(1, "a", 1), at(2, "b", 5), at(9.9, "c", 3))
    expect(yield* rows.after(1)).toEqual([])
    yield* feed.send(at(10))
    const closed = yield* rows.after(1)
    expect(closed).toEqual([{ start: 0, end: 10, users: ["b", "c"] }])
    expectTypeOf(closed[0]).toEqualTypeOf<
      { readonly start: number; readonly end: number; readonly users: ReadonlyArray<string> }
    >()
  })))

it.each(["sliding", "session"])(
  "gives early results of %s windows for the keys that have changed",
  (kind) =>
    simulated(Effect.gen(function*() {
      const feed = yield* live
      const events = Stream.fromSource(feed.source, { eventTime: "at" })
      const options = { key: "user", aggregate, early: 100 } as const
      const windows = kind === "session"
        ? Window.session(events, 9, options)
        : Window.sliding(events, 20, { ...options, slide: 10 })
      const rows = yield* watch(
        Stream.map(windows, ({ final, n, start, user }) => `${start} ${user} ${n}${final ? "." : "?"}`)
      )
      const each = (...texts: Array<string>) =>
        (kind === "session" ? [1] : [-10, 0]).flatMap((start) => texts.map((text) => `${start} ${text}`))
      yield* feed.send(at(1, "a"), at(1, "b"), at(1, "c"))
      expect(yield* rows.after(99)).toEqual([])
      expect((yield* rows.after(150)).sort()).toEqual(each("a 1?", "b 1?", "c 1?"))
      yield* feed.send(at(2, "b"))
      expect((yield* rows.after(1000)).sort()).toEqual(each("b 2?"))
      yield* feed.end
      expect((yield* rows.rest).sort()).toEqual(each("a 1.", "b 2.", "c 1."))
    }))
)

it("takes time from the option where a map has lost it, or from an input's timestamps", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const mapped = Stream.map(timed([at(1), at(2), at(12)]), (event) => ({
        on: new Date(event.at),
        odd: event.at % 2
      }))
      const byField = yield* Stream.runCollect(Window.tumbling(mapped, 10, { time: "on", key: ["odd"], aggregate }))
      expect(multiset(byField.map(({ odd, start }) => [start, odd]))).toEqual(multiset([[0, 0], [0, 1], [10, 0]]))

      const input = Dataflow.input({ schema: Event })
      const rows = Window.session(input, 3, { time: Window.timestamp, key: (event) => event.user.length, aggregate })
      const { inputs, outputs } = yield* Dataflow.start(Dataflow.make({ inputs: { input }, outputs: { rows } }))
      yield* Effect.forEach([5, 7], (time) => inputs.input.send(at(0), { time }))
      yield* inputs.input.advanceTo(11)
      yield* outputs.rows.awaitPast(10)
      expect((yield* outputs.rows.takeEpochs).flatMap(({ records }) => records)).toEqual([{
        start: 5,
        end: 10,
        key: 1,
        n: 2
      }])
    })
  ))

it("agrees with the naive model after crashes, resuming on other workers and containers", async () => {
  let resumed = 0
  for (let seed = 0; seed < 50; seed++) {
    const dice = random(seed)
    const [shape, partitions, disorder] = [generateShape(dice), generatePartitions(dice, 25), dice.pick([0, 4])]
    const rows = windowOf(Stream.fromSource(sourceOf(partitions), { eventTime: "at", disorder }), shape)
    const { published, resumedMidway } = await throughCrashes(rows, dice)
    resumed += resumedMidway
    expect(multiset(published), `seed ${seed}`).toEqual(
      multiset(expectedRows(sortOut(partitions, disorder).onTime, shape))
    )
  }
  expect(resumed).toBeGreaterThan(5)
})

it("saves as little after a thousand keys have come and gone as after ten", async () => {
  const largestCheckpoint = async (windows: number, shape: Parameters<typeof windowOf>[1]) => {
    const chunks = Array.from(
      { length: windows / 10 },
      (_, i) => Array.from({ length: 10 }, (_, j) => at(100 * i + 10 * j, `${i}.${j}`))
    )
    const disk = makeDisk<Row>()
    let largest = 0
    const acquire = Effect.map(disk.store.acquire, (lease) => ({
      ...lease,
      write: (id: number, bytes: Uint8Array) => (largest = Math.max(largest, bytes.length), lease.write(id, bytes))
    }))
    const rows = windowOf(Stream.fromSource(sourceOf([chunks]), { eventTime: "at" }), shape)
    await Stream.runInto(rows, disk.sink).pipe(
      Effect.provide([everyTurns({ ...disk.store, acquire }, 5), silently]),
      Testing.simulate({ seed: 0, workers: 1 }),
      Effect.runPromise
    )
    return largest
  }
  for (const shape of [{ kind: "sliding", slide: 2, offset: 0 }, { kind: "session" }] as const) {
    const sizes = await Promise.all(
      [10, 1000].map((windows) => largestCheckpoint(windows, { ...shape, size: 5, keyed: true }))
    )
    expect(sizes[0]).toBeGreaterThan(0)
    expect(sizes[1]).toBeLessThan(sizes[0] + 300)
  }
})

const events = timed([at(100), at(101)])

it.each([
  ["no event time", Window.tumbling(Stream.map(events, (event) => event), 10, { aggregate })],
  ["the size must be a duration", Window.tumbling(events, 0, { aggregate })],
  ["not 0.5 ms", Window.session(events, 0.5, { aggregate })],
  ["not Infinity ms", Window.tumbling(events, Infinity, { aggregate })],
  ["more than 100000 windows", Window.sliding(events, "1 day", { slide: 1, aggregate })],
  ["slide must be an integer from 1", Window.count(events, 2, { slide: 3, aggregate })],
  ["a field \"end\" already", Window.tumbling(events, 10, { aggregate: { end: Aggregate.count } })],
  ["before the record's timestamp", Window.tumbling(events, 10, { time: (event) => event.at - 50, aggregate })],
  ["before the record's timestamp", Window.session(events, 10, { time: (event) => event.at - 50, aggregate })],
  ["before the record's timestamp", Window.count(events, 10, { time: (event) => event.at - 50, aggregate })],
  ["expected an event time", Window.tumbling(events, 10, { time: () => Infinity, aggregate })]
] as Array<[string, Stream.Stream<unknown, { readonly message: string }>]>)(
  "fails, saying %s",
  async (reason, stream) => {
    expect((await Effect.runPromise(Effect.flip(Stream.runCollect(stream)))).message).toContain(reason)
  }
)
