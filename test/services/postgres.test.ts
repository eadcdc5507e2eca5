import { BigDecimal, DateTime, Duration, Effect, Layer, Option, Schema } from "effect"
import { Checkpoint, Stream, Worker } from "effect-dataflow"
import * as CheckpointSql from "effect-dataflow/CheckpointSql"
import * as Postgres from "effect-dataflow/Postgres"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { freePort } from "../support/ports.ts"
import { expectedTotals, postgresAt, Total, totals } from "./entry.ts"
import { makeDatabase, sabotage, scratch, startChild, survives, until } from "./support.ts"

const sink = Postgres.sink("totals", Total)
const rows = expectedTotals(6)

const write = <A>(table: string, schema: Schema.Codec<A, unknown>, records: Array<A>, options?: Postgres.SinkOptions) =>
  Stream.runInto(Stream.fromIterable(records, { schema }), Postgres.sink(table, schema, options))

it.each([false, true])(
  "keeps names and values as text, and each type as itself (checkpoints: %s)",
  async (checkpoints) => {
    const { query, run } = await makeDatabase()
    await query(`CREATE SCHEMA "a.b"`)
    await query(`CREATE TABLE "a.b"."x""; DROP TABLE totals; --$1" (
    id serial, "Te""xt.$2" text, n float8, big bigint, at timestamptz, ok boolean, tags text[], doc jsonb, raw bytea, run text
  )`)
    const Row = Schema.Struct({
      "Te\"xt.$2": Schema.String,
      n: Schema.Number,
      big: Schema.BigInt,
      at: Schema.Date,
      ok: Schema.NullOr(Schema.Boolean),
      tags: Schema.Array(Schema.String),
      doc: Schema.Struct({ a: Schema.Array(Schema.Int) }),
      raw: Schema.Uint8Array,
      run: Schema.optionalKey(Schema.String)
    })
    const texts = ["", "'); DROP TABLE totals; --", "$1 \\ \" {a,b}\n", "NULL", "é😀", "x".repeat(2 ** 21)]
    const records = texts.map((text, i) => ({
      "Te\"xt.$2": text,
      n: [0.1, -0, NaN, -Infinity, 1e300, 5e-324][i],
      big: 2n ** 63n - 1n - BigInt(i),
      at: new Date(1e12 + i),
      ok: [true, false, null][i % 3],
      tags: texts.slice(0, i),
      doc: { a: [i] },
      raw: Uint8Array.of(0, 255, i),
      ...i === 0 && { run: "r" }
    }))
    const writing = write(`x"; DROP TABLE totals; --$1`, Row, records, { namespace: "a.b" })
    await run(checkpoints ? Effect.provide(writing, CheckpointSql.layer("job")) : writing)
    const found = await query<{ at: Date; raw: Uint8Array }>(
      `SELECT * FROM "a.b"."x""; DROP TABLE totals; --$1" ORDER BY id`
    )
    expect(found.map((row) => ({ ...row, at: new Date(row.at), raw: Uint8Array.from(row.raw) })))
      .toEqual(records.map((record, i) => ({ id: i + 1, run: null, ...record })))
    expect(await query("SELECT * FROM totals")).toEqual([])
  }
)

it("gives Effect's own types their columns, takes none for null, and rounds nothing", async () => {
  const { query, run } = await makeDatabase()
  await query(`CREATE TABLE kinds (
    n integer, price numeric, cents numeric(9, 2), at timestamptz, zoned timestamptz, wait interval, raw bytea,
    tags text[], grid integer[], counts jsonb, doc jsonb
  )`)
  class Kinds extends Schema.Class<Kinds>("Kinds")({
    n: Schema.Option(Schema.Int),
    price: Schema.BigDecimal,
    cents: Schema.BigDecimal,
    at: Schema.DateTimeUtc,
    zoned: Schema.DateTimeZoned,
    wait: Schema.Duration,
    raw: Schema.Option(Schema.Uint8Array),
    tags: Schema.ReadonlySet(Schema.String),
    grid: Schema.Array(Schema.Array(Schema.Option(Schema.Int))),
    counts: Schema.Record(Schema.String, Schema.Int),
    doc: Schema.Option(Schema.Struct({ a: Schema.Int }))
  }) {}
  const fields = {
    n: Option.none(),
    price: BigDecimal.make(10n ** 20n + 10n, 20),
    cents: BigDecimal.make(1500n, 3),
    at: DateTime.makeUnsafe(1),
    zoned: DateTime.makeZonedUnsafe(2, { timeZone: "Asia/Tokyo" }),
    wait: Duration.micros(-90_000_000_001n),
    raw: Option.some(Uint8Array.of(1, 2)),
    tags: new Set(["a"]),
    grid: [[Option.some(1), Option.none()]],
    counts: { a: 1 },
    doc: Option.none()
  }
  await run(write("kinds", Kinds, [new Kinds(fields)]))
  expect(await query("SELECT to_jsonb(kinds)::text AS row, doc IS NULL AS absent FROM kinds")).toEqual([{
    row: `{"n": null, "at": "1970-01-01T00:00:00.001+00:00", "doc": null, "raw": "\\\\x0102", "grid": [[1, null]], ` +
      `"tags": ["a"], "wait": "-25:00:00.000001", "cents": 1.50, "price": 1.00000000000000000010, ` +
      `"zoned": "1970-01-01T00:00:00.002+00:00", "counts": {"a": 1}}`,
    absent: true
  }])
  for (const change of [{ cents: BigDecimal.make(1005n, 3) }, { wait: Duration.nanos(1n) }]) {
    expect((await run(Effect.flip(write("kinds", Kinds, [new Kinds({ ...fields, ...change })])))).message)
      .toMatch(new RegExp(`cannot write ${Object.keys(change)[0]}: .* would round`))
  }
})

it("writes a domain, an array or a composite as it does the types within, and text as the JSON that it spells", async () => {
  const { query, run } = await makeDatabase()
  const definitions = [
    "CREATE DOMAIN blob AS bytea",
    "CREATE DOMAIN blobs AS blob[]",
    "CREATE DOMAIN cents AS numeric(9, 2)",
    "CREATE DOMAIN document AS jsonb",
    "CREATE TYPE part AS (raw bytea, price cents, wait interval hour to minute)",
    `CREATE TABLE nested (
      raw blob, raws blobs, part part, pair cents[], spelled cents, text jsonb, parsed document, word jsonb, either jsonb, maybe json
    )`
  ]
  for (const definition of definitions) await query(definition)
  const Part = Schema.Struct({ raw: Schema.Uint8Array, price: Schema.BigDecimal, wait: Schema.Duration })
  const Nested = Schema.Struct({
    raw: Schema.Uint8Array,
    raws: Schema.Array(Schema.Uint8Array),
    part: Part,
    pair: Schema.Tuple([Schema.BigDecimal, Schema.BigDecimal]),
    spelled: Schema.BigDecimalFromString,
    text: Schema.String,
    parsed: Schema.fromJsonString(Schema.Struct({ a: Schema.Int })),
    word: Schema.String,
    either: Schema.Union([Schema.String, Schema.Int]),
    maybe: Schema.Option(Schema.String)
  })
  const [raw, price, fine] = [Uint8Array.of(1, 2, 3), BigDecimal.make(15n, 1), BigDecimal.make(1005n, 3)]
  const part = { raw, price, wait: Duration.minutes(61) }
  const record: typeof Nested.Type = {
    ...{ raw, raws: [raw], part, pair: [price, price], spelled: price, text: `{"a":1}`, parsed: { a: 1 } },
    ...{ word: `1,"raw":"\\\\x"`, either: "1", maybe: Option.some("[1]") }
  }
  await run(write("nested", Nested, [record]))
  expect(await query("SELECT to_jsonb(nested) AS row FROM nested")).toEqual([{
    row: {
      ...{ raw: "\\x010203", raws: ["\\x010203"], part: { raw: "\\x010203", price: 1.5, wait: "01:01:00" } },
      ...{
        pair: [1.5, 1.5],
        spelled: 1.5,
        text: { a: 1 },
        parsed: { a: 1 },
        word: record.word,
        either: "1",
        maybe: [1]
      }
    }
  }])
  const inexact: Array<[string, Partial<typeof Nested.Type>]> = [
    ["part.price", { part: { ...part, price: fine } }],
    ["part.wait", { part: { ...part, wait: Duration.seconds(61) } }],
    ["pair[1]", { pair: [price, fine] }],
    ["spelled", { spelled: fine }]
  ]
  for (const [path, change] of inexact) {
    const { reason } = await run(Effect.flip(write("nested", Nested, [{ ...record, ...change }]))) as { reason: string }
    expect([reason.split(":")[0], reason]).toEqual([`cannot write ${path}`, expect.stringContaining("would round")])
  }
  const Wider = Schema.Struct({ part: Schema.Struct({ more: Schema.Int }) })
  expect((await run(Effect.flip(write("nested", Wider, [{ part: { more: 1 } }])))).message)
    .toContain(`the type part has no field "more"`)
})

it("says what is wrong, before any checkpoint includes it", async () => {
  const { query, run } = await makeDatabase()
  await query("CREATE TABLE words (word varchar(3))")
  const Word = Schema.Struct({ word: Schema.String })
  const cases = [
    [write("Totals", Total, rows), "NotFound", `table "Totals": there is no such table`],
    [write("words", Total, rows), "NotFound", `no column "n" or "key" or "total"; the table has "word"`],
    [write("w".repeat(64), Word, []), "Invalid", "1 to 63 bytes"],
    [write("words", Schema.Int, [1]), "Invalid", "needs a Schema that is a struct"],
    [write("words", Word, [{ word: "long" }]), "Invalid", "too long for type character varying(3)"],
    [write("words", Word, [{ word: "\0" }]), "Invalid", "cannot write word: expected text without a NUL"],
    [write("words", Word, [], { statementTimeout: 0 }), "Invalid", "must be a positive duration"]
  ] as const
  for (const [writing, kind, message] of cases) {
    expect(await run(Effect.flip(Effect.provide(writing, CheckpointSql.layer("job")))))
      .toMatchObject({ _tag: "ConnectorError", kind, message: expect.stringContaining(message) })
  }
  expect(await query("SELECT id FROM dataflow_checkpoints")).toEqual([])
  const away = Effect.provide(Effect.flip(write("totals", Total, rows)), postgresAt(await freePort()))
  expect(await Effect.runPromise(away)).toMatchObject({ kind: "Unreachable" })
})

it("loses nothing to a constraint: the commit goes through once the table allows it", async () => {
  const database = await makeDatabase()
  await database.query("ALTER TABLE totals ADD CONSTRAINT small CHECK (n < 3)")
  const writing = Effect.provide(write("totals", Total, rows), CheckpointSql.layer("job"))
  expect(await database.run(Effect.flip(writing))).toMatchObject({
    kind: "Refused",
    reason: expect.stringMatching(/"small"/)
  })
  expect(await database.totals()).toEqual([])
  await database.query("ALTER TABLE totals DROP CONSTRAINT small")
  await database.run(writing)
  expect(await database.totals()).toEqual(rows)
})

it("lets a stale writer change nothing", async () => {
  const database = await makeDatabase()
  await database.run(Effect.scoped(Effect.gen(function*() {
    const stale = yield* sink.open({ from: undefined, checkpointed: true, epoch: 1 })
    yield* stale.write(rows.slice(0, 2))
    const stored = yield* stale.prepare
    yield* stale.write(rows.slice(2, 4))
    const unstored = yield* stale.prepare

    const fresh = yield* sink.open({ from: stored, checkpointed: true, epoch: 2 })
    yield* fresh.commit(stored)
    yield* fresh.write(rows.slice(2))
    const next = yield* fresh.prepare
    const late = [
      stale.commit(unstored),
      Effect.andThen(stale.write(rows), stale.prepare),
      sink.open({ from: stored, checkpointed: true, epoch: 1 })
    ]
    for (const step of late) expect((yield* Effect.flip(step)).kind).toBe("Fenced")
    expect(yield* Effect.promise(database.count)).toBe(2)
    yield* Effect.all([fresh.commit(next), fresh.commit(next)], { concurrency: 2 })
  })))
  expect(await database.totals()).toEqual(rows)
})

it("refuses a checkpoint whose staged rows are gone", async () => {
  const { query, run } = await makeDatabase()
  const from = await run(Effect.scoped(Effect.flatMap(
    sink.open({ from: undefined, checkpointed: true, epoch: 1 }),
    (writer) => Effect.andThen(writer.write(rows), writer.prepare)
  )))
  for (const table of ["dataflow_staged", "dataflow_sinks"]) {
    await query(`DELETE FROM ${table}`)
    expect((await run(Effect.scoped(Effect.flip(sink.open({ from, checkpointed: true, epoch: 2 }))))).kind).toBe(
      "Changed"
    )
  }
})

it("writes each record once, whichever step it crashes at", async () => {
  const database = await makeDatabase()
  const args = { count: 200, pause: 4, hurry: "" }
  for (let step = 0; step < 14; step++) {
    await database.query("TRUNCATE totals")
    const attempt = (fuse: number, workers: number) => {
      const faulty = sabotage(sink, CheckpointSql.store(`job ${step}`), fuse)
      const layers = Layer.merge(Checkpoint.layer(faulty.store, { every: "1 millis" }), Worker.layerFibers(workers))
      return database.run(survives(Effect.provide(Stream.runInto(totals(args), faulty.sink), layers)))
    }
    const survived = await attempt(step, 1)
    if (step < 6) expect(survived).toBe(false)
    await attempt(step % 9, 3)
    // The second of these finds the run finished.
    for (const workers of [2, 1]) expect(await attempt(Infinity, workers)).toBe(true)
    expect(await database.totals(), `step ${step}`).toEqual(expectedTotals(args.count))
  }
  expect(await database.query("SELECT chunk FROM dataflow_staged JOIN dataflow_sinks USING (run) WHERE committed > 0"))
    .toEqual([])
})

it("writes each record once through SIGKILL", async () => {
  const database = await makeDatabase()
  const args = { count: 30_000, pause: 30, hurry: join(scratch(), "hurry") }
  const start = (workers: number) =>
    startChild({ mode: "postgres", postgres: database.port, database: database.name, args, workers })
  for (const workers of [1, 3]) {
    const [child, before] = [start(workers), await database.count()]
    await until(() => `rows:\n${child.output}`, async () => await database.count() > before + 200)
    child.signal("SIGKILL")
    expect(await child.exited).toBe(null)
  }
  writeFileSync(args.hurry, "")
  const last = start(2)
  expect(await last.exited, last.output).toBe(0)
  expect(last.output).toMatch("resumes from checkpoint")
  expect(await database.totals()).toEqual(expectedTotals(args.count))
})
