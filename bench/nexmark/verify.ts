/** `tsx bench/nexmark/verify.ts [EVENTS]` compares every row of each example query with DuckDB's. */
import { Effect } from "effect"
import { Container, Stream, Worker } from "effect-dataflow"
import { nexmark } from "../../examples/nexmark/main.ts"
import { names } from "../../examples/nexmark/queries.ts"
import { load, select, sql } from "./duckdb.ts"

// At a tenth of the usual rate, a modest number of events spans many windows and sessions.
const settings = { events: Number(process.argv[2] ?? 100_000), seed: 1, rate: 1000 }
const connection = await load(settings)

/** Means may differ in their last bit, as DuckDB divides in a wider type. */
const canonical = (rows: ReadonlyArray<unknown>): Array<string> =>
  rows.map((row) =>
    Object.entries(row as object).map(([name, value]) => `${name}=${name === "mean" ? Math.fround(value) : value}`)
      .sort().join(" ")
  ).sort()

for (const query of names) {
  const expected = canonical(await select(connection, sql[query]))
  if (expected.length === 0) throw new Error(`${query} has no rows to compare; give more events`)
  for (const [container, workers] of [[Container.layerColumnar, 1], [Container.layerArray, 3]] as const) {
    const rows = Effect.provide(Stream.runCollect(nexmark({ query, ...settings })), [
      container,
      Worker.layerFibers(workers)
    ])
    const actual = canonical(await Effect.runPromise(rows))
    const at = [...expected, undefined].findIndex((row, i) => row !== actual[i])
    if (at >= 0) throw new Error(`${query} on ${workers} workers gave ${actual[at]} where DuckDB has ${expected[at]}`)
  }
  console.log(`${query}: ${expected.length} rows agree`)
}
