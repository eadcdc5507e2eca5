import type { Scope } from "effect"
import { Clock, Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Checkpoint, Dataflow, Source, Stream, Window } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { captureLogs, makeDisk, silently } from "../driver/support.ts"
import { Event } from "../operators/window/oracle.ts"
import { at, live, simulated, times, watch } from "../operators/window/support.ts"
import { scratch, write } from "./files/support.ts"
import { logs, onOneAndThree, range } from "./support.ts"

const { file, path } = scratch()

const perTen = <E>(events: Stream.Stream<Event, E>) =>
  Stream.map(Window.tumbling(events, 10, { aggregate: { n: Aggregate.count } }), (row) => `${row.n} from ${row.start}`)

/** How many records are on time, and how many late. */
const verdicts = <A, E>(events: Stream.SourceStream<A, E>, onTime: (record: A) => void = () => {}) =>
  Effect.map(
    Stream.runCollect(
      Stream.concat(Stream.map(Stream.inspect(events, onTime), () => true), Stream.map(events.late, () => false))
    ),
    (all) => [all.filter((one) => one).length, all.filter((one) => !one).length]
  )

const disordered = [5, 6, 7, 8, 1, 9, 3, 2].map((group) => range(50, 1.7e12 + 50 * group))

it("finds nothing late in row groups or files that are out of order, on any workers", async () => {
  const Dated = Schema.Struct({ at: Files.EpochMillis })
  const Counted = Schema.Struct({ at: Schema.Int })
  const rows = disordered.flat().map((at) => ({ at }))
  const [stamps, numbers] = [path("stamps.parquet"), path("numbers.parquet")]
  await write(Parquet.sink(stamps, Dated, { rowGroupRows: 50 }), rows)
  await write(Parquet.sink(numbers, Counted, { rowGroupRows: 50 }), rows)
  const texts = disordered.map((group) => file(`at\n${group.join("\n")}\n`))
  // Statistics serve where the field is the column itself. Otherwise the first record is read.
  const sources = [[stamps, Dated, 1.7e12 + 49], [numbers, Counted, 1.7e12 + 49], [numbers, Dated, undefined]] as const
  for (const [name, schema, earliest] of sources) {
    expect(await Effect.runPromise(Parquet.source(name, schema).earliest!(`${name}#4`, "at"))).toBe(earliest)
  }
  await onOneAndThree(() =>
    Effect.forEach(
      [Parquet.source(stamps, Dated), Parquet.source(numbers, Dated), Files.csv(texts, Dated, { sequential: true })],
      (source) =>
        Effect.map(verdicts(Stream.fromSource(source, { eventTime: "at" })), (found) => expect(found).toEqual([400, 0]))
    )
  )
})

it("does not go by the statistics of a Parquet source whose times a wrapper changes", async () => {
  const [Row, name] = [Schema.Struct({ at: Schema.Int }), path("shifted.parquet")]
  await write(Parquet.sink(name, Row, { rowGroupRows: 1 }), range(4, 100).map((at) => ({ at })))
  const plain = Parquet.source(name, Row)
  const read: typeof plain.read = (partition, options) =>
    EffectStream.map(plain.read(partition, options), ({ position }) => ({ records: [{ at: 1 }], position }))
  expect(await Effect.runPromise(verdicts(Stream.fromSource({ ...plain, read }, { eventTime: "at" })))).toEqual([4, 0])
})

it("takes no partition for idle because an operator kept the thread", async () => {
  const block = (millis: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis)
  const plain = logs(new Map([["quick", range(8, 100)], ["slow", range(8)]]))
  const turn = Effect.promise(() => new Promise((resolve) => setImmediate(resolve)))
  // Like a file, the second needs a few turns of the event loop for each chunk, but it does not say that it has more.
  const read: typeof plain.read = (name, options) =>
    EffectStream.tap(plain.read(name, options), () => name === "slow" ? Effect.andThen(turn, turn) : Effect.void)
  const files = [range(8, 100), range(8)].map((all) => file(all.map((time) => JSON.stringify(at(time))).join("\n")))
  await onOneAndThree(() =>
    Effect.forEach([{ ...plain, read }, Files.ndjson(files, Event)], (source: Source.Source<Event, unknown>) => {
      const events = Stream.fromSource(source, { eventTime: "at", idleTimeout: 25 })
      const found = verdicts(events, (event) => event.at === 100 && block(35))
      return Effect.map(found, (counts) => expect(counts).toEqual([16, 0]))
    })
  )
})

it("takes no partition for idle while it says that it has a backlog", () =>
  simulated(Effect.gen(function*() {
    const plain = logs(new Map([["quick", [1, 25]], ["slow", [2]]]))
    const read: typeof plain.read = (name, options) =>
      name === "quick" ? plain.read(name, options) : EffectStream.unwrap(
        Effect.as(Effect.andThen(Effect.sync(() => options.backlog!(1)), Effect.sleep(5000)), plain.read(name, options))
      ).pipe(EffectStream.concat(EffectStream.suspend(() => (options.backlog!(0), EffectStream.never))))
    const seen = yield* watch(perTen(Stream.fromSource({ ...plain, read }, { eventTime: "at", idleTimeout: 100 })))
    expect(yield* seen.after(5050)).toEqual([])
    expect(yield* seen.after(100)).toEqual(["2 from 0"])
  })))

it("reads a sparse partition in step with a dense one", async () => {
  const source = logs(new Map([["dense", range(100_000)], ["sparse", range(5000, 0, 20)]]), 250)
  const slowed: typeof source = {
    ...source,
    read: (name, options) =>
      EffectStream.tap(source.read(name, options), () => name === "dense" ? Effect.yieldNow : Effect.void)
  }
  await onOneAndThree((workers) =>
    Effect.gen(function*() {
      const reached: Record<string, number> = { dense: 0, sparse: 0 }
      let mostHeld = 0
      yield* Stream.runDrain(Stream.inspect(Stream.fromSource(slowed, { eventTime: "at" }), ({ at, user }) => {
        reached[user] = at
        mostHeld = Math.max(mostHeld, (reached.sparse - reached.dense) / 20)
      }))
      expect([reached, mostHeld < (workers === 1 ? 1600 : 3500)]).toEqual([{ dense: 99_999, sparse: 99_980 }, true])
    })
  )
})

it("does not hold a partition up for one that has fallen silent", () =>
  simulated(Effect.gen(function*() {
    const quiet = yield* live
    const source = Source.merge([quiet.source, logs(new Map([["busy", range(3000)]]), 1500)])
    yield* quiet.send(at(0))
    const seen = yield* watch(Stream.fromSource(source, { eventTime: "at" }))
    expect(yield* seen.after(400)).toHaveLength(1501)
    expect(yield* seen.after(200)).toHaveLength(1500)
  })))

it("lets time follow the clock once every partition is idle", () =>
  simulated(Effect.gen(function*() {
    const [a, b, start] = [yield* live, yield* live, yield* Clock.currentTimeMillis]
    const events = Stream.fromSource(Source.merge([a.source, b.source]), {
      eventTime: "at",
      idleTimeout: 100,
      followClock: 1000
    })
    const seen = yield* watch(Stream.map(perTen(events), (row) => row.split(" ")[0]))
    yield* a.send(at(start - 5000), at(start))
    yield* Effect.sleep(50)
    yield* b.send(at(start - 5000))
    expect(yield* seen.after(90)).toEqual([])
    expect(yield* seen.after(800)).toEqual(["2"])
    expect(yield* seen.after(200)).toEqual(["1"])
  })))

it("sets aside a record from decades ahead, so that no other is late, after a restart either", async () => {
  const future = Date.now() + 1e12
  await onOneAndThree(() =>
    Effect.gen(function*() {
      const [disk, files, { layer, lines }] = [
        makeDisk<Event>(),
        new Map([["a", [future, ...range(50)]]]),
        captureLogs()
      ]
      const read = () => Stream.fromSource(logs(files, 20), { eventTime: "at", maxAhead: "1 hour" })
      const run = (atEnd: "suspend" | "finish") =>
        Effect.provide(Stream.runInto(read(), disk.sink), [Checkpoint.layer({ ...disk.store }, { atEnd }), layer])
      yield* run("suspend")
      files.set("a", [future, ...range(100)])
      yield* run("finish")
      expect(times(disk.published)).toEqual(range(100))
      expect(lines).toContain("Warn: logs: records ahead of the clock left out on worker 0: 1")
      expect(times(yield* Stream.runCollect(read().ahead))).toEqual([future])
    })
  )
})

const startInput = Effect.gen(function*() {
  const events = Dataflow.input({ schema: Event, eventTime: "at", disorder: 2 })
  const rows = Stream.concat(perTen(events), Stream.map(events.late, (event) => `late ${event.at}`))
  const { inputs, outputs } = yield* Dataflow.start(Dataflow.make({ inputs: { events }, outputs: { rows } }))
  const seen: Array<string> = []
  yield* Effect.forkScoped(EffectStream.runForEach(outputs.rows.records, (row) => Effect.sync(() => seen.push(row))))
  const after = (step: Effect.Effect<void, unknown>) =>
    Effect.map(Effect.andThen(step, Effect.sleep(1)), () => seen.splice(0).sort())
  return { input: inputs.events, after }
})

it("closes the windows of an input by its records' times, and when it is advanced", () =>
  simulated(Effect.gen(function*() {
    const { after, input } = yield* startInput
    expect(yield* after(input.sendAll([at(-3), at(11), at(9)]))).toEqual(["1 from -10"])
    expect(yield* after(input.sendAll([at(12), at(9)]))).toEqual(["1 from 0", "late 9"])
    expect(yield* after(input.advanceTo(20))).toEqual(["2 from 10"])
    expect(yield* after(input.sendAll([at(19), at(20)]))).toEqual(["late 19"])
    expect(yield* after(input.close)).toEqual(["1 from 20"])
  })))

it("keeps an input's watermark through a restart, from the checkpoint or from the log", async () => {
  for (const stopTimeout of [0, 5000]) {
    const store = Checkpoint.memoryStore()
    const send = (workers: number, ...events: Array<Event>) =>
      Effect.scoped(Effect.flatMap(startInput, ({ after, input }) => after(input.sendAll(events)))).pipe(
        Effect.provide([Checkpoint.layer({ ...store }, { stopTimeout }), silently]),
        Testing.simulate({ seed: 1, workers }),
        Effect.runPromise
      )
    expect(await send(1, at(17))).toEqual([])
    expect(await send(3, at(14), at(15), at(22))).toEqual(["2 from 10", "late 14"])
  }
})

it("fails an input on a time that is none, and refuses options that make no sense", async () => {
  const failure = <A>(effect: Effect.Effect<A, { message: string }, Scope.Scope>) =>
    Effect.runPromise(
      Effect.map(Effect.flip(Effect.scoped(effect)), ({ message }) => message).pipe(Effect.provide(silently))
    )
  const start = (events: Dataflow.Input<Event>) =>
    Dataflow.start(Dataflow.make({ inputs: { events }, probes: { events } }))
  const sent = Effect.flatMap(
    start(Dataflow.input({ schema: Event, eventTime: "at" })),
    (app) => Effect.andThen(app.inputs.events.send(at(NaN)), app.await)
  )
  expect(await failure(sent)).toContain("input:1: at: an event time must be")
  expect(await failure(start(Dataflow.input({ schema: Event, disorder: 1 } as never)))).toContain("need eventTime")
  const refusal = (options: Stream.FromSourceOptions<Event>) =>
    failure(Stream.runDrain(Stream.fromSource(logs(new Map()), options).ahead))
  expect(await refusal({ eventTime: "at", followClock: 5 })).toContain("followClock needs an idleTimeout")
  expect(await refusal({ maxAhead: 5 })).toContain("need eventTime")
})
