import { Clock, Effect, Logger, Metric, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Columnar, Dataflow, Source, Stream, Window } from "effect-dataflow"
import { expect, it } from "vitest"
import { Event, sourceOf } from "../operators/window/oracle.ts"
import { at, live, simulated, timed, times, watch } from "../operators/window/support.ts"
import { deployment, everywhere } from "../support/deployments.ts"

const both = <E>(events: Stream.SourceStream<Event, E>) =>
  Effect.gen(function*() {
    const { await: end, outputs } = yield* Dataflow.start(Dataflow.make({ outputs: { events, late: events.late } }))
    const [onTime, late] = yield* Effect.all(
      [EffectStream.runCollect(outputs.events.records), EffectStream.runCollect(outputs.late.records)],
      { concurrency: 2 }
    )
    yield* end
    return { onTime: times(onTime), late: times(late) }
  })

const perTen = <E>(events: Stream.Stream<Event, E>) =>
  Window.tumbling(events, 10, { aggregate: { n: Aggregate.count } })

it("judges each record by its own partition, and gives batches a lower bound as their timestamp", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const partitions = [[[at(100), at(98), at(97)], [at(97.5), at(105), at(102), at(103)]], [[], [at(-5)], [at(1)]]]
      const events = Stream.fromSource(sourceOf(partitions), { eventTime: "at", disorder: 2 })
      expect(yield* both(events)).toEqual({ onTime: [-5, 1, 98, 100, 103, 105], late: [97, 97.5, 102] })
      const epochs = yield* Stream.runCollectEpochs(events).pipe(Effect.provide(Logger.layer([])))
      expect(epochs.flatMap(({ records, time }) => records.filter((event) => event.at < time))).toEqual([])
    })
  ))

it("counts late records, and warns only if nothing reads them", async () => {
  const lines: Array<string> = []
  const events = timed([at(5), at(1), at(2)])
  const counted = await Effect.gen(function*() {
    yield* Stream.runDrain(events.late)
    expect(lines).toEqual([])
    yield* Stream.runDrain(events)
    return (yield* Metric.snapshot).find(({ id }) => id === "dataflow_late_records")?.state
  }).pipe(
    Effect.provide(Logger.layer([Logger.make(({ message }) => lines.push(String(message)))])),
    Effect.provideService(Metric.MetricRegistry, new Map()),
    Effect.runPromise
  )
  expect(counted).toMatchObject({ count: 4 })
  expect(lines.at(-1)).toBe("records: late records left out on worker 0: 2")
})

it("fails on a bad row unless the rejected rows are read", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const error = new Source.RowError({ source: "file", line: 2, field: "at", reason: "no", text: "?" })
      const events = Stream.fromSource(
        {
          ...sourceOf([[]]),
          read: () => EffectStream.make({ records: [at(1), at(NaN), at(3)], position: 1, rejected: [error] })
        },
        { eventTime: "at" }
      )
      expect(yield* Effect.flip(Stream.runCollect(events))).toBe(error)
      const lines = Stream.map(events.rejected, ({ field, line, source }) => `${source}:${line}:${field}`)
      const all = yield* Stream.runCollect(Stream.concat(Stream.map(events, (event) => String(event.at)), lines))
      expect(all.sort()).toEqual(["0:2:at", "1", "3", "file:2:at"])
    })
  ))

it("takes time from Dates, in rows and in columns, and rejects a row that has none", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const schema = Schema.Struct({ on: Schema.NullOr(Schema.Date) })
      const rows = [{ on: new Date(3) }, { on: null }, { on: new Date(12) }]
      const source = Source.merge([
        Source.fromIterable(rows, { schema }),
        Source.fromColumns([Columnar.fromRecords(schema, rows)], { schema })
      ])
      const events = Stream.fromSource(source, { eventTime: "on" })
      const windows = Stream.map(
        Window.tumbling(events, 10, { aggregate: { n: Aggregate.count } }),
        (row) => row.start + row.n
      )
      const all = yield* Stream.runCollect(Stream.concat(windows, Stream.map(events.rejected, ({ line }) => -line)))
      expect(all.sort((a, b) => a - b)).toEqual([-2, -2, 2, 12])
    })
  ))

it("places the overlap of sequential partitions, and reports what starts behind the frontier", async () => {
  const sequence = (partitions: Array<Array<number>>) =>
    both(Stream.fromSource(sourceOf(partitions.map((all) => all.map((time) => [at(time)])), true), { eventTime: "at" }))
  await everywhere((workers) =>
    Effect.gen(function*() {
      expect(yield* sequence([[1, 9], [], [4, 12], [11, 20], [15]])).toEqual({
        onTime: [1, 4, 9, 11, 12, 15, 20],
        late: []
      })
      const { late, onTime } = yield* sequence([[10, 19], [20, 29], [30, 39], [1, 50]])
      expect([...late, ...onTime]).toEqual([1, 10, 19, 20, 29, 30, 39, 50])
      if (workers === 1) expect(late).toEqual([1])
    })
  )
})

it("advances through sequential partitions before the last has ended", () =>
  simulated(Effect.gen(function*() {
    const finite = sourceOf([0, 10, 20, 30, 40].map((time) => [[at(time)], [at(time + 5)]]), true)
    const source: typeof finite = {
      ...finite,
      read: (name, from) =>
        EffectStream.concat(finite.read(name, from), name === "4" ? EffectStream.never : EffectStream.empty)
    }
    const windows = yield* watch(perTen(Stream.fromSource(source, { eventTime: "at" })))
    expect((yield* windows.after(1)).map(({ start }) => start)).toEqual([0, 10, 20, 30])
  })))

it("goes on without an idle partition, whose records are late if they are behind when it returns", () =>
  simulated(Effect.gen(function*() {
    const [busy, quiet] = [yield* live, yield* live]
    const events = Stream.fromSource(Source.merge([busy.source, quiet.source]), { eventTime: "at", idleTimeout: 1000 })
    const seen = yield* watch(Stream.concat(
      Stream.map(perTen(events), ({ n, start }) => `${n} from ${start}`),
      Stream.map(events.late, (event) => `late ${event.at}`)
    ))
    yield* busy.send(at(1))
    expect(yield* seen.after(600)).toEqual([])
    yield* busy.send(at(15))
    expect(yield* seen.after(300)).toEqual([])
    expect(yield* seen.after(200)).toEqual(["1 from 0"])
    yield* busy.send(at(25))
    expect(yield* seen.after(5000)).toEqual(["1 from 10"])
    yield* quiet.send(at(3), at(26))
    expect(yield* seen.after(1)).toEqual(["late 3"])
    yield* Effect.all([busy.end, quiet.end])
    expect(yield* seen.rest).toEqual(["2 from 20"])
  })))

it("closes windows of processing time while nothing arrives", () =>
  simulated(Effect.gen(function*() {
    const feed = yield* live
    const windows = yield* watch(
      Stream.fromSource(feed.source, { processingTime: 10 }).pipe(
        Window.tumbling(100, { time: Window.timestamp, aggregate: { n: Aggregate.count } })
      )
    )
    yield* feed.send(at(0), at(0))
    expect(yield* windows.after(99)).toEqual([])
    expect(yield* windows.after(2)).toEqual([{ start: 0, end: 100, n: 2 }])
  })))

it("does not move the watermark back when the clock reads 100, then 99", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const feed = yield* live
      let now = 100
      const clock = Object.assign(Object.create(yield* Clock.Clock), { currentTimeMillisUnsafe: () => now })
      const stamps = Stream.fromSource(feed.source, { processingTime: "1 hour" }).pipe(
        Stream.inspect(() => void (now = 99)),
        Stream.withTime,
        Stream.toEffectStream,
        EffectStream.tap(({ record }) => record.at === 1 ? Effect.asVoid(feed.send(at(2))) : Effect.asVoid(feed.end)),
        EffectStream.map(({ time }) => time)
      )
      yield* feed.send(at(1))
      expect(yield* Effect.provideService(EffectStream.runCollect(stamps), Clock.Clock, clock)).toEqual([100, 100])
    })
  ))

it("reads an endless source only as fast as its records are taken", () =>
  simulated(Effect.gen(function*() {
    let made = 0
    const source: Source.Source<Event> = {
      ...sourceOf([[]]),
      read: () =>
        EffectStream.fromEffectRepeat(
          Effect.sync(() => ({ records: Array.from({ length: 500 }, () => at(made++)), position: 0 }))
        )
    }
    yield* Effect.forkScoped(Stream.runForEach(Stream.fromSource(source, { eventTime: "at" }), () => Effect.never))
    yield* Effect.sleep(1000)
    expect(made).toBeGreaterThan(0)
    expect(made).toBeLessThan(200_000)
  })))

it("resumes its in-memory sources from a position", async () => {
  const rest = <P>(source: Source.Source<number, never, never, P>) =>
    Effect.gen(function*() {
      const [name] = yield* source.partitions
      const [first] = yield* EffectStream.runCollect(source.read(name, { from: undefined }))
      const chunks = yield* EffectStream.runCollect(source.read(name, { from: first.position }))
      return chunks.flatMap((chunk) => "records" in chunk ? chunk.records : Columnar.toRecords(chunk.columns))
    }).pipe(Effect.runPromise)
  const [all, options] = [Array.from({ length: 2050 }, (_, i) => i), { schema: Schema.Int }]
  expect(await rest(Source.fromIterable(all, options))).toEqual([2048, 2049])
  expect(await rest(Source.merge([Source.fromIterable(new Set(all), options)]))).toEqual([2048, 2049])
  expect(await rest(Source.fromColumns([[1], [2]].map((batch) => Columnar.fromRecords(Schema.Int, batch)), options)))
    .toEqual([2])
})

it.each([
  [{ eventTime: "user" }, "must be a number, a Date or a DateTime"],
  [{ eventTime: "when" }, "there is no field \"when\""],
  [{ eventTime: "at", disorder: -1 }, "disorder must be a duration"],
  [{ eventTime: "at", disorder: NaN }, "disorder must be a duration"],
  [{ eventTime: "at", idleTimeout: "soon" }, "not \"soon\""],
  [{ disorder: 5 }, "need eventTime"],
  [{ eventTime: "at", processingTime: 5 }, "not both"]
])("refuses the options %j", async (options, reason) => {
  const { late } = Stream.fromSource(sourceOf([]), options as never)
  const error = await Effect.runPromise(Effect.provide(Effect.flip(Stream.runCollect(late)), deployment("array", 1)))
  expect(error).toMatchObject({ _tag: "GraphError", operator: "events", reason: expect.stringContaining(reason) })
})

it("takes any disorder, and an idle timeout that never comes", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const source = sourceOf([[[at(25)], [at(-1e12), at(3)]], [[at(4)]]])
      const events = Stream.fromSource(source, { eventTime: "at", disorder: Infinity, idleTimeout: Infinity })
      const rows = yield* Stream.runCollect(perTen(events))
      expect(rows.map(({ n, start }) => [start, n]).sort(([a], [b]) => a - b)).toEqual([[-1e12, 1], [0, 2], [20, 1]])
    })
  ))

it("reads a sequential source's partitions in turn when it is merged, and beside the other sources", () =>
  simulated(Effect.gen(function*() {
    const finite = sourceOf(Array.from({ length: 40 }, (_, i) => [[at(10 * i)], [at(10 * i + 5)]]), true)
    let [reading, most] = [0, 0]
    const counted: typeof finite = {
      ...finite,
      read: (name, from) =>
        EffectStream.unwrap(Effect.suspend(() => {
          most = Math.max(most, ++reading)
          return Effect.as(Effect.sleep(1), finite.read(name, from))
        })).pipe(EffectStream.ensuring(Effect.sync(() => reading--)))
    }
    const feed = yield* live
    const source = Source.merge([feed.source, Source.merge([counted, counted])])
    const windows = yield* watch(perTen(Stream.fromSource(source, { eventTime: "at" })))
    yield* feed.send(at(1000))
    expect((yield* windows.after(1000)).map(({ n }) => n)).toEqual(Array(40).fill(4))
    // Two for each source on each of up to three workers.
    expect(most).toBeLessThanOrEqual(12)
  })))

it("fails rather than read nothing from an iterator that an earlier run has used", async () => {
  const options = { schema: Schema.Int }
  for (
    const stream of [
      Stream.fromSource(Source.fromIterable([1].values(), options)),
      Stream.fromSource(Source.fromColumns([Columnar.fromRecords(Schema.Int, [1])].values(), options)),
      Stream.fromIterable([1].values(), options)
    ]
  ) {
    expect(await Effect.runPromise(Stream.runCollect(stream))).toEqual([1])
    await expect(Effect.runPromise(Stream.runCollect(stream))).rejects.toThrow(/only once/)
  }
})
