/** A small shop to follow: its tables, a stream of transactions, and the table `revenue` as a reader sees it. */
import { Console, Effect, Random, Schedule } from "effect"
import { SqlClient } from "effect/sql/SqlClient"

export const TABLES = [
  "CREATE TABLE customers (id integer PRIMARY KEY, region text)",
  "CREATE TABLE orders (id integer PRIMARY KEY, customer integer, amount numeric, placed timestamptz DEFAULT now())",
  "CREATE TABLE revenue (region text PRIMARY KEY, orders bigint, amount numeric)"
]

const MARK = "Made by the revenue example"
const REGIONS = ["east", "north", "south", "west"]
const CUSTOMERS = 100

/** It goes on with the tables of an earlier demo, and fails rather than change any others. */
export const makeShop = Effect.gen(function*() {
  const sql = yield* SqlClient
  const marked = yield* sql`SELECT WHERE obj_description(to_regclass('orders'), 'pg_class') = ${MARK}`
  if (marked.length > 0) return
  const taken =
    yield* sql`SELECT WHERE coalesce(to_regclass('customers'), to_regclass('orders'), to_regclass('revenue')) IS NOT NULL`
  if (taken.length > 0) {
    return yield* Effect.fail(
      new Error("--demo makes customers, orders and revenue itself: give it a database without them")
    )
  }
  yield* sql.withTransaction(Effect.forEach([
    ...TABLES,
    `COMMENT ON TABLE orders IS '${MARK}'`,
    `INSERT INTO customers SELECT n, ('{${REGIONS.join()}}'::text[])[n % 4 + 1] FROM generate_series(1, ${CUSTOMERS}) n`,
    `INSERT INTO orders SELECT n, n % ${CUSTOMERS} + 1, round((random() * 100)::numeric, 2) FROM generate_series(1, 1000) n`
  ], (statement) => sql.unsafe(statement)))
})

/** Mostly an order is placed. Sometimes one is cancelled, or a customer moves and takes all their orders along. */
const trade = Effect.gen(function*() {
  const sql = yield* SqlClient
  const [dice, customer] = [yield* Random.next, yield* Random.nextIntBetween(1, CUSTOMERS)]
  if (dice < 0.1) {
    const region = REGIONS[yield* Random.nextIntBetween(0, REGIONS.length - 1)]
    yield* sql`UPDATE customers SET region = ${region} WHERE id = ${customer}`
  } else if (dice < 0.3) yield* sql`DELETE FROM orders WHERE id = (SELECT min(id) FROM orders)`
  else yield* sql`INSERT INTO orders SELECT max(id) + 1, ${customer}, round((random() * 100)::numeric, 2) FROM orders`
})

const show = Effect.gen(function*() {
  const rows = yield* (yield* SqlClient)<{ line: string }>`
    SELECT format('%-8s %8s %12s', region, orders, round(amount, 2)) AS line FROM revenue ORDER BY region`
  if (rows.length === 0) return
  if (process.stdout.isTTY) yield* Console.clear
  yield* Console.log(["region     orders       amount", ...rows.map(({ line }) => line), ""].join("\n"))
})

export const runShop = Effect.all([
  Effect.repeat(trade, Schedule.spaced("50 millis")),
  Effect.repeat(show, Schedule.spaced("500 millis"))
], { concurrency: 2, discard: true })
