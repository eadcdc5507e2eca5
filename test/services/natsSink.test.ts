import { DiscardPolicy, RetentionPolicy } from "@nats-io/jetstream"
import { Effect, Layer, Schema } from "effect"
import { Checkpoint, Stream, Worker } from "effect-dataflow"
import * as Nats from "effect-dataflow/node/Nats"
import { expect, it } from "vitest"
import { expectedTotals, Total, totals } from "./entry.ts"
import { makeStream, range, sorted } from "./jetstream.ts"
import { sabotage, scratch, startChild, survives, until } from "./support.ts"

const write = <A>(subject: string, schema: Schema.Codec<A, unknown>, records: Array<A>) =>
  Stream.runInto(Stream.fromIterable(records, { schema }), Nats.sink(subject, schema))

const open = (subject: string, epoch: number, from?: unknown) =>
  Effect.scoped(Nats.sink(subject, Schema.Int).open({ from, checkpointed: true, epoch }))

const prepared = (subject: string, records: Array<number>) =>
  Effect.gen(function*() {
    const writer = yield* open(subject, 1)
    yield* writer.write(records)
    return { writer, state: yield* writer.prepare }
  })

const recover = (subject: string, epoch: number, state: unknown) =>
  Effect.flatMap(open(subject, epoch, state), (writer) => writer.commit(state))

it.each([false, true])("writes what the source reads back (checkpoints: %s)", async (checkpoints) => {
  const { name, run } = await makeStream()
  const Row = Schema.Struct({ text: Schema.String, n: Schema.Number, big: Schema.BigInt, at: Schema.Date })
  const records = range(0, 600).map((i) => ({
    text: ["", "é😀\r\n\0", "\ud800"][i % 3],
    n: [NaN, -0, 0.1, Infinity][i % 4],
    big: 2n ** 70n + BigInt(i),
    at: new Date(i)
  }))
  await run(
    Effect.provide(
      write(`${name}.a`, Row, records),
      checkpoints ? Checkpoint.layer(Checkpoint.memoryStore()) : Layer.empty
    )
  )
  expect(await run(Stream.runCollect(Stream.fromSource(Nats.source(name, Row, { follow: false }))))).toEqual(records)
})

it("says what is wrong, before any checkpoint includes it", async () => {
  const { name, run } = await makeStream({ max_msg_size: 1000 })
  const queue = await makeStream({ retention: RetentionPolicy.Workqueue })
  const store = Checkpoint.memoryStore()
  const cases = [
    [write("nowhere", Schema.Int, [1]), "NotFound", "subject nowhere: no stream takes this subject"],
    [write(`${name}.*`, Schema.Int, [1]), "Invalid", "no spaces, wildcards"],
    [write(`${name}.a 1\r\nPING`, Schema.Int, [1]), "Invalid", "no spaces, wildcards"],
    [
      write(`${name}.a`, Schema.String, ["é".repeat(400)]),
      "Invalid",
      "it has 802 bytes, and a message has room for 647"
    ],
    [write(`${queue.name}.a`, Schema.Int, [1]), "Invalid", "is \"workqueue\""]
  ] as const
  for (const [writing, kind, message] of cases) {
    expect(await run(Effect.flip(Effect.provide(writing, Checkpoint.layer(store)))))
      .toMatchObject({ kind, message: expect.stringContaining(message) })
  }
  expect(await run(Effect.scoped(Effect.flatMap(store.acquire, (lease) => lease.list)))).toEqual([])
  await run(
    Effect.provide(write(`${name}.a`, Schema.String, ["x".repeat(645), "y".repeat(645)]), Checkpoint.layer(store))
  )
})

it("finishes a commit that stopped halfway, even behind another publisher's messages", async () => {
  const { count, manager, name, publish, read, run } = await makeStream({ max_msgs: 300, discard: DiscardPolicy.New })
  const { state, writer } = await run(prepared(`${name}.a`, range(0, 1000)))
  expect(await count()).toBe(0)
  expect(await run(Effect.flip(writer.commit(state)))).toMatchObject({ kind: "Refused" })
  expect(await count()).toBe(300)
  await manager.streams.update(name, { max_msgs: -1 })
  await publish("a", [-1, -2])
  await run(recover(`${name}.a`, 2, state))
  expect(await read("a")).toEqual([...range(0, 300), -1, -2, ...range(300, 1000)])
})

it("publishes once and in order while several writers race, in a busy stream", async () => {
  const { name, publish, read, run } = await makeStream()
  const { state, writer } = await run(prepared(`${name}.a`, range(0, 2000)))
  const race = { isOn: true }
  const noise = async () => {
    while (race.isOn) await publish("b", [0])
  }
  const racing = run(Effect.replicateEffect(writer.commit(state), 3, { concurrency: 3 })).finally(() =>
    race.isOn = false
  )
  await Promise.all([racing, noise()])
  expect(await read("a")).toEqual(range(0, 2000))
})

it("lets a stale writer publish nothing", async () => {
  const { name, read, run } = await makeStream()
  const { state, writer: stale } = await run(prepared(`${name}.a`, [1]))
  await run(recover(`${name}.a`, 2, state))
  const late = Effect.andThen(stale.write([2]), Effect.flatMap(stale.prepare, stale.commit))
  for (const step of [late, recover(`${name}.a`, 1, state)]) expect((await run(Effect.flip(step))).kind).toBe("Fenced")
  expect(await read("a")).toEqual([1])
})

it("stops a writer that froze in the middle of a commit, even if the stream has forgotten that commit", async () => {
  const { connection, name, read, run } = await makeStream({ max_msgs: 2 })
  const subject = `${name}.a`
  const waiting: Array<() => void> = []
  let frozen = true
  const request: typeof connection.request = async (to, ...rest) => {
    if (frozen && to === subject) await new Promise<void>((wake) => waiting.push(wake))
    return connection.request(to, ...rest)
  }
  const freezing = Effect.provideService(Nats.Connection, Object.assign(Object.create(connection), { request }))
  const { state, writer } = await run(freezing(prepared(subject, [1, 2])))
  const stale = run(Effect.flip(writer.commit(state)))
  await until(() => "the commit", () => waiting.length === 2)
  await run(Effect.gen(function*() {
    const fresh = yield* open(subject, 2, state)
    yield* fresh.commit(state)
    yield* fresh.write([3, 4])
    yield* fresh.commit(yield* fresh.prepare)
  }))
  frozen = false
  for (const wake of waiting) wake()
  expect([(await stale).kind, await read("a")]).toEqual(["Fenced", [3, 4]])
})

it("does not repeat what the stream has dropped, and fails when it cannot tell", async () => {
  const { count, manager, name, publish, run } = await makeStream()
  const done = await run(prepared(`${name}.a`, [1, 2]))
  await run(done.writer.commit(done.state))
  const unsure = await run(prepared(`${name}.a`, [3]))
  await publish("a", [0])
  await manager.streams.purge(name)
  await run(recover(`${name}.a`, 2, done.state))
  expect((await run(Effect.flip(recover(`${name}.a`, 2, unsure.state)))).kind).toBe("Changed")
  expect(await count()).toBe(0)
})

it("publishes each record once, whichever step it crashes at", async () => {
  const args = { count: 200, pause: 4, hurry: "" }
  for (let step = 0; step < 14; step++) {
    const { name, read, run } = await makeStream()
    const store = Checkpoint.memoryStore()
    const attempt = (fuse: number, workers: number) => {
      const faulty = sabotage(Nats.sink(`${name}.a`, Total), store, fuse)
      const layers = Layer.merge(Checkpoint.layer(faulty.store, { every: "1 millis" }), Worker.layerFibers(workers))
      return run(survives(Effect.provide(Stream.runInto(totals(args), faulty.sink), layers)))
    }
    const survived = await attempt(step, 1)
    if (step < 6) expect(survived).toBe(false)
    await attempt(step % 9, 3)
    for (const workers of [2, 1]) expect(await attempt(Infinity, workers)).toBe(true)
    expect((await read<Total>("a")).sort((a, b) => a.n - b.n), `step ${step}`).toEqual(expectedTotals(args.count))
  }
})

it("copies a stream to another exactly, through SIGKILL", async () => {
  const [from, to, folder] = [await makeStream(), await makeStream(), scratch()]
  await from.publish("a", range(0, 24_000))
  const start = (workers: number) =>
    startChild({ mode: "nats", nats: to.port, from: from.name, to: `${to.name}.a`, folder, workers })
  for (const workers of [1, 3]) {
    const [child, before] = [start(workers), await to.count()]
    await until(() => `messages:\n${child.output}`, async () => await to.count() > before + 1000)
    child.signal("SIGKILL")
    expect(await child.exited, child.output).toBe(null)
  }
  const last = start(1)
  expect(await last.exited, last.output).toBe(0)
  expect(last.output).toMatch("resumes from checkpoint")
  expect(sorted(await to.read("a"))).toEqual(range(0, 24_000))
})
