import { RetentionPolicy } from "@nats-io/jetstream"
import { Effect, Schema, Stream as EffectStream } from "effect"
import { type Source, Stream, Worker } from "effect-dataflow"
import * as Nats from "effect-dataflow/node/Nats"
import { expect, it, onTestFinished } from "vitest"
import { freePort } from "../support/ports.ts"
import { makeStream, range, sorted } from "./jetstream.ts"
import { host, startNats } from "./servers.ts"
import { until } from "./support.ts"

const once = { follow: false }
const collect = <A>(source: Source.Source<A, Nats.ConnectorError, Nats.Connection>) =>
  Stream.runCollect(Stream.fromSource(source))
const recordsOf = (chunks: ReadonlyArray<Source.Chunk<number, unknown>>) =>
  chunks.flatMap((chunk) => "records" in chunk ? chunk.records : [])

it("reads a whole stream in order, or some subjects as partitions", async () => {
  const { name, publish, run } = await makeStream()
  expect(await run(collect(Nats.source(name, Schema.Int, once)))).toEqual([])
  await publish("a.x", range(0, 2500))
  await publish("b", range(2500, 2600))
  await publish("c", range(2600, 2700))
  expect(await run(collect(Nats.source(name, Schema.Int, once)))).toEqual(range(0, 2700))
  const subjects = ["a.*", "c", "none"].map((subject) => `${name}.${subject}`)
  const some = Effect.provide(collect(Nats.source(name, Schema.Int, { ...once, subjects })), Worker.layerFibers(2))
  expect(sorted(await run(some))).toEqual([...range(0, 2500), ...range(2600, 2700)])
})

it("goes on from any position, to the end that it first saw", async () => {
  const { name, publish, run } = await makeStream()
  await publish("a", range(0, 2100))
  const source = Nats.source(name, Schema.Int, once)
  const chunks = await run(EffectStream.runCollect(source.read(">", { from: undefined })))
  await publish("a", [-1])
  for (const i of new Set([0, 1, chunks.length >> 1, chunks.length - 1])) {
    const rest = await run(EffectStream.runCollect(source.read(">", { from: chunks[i].position })))
    expect(recordsOf([...chunks.slice(0, i + 1), ...rest])).toEqual(range(0, 2100))
  }
})

it("says how many messages are left, down to none", async () => {
  const { name, publish, run } = await makeStream()
  await publish("a", range(0, 2100))
  const said: Array<number> = []
  const chunks = Nats.source(name, Schema.Int).read(">", { from: undefined, backlog: (left) => said.push(left) })
  await run(EffectStream.runDrain(EffectStream.takeUntil(chunks, (chunk) => recordsOf([chunk]).includes(2099))))
  expect([said[0] >= 2100 - 1024, said.at(-1), said]).toEqual([true, 0, said.toSorted((a, b) => b - a)])
})

it("makes a RowError of each bad message", async () => {
  const { name, publish, run } = await makeStream()
  await publish("a", [`{"n":1}`, `{"n":"x"}`, "{", "", Uint8Array.of(255), `{"n":9007199254740993}`])
  const stream = Stream.fromSource(Nats.source(name, Schema.Struct({ n: Schema.BigInt }), once))
  expect(await run(Effect.flip(Stream.runCollect(stream))))
    .toMatchObject({ _tag: "RowError", source: `${name}.a`, line: 2, field: "n", text: `{"n":"x"}` })
  expect((await run(Stream.runCollect(stream.rejected))).map(({ line }) => line)).toEqual([2, 3, 4, 5])
})

it("reports messages that were removed unread, and a stream that was replaced", async () => {
  const { create, manager, name, publish, run } = await makeStream({ max_msgs: 10 })
  await publish("a", range(0, 15))
  const first = await run(EffectStream.runCollect(Nats.source(name, Schema.Int, once).read(">", { from: undefined })))
  expect([recordsOf(first), first.flatMap(({ rejected = [] }) => rejected)]).toEqual([range(5, 15), []])
  const resume = Nats.source(name, Schema.Int).read(">", { from: first.at(-1)!.position }).pipe(
    EffectStream.takeUntil((chunk) => recordsOf([chunk]).includes(29)),
    EffectStream.runCollect
  )
  await publish("a", range(15, 30))
  const second = await run(resume)
  expect(recordsOf(second)).toEqual(range(20, 30))
  expect(second.flatMap(({ rejected = [] }) => rejected.map(({ message }) => message)))
    .toEqual([`${name}:16: messages up to 20 were removed before they were all read`])

  await manager.streams.delete(name)
  await create()
  for (const more of [5, 12]) {
    await publish("a", range(0, more))
    expect((await run(Effect.flip(resume))).kind).toBe("Changed")
  }
})

it("says what is wrong with a stream or its subjects", async () => {
  const { name, run } = await makeStream({ retention: RetentionPolicy.Workqueue })
  const cases = [
    ["missing", undefined, "NotFound", "stream missing: stream not found"],
    ["a.b", undefined, "Invalid", "no stream can have that name"],
    [name, undefined, "Invalid", `its retention is "workqueue"`],
    [name, ["a.*", "*.b"], "Invalid", "the subjects a.* and *.b overlap"],
    [name, ["a b"], "Invalid", `"a b" is not a subject`],
    [name, [], "Invalid", "must not be empty"]
  ] as const
  for (const [stream, subjects, kind, message] of cases) {
    expect(await run(Effect.flip(collect(Nats.source(stream, Schema.Int, { subjects })))))
      .toMatchObject({ kind, message: expect.stringContaining(message) })
  }
  const servers = `nats://user:hidden@${host}:${await freePort()}`
  const error = await Effect.runPromise(Effect.flip(Effect.provide(Effect.void, Nats.layer({ servers }))))
  expect([error.kind, error.message.includes("hidden")]).toEqual(["Unreachable", false])
})

it("follows a stream through a restart of the server, and fails when the server stays away", async () => {
  const server = await startNats()
  onTestFinished(server.remove)
  const { count, name, publish, run } = await makeStream({}, server.port)
  const seen: Array<number> = []
  const failure = Stream.fromSource(Nats.source(name, Schema.Int, { timeout: "8 seconds" })).pipe(
    Stream.toEffectStream,
    EffectStream.runForEach((n) => Effect.sync(() => seen.push(n))),
    Effect.flip,
    run
  )
  await publish("a", range(0, 10))
  await until(() => "the first messages", () => seen.length === 10)
  await server.halt()
  await server.resume()
  await until(() => "the server", () => count().then(() => true, () => false))
  await publish("a", range(10, 20))
  expect(await Promise.race([until(() => "the next messages", () => seen.length >= 20), failure])).toBeUndefined()
  await server.halt()
  expect(await failure).toMatchObject({ _tag: "ConnectorError", kind: "Unreachable" })
  expect(seen).toEqual(range(0, 20))
})
