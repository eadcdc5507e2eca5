import { Effect, Schema } from "effect"
import { Checkpoint, Dataflow, Sink, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { containers } from "../support/deployments.ts"
import { random } from "../support/random.ts"
import { everyTurns, makeDisk, silently, survives } from "./support.ts"

const seeds = Array.from({ length: Number(process.env.SINK_SEEDS ?? 2) }, (_, seed) => seed)
const ascending = (numbers: ReadonlyArray<number>) => numbers.toSorted((a, b) => a - b)
const numbers = Array.from({ length: 120 }, (_, n) => n)
const source = Stream.fromIterable(numbers, { schema: Schema.Int })

it.each(seeds)("writes to several sinks exactly once through crashes and rescaling, with seed %i", async (seed) => {
  const rng = random(seed)
  const [disk, tens] = [makeDisk<number>(), makeDisk<number>()]
  const parts = Array.from({ length: 5 }, () => makeDisk<number>())
  const spread = Stream.exchange(source, (n) => n)
  const writes: Array<ReadonlyArray<number>> = []
  const inWholeTimes = Sink.make({
    ...tens.sink,
    wholeTimes: true,
    open: (options) =>
      Effect.map(tens.sink.open(options), (writer) => ({
        ...writer,
        write: (records: ReadonlyArray<number>) => (writes.push(records.slice()), writer.write(records))
      }))
  })
  const timed = Stream.fromIterable(numbers.map((n) => ({ n, at: Math.floor(n / 10) })), {
    schema: Schema.Struct({ n: Schema.Int, at: Schema.Int })
  }).pipe(Stream.delay(({ at }) => at), Stream.map(({ n }) => n, { schema: Schema.Int }), Stream.exchange((n) => n))
  const flow = Dataflow.make({
    sinks: {
      even: Stream.writeTo(Stream.filter(spread, (n) => n % 2 === 0), disk.sink),
      all: spread.pipe(Stream.writeTo(Sink.perWorker("parts", (part) => parts[part].sink))),
      tens: Stream.writeTo(timed, inWholeTimes, { name: "tens" })
    }
  })
  let crashes = 0
  for (let done = false; !done; crashes += Number(!done)) {
    for (const each of [disk, tens, ...parts]) each.crashAfter(Infinity)
    if (crashes < 5) rng.pick([disk, disk, tens, parts[0]]).crashAfter(2 + rng.below(12))
    done = await survives(Dataflow.run(flow)).pipe(
      Effect.provide([everyTurns(disk.store, 1 + rng.below(4)), rng.pick(Object.values(containers)), silently]),
      Testing.simulate({
        seed: rng.below(1e6),
        workers: 1 + (seed + 3 * crashes + 3) % 5,
        batchSize: 1 + rng.below(3)
      }),
      Effect.runPromise
    )
    expect(tens.published.length % 10).toBe(0)
  }
  expect(crashes).toBeGreaterThan(0)
  expect(ascending(disk.published)).toEqual(numbers.filter((n) => n % 2 === 0))
  expect(ascending(parts.flatMap(({ published }) => published))).toEqual(numbers)
  expect(parts.filter(({ published, finished }) => published.length > 0 && !finished)).toEqual([])
  expect(parts.filter(({ published }) => published.length > 0).length).toBeGreaterThan(1)
  expect(tens.published.map((n) => Math.floor(n / 10))).toEqual(numbers.map((n) => Math.floor(n / 10)))
  expect(ascending(tens.published)).toEqual(numbers)
  expect(writes.filter((records) => records.length % 10 !== 0)).toEqual([])
})

it("lets a sink come and go by name, and refuses that otherwise", async () => {
  const store = Checkpoint.memoryStore()
  const [a, b] = [makeDisk<number>(), makeDisk<number>()]
  const named = { a: { ...a.sink, name: "a" }, b: { ...b.sink, name: "b" } }
  const input = Dataflow.input({ schema: Schema.Int })
  const life = (n: number, names: Array<"a" | "b">, options?: Checkpoint.Options) =>
    Dataflow.start(Dataflow.make({
      inputs: { input },
      sinks: Object.fromEntries(names.map((name, at) => [at, Stream.writeTo(input, named[name])]))
    })).pipe(
      Effect.flatMap((app) => app.write({ input: [n] })),
      Effect.scoped,
      Effect.provide([Checkpoint.layer(store, options), silently]),
      Effect.match({ onSuccess: () => "written", onFailure: (error) => (error as Error).message }),
      Effect.runPromise
    )
  expect(await life(1, ["a"])).toBe("written")
  expect(await life(0, ["a", "a"])).toMatch(/^a: two sinks have this name/)
  expect(await life(0, ["a", "b"])).toMatch(/it lacks the sink "b"; say `startEmpty: \["b"\]`/)
  expect(await life(2, ["a", "b"], { startEmpty: ["b"] })).toBe("written")
  expect(await life(0, ["b"])).toMatch(/it has the sink "a", which this run lacks; say `dropped: \["a"\]`/)
  expect(await life(3, ["b"], { dropped: ["a"] })).toBe("written")
  expect([a.published, b.published]).toEqual([[1, 2], [2, 3]])
})

it("goes on under writeTo with what runInto began", async () => {
  const disk = makeDisk<number>()
  const attempt = (run: Effect.Effect<void, unknown>) =>
    survives(run).pipe(
      Effect.provide([everyTurns(disk.store, 1), silently]),
      Testing.simulate({ seed: 1, workers: 1, batchSize: 2 }),
      Effect.runPromise
    )
  const crashing = Stream.inspect(source, () => disk.published.length > 0 && disk.crashAfter(0))
  expect(await attempt(Stream.runInto(crashing, disk.sink))).toBe(false)
  disk.crashAfter(Infinity)
  expect(await attempt(Stream.runDrain(Stream.writeTo(source, disk.sink)))).toBe(true)
  expect([disk.opened[1]! > 0, disk.published]).toEqual([true, numbers])
})

it("gives each worker's part of a sink its last whole times", async () => {
  for (let seed = 0; seed < 8; seed++) {
    const parts = Array.from({ length: 3 }, () => makeDisk<number>())
    const sink = Sink.perWorker("parts", (part) => ({ ...parts[part].sink, wholeTimes: true }))
    await Stream.runDrain(Stream.writeTo(Stream.exchange(source, (n) => n), sink))
      .pipe(Testing.simulate({ seed, workers: 3, batchSize: 64 }), Effect.runPromise)
    expect(ascending(parts.flatMap(({ published }) => published))).toEqual(numbers)
  }
})
