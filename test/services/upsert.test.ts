import { BigDecimal, Effect, Layer, Schema } from "effect"
import { Checkpoint, Collection, Stream, Worker } from "effect-dataflow"
import * as CheckpointSql from "effect-dataflow/CheckpointSql"
import * as Postgres from "effect-dataflow/Postgres"
import { expect, it } from "vitest"
import { makeDatabase, sabotage, survives } from "./support.ts"

const Row = Schema.Struct({ key: Schema.NullOr(Schema.Int), total: Schema.Int })
type Row = typeof Row.Type
const sink = Postgres.upsertSink("kept", Row, { key: "key" })

const makeTable = async () => {
  const database = await makeDatabase()
  await database.query("CREATE TABLE kept (key integer UNIQUE, total integer, other text DEFAULT 'default')")
  return { ...database, rows: () => database.query<Row>("SELECT key, total FROM kept ORDER BY key") }
}

type Timed = readonly [time: number, key: number | null, total: number, diff: number]

const collectionOf = (updates: ReadonlyArray<Timed>) =>
  Stream.map(
    Stream.fromIterable(updates, { time: ([time]) => time }),
    ([, key, total, diff]) => [{ key, total }, diff] as const,
    { schema: Collection.updateSchema(Row) }
  )

it.each([false, true])("replaces the table, then updates and deletes by key (checkpoints: %s)", async (checkpoints) => {
  const { query, rows, run } = await makeTable()
  let job = 0
  const write = (updates: ReadonlyArray<Timed>) => {
    const writing = Stream.runInto(collectionOf(updates), sink)
    return run(checkpoints ? Effect.provide(writing, CheckpointSql.layer(`job ${job++}`)) : writing)
  }
  await query("INSERT INTO kept VALUES (1, 0, 'mine'), (9, 9, 'stale')")
  await write([[0, 1, 5, 1], [0, 2, 6, 1], [1, 1, 7, 1], [1, 1, 5, -1], [2, 2, 6, -1], [2, 3, 8, 1]])
  expect(await query("SELECT * FROM kept ORDER BY key"))
    .toEqual([{ key: 1, total: 7, other: "mine" }, { key: 3, total: 8, other: "default" }])
  await write([])
  expect(await rows()).toEqual([])
  const many = Array.from({ length: 45_000 }, (_, key): Timed => [0, key, key, 1])
  for (const updates of [many, many.slice(100)]) await write(updates)
  expect(await query("SELECT count(*)::integer, min(key) FROM kept")).toEqual([{ count: 44_900, min: 100 }])
})

it("keeps names as text, and takes keys that the table finds equal for one", async () => {
  const { query, run } = await makeDatabase()
  await query("CREATE EXTENSION citext")
  await query(`CREATE TABLE "x""; --$1" ("k""$2" citext, put numeric, name text UNIQUE, PRIMARY KEY (put, "k""$2"))`)
  const Odd = Schema.Struct({ "k\"$2": Schema.String, put: Schema.BigDecimal, name: Schema.String })
  const odd = (key: string, put: string, name: string) => ({
    "k\"$2": key,
    put: BigDecimal.fromStringUnsafe(put),
    name
  })
  await run(Effect.scoped(Effect.gen(function*() {
    const { write } = yield* Postgres.upsertSink(`x"; --$1`, Odd, { key: ["k\"$2", "put"] })
      .open({ from: undefined, checkpointed: false })
    yield* write([[odd("a'); --", "1.0", "x"), 1], [odd("b", "2", "y"), 1]])
    yield* write([[odd("a'); --", "1.00", "x"), -1], [odd("a'); --", "1.00", "z"), 1]])
    yield* write([[odd("c", "3", "y"), 1], [odd("b", "2", "y"), -1]])
    yield* write([[odd("C", "3", "y"), 1], [odd("c", "3", "y"), -1]])
  })))
  expect(await query(`SELECT t::text FROM "x""; --$1" t ORDER BY put`)).toEqual([
    { t: `("a'); --",1.00,z)` },
    { t: "(C,3,y)" }
  ])
})

it("refuses keys that do not tell rows apart, before any checkpoint includes them", async () => {
  const { query, rows, run } = await makeTable()
  const refuses = async (updates: ReadonlyArray<Timed>, into: typeof sink, message: string) =>
    expect(
      (await run(Effect.flip(Effect.provide(Stream.runInto(collectionOf(updates), into), CheckpointSql.layer("j")))))
        .message
    ).toContain(message)
  await refuses([[0, 1, 1, 1], [0, 1, 2, 1]], sink, `has several records with the key {"key":1}`)
  await refuses([[0, 1, 1, 2]], sink, "has several records")
  await refuses([[0, 1, 1, -1]], sink, "removes a record that it never had")
  await refuses([[0, null, 1, 1]], sink, "a key cannot be null")
  await refuses([], Postgres.upsertSink("kept", Row, { key: "total" }), `ALTER TABLE "kept" ADD UNIQUE ("total")`)
  await refuses([], Postgres.upsertSink("kept", Row, { key: [] }), "at least one field")
  expect([await rows(), await query("SELECT id FROM dataflow_checkpoints")]).toEqual([[], []])
  const later = await run(Effect.scoped(Effect.gen(function*() {
    const { write } = yield* sink.open({ from: undefined, checkpointed: false })
    yield* write([[{ key: 1, total: 1 }, 1]])
    return yield* Effect.flip(write([[{ key: 1, total: 2 }, 1]]))
  })))
  expect(later.message).toContain("the key (1) is new, but the table has it")
})

it("lets a stale writer change nothing", async () => {
  const { rows, run } = await makeTable()
  await run(Effect.scoped(Effect.gen(function*() {
    const stale = yield* sink.open({ from: undefined, checkpointed: true, epoch: 1 })
    yield* stale.write([[{ key: 1, total: 1 }, 1]])
    const stored = yield* stale.prepare
    yield* stale.commit(stored)
    yield* stale.write([[{ key: 1, total: 1 }, -1]])
    const unstored = yield* stale.prepare

    const fresh = yield* sink.open({ from: stored, checkpointed: true, epoch: 2 })
    yield* fresh.commit(stored)
    yield* fresh.write([[{ key: 2, total: 2 }, 1]])
    yield* fresh.commit(yield* fresh.prepare)
    for (
      const step of [stale.commit(unstored), Effect.andThen(stale.write([[{ key: 2, total: 3 }, 1]]), stale.prepare)]
    ) {
      expect((yield* Effect.flip(step)).kind).toBe("Fenced")
    }
  })))
  expect(await rows()).toEqual([{ key: 1, total: 1 }, { key: 2, total: 2 }])
})

it("commits what version 1 staged", async () => {
  const { query, rows, run } = await makeTable()
  await run(Effect.scoped(sink.open({ from: undefined, checkpointed: true, epoch: 1 })))
  await query("INSERT INTO kept VALUES (7, 7), (8, 8)")
  await query("INSERT INTO dataflow_sinks VALUES ('stored', '', 1, 0, NULL)")
  const commit = async (chunks: number, values: string) => {
    await query(`INSERT INTO dataflow_staged VALUES ${values}`)
    const from = { version: 1, run: "stored", chunks }
    await run(
      Effect.scoped(Effect.flatMap(sink.open({ from, checkpointed: true, epoch: 2 }), (writer) => writer.commit(from)))
    )
    return rows()
  }
  const put = `'{"put":[{"key":1,"total":1},{"key":7,"total":2}]}'`
  expect(await commit(2, `('stored', 1, '{"replace":true}'), ('stored', 2, ${put})`))
    .toEqual([{ key: 1, total: 1 }, { key: 7, total: 2 }])
  expect(await commit(3, `('stored', 3, '{"remove":[{"key":1,"total":1}]}')`)).toEqual([{ key: 7, total: 2 }])
})

it("shows only whole times, and ends equal to the collection, whichever step it crashes at", async () => {
  const { query, rows, run } = await makeTable()
  // At time t the keys are t to t + 9, each with the total t.
  const at = (time: number) => Array.from({ length: 10 }, (_, i) => ({ key: time + i, total: time }))
  const updates = Array.from({ length: 30 }, (_, time) => [
    ...(time === 0 ? [] : at(time - 1)).map(({ key, total }): Timed => [time, key, total, -1]),
    ...at(time).map(({ key, total }): Timed => [time, key, total, 1])
  ]).flat()
  const slowly = Stream.tap(collectionOf(updates), ([{ key }]) => key! % 20 === 0 ? Effect.sleep(1) : Effect.void)
  const shown = new Set<number>()
  for (let step = 0; step < 24; step += 1 + 2 * Number(step > 6)) {
    await query("TRUNCATE kept")
    for (const [fuse, workers] of [[step, 1], [step + 5, 3], [Infinity, 2]]) {
      const faulty = sabotage(sink, CheckpointSql.store(`job ${step}`), fuse)
      const layers = Layer.merge(Checkpoint.layer(faulty.store, { every: "1 millis" }), Worker.layerFibers(workers))
      await run(survives(Effect.provide(Stream.runInto(slowly, faulty.sink), layers)))
      const found = await rows()
      if (found.length > 0) expect(found).toEqual(at(found[0].total))
      shown.add(found[0]?.total)
    }
    expect(await rows()).toEqual(at(29))
  }
  expect(shown.size).toBeGreaterThan(2)
})
