/** Streams, accounts and servers whose limits get in the way. */
import { type StreamConfig } from "@nats-io/jetstream"
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Checkpoint, type Source, Stream } from "effect-dataflow"
import * as Nats from "effect-dataflow/node/Nats"
import { expect, it, onTestFinished } from "vitest"
import { makeStream, range } from "./jetstream.ts"
import { startNats } from "./servers.ts"

const once = { follow: false }

const collect = <A>(source: Source.Source<A, Nats.ConnectorError, Nats.Connection>) =>
  Stream.runCollect(Stream.fromSource(source))

const write = <A>(subject: string, schema: Schema.Codec<A, unknown>, records: Array<A>) =>
  Stream.runInto(Stream.fromIterable(records, { schema }), Nats.sink(subject, schema)).pipe(
    Effect.provide(Checkpoint.layer(Checkpoint.memoryStore()))
  )

/** Reads what is there now, as a run that has followed the stream before would. */
const readOn = (name: string, filter: string, from?: unknown) =>
  EffectStream.runCollect(Nats.source(name, Schema.Int).read(filter, { from, suspendsAtEnd: true })).pipe(
    Effect.map((chunks) => ({
      position: chunks.at(-1)!.position,
      seen: {
        records: chunks.flatMap((chunk) => "records" in chunk ? chunk.records : []),
        rejected: chunks.flatMap(({ rejected = [] }) => rejected.map(({ reason }) => reason)),
        missed: chunks.flatMap(({ missed = [] }) => missed.map(({ reason }) => reason))
      }
    }))
  )

const serverWith = async (config: string) => {
  const server = await startNats(config)
  onTestFinished(server.remove)
  return server.port
}

it("reads a stream whose last message was purged", async () => {
  const { manager, name, publish, run } = await makeStream()
  await publish("a", [1])
  await publish("b", [2])
  await manager.streams.purge(name, { filter: `${name}.b` })
  for (const subjects of [undefined, [`${name}.*`]]) {
    expect(await run(collect(Nats.source(name, Schema.Int, { ...once, subjects })))).toEqual([1])
  }
  expect((await run(readOn(name, ">"))).seen).toEqual({ records: [1], rejected: [], missed: [] })
})

it("tells of messages that later ones of their subject pushed out", async () => {
  const { name, publish, run } = await makeStream({ max_msgs_per_subject: 1 })
  await publish("a", [1])
  const { position } = await run(readOn(name, ">"))
  await publish("b", [2, 3, 4])
  for (const filter of [">", `${name}.>`]) {
    expect((await run(readOn(name, filter, position))).seen).toEqual({
      records: [4],
      rejected: [],
      missed: ["2 of messages 2 to 4 were removed before they were read"]
    })
  }
  expect((await run(readOn(name, `${name}.b`, position))).seen).toEqual({
    records: [4],
    rejected: [],
    missed: [`2 of the messages after 1 were removed unread, and some may have matched ${name}.b`]
  })
})

it("goes on under a filter when other subjects' messages were removed", async () => {
  const { name, publish, run } = await makeStream({ max_msgs: 3 })
  await publish("a", [1])
  const { position } = await run(readOn(name, `${name}.a`))
  await publish("b", range(2, 9))
  await publish("a", [9])
  expect((await run(readOn(name, `${name}.a`, position))).seen).toEqual({
    records: [9],
    rejected: [],
    missed: [`messages 2 to 6 were removed unread, and some may have matched ${name}.a`]
  })
})

it("writes and reads 600 messages of 500 KB without being dropped", async () => {
  const { connection, name, run } = await makeStream()
  const events: Array<string> = []
  void (async () => {
    for await (const { type } of connection.status()) events.push(type)
  })()
  const records = Stream.fromIterable(Array<string>(600).fill("x".repeat(500_000)), { schema: Schema.String })
  await run(Stream.runInto(records, Nats.sink(`${name}.a`, Schema.String)))
  const lengths = Stream.map(Stream.fromSource(Nats.source(name, Schema.String, once)), ({ length }) => length)
  expect(await run(Stream.runCollect(lengths))).toEqual(Array(600).fill(500_000))
  expect(events.filter((type) => type !== "ping")).toEqual([])
})

it("works where an account demands a limit on each stream, and a server one on each request", async () => {
  const port = await serverWith(`
    jetstream { limits { max_request_batch: 10 } }
    accounts { A { jetstream { max_bytes_required: true }, users: [{ user: a, password: a }] } }
    no_auth_user: a`)
  const { name, run } = await makeStream({ max_bytes: 1 << 20 }, port)
  await run(write(`${name}.a`, Schema.Int, range(0, 25)))
  expect(await run(collect(Nats.source(name, Schema.Int, once)))).toEqual(range(0, 25))
})

it("names its own stream when that is what the account has no room for", async () => {
  const port = await serverWith(`
    accounts { A { jetstream { max_streams: 1 }, users: [{ user: a, password: a }] } }
    no_auth_user: a`)
  const { name, run } = await makeStream({}, port)
  expect(await run(Effect.flip(write(`${name}.a`, Schema.Int, [1]))))
    .toMatchObject({ kind: "Refused", message: expect.stringContaining("DATAFLOW_SINKS cannot be made") })
})

it("refuses to write to a stream that does not acknowledge", async () => {
  const { name, run } = await makeStream({ no_ack: true })
  expect(await run(Effect.flip(write(`${name}.a`, Schema.Int, [1]))))
    .toMatchObject({ kind: "Invalid", message: expect.stringContaining("no_ack") })
})

it("keeps to a stream's consumer limits, and refuses a subject that it transforms", async ({ skip }) => {
  const { connection, manager, name, publish, run } = await makeStream()
  skip(/^2\.\d\./.test(connection.info!.version), "both came with nats-server 2.10")
  await manager.streams.update(
    name,
    {
      consumer_limits: { inactive_threshold: 5e9, max_ack_pending: 10 },
      subject_transform: { src: `${name}.old.>`, dest: `${name}.new.>` }
    } as Partial<StreamConfig>
  )
  await publish("old.x", range(0, 30))
  await run(write(`${name}.a`, Schema.Int, [30]))
  expect(await run(collect(Nats.source(name, Schema.Int, once)))).toEqual(range(0, 31))
  expect(await run(Effect.flip(write(`${name}.old.x`, Schema.Int, [1]))))
    .toMatchObject({ kind: "Invalid", message: expect.stringContaining("subject_transform") })
})
