import { Reader, readRecordsBatch } from "@platformatic/kafka"
import { Effect, Schema } from "effect"
import { Checkpoint, Stream } from "effect-dataflow"
import * as Kafka from "effect-dataflow/node/Kafka"
import { once } from "node:events"
import { type AddressInfo, connect, createServer } from "node:net"
import { expect, it, onTestFinished } from "vitest"
import { range, sorted } from "./jetstream.ts"
import { isReal, useCluster } from "./kcat.ts"
import { sabotage, survives } from "./support.ts"

const { cluster, kcat, makeTopic, run } = useCluster()

const write = <A>(topic: string, schema: Schema.Codec<A, unknown>, records: Array<A>, options?: Kafka.SinkOptions<A>) =>
  Stream.runInto(Stream.fromIterable(records, { schema }), Kafka.sink(topic, schema, options))

const Order = Schema.Struct({ user: Schema.String, n: Schema.Int })
const orders = range(0, 3000).map((n) => ({ user: `ü${"x".repeat(n % 7)}${n % 23}`, n }))

it.each([undefined, "gzip", "snappy", "lz4"] as const)(
  "puts each key where Java's partitioner does, in order (compression: %s)",
  async (compression) => {
    const [ours, theirs] = [await makeTopic(), await makeTopic()]
    const now = Date.now()
    await run(write(ours.name, Order, orders, {
      key: "user",
      headers: ({ n }) => ({ number: `${n}` }),
      timestamp: ({ n }) => new Date(now - n),
      compression
    }))
    const lines = orders.map((order) => `${order.user}|${JSON.stringify(order)}\n`).join("")
    await kcat(["-P", "-t", theirs.name, "-K", "|", "-X", "partitioner=murmur2_random", "-X", "max.in.flight=1"], lines)
    const [found, expected] = await Promise.all([ours.read(), theirs.read()])
    const placed = (messages: typeof found) =>
      messages.map(({ key, offset, partition, payload }) => `${partition} ${offset} ${key} ${payload}`).sort()
    expect(placed(found)).toEqual(placed(expected))
    expect(found.map(({ headers, ts }) => [headers, ts])).toEqual(
      found.map(({ payload }) => JSON.parse(payload!).n).map((n) => [["number", `${n}`], now - n])
    )
  }
)

it("keeps timestamps that are years apart", async () => {
  const { name, read } = await makeTopic()
  const times = [0, 2 ** 31 - 1, 2 ** 31, 0, 2 ** 32, 3e10, 1].map((ago) => 1.7e12 - ago)
  await run(write(name, Schema.Int, times, { key: () => "k", timestamp: (time) => time }))
  expect((await read()).map(({ ts }) => ts)).toEqual(times)
})

it("writes what the source reads back, in batches that a broker takes", async () => {
  const { name } = await makeTopic()
  const Row = Schema.Struct({ id: Schema.Int, text: Schema.String, big: Schema.BigInt, at: Schema.Date })
  const rows = range(0, 9).map((id) => ({ id, text: "é😀\n".repeat(50_000), big: 2n ** 70n, at: new Date(id) }))
  await run(write(name, Row, rows))
  expect(await run(Stream.runCollect(Stream.fromSource(Kafka.source(name, Row, { follow: false }))))).toEqual(rows)
})

it("writes text as it is, a key of several fields as JSON, and null as a tombstone", async () => {
  const [texts, structs] = [await makeTopic(), await makeTopic()]
  await run(write(texts.name, Schema.NullOr(Schema.String), [`"a"`, null], { key: () => "k" }))
  await run(write(structs.name, Order, [{ user: "a", n: 1 }], { key: ["user", "n"] }))
  expect([...await texts.read(), ...await structs.read()].map(({ key, payload }) => [key, payload]))
    .toEqual([["k", `"a"`], ["k", null], [`{"user":"a","n":1}`, `{"user":"a","n":1}`]])
})

it("loses nothing through crashes", async () => {
  const { name, read } = await makeTopic()
  const memory = Checkpoint.memoryStore()
  const numbers = Stream.fromIterable(range(0, 300), { schema: Schema.Int }).pipe(
    Stream.mapEffect((n) => Effect.as(Effect.sleep(1), n), { schema: Schema.Int })
  )
  const outcomes: Array<boolean> = []
  for (const fuse of [0, 1, 2, 3, 4, Infinity]) {
    const { sink, store } = sabotage(Kafka.sink(name, Schema.Int), memory, fuse)
    outcomes.push(
      await run(Effect.provide(survives(Stream.runInto(numbers, sink)), Checkpoint.layer(store, { every: 20 })))
    )
  }
  expect([outcomes[0], outcomes.at(-1)]).toEqual([false, true])
  expect(sorted([...new Set((await read()).map(({ payload }) => Number(payload)))])).toEqual(range(0, 300))
})

/** Stands before the brokers, and cuts the connection in place of the answer to the second request to produce. */
const cutting = async (topic: string) => {
  const [batches, ports] = [[] as Array<string>, new Map<number, number>()]
  const int32 = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex")
  for (const address of cluster.brokers) {
    const [host, port] = address.split(":")
    const server = createServer((client) => {
      const broker = connect(Number(port), host)
      let cuts = false
      for (const [socket, peer] of [[client, broker], [broker, client]]) {
        socket.on("error", () => {}).on("close", () => peer.destroy())
      }
      client.on("data", (request: Buffer) => {
        if (request.readInt16BE(4) === 0) {
          // After the topic come the count of partitions, the partition and the size of its batch.
          const batch = readRecordsBatch(Reader.from(request.subarray(request.indexOf(topic) + topic.length + 12)))
          cuts = batches.push(`${batch.producerId} ${batch.firstSequence} ${batch.crc}`) === 2
        }
        broker.write(request)
      })
      broker.on("data", (answer: Buffer) => {
        for (const [theirs, ours] of ports) {
          const at = answer.indexOf(Buffer.concat([Buffer.from(host), int32(theirs)]))
          if (at >= 0) answer.writeInt32BE(ours, at + host.length)
        }
        if (cuts) client.destroy()
        else client.write(answer)
      })
    }).listen(0, "127.0.0.1")
    await once(server, "listening")
    onTestFinished(() => void server.close())
    ports.set(Number(port), (server.address() as AddressInfo).port)
  }
  return { batches, brokers: [...ports.values()].map((port) => `127.0.0.1:${port}`) }
}

// The proxy listens on loopback, so it can stand in only for brokers that are there.
it("sends a batch whose answer was lost again, as it was", async ({ skip }) => {
  skip(!cluster.brokers.every((address) => address.startsWith("127.0.0.1:")))
  const { name, read } = await makeTopic()
  const { batches, brokers } = await cutting(name)
  await Effect.gen(function*() {
    const writer = yield* Kafka.sink(name, Schema.Int, { key: () => "a" }).open({
      from: undefined,
      checkpointed: false
    })
    for (const records of [[0, 1], [2, 3, 4], [5]]) yield* writer.write(records)
  }).pipe(Effect.scoped, Effect.provide(Kafka.layer({ brokers })), Effect.runPromise)
  const [[producer]] = batches.map((batch) => batch.split(" "))
  expect(batches.map((batch) => batch.replace(/ \d+$/, ""))).toEqual([0, 2, 2, 5].map((n) => `${producer} ${n}`))
  expect([batches[2], Number(producer) >= 0]).toEqual([batches[1], true])
  // The mock stores the copy as well.
  if (isReal) expect((await read()).map(({ payload }) => Number(payload))).toEqual(range(0, 6))
})

it("says what is wrong", async () => {
  const { name } = await makeTopic()
  const cases = [
    [write("missing", Schema.Int, [1]), "NotFound", "topic missing: there is no such topic"],
    [write("a/b", Schema.Int, [1]), "Invalid", "only letters"],
    [write(name, Order, orders, { key: "usr" as "user" }), "Invalid", `there is no field "usr"`],
    [write(name, Schema.String, ["\ud800"]), "Invalid", "cannot write value: expected text without a lone surrogate"],
    [write(name, Schema.Int, [1], { timestamp: () => -1 }), "Invalid", "cannot write timestamp"],
    [write(name, Schema.Int, [1], { compression: "zip" as "gzip" }), "Invalid", "compression must be"],
    ...isReal ? [[write(name, Schema.String, ["x".repeat(2e6)]), "Refused", "MESSAGE_TOO_LARGE"] as const] : []
  ] as const
  for (const [writing, kind, message] of cases) {
    expect(await run(Effect.flip(writing))).toMatchObject({ kind, message: expect.stringContaining(message) })
  }
})
