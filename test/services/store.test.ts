import { Effect, type Scope } from "effect"
import { Checkpoint, Worker } from "effect-dataflow"
import * as CheckpointSql from "effect-dataflow/CheckpointSql"
import { sqlStore } from "effect-dataflow/internal/io/sql/store"
import { command } from "effect-dataflow/node/internal/command/command"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { type AddressInfo, createServer } from "node:net"
import { expect, it, onTestFinished, vi } from "vitest"
import { fixtureHistory, open } from "../driver/board.ts"
import { freePort } from "../support/ports.ts"
import { postgresAt } from "./entry.ts"
import { host } from "./servers.ts"
import { makeDatabase } from "./support.ts"

it("keeps bytes of any size, apart by name, from one lease to the next", async () => {
  const { run } = await makeDatabase()
  const store = CheckpointSql.store(`a'; DROP TABLE totals; --`)
  const blobs = [0, 1, 2 ** 22, 20_000_001].map((size) => randomBytes(size))
  await run(Effect.scoped(Effect.gen(function*() {
    const lease = yield* store.acquire
    for (const [i, bytes] of blobs.entries()) yield* lease.write(i + 1, bytes)
    yield* lease.write(2 ** 40, blobs[1])
    yield* lease.remove(2 ** 40)
  })))
  await run(Effect.scoped(Effect.gen(function*() {
    const lease = yield* store.acquire
    expect([lease.epoch, (yield* lease.list).toSorted((a, b) => a - b)]).toEqual([2, [1, 2, 3, 4]])
    for (const [i, bytes] of blobs.entries()) expect(bytes.equals(yield* lease.read(i + 1))).toBe(true)
    expect((yield* Effect.flip(lease.read(9))).message).toMatch("there is no checkpoint 9")
    expect(yield* (yield* CheckpointSql.store("a").acquire).list).toEqual([])
  })))
})

it("is inspected without a table being made or the lease being taken, by the function and by the command", async () => {
  const { name, port, query, run } = await makeDatabase()
  const store = CheckpointSql.store("board")
  expect(await run(Checkpoint.inspect(store))).toMatchObject({ checkpoints: [], log: undefined })
  expect(await query("SELECT to_regclass('dataflow_leases')::text AS made")).toEqual([{ made: null }])
  const layer = CheckpointSql.layer("board", { every: "1 hour", stopTimeout: 0 })
  const found = await run(
    Effect.provide(Effect.scoped(Effect.andThen(fixtureHistory, Checkpoint.inspect(store))), layer)
  )
  expect(found).toMatchObject({ whole: true, checkpoints: [{ id: 2 }, { id: 1 }], log: { damage: undefined } })
  await query("UPDATE dataflow_checkpoints SET bytes = set_byte(bytes, 30, 255) WHERE id = 2")
  vi.stubEnv("DATABASE_URL", `postgres://postgres@${host}:${port}/${name}`)
  onTestFinished(() => void vi.unstubAllEnvs())
  const { code, text } = await Effect.runPromise(command(["inspect", "--postgres", "board"]))
  expect([code, text]).toEqual([
    1,
    expect.stringMatching(/2 is NOT WHOLE.*\n.*checksum is wrong\nCheckpoint 1 is whole/)
  ])
  expect(await query("SELECT epoch FROM dataflow_leases")).toEqual([{ epoch: 1 }])
})

it("gives a name to one of several runs that start together on a new database", async () => {
  const { run } = await makeDatabase()
  const attempt = CheckpointSql.store("job").acquire.pipe(
    Effect.match({ onSuccess: () => "held", onFailure: (e) => e.kind })
  )
  const outcomes = await run(Effect.scoped(Effect.replicateEffect(attempt, 5, { concurrency: 5 })))
  expect(outcomes.toSorted()).toEqual(["Locked", "Locked", "Locked", "Locked", "held"])
})

it("lets no write land once the lease has been taken over", async () => {
  const { run } = await makeDatabase()
  const { acquire } = sqlStore("job", { takeOver: true })
  await run(Effect.scoped(Effect.gen(function*() {
    for (let round = 0; round < 20; round++) {
      const old = yield* acquire
      const writes = Array.from(
        { length: 6 },
        (_, i) => Effect.isSuccess(old.write(10 * round + i, randomBytes(100_000)))
      )
      const takeover = Effect.flatMap(acquire, (lease) => lease.list)
      const [, seen] = yield* Effect.all([Effect.all(writes, { concurrency: 3 }), takeover], { concurrency: 2 })
      expect((yield* Effect.flip(old.write(999, randomBytes(1)))).kind).toBe("Fenced")
      expect((yield* Effect.flip(old.remove(0))).kind).toBe("Fenced")
      expect(new Set(yield* old.list)).toEqual(new Set(seen))
    }
  })))
})

it("fails when the server is not there, or says nothing", async () => {
  const mute = createServer((socket) => socket.on("error", () => {}).resume()).listen(0, host)
  await once(mute, "listening")
  onTestFinished(() => void mute.close())
  const failure = (port: number) =>
    CheckpointSql.store("job", { statementTimeout: "500 millis" }).acquire.pipe(
      Effect.scoped,
      Effect.flip,
      Effect.provide(postgresAt(port)),
      Effect.runPromise
    )
  expect(await failure(await freePort())).toMatchObject({
    kind: "Storage",
    reason: expect.stringMatching(/cannot be reached/)
  })
  expect((await failure((mute.address() as AddressInfo).port)).reason).toBe("the server did not answer within 500ms")
})

it("keeps a log of entries of any size, makes its table only when written to, and fences it", async () => {
  const { query, run } = await makeDatabase()
  const { acquire } = sqlStore("job", { takeOver: true })
  const entries = [1, 20_000_001, 3].map((size) => randomBytes(size))
  await run(Effect.scoped(Effect.gen(function*() {
    const old = (yield* acquire).log!
    expect(yield* old.list).toEqual([])
    expect(yield* Effect.promise(() => query("SELECT to_regclass('dataflow_log') IS NULL AS absent"))).toEqual([{
      absent: true
    }])
    for (const part of [1, 2]) yield* old.append(part, 0, entries[0])
    yield* old.append(2, 1, entries[1])
    yield* old.append(2, 20_000_002, entries[2])
    yield* old.remove(1)
    const log = (yield* acquire).log!
    for (const change of [old.append(3, 0, entries[0]), old.remove(2)]) {
      expect((yield* Effect.flip(change)).kind).toBe("Fenced")
    }
    expect(yield* log.list).toEqual([2])
    expect(Buffer.concat(entries).equals(yield* log.read(2))).toBe(true)
  })))
})

it("serves a dataflow with inputs, from its checkpoint and its log", async () => {
  const { query, run } = await makeDatabase()
  const life = <A, E>(program: Effect.Effect<A, E, Scope.Scope>, workers: number) =>
    run(
      Effect.provide(Effect.scoped(program), [
        CheckpointSql.layer("board", { keep: 1, stopTimeout: 0 }),
        Worker.layerFibers(workers)
      ])
    )
  await life(fixtureHistory, 1)
  expect(await query("SELECT DISTINCT part::integer FROM dataflow_log")).toEqual([{ part: 3 }])
  await life(
    Effect.gen(function*() {
      const app = yield* open()
      expect(yield* app.add("zoë", 3, "in the log")).toEqual({ time: 2, repeated: true })
      expect(yield* app.add("bo", 1)).toEqual({ time: 40, repeated: false })
      expect(yield* app.totals).toEqual({ ada: 300, bo: 13, zoë: 3 })
    }),
    3
  )
})
