import type { Cause, Scope } from "effect"
import { Effect, Fiber, Queue, Stream as EffectStream } from "effect"
import { Aggregate, Checkpoint, Diagnostics, Source, Stream, Window } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { captureLogs, contents, makeDisk, silently, throughCrashes } from "../driver/support.ts"
import type { Event } from "../operators/window/oracle.ts"
import { at, live, simulated, times, watch } from "../operators/window/support.ts"
import { random } from "../support/random.ts"
import { logs, range } from "./support.ts"

type Logs = Source.Source<Event, never, never, number>

const seeds = Number(process.env.SOURCE_SEEDS ?? 2)

const perTen = <E>(events: Stream.Stream<Event, E>) =>
  Window.tumbling(events, 10, { aggregate: { n: Aggregate.count } })

const described = (events: Stream.SourceStream<Event>) =>
  Stream.concat(
    Stream.map(perTen(events), ({ n, start }) => `${n} from ${start}`),
    Stream.map(events.late, (event) => `late ${event.at}`)
  )

/** A source that starts with no partitions, and is told of each change. */
const folder = Effect.map(Queue.unbounded<Source.PartitionChanges, Cause.Done>(), (changes) => {
  const files = new Map<string, ReadonlyArray<number>>()
  const source: Logs = {
    ...logs(files),
    partitions: Effect.succeed([]),
    watch: () => EffectStream.fromQueue(changes),
    hasMore: (name, position = 0) => Effect.sync(() => files.get(name)!.length > position)
  }
  const put = (added: Record<string, ReadonlyArray<number>>) => {
    for (const [name, times] of Object.entries(added)) files.set(name, times)
    return Queue.offer(changes, { added: Object.keys(added) })
  }
  return { source, put, remove: (name: string) => Queue.offer(changes, { removed: [name] }), end: Queue.end(changes) }
})

it("takes up partitions as they come, and lets none that has ended hold time back", () =>
  simulated(Effect.gen(function*() {
    const { end, put, remove, source } = yield* folder
    const seen = yield* watch(described(Stream.fromSource(source, { eventTime: "at" })))
    expect(yield* seen.after(1000)).toEqual([])
    yield* put({ c: [25], b: [11, 12], a: [1] })
    expect(yield* seen.after(1)).toEqual(["1 from 0", "2 from 10"])
    yield* put({ a: [1], d: [3, 31] })
    expect((yield* seen.after(1)).sort()).toEqual(["1 from 20", "late 3"])
    yield* put({ d: [3, 31, 32, 41] })
    expect(yield* seen.after(1)).toEqual(["2 from 30"])
    yield* Effect.andThen(remove("d"), put({ d: [42] }))
    yield* end
    expect(yield* seen.rest).toEqual(["2 from 40"])
  })))

it("waits for the first listing of a watched source that is merged with another", () =>
  simulated(Effect.gen(function*() {
    const { end, put, source } = yield* folder
    const merged = Source.merge([logs(new Map([["a", [50]]])), source])
    const seen = yield* watch(described(Stream.fromSource(merged, { eventTime: "at" })))
    expect(yield* seen.after(1000)).toEqual([])
    yield* Effect.andThen(put({ a: [1] }), end)
    expect(yield* seen.rest).toEqual(["1 from 0", "1 from 50"])
  })))

it("gives each record of a growing source once through crashes, on other workers each time", async () => {
  let resumed = 0
  for (let seed = 1; seed <= seeds; seed++) {
    const draw = random(seed)
    const files = new Map(range(9).map((n) => [`file ${n}`, range(draw.below(9), 100 * n)]))
    const names = [...files.keys()]
    const source: Logs = {
      ...logs(files),
      partitions: Effect.succeed(names.slice(0, draw.below(3))),
      watch: () =>
        EffectStream.fromIterable(range(4), { chunkSize: 1 }).pipe(
          EffectStream.mapEffect((n) => Effect.as(Effect.yieldNow, { added: names.slice(0, 3 * n) }))
        )
    }
    const events = Stream.fromSource(source, { eventTime: "at" })
    const { published, resumedMidway } = await throughCrashes(Stream.concat(events, events.late), draw)
    expect(times(published), `seed ${seed}`).toEqual([...files.values()].flat())
    resumed += resumedMidway
  }
  expect(resumed).toBeGreaterThan(0)
})

it("finds the same records late among more partitions than are open, in any order and through crashes", async () => {
  for (let seed = 1; seed <= seeds; seed++) {
    const [draw, sequential] = [random(seed), seed % 2 === 0]
    const files = new Map(
      range(sequential ? 12 : 70).map((n) => {
        const start = draw.below(100)
        return [`file ${n}`, draw.list(3, () => start + draw.below(10))]
      })
    )
    const expected = [...files.values()].flatMap((all) =>
      all.map((time, i) => time < Math.max(...all.slice(0, i)) - 2 ? `late ${time}` : String(time))
    )
    const source: Logs = { ...logs(files), sequential, earliest: () => Effect.undefined }
    const events = Stream.fromSource(source, { eventTime: "at", disorder: 2 })
    const both = Stream.concat(
      Stream.map(events, (event) => String(event.at)),
      Stream.map(events.late, (event) => `late ${event.at}`)
    )
    expect((await throughCrashes(both, draw)).published.sort(), `seed ${seed}`).toEqual(expected.sort())
  }
})

it("tells a source of positions only once they are stored, and of the last ones too", async () => {
  for (const workers of [1, 3]) {
    const [disk, heard] = [makeDisk<Event>(), new Map<string, Array<number>>()]
    const plain = logs(new Map(["a", "b", "c"].map((name) => [name, range(6)])))
    const source: Logs = {
      ...plain,
      read: (name, options) =>
        options.checkpointed === true
          ? EffectStream.tap(plain.read(name, options), () => Effect.sleep(100))
          : EffectStream.empty,
      committed: (name, position) =>
        Effect.sync(() => {
          heard.set(name, [...heard.get(name) ?? [], position])
          expect(disk.written).toHaveLength(heard.get(name)!.length)
        })
    }
    const run = Stream.runInto(Stream.fromSource(source), disk.sink).pipe(
      Effect.provide([Checkpoint.layer(disk.store, { every: 130 }), silently]),
      Testing.simulate({ seed: 1, workers })
    )
    await Effect.runPromise(run)
    expect([...heard.values()]).toEqual([[2, 4, 6], [2, 4, 6], [2, 4, 6]])
    expect(await Effect.runPromise(Stream.runCollect(Stream.fromSource(source)))).toEqual([])
  }
})

it("goes on next time in partitions that had ended, though some have gone", async () => {
  const [disk, files] = [
    makeDisk<{ start: number; n: number }>(),
    new Map([["a", [1, 25]], ["b", [2]], ["c", [3, 12]]])
  ]
  const run = async (workers: number, atEnd: "suspend" | "finish") => {
    const job = Stream.runInto(perTen(Stream.fromSource(logs(files), { eventTime: "at" })), disk.sink)
    const layers = [Checkpoint.layer({ ...disk.store }, { atEnd }), silently] as const
    await job.pipe(Effect.provide([...layers]), Testing.simulate({ seed: workers, workers }), Effect.runPromise)
    return disk.published.map(({ n, start }) => `${n} from ${start}`)
  }
  expect(await run(3, "suspend")).toEqual([])
  expect(await run(1, "suspend")).toEqual([])
  files.set("b", [2, 4, 21]).delete("c")
  expect(await run(2, "suspend")).toEqual(["4 from 0", "1 from 10"])
  files.set("a", [1, 25, 26])
  expect(await run(3, "finish")).toEqual(["4 from 0", "1 from 10", "3 from 20"])
})

/** Counts the reads that are open. */
const counted = (source: Logs) => {
  const open = { now: 0, most: 0 }
  const read: Logs["read"] = (name, options) =>
    EffectStream.unwrap(Effect.suspend(() => {
      open.most = Math.max(open.most, ++open.now)
      return Effect.as(Effect.sleep(1), source.read(name, options))
    })).pipe(EffectStream.ensuring(Effect.sync(() => open.now--)))
  return { open, source: { ...source, read } }
}

const once = <E>(check: Effect.Effect<unknown, E, Scope.Scope>) =>
  Effect.runPromise(Testing.simulate(Effect.scoped(check), { seed: 1, workers: 1 }))

it("opens few partitions at a time, the earliest first, and closes windows meanwhile", () =>
  once(Effect.gen(function*() {
    const { open, source } = counted(logs(new Map(range(200).map((n) => [`file ${n}`, [10 * (n * 77 % 200)]]))))
    let [sent, mostHeld, closed] = [0, 0, 0]
    yield* Stream.fromSource({ ...source, earliest: () => Effect.undefined }, { eventTime: "at" }).pipe(
      Stream.inspect(() => mostHeld = Math.max(mostHeld, ++sent - closed)),
      perTen,
      Stream.inspect(() => closed++),
      Stream.runDrain
    )
    expect([closed, open.most]).toEqual([200, 64])
    expect(mostHeld).toBeLessThan(100)
  })))

it("does not let partitions that never end keep the others closed", () =>
  once(Effect.gen(function*() {
    const finite = logs(new Map(range(100).map((n) => [`queue ${n}`, [n]])))
    const read: Logs["read"] = (name, options) => EffectStream.concat(finite.read(name, options), EffectStream.never)
    const unsaid = yield* watch(Stream.fromSource({ ...finite, read }))
    const said = yield* watch(Stream.fromSource({ ...finite, read, endless: true }))
    expect([(yield* unsaid.after(10)).length, (yield* said.after(1)).length]).toEqual([64, 100])
    expect(yield* unsaid.after(600)).toHaveLength(36)
  })))

it("does not store again the partitions that have not moved", () =>
  once(Effect.gen(function*() {
    const [memory, sizes] = [Checkpoint.memoryStore(), [] as Array<number>]
    const write = (lease: Checkpoint.Lease): Checkpoint.Lease["write"] => (id, bytes) =>
      Effect.map(lease.write(id, bytes), () => void sizes.push(bytes.length))
    const store = { ...memory, acquire: Effect.map(memory.acquire, (lease) => ({ ...lease, write: write(lease) })) }
    const { put, source } = yield* folder
    const written = Effect.map(Effect.sleep(1000), () => sizes.splice(0).reduce((a, b) => a + b, 0))
    const run = yield* Stream.runDrain(Stream.fromSource(source)).pipe(
      Effect.provide([Checkpoint.layer(store, { every: 900, segmentBytes: 4096 }), silently]),
      Effect.forkChild
    )
    yield* put(Object.fromEntries(range(400).map((n) => [`${"folder/".repeat(20)}${n}`, [n]])))
    const first = yield* written
    yield* put({ another: [1] })
    expect(yield* written).toBeLessThan(first / 10)
    yield* Fiber.interrupt(run)
    expect((yield* contents(memory)).size).toBeGreaterThan(1)
  })))

it("passes on word of what was missed, or else warns of it", async () => {
  const gap = { source: "app.log", reason: "it was truncated" }
  const events = Stream.fromSource({
    ...logs(new Map([["a", []]])),
    read: () => EffectStream.make({ records: [at(1)], position: 1, missed: [gap] })
  })
  const { layer, lines } = captureLogs()
  expect(await Effect.runPromise(Effect.provide(Stream.runCollect(events.missed), layer))).toEqual([gap])
  expect(await Effect.runPromise(Effect.provide(Stream.runCollect(events), layer))).toEqual([at(1)])
  expect(lines).toEqual(["Warn: logs: records of app.log were missed: it was truncated"])
})

it("shows the state of each partition in snapshots", () =>
  once(Effect.gen(function*() {
    const feed = yield* live
    const source = Source.merge([logs(new Map([["a", [5, 1, NaN]]])), feed.source])
    const events = Stream.fromSource(source, { eventTime: "at", idleTimeout: 100 })
    const [{ sources }] = yield* Effect.flatMap(watch(events.rejected), ({ after }) => after(200)).pipe(
      Effect.andThen(Diagnostics.Monitor.use((monitor) => monitor.snapshots)),
      Effect.provide([silently, Diagnostics.layerMonitor])
    )
    expect(sources[0].partitions).toMatchObject([
      { name: "1:stream", state: "idle", records: 0, late: 0 },
      { name: "0:a", state: "finished", position: expect.stringContaining("3"), watermark: 5, late: 1, rejected: 1 }
    ])
  })))
