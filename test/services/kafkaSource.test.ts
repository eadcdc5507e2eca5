import { Producer } from "@platformatic/kafka"
import { Effect, Fiber, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Checkpoint, Collection, type Source, Stream, Window, Worker } from "effect-dataflow"
import * as Kafka from "effect-dataflow/node/Kafka"
import { readFileSync } from "node:fs"
import { describe, expect, it, onTestFinished } from "vitest"
import { makeDisk, survives } from "../driver/support.ts"
import { freePort } from "../support/ports.ts"
import { range, sorted } from "./jetstream.ts"
import { clientOf, isReal, startMock, useCluster } from "./kcat.ts"
import { unique, until } from "./support.ts"

const { admin, cluster, kcat, makeTopic, run } = useCluster()
const once = { follow: false }

const collect = <A>(source: Source.Source<A, Kafka.ConnectorError, Kafka.Cluster>) =>
  Stream.runCollect(Stream.fromSource(source))

const recordsOf = (chunks: ReadonlyArray<Source.Chunk<number, unknown>>) =>
  chunks.flatMap((chunk) => "records" in chunk ? chunk.records : [])

/** What partition 0 has now. */
const readOn = (topic: string, from?: unknown) =>
  EffectStream.runCollect(Kafka.source(topic, Schema.Int).read(`${topic}/0`, { from, suspendsAtEnd: true }))

/** Runs a stream until the test ends. */
const watch = <A>(stream: Stream.Stream<A, unknown, Kafka.Cluster>, workers = 2) => {
  const seen: Array<A> = []
  let failure: unknown
  const fiber = Stream.runForEach(stream, (record) => Effect.sync(() => seen.push(record))).pipe(
    Effect.catch((error) => Effect.sync(() => failure = error)),
    Effect.provide([Kafka.layer(cluster), Worker.layerFibers(workers)]),
    Effect.runFork
  )
  onTestFinished(() => Effect.runPromise(Fiber.interrupt(fiber)))
  return async (count: number) => {
    await until(() => `${count} records, with ${seen.length}`, () => seen.length >= count || failure !== undefined)
    if (failure !== undefined) throw failure
    return seen
  }
}

it("reads every partition, in order, however it is compressed", async () => {
  const { name, publish } = await makeTopic()
  expect(await run(collect(Kafka.source(name, Schema.Int, once)))).toEqual([])
  for (const [partition, codec] of ["none", "gzip", "snappy", "lz4"].entries()) {
    const rows = range(3000 * partition, 3000 * (partition + 1)).map((n) => JSON.stringify({ n, note: "é".repeat(9) }))
    await publish(partition, rows, "-z", codec, "-X", "batch.num.messages=700")
  }
  const Row = Schema.Struct({ n: Schema.Int })
  const found = await run(Effect.provide(collect(Kafka.source(name, Row, once)), Worker.layerFibers(3)))
  const partitionOf = (n: number) => Math.floor(n / 3000)
  expect(found.map(({ n }) => n).sort((a, b) => partitionOf(a) - partitionOf(b))).toEqual(range(0, 12_000))
})

it("gives keys, headers and timestamps, as text, bytes or JSON", async () => {
  const { name, publish, read } = await makeTopic()
  await publish(2, [`"é"|{"n":1}`], "-H", "trace=old", "-H", "trace=abc", "-H", "hops=[1,2]", "-H", "raw=hi")
  await publish(2, ["|"])
  const schemas = {
    key: Schema.NullOr(Schema.String),
    value: Schema.NullOr(Schema.Struct({ n: Schema.Int })),
    headers: {
      trace: Schema.NullOr(Schema.String),
      hops: Schema.NullOr(Schema.Array(Schema.Int)),
      raw: Schema.NullOr(Schema.Uint8Array)
    }
  }
  const places = (await read()).map(({ offset, ts }) => ({ topic: name, partition: 2, offset, timestamp: ts }))
  expect(await run(collect(Kafka.messages(name, schemas, once)))).toEqual([
    {
      ...places[0],
      key: `"é"`,
      value: { n: 1 },
      headers: { trace: "abc", hops: [1, 2], raw: Uint8Array.of(104, 105) }
    },
    { ...places[1], key: null, value: null, headers: { trace: null, hops: null, raw: null } }
  ])
})

it("makes a RowError of each bad message", async () => {
  const { name, publish } = await makeTopic()
  await publish(1, [`1|{"n":1}`, `2|{"n":"x"}`, "3|{", "4|", `x|{"n":5}`])
  await kcat(["-P", "-t", name, "-p", "1"], Uint8Array.of(255, 10))
  const value = Schema.Struct({ n: Schema.Int })
  const errors = async (source: Source.Source<unknown, unknown, Kafka.Cluster>) =>
    (await run(Stream.runCollect(Stream.fromSource(source).rejected))).map(({ field, line }) => `${line} ${field}`)
  expect(await errors(Kafka.source(name, value, once))).toEqual(["1 n", "2 undefined", "3 undefined", "5 undefined"])
  expect(await errors(Kafka.messages(name, { key: Schema.NullOr(Schema.Int), value }, once)))
    .toEqual(["1 value.n", "2 value", "3 value", "4 key", "5 value"])
  expect(await run(Effect.flip(collect(Kafka.source(name, value, once)))))
    .toMatchObject({ _tag: "RowError", source: `${name}/1`, line: 1, text: `{"n":"x"}` })
})

it("reads a compacted topic as upserts", async () => {
  const { name, publish } = await makeTopic(unique(), { "cleanup.policy": "compact" })
  await publish(0, ["a|1", "b|2", "a|3", "b|"])
  await publish(3, ["c|", "c|4"])
  const latest = (options: Kafka.SourceOptions, timing = {}) =>
    Collection.fromUpserts(
      Stream.fromSource(Kafka.upserts(name, { key: Schema.String, value: Schema.Int }, options), timing)
    )
  const finite = await run(Effect.provide(Stream.runCollect(latest(once)), Worker.layerFibers(2)))
  expect(finite.sort(([a], [b]) => a - b)).toEqual([[3, 1], [4, 1]])
  const live = watch(latest({}, { processingTime: "50 millis" }))
  await live(2)
  await publish(0, ["a|"])
  await until(() => "the removal", async () => (await live(3)).some(([n, count]) => n === 3 && count === -1))
})

it("gives each partition its own watermark", async () => {
  const { name, publish } = await makeTopic()
  const at = (...times: Array<number>) => times.map((at) => JSON.stringify({ at }))
  const events = Stream.fromSource(Kafka.source(name, Schema.Struct({ at: Schema.Int })), { eventTime: "at" })
  for (const partition of [0, 1, 2]) await publish(partition, at(5, 100))
  const windows = watch(Window.tumbling(events, 10, { aggregate: { n: Aggregate.count } }))
  await publish(3, at(1, 10))
  expect(await windows(1)).toEqual([{ start: 0, end: 10, n: 4 }])
})

it("takes up topics that come to match", async () => {
  const prefix = unique()
  await (await makeTopic(`${prefix}.a`)).publish(0, [1])
  const seen = watch(Stream.fromSource(Kafka.source(new RegExp(`^${prefix}\\.`), Schema.Int)))
  await seen(1)
  await (await makeTopic(`other.${prefix}`)).publish(0, [-1])
  await (await makeTopic(`${prefix}.b`)).publish(3, [2, 3])
  expect(await seen(3)).toEqual([1, 2, 3])
})

it("keeps its offsets and its end in the checkpoint, through crashes on other workers", async () => {
  const { name, publish } = await makeTopic()
  for (const p of range(0, 4)) await publish(p, range(200 * p, 200 * (p + 1)), "-X", "batch.num.messages=7")
  const disk = makeDisk<number>()
  const numbers = Stream.fromSource(Kafka.source(name, Schema.Int, once)).pipe(
    Stream.mapEffect((n) => Effect.as(n % 10 === 0 ? Effect.sleep(5) : Effect.void, n), { schema: Schema.Int })
  )
  let crashes = 0
  for (let done = false; !done; crashes++) {
    disk.crashAfter(crashes < 4 ? 7 + crashes : Infinity)
    const layers = [Checkpoint.layer(disk.store, { every: 20 }), Worker.layerFibers(1 + crashes % 3)] as const
    done = await run(Effect.provide(survives(Stream.runInto(numbers, disk.sink)), [...layers]))
  }
  expect([sorted(disk.published), crashes > 1]).toEqual([range(0, 800), true])
})

it("resumes inside a batch, from version 1 of its position", async () => {
  const { name, publish } = await makeTopic()
  await publish(0, range(0, 10), "-X", "linger.ms=100")
  const from = JSON.parse(readFileSync(new URL("../fixtures/kafka-v1.json", import.meta.url), "utf8"))
  const source = Kafka.source(name, Schema.Int, once)
  expect([Schema.is(source.position!)(from.position), Schema.is(Kafka.sink(name, Schema.Int).state!)(from.state)])
    .toEqual([true, true])
  expect(recordsOf(await run(EffectStream.runCollect(source.read(`${name}/0`, { from: from.position })))))
    .toEqual([3, 4, 5, 6])
  expect(await run(Effect.flip(readOn(name, { ...from.position, offset: 11 }))))
    .toMatchObject({ kind: "Changed", message: expect.stringContaining("now ends at 10") })
})

it("refuses the position of another topic, as of one that was made again", async ({ skip }) => {
  const [one, other] = [await makeTopic(), await makeTopic()]
  const { position } = (await run(readOn(one.name))).at(-1)!
  skip((position as { topicId: unknown }).topicId === null, "these brokers give topics no ids")
  expect(await run(Effect.flip(readOn(other.name, position)))).toMatchObject({ kind: "Changed" })
})

it("reports offsets that retention removed", async () => {
  const { name, publish } = await makeTopic()
  await publish(0, [0])
  const { position } = (await run(readOn(name))).at(-1)!
  // The mock keeps 5 MiB of each partition.
  await publish(0, range(1, 16).map((n) => `${n}`.padEnd(500_000)))
  if (isReal) await admin().deleteRecords({ topics: [{ name, partitions: [{ partition: 0, offset: 6n }] }] })
  const chunks = await run(readOn(name, position))
  const [first] = recordsOf(chunks)
  expect([recordsOf(chunks), chunks.flatMap(({ missed = [] }) => missed)]).toEqual([
    range(first, 16),
    [{ source: `${name}/0`, reason: `offsets 1 to ${first - 1} were removed before they were read` }]
  ])
})

it("says what is wrong with a topic or a cluster", async () => {
  const refusal = (topics: Kafka.Topics, brokers = cluster.brokers) =>
    collect(Kafka.source(topics, Schema.Int, { ...once, timeout: "1 second" })).pipe(
      Effect.provide(Kafka.layer({ brokers })),
      Effect.flip,
      Effect.map((error) => `${(error as Kafka.ConnectorError).kind}: ${error.message}`),
      Effect.runPromise
    )
  for (const _ of [1, 2]) expect(await refusal("missing")).toBe("NotFound: topic missing: there is no such topic")
  expect(await refusal(/^missing/)).toMatch(/^NotFound: .*no topic matches/)
  expect(await refusal("a b")).toMatch(/^Invalid: topic a b/)
  expect(await refusal([])).toMatch(/^Invalid: .*no topic is named/)
  expect(await refusal("a", ["kafka://user:hidden@127.0.0.1"])).toMatch(/^Invalid: (?!.*hidden).*brokers must be/)
  expect(await refusal("a", [`127.0.0.1:${await freePort()}`])).toMatch(/^Unreachable: .*ECONNREFUSED/)
})

it("fails when the brokers stay away", async () => {
  const mock = await startMock(1)
  onTestFinished(mock.stop)
  const own = clientOf(mock)
  const { name, publish } = await own.makeTopic(unique(), {}, true)
  await publish(0, [1])
  const numbers = Stream.fromSource(Kafka.source(name, Schema.Int, { timeout: "2 seconds" }))
  expect(await own.run(Effect.flip(Stream.runForEach(numbers, () => Effect.promise(mock.stop)))))
    .toMatchObject({ _tag: "ConnectorError", kind: "Unreachable" })
})

describe.runIf(isReal)("what the mock cannot show", () => {
  it("reads committed records only", async () => {
    const { name } = await makeTopic()
    const producer = new Producer({
      clientId: "test",
      bootstrapBrokers: [...cluster.brokers],
      idempotent: true,
      retries: 30
    })
    onTestFinished(() => producer.close())
    const begin = async (...numbers: Array<number>) => {
      const transaction = await producer.beginTransaction()
      for (const n of numbers) {
        // Large enough for a transaction to span fetches.
        await transaction.send({
          messages: [{ topic: name, partition: 0, value: Buffer.from(`${n}`.padEnd(400_000)) }]
        })
      }
      return transaction
    }
    await (await begin(1, 2)).commit()
    await (await begin(-1, -2, -3, -4)).abort()
    await (await begin(3)).commit()
    await (await begin(-5)).abort()
    const open = await begin(4)
    expect(await run(collect(Kafka.source(name, Schema.Int, once)))).toEqual([1, 2, 3])
    const seen = watch(Stream.fromSource(Kafka.source(name, Schema.Int)))
    await open.commit()
    expect(await seen(4)).toEqual([1, 2, 3, 4])
  })

  it("takes up partitions that are added", async () => {
    const { name, publish } = await makeTopic()
    await publish(0, [1])
    const seen = watch(Stream.fromSource(Kafka.source(name, Schema.Int)))
    await seen(1)
    await admin().createPartitions({ topics: [{ name, count: 6, assignments: null }] })
    await until(() => "the partition", () => publish(5, [2]).then(() => true, () => false))
    expect(await seen(2)).toEqual([1, 2])
  })

  it("gives the broker's timestamps where a topic has those", async () => {
    const { name, read } = await makeTopic(unique(), { "message.timestamp.type": "LogAppendTime" })
    const sink = Kafka.sink(name, Schema.Int, { timestamp: () => 5 })
    await run(Stream.runInto(Stream.fromIterable([1], { schema: Schema.Int }), sink))
    const [{ timestamp }] = await run(collect(Kafka.messages(name, { value: Schema.Int }, once)))
    expect([timestamp, timestamp > 5]).toEqual([(await read())[0].ts, true])
  })
})
