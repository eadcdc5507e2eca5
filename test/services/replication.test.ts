import { BigDecimal, DateTime, Duration, Effect, Layer, Metric, Option, Redacted, Schema } from "effect"
import { Stream as EffectStream } from "effect"
import { Aggregate, Checkpoint, Collection, Stream, Worker } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Files from "effect-dataflow/node/Files"
import * as Replication from "effect-dataflow/node/Replication"
import * as Postgres from "effect-dataflow/Postgres"
import { once } from "node:events"
import { cpSync } from "node:fs"
import { type AddressInfo, createConnection, createServer, type Socket } from "node:net"
import { join } from "node:path"
import { inspect } from "node:util"
import { expect, it, onTestFinished } from "vitest"
import { freePort } from "../support/ports.ts"
import { connect, makeSource, versionOf } from "./following.ts"
import { host, startPostgres } from "./servers.ts"
import { scratch, until } from "./support.ts"

const Item = Schema.Struct({ id: Schema.Int, note: Schema.NullOr(Schema.String) })
const ITEMS = "CREATE TABLE items (id integer PRIMARY KEY, note text); INSERT INTO items VALUES (1, 'a'), (2, 'b')"
const itemsOf = (slot: string) => Replication.tables(slot, { items: Item }).items
const ALL_ITEMS = `SELECT id, note FROM items ORDER BY id, note COLLATE "C" NULLS FIRST`
/** Text that does not compress, so it is stored out of line. */
const LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n)"

it("reads each type exactly, alike in the snapshot and in changes, whatever the database's settings", async () => {
  const { name, sql, warnings, watch } = await makeSource(`
    CREATE SCHEMA "a.b"; CREATE DOMAIN blob AS bytea; CREATE TYPE mood AS ENUM ('up', 'down');
    CREATE TYPE part AS (label text, raw bytea, prices numeric[], nothing integer);
    CREATE TABLE "a.b"."x""; DROP --'\\" (
      id bigint PRIMARY KEY, "Te""xt'$1" text, price numeric, big bigint, f float8, ok boolean, at timestamptz,
      micros timestamptz, spelled timestamp, day date, ancient date, wait interval, raw blob, mood mood, tags text[],
      grid integer[], boxes box[], times timestamptz[], doc jsonb, plain jsonb, docs jsonb[], parts part[], absent integer
    );
    DO $$ BEGIN EXECUTE format('ALTER DATABASE %1$I SET datestyle = German; ALTER DATABASE %1$I SET bytea_output = escape;
      ALTER DATABASE %1$I SET timezone = ''Asia/Kolkata''; ALTER DATABASE %1$I SET extra_float_digits = -3', current_database());
    END $$`)
  const text = `é😀 \t\n\\N \\ "{a,b}" '); --`
  const insert = (id: string) =>
    sql(`INSERT INTO "a.b"."x""; DROP --'\\" VALUES (
      ${id}, $t$${text}$t$, -12345678901234567890.1234567890123456789000, -9223372036854775808, 0.1::float8 + 0.2::float8, true,
      '2024-02-29 23:59:59.999+05:30', '1969-12-31 23:59:59.999999Z', '2024-01-02 03:04:05.678901', '2024-03-04',
      '0044-03-15 BC', '-1 day -00:00:00.000001', '\\x00ff5c', 'up', ARRAY[$t$${text}$t$, 'NULL', NULL, ''],
      '[0:1][1:2]={{1,NULL},{3,4}}', ARRAY[box '(1,1),(0,0)', box '(2,2),(0,0)'], ARRAY[timestamptz '2001-01-01Z'],
      '{"big": 9007199254740993, "price": 1.10}', '{"a": [1, null]}', ARRAY[jsonb '[1]', jsonb '"x"'],
      ARRAY[ROW($t$${text}$t$, '\\x01', '{1.50}', NULL)::part, ROW('', '', '{}', 1)::part], NULL
    )`)
  const Part = Schema.Struct({
    label: Schema.String,
    raw: Schema.Uint8Array,
    prices: Schema.Array(Schema.BigDecimal),
    nothing: Schema.NullOr(Schema.Int)
  })
  class Row extends Schema.Class<Row>("Row")({
    id: Schema.BigInt,
    "Te\"xt'$1": Schema.String,
    price: Schema.BigDecimal,
    big: Schema.BigInt,
    f: Schema.Number,
    ok: Schema.Boolean,
    at: Schema.DateTimeUtc,
    micros: Schema.BigInt,
    spelled: Schema.String,
    day: Schema.Date,
    ancient: Schema.Date,
    wait: Schema.Duration,
    raw: Schema.Uint8Array,
    mood: Schema.Literals(["up", "down"]),
    tags: Schema.Array(Schema.NullOr(Schema.String)),
    grid: Schema.Array(Schema.Array(Schema.NullOr(Schema.Int))),
    boxes: Schema.Array(Schema.String),
    times: Schema.Array(Schema.Date),
    doc: Schema.Struct({ big: Schema.BigInt, price: Schema.BigDecimal }),
    plain: Schema.Unknown,
    docs: Schema.Array(Schema.Unknown),
    parts: Schema.Array(Part),
    absent: Schema.Option(Schema.Int)
  }) {}
  await insert("9007199254740992")
  const { rows } = Replication.tables(name, { rows: { namespace: "a.b", table: `x"; DROP --'\\`, schema: Row } })
  const { records } = await watch(rows)
  await records()
  await insert("9007199254740993")
  const expected = (id: bigint) =>
    new Row({
      id,
      "Te\"xt'$1": text,
      price: BigDecimal.make(-123456789012345678901234567890123456789000n, 22),
      big: -(2n ** 63n),
      f: 0.1 + 0.2,
      ok: true,
      at: DateTime.makeUnsafe("2024-02-29T18:29:59.999Z"),
      micros: -1n,
      spelled: "2024-01-02 03:04:05.678901",
      day: new Date("2024-03-04T00:00Z"),
      ancient: new Date("-000043-03-15T00:00Z"),
      wait: Duration.micros(-86_400_000_001n),
      raw: Uint8Array.of(0, 255, 92),
      mood: "up",
      tags: [text, "NULL", null, ""],
      grid: [[1, null], [3, 4]],
      boxes: ["(1,1),(0,0)", "(2,2),(0,0)"],
      times: [new Date("2001-01-01T00:00Z")],
      doc: { big: 9007199254740993n, price: BigDecimal.make(110n, 2) },
      plain: { a: [1, null] },
      docs: [[1], "x"],
      parts: [
        { label: text, raw: Uint8Array.of(1), prices: [BigDecimal.make(150n, 2)], nothing: null },
        { label: "", raw: Uint8Array.of(), prices: [], nothing: 1 }
      ],
      absent: Option.none()
    })
  expect(await records()).toEqual([expected(2n ** 53n), expected(2n ** 53n + 1n)])
  expect(warnings).toEqual([])
})

it.each([
  ["the default identity", "(id integer PRIMARY KEY, note text, n integer)", ""],
  ["the full identity", "(id integer PRIMARY KEY, note text, n integer)", "ALTER TABLE items REPLICA IDENTITY FULL"],
  ["no key", "(id integer, note text, n integer)", "ALTER TABLE items REPLICA IDENTITY FULL"],
  [
    "an index of columns that are not read",
    "(id integer, note text, n integer, a serial, b text NOT NULL DEFAULT 'b')",
    "CREATE UNIQUE INDEX i ON items (b, a) INCLUDE (id); ALTER TABLE items REPLICA IDENTITY USING INDEX i"
  ],
  [
    "partitions",
    "(id integer PRIMARY KEY, note text, n integer) PARTITION BY RANGE (id)",
    `CREATE TABLE low PARTITION OF items FOR VALUES FROM (0) TO (10);
     CREATE TABLE high (n integer, note text, id integer NOT NULL); ALTER TABLE items ATTACH PARTITION high DEFAULT`
  ],
  [
    "inheritance",
    "(id integer PRIMARY KEY, note text, n integer)",
    "CREATE TABLE high (PRIMARY KEY (id)) INHERITS (items); INSERT INTO high VALUES (1, 'child')"
  ]
])("follows every kind of change without a second snapshot, with %s", async (kind, columns, more) => {
  const { name, sql, warnings, watch } = await makeSource(
    `CREATE TABLE items ${columns}; ${more}; INSERT INTO items VALUES (1, 'a'), (2, ${LARGE}), (11, NULL)`
  )
  const { records } = await watch(itemsOf(name), Worker.layerFibers(2))
  const steps = [
    "SELECT",
    "INSERT INTO items VALUES (3, '007'), (12, ''), (13, '-0'), (14, '-12'), (15, '0'), (16, '-'), (17, '1234567890')",
    "UPDATE items SET n = 1",
    "UPDATE items SET id = 20 WHERE id = 2",
    "UPDATE items SET id = 21, n = 2 WHERE id = 20",
    "UPDATE items SET note = NULL WHERE id = 1; DELETE FROM items WHERE id = 3",
    "BEGIN; DELETE FROM items; ROLLBACK",
    "BEGIN; INSERT INTO items VALUES (4, 'd'); SAVEPOINT s; DELETE FROM items; ROLLBACK TO s; COMMIT",
    "ALTER TABLE items ADD extra integer DEFAULT 5; UPDATE items SET note = note || '!' WHERE id < 20",
    "ALTER TABLE items DROP n; INSERT INTO items (id, note) VALUES (5, 'e')",
    ...kind !== "no key" ? [] : [
      "INSERT INTO items VALUES (5, 'e'), (5, 'e'), (5, 'e'), (6, NULL), (6, NULL)",
      "UPDATE items SET note = 'f' WHERE ctid = (SELECT min(ctid) FROM items WHERE id = 5)",
      "DELETE FROM items WHERE ctid = (SELECT min(ctid) FROM items WHERE id = 6)"
    ],
    ...more.includes("high") ? ["TRUNCATE high"] : [],
    "INSERT INTO items VALUES (7, 'g'); TRUNCATE items; INSERT INTO items VALUES (1, 'again')"
  ]
  for (const step of steps) {
    await sql(step)
    expect(await records(), step).toEqual(await sql(ALL_ITEMS))
  }
  expect(warnings).toEqual([])
})

it("fills in a large value for a Schema that renames its columns, and a large key", async () => {
  const { name, sql, warnings, watch } = await makeSource(`
    CREATE TABLE docs (doc_id text PRIMARY KEY, doc_body text, n integer); ALTER TABLE docs ALTER doc_id SET STORAGE EXTERNAL;
    INSERT INTO docs VALUES (left(${LARGE}, 2500), ${LARGE}, 1)`)
  const Doc = Schema.Struct({ id: Schema.String, body: Schema.String, n: Schema.Int })
  const { records } = await watch(
    Replication.tables(name, { docs: Doc.pipe(Schema.encodeKeys({ id: "doc_id", body: "doc_body" })) }).docs
  )
  await records()
  await sql("UPDATE docs SET n = 2")
  expect(await records()).toEqual(await sql("SELECT doc_id AS id, doc_body AS body, n FROM docs"))
  expect(warnings).toEqual([])
})

it("takes a new snapshot when rows change without a word in the log", async () => {
  const { name, sql, warnings, watch } = await makeSource(`
    CREATE TABLE items (id integer PRIMARY KEY, note text) PARTITION BY LIST (id);
    CREATE TABLE one PARTITION OF items FOR VALUES IN (1); INSERT INTO items VALUES (1, 'a');
    CREATE TABLE two (id integer PRIMARY KEY, note text); INSERT INTO two VALUES (2, 'b')`)
  const { records } = await watch(itemsOf(name), Checkpoint.layer(Checkpoint.memoryStore(), { every: "20 millis" }))
  await records()
  await sql("CREATE TABLE three PARTITION OF items FOR VALUES IN (3)")
  await sql("INSERT INTO items VALUES (3, 'c')")
  expect(await records()).toEqual(await sql(ALL_ITEMS))
  const steps = [
    "ALTER TABLE items ATTACH PARTITION two FOR VALUES IN (2); DROP TABLE one",
    "ALTER TABLE items ALTER note TYPE text USING upper(note)",
    `ALTER PUBLICATION ${name} DROP TABLE items; DELETE FROM items WHERE id = 2; ALTER PUBLICATION ${name} ADD TABLE items`
  ]
  for (const step of steps) {
    await sql(step)
    const expected = JSON.stringify(await sql(ALL_ITEMS))
    await until(() => step, async () => JSON.stringify(await records()) === expected)
  }
  expect(warnings).toEqual(Array(4).fill(expect.stringContaining("takes a new snapshot")))
  expect(await sql("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"))
    .toEqual([{ slot_name: name }])
})

it("takes a new snapshot when a label or a field within a column's type changes", async () => {
  const { name, sql, watch } = await makeSource(`
    CREATE TYPE mood AS ENUM ('up'); CREATE DOMAIN moods AS mood[]; CREATE TYPE part AS (moods moods);
    CREATE TABLE items (id integer PRIMARY KEY, note part); INSERT INTO items VALUES (1, '({up})')`)
  const { records } = await watch(itemsOf(name))
  expect(await records()).toEqual([{ id: 1, note: "({up})" }])
  const steps = [
    ["ALTER TYPE mood RENAME VALUE 'up' TO 'high'", "({high})"],
    ["ALTER TYPE part ADD ATTRIBUTE n integer", "({high},)"]
  ]
  for (const [step, note] of steps) {
    await sql(step)
    await expect.poll(records, { timeout: 10_000 }).toEqual([{ id: 1, note }])
  }
})

it("gives each transaction one time in all tables, however large it is and however soon the next follows", async () => {
  const { name, sql, watch } = await makeSource(`
    CREATE TABLE debits (id integer PRIMARY KEY); CREATE TABLE credits (id integer PRIMARY KEY);
    INSERT INTO debits SELECT generate_series(1, 30000); INSERT INTO credits SELECT * FROM debits`)
  const Id = Schema.Struct({ id: Schema.Int })
  const { credits, debits } = Replication.tables(name, { debits: Id, credits: Id }, { timePerTransaction: true })
  const Side = Schema.Struct({ debit: Schema.Int, credit: Schema.Int })
  const sums = Collection.concat(
    Collection.map(debits, () => ({ debit: 1, credit: 0 }), { schema: Side }),
    Collection.map(credits, () => ({ debit: 0, credit: 1 }), { schema: Side })
  ).pipe(Collection.aggregate({ aggregate: { debit: Aggregate.sum("debit"), credit: Aggregate.sum("credit") } }))
  const { records, view, within } = await watch(sums)
  const seen = within(EffectStream.runCollect(EffectStream.take(view.changes, 22)))
  await records()
  const add = (from: number, to: number) =>
    ["debits", "credits"].map((table) => `INSERT INTO ${table} SELECT generate_series(${from}, ${to});`).join("")
  const counts = [30_000, ...Array.from({ length: 21 }, (_, i) => 80_000 + i)]
  await sql(counts.slice(1).map((count, i) => `BEGIN; ${add(counts[i] + 1, count)} COMMIT;`).join(""))
  const added = (await seen).map(({ records }) => records.find(([, diff]) => diff > 0)![0])
  expect(added).toEqual(counts.map((count) => ({ debit: count, credit: count })))
})

it("acknowledges only what a checkpoint has, keeps moving while the tables are quiet, and can be dropped", async () => {
  const { name, run, sql, watch } = await makeSource(`${ITEMS}; CREATE TABLE other (n integer)`)
  const { records, stop, within } = await watch(
    itemsOf(name),
    Layer.merge(
      Checkpoint.layer(Checkpoint.memoryStore(), { every: "1 hour" }),
      Layer.succeed(Metric.MetricRegistry, new Map())
    )
  )
  const lag = async () =>
    (await within(Metric.snapshot)).find(({ id }) => id === "dataflow_slot_lag_bytes")?.state as { value: number }
  const confirmed = async () =>
    (await sql(
      `SELECT (confirmed_flush_lsn - '0/0')::float8 AS at FROM pg_replication_slots WHERE slot_name = '${name}'`
    ))[0]
      .at
  await records()
  const start = await confirmed()
  await sql("INSERT INTO items VALUES (3, 'c'); INSERT INTO other SELECT generate_series(1, 20000)")
  await records()
  await until(() => "lag", async () => (await lag())?.value > 1e6)
  expect(await confirmed()).toBe(start)

  await sql("INSERT INTO other SELECT generate_series(1, 20000)")
  const now = await within(Replication.now)
  await records()
  await within(Checkpoint.take)
  await until(() => "the slot to move", async () => await confirmed() >= now && (await lag()).value < 1e6)

  expect(await run(Effect.flip(Replication.drop(name)), { timeout: "200 millis" }))
    .toMatchObject({ kind: "Refused", reason: expect.stringContaining("the slot is in use") })
  await stop()
  await run(Replication.drop(name))
  expect(await sql(`SELECT FROM pg_replication_slots WHERE slot_name = '${name}' UNION SELECT FROM pg_publication`))
    .toEqual([])
})

it("acknowledges the checkpoint that it resumes from, which the run before had no time to", async () => {
  const { name, sql, watch } = await makeSource(ITEMS)
  const store = Checkpoint.memoryStore()
  const acquire = Effect.map(store.acquire, (lease) => ({
    ...lease,
    write: (id: number, bytes: Uint8Array) => Effect.andThen(lease.write(id, bytes), Effect.die("crash"))
  }))
  const first = await watch(itemsOf(name), Checkpoint.layer({ ...store, acquire }, { every: "1 hour", stopTimeout: 0 }))
  await first.records()
  const [{ end }] = await sql("DELETE FROM items; SELECT pg_current_wal_insert_lsn() AS end")
  await first.records()
  await first.within(Effect.exit(Checkpoint.take))
  await first.stop()
  const past = () =>
    sql(`SELECT FROM pg_replication_slots WHERE slot_name = '${name}' AND confirmed_flush_lsn > '${end}'`)
  expect(await past()).toHaveLength(0)
  await watch(itemsOf(name), Checkpoint.layer(store, { every: "1 hour" }))
  await expect.poll(past, { timeout: 10_000 }).toHaveLength(1)
})

it("leaves no slot behind without checkpoints", async () => {
  const { name, sql, watch } = await makeSource(ITEMS)
  const slots = () => sql("SELECT temporary FROM pg_replication_slots WHERE database = current_database()")
  const first = await watch(itemsOf(name))
  await first.records()
  const second = await watch(itemsOf(name))
  expect(await second.records()).toEqual(await first.records())
  expect(await slots()).toEqual([{ temporary: true }, { temporary: true }])
  await Promise.all([first.stop(), second.stop()])
  await until(() => "the slots to go", async () => (await slots()).length === 0)
})

it("leaves no slot behind when its first snapshot fails, even under checkpoints", async () => {
  const { name, run, sql } = await makeSource(ITEMS)
  const { items } = Replication.tables(name, { items: Schema.Struct({ note: Schema.Int }) })
  const reading = Effect.provide(Stream.runDrain(items), Checkpoint.layer(Checkpoint.memoryStore()))
  expect(await run(Effect.flip(reading))).toMatchObject({ kind: "Invalid" })
  const slots = () => sql("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")
  await expect.poll(slots, { timeout: 10_000 }).toEqual([])
})

it("refuses to resume over a gap or a changed column, and says what to do", async () => {
  const { name, sql, watch } = await makeSource(ITEMS)
  const checkpoints = Checkpoint.layer(Checkpoint.memoryStore())
  const first = await watch(itemsOf(name), checkpoints)
  await first.records()
  await first.within(Checkpoint.take)
  await sql("ALTER TABLE items ALTER id TYPE bigint")
  const changed = (reason: RegExp) => ({
    _tag: "ConnectorError",
    kind: "Changed",
    reason: expect.stringMatching(reason)
  })
  expect(await first.failure()).toMatchObject(changed(/"id" has changed from integer to bigint; change it back, or/))
  await first.stop()
  const refuses = async (step: string, reason: RegExp) => {
    await until(() => "the slot", async () => (await sql("SELECT FROM pg_replication_slots WHERE active")).length === 0)
    await sql(step)
    const { failure, stop } = await watch(itemsOf(name), checkpoints)
    expect(await failure()).toMatchObject(changed(reason))
    await stop()
  }
  await refuses(
    "ALTER TABLE items ALTER id TYPE integer; ALTER TABLE items RENAME note TO n",
    /"note" has been dropped/
  )
  await sql("ALTER TABLE items RENAME n TO note; INSERT INTO items VALUES (3, 'c')")
  const mended = await watch(itemsOf(name), checkpoints)
  expect(await mended.records()).toEqual(await sql(ALL_ITEMS))
  await mended.stop()
  await sql("DELETE FROM items")
  await refuses(
    `SELECT pg_replication_slot_advance('${name}', pg_current_wal_lsn())`,
    /past the checkpoint's.*delete the checkpoints/
  )
  await sql("ALTER SYSTEM SET max_slot_wal_keep_size = 0")
  onTestFinished(async () => {
    await sql("ALTER SYSTEM RESET max_slot_wal_keep_size")
    await sql("SELECT pg_reload_conf()")
  })
  await until(() => "the log to go", async () => {
    await sql("SELECT pg_reload_conf(), pg_logical_emit_message(false, '', ''), pg_switch_wal(); CHECKPOINT")
    return (await sql("SELECT FROM pg_replication_slots WHERE wal_status = 'lost'")).length > 0
  })
  await refuses("SELECT", /max_slot_wal_keep_size.*delete the checkpoints/)
  await refuses(`SELECT pg_drop_replication_slot('${name}')`, /the slot is gone.*delete the checkpoints/)
})

it("takes in an optional field and a table that the program has gained", async () => {
  const { name, run, sql, warnings } = await makeSource(
    `${ITEMS}; CREATE TABLE more (id integer PRIMARY KEY, note text);
    INSERT INTO more VALUES (3, 'c'); ALTER TABLE items ADD at timestamptz DEFAULT '1970-01-01 00:00:01.000001Z'`
  )
  const store = Checkpoint.memoryStore()
  const updatesOf = async <A>(
    collection: Collection.Collection<A, unknown, Replication.Server>,
    startEmpty: Array<string> = []
  ) => {
    const seen: Array<unknown> = []
    const reading = Stream.runDrain(Stream.inspect(collection, (update) => void seen.push(update)))
    await run(Effect.provide(reading, Checkpoint.layer(store, { atEnd: "suspend", startEmpty })))
    return seen
  }
  const before = await updatesOf(itemsOf(name))
  const Wider = Schema.Struct({ ...Item.fields, at: Schema.optionalKey(Files.EpochMicros) })
  const rows: Array<object> = await sql(ALL_ITEMS)
  expect(before).toEqual(rows.map((row) => [row, 1]))
  expect(await updatesOf(Replication.tables(name, { items: Wider }).items))
    .toEqual([...rows.map((row) => [row, -1]), ...rows.map((row) => [{ ...row, at: 1_000_001 }, 1])])
  expect(warnings).toEqual([expect.stringContaining("takes a new snapshot")])
  expect(await updatesOf(Replication.tables(name, { items: Wider, more: Item }).more, [`replication ${name}`]))
    .toEqual([[{ id: 3, note: "c" }, 1]])
})

it("names a row that does not fit, and goes on once it is mended", async () => {
  const { name, sql, watch } = await makeSource("CREATE TABLE prices (id integer PRIMARY KEY, price numeric)")
  const { prices } = Replication.tables(name, { prices: Schema.Struct({ price: Schema.NullOr(Schema.BigDecimal) }) })
  const checkpoints = Checkpoint.layer(Checkpoint.memoryStore())
  const first = await watch(prices, checkpoints)
  await first.records()
  await first.within(Checkpoint.take)
  await sql("INSERT INTO prices VALUES (1, 1), (2, 'NaN')")
  expect(await first.failure()).toMatchObject({
    kind: "Invalid",
    message: expect.stringMatching(/^table "prices": the row with id 2 does not fit the Schema in price: .*NaN/)
  })
  await first.stop()
  await sql("UPDATE prices SET price = NULL WHERE id = 2")
  expect(await (await watch(prices, checkpoints)).records()).toEqual([
    { price: null },
    { price: BigDecimal.make(1n, 0) }
  ])
})

it("refuses what it cannot follow before it publishes anything, and gives the remedy", async () => {
  const { name, run, sql } = await makeSource(`${ITEMS};
    CREATE TABLE keyless (id integer, note text); CREATE UNLOGGED TABLE unlogged (LIKE items INCLUDING ALL);
    CREATE TABLE deferred (id integer PRIMARY KEY DEFERRABLE, note text); CREATE VIEW seen AS SELECT * FROM items;
    CREATE TABLE computed (id integer PRIMARY KEY, note text GENERATED ALWAYS AS (id::text) STORED);
    CREATE TABLE narrow (id integer PRIMARY KEY)`)
  const failure = (table: string, options?: Replication.ServerOptions, slot: string = name) =>
    run(Effect.flip(Stream.runDrain(Replication.tables(slot, { rows: { table, schema: Item } }).rows)), options)
  const refuses = async (table: string, kind: string, message: string, options?: Replication.ServerOptions) =>
    expect(await failure(table, options)).toMatchObject({ kind, message: expect.stringContaining(message) })
  await refuses("Items", "NotFound", "there is no such table")
  await refuses("narrow", "NotFound", `no column "note"; the table has "id"`)
  await refuses("keyless", "Invalid", "ALTER TABLE public.keyless REPLICA IDENTITY FULL")
  await refuses("deferred", "Invalid", "a primary key that is not deferrable")
  await refuses("unlogged", "Invalid", "ALTER TABLE public.unlogged SET LOGGED")
  await refuses("seen", "Invalid", "not an ordinary table")
  await refuses("computed", "Invalid", `"note" is generated`)
  await refuses("items", "Unreachable", "cannot be reached", { port: await freePort() })
  expect(await failure("items", {}, "a'b")).toMatchObject({
    _tag: "GraphError",
    message: expect.stringContaining("lowercase")
  })
  expect(await sql("SELECT FROM pg_publication")).toEqual([])

  const role = { username: name }
  await sql(`CREATE ROLE ${name} LOGIN`)
  await refuses("items", "Refused", "ALTER ROLE … REPLICATION", role)
  await sql(`ALTER ROLE ${name} REPLICATION`)
  await refuses("items", "Refused", `run CREATE PUBLICATION "${name}" FOR TABLE ONLY public.items`, role)
  await sql(`CREATE PUBLICATION ${name} FOR TABLE items`)
  if (await versionOf(sql) >= 15) {
    await sql(`ALTER PUBLICATION ${name} SET TABLE items WHERE (id > 1)`)
    await refuses("items", "Invalid", "leaves out some rows or columns", role)
  }
  await sql(`ALTER PUBLICATION ${name} SET TABLE items; ALTER PUBLICATION ${name} SET (publish = 'insert')`)
  await refuses("items", "Invalid", "leaves out some changes; run ALTER PUBLICATION", role)
  await sql(`DROP PUBLICATION ${name}; CREATE PUBLICATION ${name} FOR ALL TABLES`)
  await refuses("items", "Refused", "GRANT the role SELECT", role)
  await sql(`GRANT SELECT ON items TO ${name}; ALTER TABLE items ENABLE ROW LEVEL SECURITY`)
  await refuses("items", "Refused", "BYPASSRLS", role)
  await sql(`ALTER ROLE ${name} BYPASSRLS`)
  const snapshot = EffectStream.runHead(Stream.toEpochs(itemsOf(name)))
  expect(Option.getOrThrow(await run(snapshot, role))).toEqual({
    time: 0,
    records: [[{ id: 1, note: "a" }, 1], [{ id: 2, note: "b" }, 1]]
  })
})

it("never publishes a table so that it refuses its users' updates", async () => {
  const { name, run, sql, watch } = await makeSource(
    `${ITEMS}; ALTER TABLE items REPLICA IDENTITY FULL, ADD twice integer GENERATED ALWAYS AS (2 * id) STORED`
  )
  if (await versionOf(sql) >= 18) {
    expect(await run(Effect.flip(Stream.runDrain(itemsOf(name)))))
      .toMatchObject({ kind: "Invalid", message: expect.stringMatching(/"twice".*publish_generated_columns = stored/) })
    await sql("UPDATE items SET note = 'still mine'")
    await sql(`CREATE PUBLICATION ${name} WITH (publish_generated_columns = stored)`)
    await sql("ALTER TABLE items ADD thrice integer GENERATED ALWAYS AS (3 * id) VIRTUAL")
    expect((await run(Effect.flip(Stream.runDrain(itemsOf(name))))).message).toContain(`generated column "thrice"`)
    await sql("ALTER TABLE items DROP thrice")
  }
  const { records } = await watch(itemsOf(name))
  await records()
  await sql("UPDATE items SET note = 'c' WHERE id = 1; DELETE FROM items WHERE id = 2")
  expect(await records()).toEqual([{ id: 1, note: "c" }])
})

it("has no gap or overlap for transactions that are open while the slot is made", async () => {
  const { name, port, sql, warnings, watch } = await makeSource(ITEMS)
  const [early, late] = [await connect(port, name), await connect(port, name)]
  await early("BEGIN; INSERT INTO items VALUES (3, 'early')")
  const { records } = await watch(itemsOf(name))
  const waiting = "SELECT FROM pg_stat_activity WHERE backend_type = 'walsender' AND wait_event = 'transactionid'"
  await until(() => "the slot to wait", async () => (await sql(waiting)).length > 0)
  await late("BEGIN; UPDATE items SET note = 'late' WHERE id = 1")
  await early("COMMIT")
  await sql("DELETE FROM items WHERE id = 2")
  await late("COMMIT")
  expect(await records()).toEqual([{ id: 1, note: "late" }, { id: 3, note: "early" }])
  expect(warnings).toEqual([])
})

it("does not take a table for empty that is truncated as the snapshot begins", async () => {
  const { name, port, run, sql, warnings } = await makeSource(ITEMS)
  const [first, second, truncating] = await Promise.all([1, 2, 3].map(() => connect(port, name)))
  const waitsFor = (lock: string) =>
    until(() => lock, async () => (await sql(`SELECT FROM pg_locks WHERE NOT granted AND ${lock}`)).length > 0)
  const begin = async (session: typeof sql) =>
    `transactionid::text = '${(await session("BEGIN; SELECT txid_current() AS id"))[0].id}'`
  const locks = [await begin(first)]
  const snapshot = run(EffectStream.runHead(Stream.toEpochs(itemsOf(name))))
  // The slot waits for two generations of transactions. The third is after its snapshot.
  await waitsFor(locks[0])
  locks.push(await begin(second))
  await first("COMMIT")
  await waitsFor(locks[1])
  await truncating("BEGIN; TRUNCATE items; INSERT INTO items VALUES (3, 'c')")
  await second("COMMIT")
  await waitsFor("relation = 'items'::regclass")
  await truncating("COMMIT")
  expect(Option.getOrThrow(await snapshot)).toEqual({ time: 0, records: [[{ id: 3, note: "c" }, 1]] })
  expect(warnings).toEqual([expect.stringContaining("truncated")])
})

it("catches up and returns, in a run that suspends at the end", async () => {
  const { name, run, sql } = await makeSource(`${ITEMS}; CREATE TABLE copy (LIKE items INCLUDING ALL)`)
  const job = Effect.provide(
    Stream.runInto(itemsOf(name), Postgres.upsertSink("copy", Item, { key: "id" })),
    [Checkpoint.layer(Checkpoint.memoryStore(), { atEnd: "suspend" }), Worker.layerFibers(2)]
  )
  const starts: Array<string> = []
  for (const step of ["SELECT", "UPDATE items SET id = 5 WHERE id = 1", "SELECT", "TRUNCATE items"]) {
    starts.push((await sql(`${step}; SELECT pg_current_wal_lsn() AS start`))[0].start)
    await run(job)
    expect(await sql("SELECT * FROM copy ORDER BY id"), step).toEqual(await sql(ALL_ITEMS))
  }
  expect(
    await sql(
      `SELECT confirmed_flush_lsn > '${starts[2]}' AS moved FROM pg_replication_slots WHERE slot_name = '${name}'`
    )
  )
    .toEqual([{ moved: true }])
})

it("fails when the server falls silent", async () => {
  const { name, port, run } = await makeSource(ITEMS)
  const sockets: Array<Socket> = []
  const proxy = createServer((socket) => {
    const server = createConnection(port, host)
    sockets.push(server.on("error", () => {}), socket.on("error", () => {}))
    socket.pipe(server).pipe(socket)
  }).listen(0, host)
  await once(proxy, "listening")
  onTestFinished(() => {
    proxy.close()
    for (const socket of sockets) socket.destroy()
  })
  const silence = Effect.delay(Effect.sync(() => sockets.forEach((socket) => socket.unpipe())), 100)
  const reading = EffectStream.runForEach(Stream.toEpochs(itemsOf(name)), () => silence)
  expect(await run(Effect.flip(reading), { port: (proxy.address() as AddressInfo).port, timeout: "1 second" }))
    .toMatchObject({ kind: "Unreachable", reason: "the server did not answer within 1s" })
})

it("says how to set wal_level, and lets no password into an error", async () => {
  const password = "s3cret/pass?word"
  const server = await startPostgres({ password, settings: {} })
  onTestFinished(server.remove)
  const url = (secret: string) => ({
    url: Redacted.make(`postgres://postgres:${secret}@${host}:${server.port}/postgres`)
  })
  const cases = [
    [url(encodeURIComponent(password)), "Refused", "wal_level is replica; run ALTER SYSTEM SET wal_level = logical"],
    [{ ...url(""), password: Redacted.make(password) }, "Refused", "wal_level is replica"],
    [url("s3cret"), "Refused", "password authentication failed"],
    [url(password), "Invalid", "percent-encoded"],
    [url("12/s3cret"), "Invalid", "percent-encoded"]
  ] as const
  for (const [options, kind, message] of cases) {
    const error = await Effect.runPromise(
      Effect.flip(Effect.provide(Stream.runDrain(itemsOf("s")), Replication.layer(options)))
    )
    expect(error).toMatchObject({ kind, message: expect.stringContaining(message) })
    expect(inspect(error, { depth: Infinity, showHidden: true })).not.toContain("s3cret")
  }
})

it("opens a version 1 checkpoint, which was taken after three rows of a snapshot", async () => {
  const { run } = await makeSource(ITEMS)
  onTestFinished(() => run(Replication.drop("fixture")))
  const folder = scratch()
  cpSync(join(import.meta.dirname, "../fixtures/replication-v1"), folder, { recursive: true })
  const seen: Array<unknown> = []
  const reading = Stream.runDrain(Stream.inspect(itemsOf("fixture"), (update) => void seen.push(update)))
  await run(Effect.provide(reading, CheckpointDirectory.layer(folder, { atEnd: "suspend" })))
  const stored = [1, 2, 3].map((id) => [{ id, note: `stored ${id}` }, -1])
  expect(seen).toEqual([...stored, [{ id: 1, note: "a" }, 1], [{ id: 2, note: "b" }, 1]])
})
