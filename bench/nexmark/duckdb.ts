/** The events as tables in DuckDB, and the queries in SQL. */
import { type DuckDBConnection, DuckDBInstance } from "@duckdb/node-api"
import { appendFileSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Events from "../../examples/nexmark/events.ts"
import type { Query } from "../../examples/nexmark/queries.ts"

const sales = `(
  SELECT category, seller, expires, max(price) AS price
  FROM auctions a JOIN bids b ON b.auction = a.id AND b.time >= a.time AND b.time < a.expires
  GROUP BY id, category, seller, expires)`

const meanOfLast = (key: string, preceding: string) => `
  SELECT ${key}, expires AS "end",
    avg(price) OVER (PARTITION BY ${key} ORDER BY expires, category, price ROWS ${preceding} PRECEDING) AS mean
  FROM ${sales}`

export const sql: Record<Query, string> = {
  q0: "SELECT * FROM bids",
  q1: "SELECT auction, bidder, price * 0.908::DOUBLE AS price, time, extra FROM bids",
  q2: "SELECT auction, price FROM bids WHERE auction % 123 = 0",
  q3: `
    SELECT name, city, state, a.id AS auction FROM auctions a JOIN people p ON a.seller = p.id
    WHERE category = 10 AND state IN ('OR', 'ID', 'CA')`,
  q4: meanOfLast("category", "UNBOUNDED"),
  q5: `
    SELECT start, start + 10000 AS "end", auction, count(*) AS bids
    FROM (SELECT auction, (time // 2000 - back) * 2000 AS start FROM bids, range(5) AS backs(back))
    GROUP BY start, auction QUALIFY count(*) = max(count(*)) OVER (PARTITION BY start)`,
  q6: meanOfLast("seller", "9"),
  q7: `
    SELECT b.* FROM bids b JOIN (SELECT time // 10000 AS slot, max(price) AS top FROM bids GROUP BY slot)
    ON b.time // 10000 = slot AND price = top`,
  q8: `
    SELECT id, name, time // 10000 * 10000 AS start FROM people p
    WHERE EXISTS (FROM auctions a WHERE a.seller = p.id AND a.time // 10000 = p.time // 10000)`,
  q11: `
    SELECT min(time) AS start, max(time) + 10000 AS "end", bidder, count(*) AS bids
    FROM (
      SELECT bidder, time, sum(opens) OVER (PARTITION BY bidder ORDER BY time) AS session
      FROM (
        SELECT bidder, time, (time - lag(time, 1, 0) OVER (PARTITION BY bidder ORDER BY time) >= 10000)::INT AS opens
        FROM bids))
    GROUP BY bidder, session`
}

const since = (column: string) => `("${column}" - ${Events.firstTime})`
const ofBid = `auction + bidder + price + ${since("time")}`

/** `digests`, in SQL. */
export const digestSql: Record<Query, string> = {
  q0: ofBid,
  q1: ofBid,
  q2: "auction + price",
  q3: "auction + length(name) + length(city) + length(state)",
  q4: `category + mean + ${since("end")}`,
  q5: `auction + bids + ${since("start")}`,
  q6: `seller + mean + ${since("end")}`,
  q7: ofBid,
  q8: `id + length(name) + ${since("start")}`,
  q11: `bidder * bids + ${since("start")} + ${since("end")}`
}

/** No generated text needs quoting. */
const writeCsv = (path: string, events: Iterable<object>): void => {
  const lines: Array<string> = []
  let headed = false
  for (const event of events) {
    if (!headed) headed = lines.push(`${Object.keys(event).join()}\n`) > 0
    if (lines.push(`${Object.values(event).join()}\n`) >= 10_000) appendFileSync(path, lines.splice(0).join(""))
  }
  appendFileSync(path, lines.join(""))
}

/** A database in memory, on one thread. */
export const load = async (settings: Events.Settings): Promise<DuckDBConnection> => {
  const connection = await (await DuckDBInstance.create(":memory:")).connect()
  const directory = mkdtempSync(join(tmpdir(), "nexmark-"))
  try {
    for (
      const [table, generate] of Object.entries({ people: Events.people, auctions: Events.auctions, bids: Events.bids })
    ) {
      const path = join(directory, `${table}.csv`)
      writeCsv(path, generate(settings))
      await connection.run(`CREATE TABLE ${table} AS FROM read_csv($1, header = true)`, [path])
    }
  } finally {
    rmSync(directory, { recursive: true })
  }
  await connection.run("SET threads = 1")
  return connection
}

/** A query's rows, with plain numbers. */
export const select = async (connection: DuckDBConnection, text: string): Promise<Array<Record<string, unknown>>> =>
  (await connection.runAndReadAll(text)).getRowObjects().map((row) =>
    Object.fromEntries(
      Object.entries(row).map(([name, value]) => [name, typeof value === "bigint" ? Number(value) : value])
    )
  )
