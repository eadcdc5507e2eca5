/** `SEED=N` gives other transactions and other moments. */
import { Effect, Layer, Schema } from "effect"
import { Checkpoint, Collection, Stream, Worker } from "effect-dataflow"
import * as Replication from "effect-dataflow/node/Replication"
import { readdirSync } from "node:fs"
import { setTimeout } from "node:timers/promises"
import { isDeepStrictEqual } from "node:util"
import pg from "pg"
import { expect, it, onTestFinished } from "vitest"
import { QUERY } from "../../examples/revenue/dataflow.ts"
import { TABLES } from "../../examples/revenue/demo.ts"
import type { Task } from "./bank.ts"
import { makeSource } from "./following.ts"
import { host, startPostgres } from "./servers.ts"
import { bundled, scratch, startNode, until } from "./support.ts"

const SEED = Number(process.env.SEED ?? 1)

const diceOf = (seed: number) => (sides: number): number => (seed = seed * 48271 % 2147483647) % sides

/** Its connections come back after the server has. */
const poolAt = (config: pg.PoolConfig) => {
  const pool = new pg.Pool({ host, user: "postgres", ...config }).on("error", () => {})
  onTestFinished(() => pool.end())
  return async (text: string): Promise<Array<pg.QueryResultRow>> => [await pool.query(text)].flat().at(-1)!.rows
}

/** Three writers. A transaction may be lost to a deadlock or a restart, and the oracle is whatever has committed. */
const startWriters = (sql: (text: string) => Promise<unknown>, next: (dice: (sides: number) => number) => string) => {
  let [going, committed] = [true, 0]
  const writers = [1, 2, 3].map(async (writer) => {
    for (const dice = diceOf(SEED * 7919 + writer); going; await setTimeout(dice(10))) {
      await sql(next(dice)).then(() => committed++, () => {})
    }
  })
  const stop = async () => {
    going = false
    await Promise.all(writers)
    return committed
  }
  onTestFinished(async () => {
    await stop()
  })
  return stop
}

const ACCOUNTS = 5000
const BANK = `
  CREATE TABLE current (id integer PRIMARY KEY, branch integer, balance numeric);
  CREATE TABLE savings (id integer, branch integer, balance numeric) PARTITION BY HASH (id);
  CREATE TABLE even PARTITION OF savings (PRIMARY KEY (id)) FOR VALUES WITH (MODULUS 2, REMAINDER 0);
  CREATE TABLE odd PARTITION OF savings FOR VALUES WITH (MODULUS 2, REMAINDER 1);
  ALTER TABLE odd REPLICA IDENTITY FULL; CREATE INDEX ON odd (id);
  INSERT INTO current SELECT n, n % 20, n * 0.01 FROM generate_series(1, ${ACCOUNTS}) n;
  INSERT INTO savings SELECT id, branch, -balance FROM current;
  CREATE TABLE branches (branch integer PRIMARY KEY, accounts integer, balance numeric);
  CREATE TABLE total (one integer PRIMARY KEY, balance numeric CHECK (balance = 0));
  ALTER DATABASE postgres SET deadlock_timeout = 20`
const BRANCHES = `SELECT branch, count(*)::integer AS accounts, trim_scale(sum(balance)) AS balance
  FROM (TABLE current UNION ALL TABLE savings) accounts GROUP BY branch ORDER BY branch`

/** Each keeps the total, whatever else runs beside it. */
const bankTransaction = (dice: (sides: number) => number): string => {
  const [a, b, kind] = [1 + dice(ACCOUNTS), 1 + dice(ACCOUNTS), dice(40)]
  const move = (from: string, to: string) =>
    `WITH gone AS (DELETE FROM ${from} WHERE id = ${a} RETURNING *) INSERT INTO ${to} SELECT -id, branch, balance FROM gone`
  const transfer = (
    rows: string
  ) => `WITH paid AS (UPDATE current SET balance = balance - 0.07 WHERE ${rows} RETURNING 1)
     INSERT INTO savings SELECT ${ACCOUNTS + dice(1e9)}, ${dice(25)}, count(*) * 0.07 FROM paid`
  if (kind === 0) return transfer(`id BETWEEN ${a} AND ${a + 3000}`)
  if (kind < 4) return `UPDATE current SET id = id + ${ACCOUNTS}, branch = ${dice(25)} WHERE id = ${a}`
  if (kind < 8) return `UPDATE savings SET id = id + ${2 * ACCOUNTS + 1}, branch = ${dice(25)} WHERE id = ${a}`
  if (kind < 12) return kind % 2 === 0 ? move("current", "savings") : move("savings", "current")
  if (kind < 14) return `${transfer(`id = ${a}`)}; DELETE FROM current WHERE id = ${b}; SELECT 1 / 0`
  return `${transfer(`id = ${a}`)}; SELECT pg_sleep(${dice(5) / 1000}); ${transfer(`id = ${b}`)}`
}

it("keeps a table equal to the query, and a total at zero, through SIGKILL and restarts of the server", async () => {
  const server = await startPostgres()
  onTestFinished(server.remove)
  const sql = poolAt({ port: server.port })
  await sql(BANK)
  const bank = bundled("bank.ts")
  const [folder, dice, stopWriters] = [scratch(), diceOf(SEED), startWriters(sql, bankTransaction)]
  const outputs: Array<{ output: string }> = []
  const start = (slow: boolean) => {
    const task: Task = { port: server.port, database: "postgres", folder, workers: 1 + dice(3), slow }
    const child = startNode(bank, JSON.stringify(task))
    outputs.push(child)
    const waitFor = (holds: () => boolean | Promise<boolean>) =>
      until(() => `the child:\n${child.output}`, () => (expect(child.code, child.output).toBe(undefined), holds()))
    return { child, waitFor }
  }
  const written = () => sql("SELECT branch, accounts, trim_scale(balance) AS balance FROM branches ORDER BY branch")

  const first = start(true)
  await first.waitFor(async () =>
    (await sql("SELECT FROM pg_stat_activity WHERE query ~ '^(COPY|START_REP)'")).length > 0
  )
  const stored = readdirSync(folder).join()
  await setTimeout(300)
  await first.waitFor(() => readdirSync(folder).join() !== stored)
  first.child.signal("SIGKILL")
  await first.child.exited
  expect(await written(), "it was killed in its snapshot").toEqual([])

  for (const blow of ["kill", "restart", "kill", "kill"]) {
    const [before, { child, waitFor }] = [await written(), start(false)]
    await waitFor(async () => !isDeepStrictEqual(await written(), before))
    await setTimeout(dice(400))
    if (blow === "kill") child.signal("SIGKILL")
    else await server.halt().then(server.resume)
    await child.exited
    if (blow === "restart") expect(child.output).toContain("cannot be reached")
    expect(await sql("SELECT sum(balance) = 0 AS even FROM branches")).toEqual([{ even: true }])
  }

  const last = start(false)
  expect(await stopWriters()).toBeGreaterThan(200)
  const expected = await sql(BRANCHES)
  await last.waitFor(async () => isDeepStrictEqual(await written(), expected))
  expect(await sql("SELECT balance = 0 AS even FROM total")).toEqual([{ even: true }])
  expect(outputs.map(({ output }) => output).join("")).not.toMatch(/unbalanced|new snapshot/)
})

it("resumes from a checkpoint that falls inside a snapshot, a transaction or a truncation", async () => {
  const { name, sql, warnings, watch } = await makeSource(
    "CREATE TABLE items (id integer PRIMARY KEY); CREATE TABLE other (n integer)"
  )
  const { items } = Replication.tables(name, { items: Schema.Struct({ id: Schema.Int }) })
  const checkpoints = Checkpoint.layer(Checkpoint.memoryStore(), { every: "1 hour", stopTimeout: 0 })
  const steps = [
    "INSERT INTO items SELECT generate_series(1, 3000)",
    "UPDATE items SET id = -id",
    "INSERT INTO items VALUES (0); TRUNCATE items; INSERT INTO items VALUES (1)"
  ]
  let [seen, pause] = [0, 0]
  const counted = Collection.consolidate(
    Stream.tap(items, () => (seen++, pause > 0 ? Effect.sleep(pause) : Effect.void))
  )
  for (const [i, step] of steps.entries()) {
    await sql(`INSERT INTO other VALUES (1); ${step}`)
    ;[seen, pause] = [0, 1]
    const slow = await watch(counted, Layer.merge(checkpoints, Worker.layerFibers(1 + i % 2)))
    await until(() => "some updates", () => seen > 5)
    await slow.within(Checkpoint.take)
    const sent = seen
    await slow.stop()
    expect(sent, "the checkpoint is in the middle").toBeLessThan(3000)
    ;[seen, pause] = [0, 0]
    const { records, stop, within } = await watch(counted, Layer.merge(checkpoints, Worker.layerFibers(3)))
    expect(await records()).toEqual(await sql("SELECT id FROM items ORDER BY id"))
    // A snapshot is taken back and read again, and anything else goes on from where it was.
    if (i === 0) expect(seen).toBeGreaterThan(3000)
    else expect(seen).toBeLessThan([0, 6000, 3003][i])
    await within(Checkpoint.take)
    await stop()
  }
  expect(warnings).toEqual([])
})

const shopTransaction = (dice: (sides: number) => number): string =>
  [
    `INSERT INTO orders VALUES (${dice(1e6)}, ${dice(12)}, ${dice(1e4)} * 0.001)`,
    `INSERT INTO orders VALUES (${dice(1e6)}, nullif(${dice(12)}, 0), NULL)`,
    `UPDATE customers SET region = nullif('r''' || ${dice(5)}, 'r''0') WHERE id = ${dice(10)}`,
    `DELETE FROM orders WHERE customer = ${dice(40)} AND id % 3 = 0`
  ][dice(4)]

it("runs the revenue example through a restart of the server, and prints no password", async () => {
  const password = "s3cret"
  const server = await startPostgres({ password })
  onTestFinished(server.remove)
  const sql = poolAt({ port: server.port, password })
  await sql(`${TABLES.join(";")}; INSERT INTO revenue VALUES ('stale', 1, 1);
    INSERT INTO customers SELECT generate_series(0, 9), 'west'; INSERT INTO customers VALUES (99, 'unpriced');
    INSERT INTO orders VALUES (-1, 99, NULL)`)
  const main = bundled("../../examples/main.ts")
  const start = (...flags: Array<string>) =>
    startNode(main, "revenue", "--url", `postgres://postgres:${password}@${host}:${server.port}/postgres`, ...flags)
  const example = start()
  const agrees = async () =>
    (await sql(`(TABLE revenue EXCEPT (${QUERY})) UNION ALL ((${QUERY}) EXCEPT TABLE revenue)`)).length === 0
  await until(() => example.output, agrees)
  const stopWriters = startWriters(sql, shopTransaction)
  await setTimeout(500)
  await server.halt().then(server.resume)
  await setTimeout(500)
  expect(await stopWriters()).toBeGreaterThan(20)
  await until(() => example.output, agrees)
  expect(await sql("SELECT DISTINCT relreplident FROM pg_class WHERE relname IN ('orders', 'customers')"))
    .toEqual([{ relreplident: "d" }])
  example.signal("SIGTERM")
  await example.exited
  expect(example.output).toContain("trying again")

  const drop = start("--drop")
  expect(await drop.exited, drop.output).toBe(0)
  expect(
    await sql("SELECT FROM pg_replication_slots UNION SELECT FROM pg_publication UNION SELECT FROM dataflow_leases")
  ).toEqual([])
  expect(example.output + drop.output).not.toContain(password)
})

it("shows the demo on a server of its own, which it removes", async () => {
  const demo = startNode(bundled("../../examples/main.ts"), "revenue")
  await until(() => demo.output, () => new Set(demo.output.match(/^north .*/gm)).size > 1)
  demo.signal("SIGINT")
  await demo.exited
  const port = Number(/on port (\d+)/.exec(demo.output)![1])
  await expect(poolAt({ port })("SELECT")).rejects.toMatchObject({ code: "ECONNREFUSED" })
})
