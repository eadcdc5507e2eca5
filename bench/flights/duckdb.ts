/** The flights question in DuckDB, as a program that prints what `npm start -- --json` does. */
import { DuckDBInstance } from "@duckdb/node-api"
import { fileURLToPath } from "node:url"

const file = fileURLToPath(new URL("../data/flights-3m.parquet", import.meta.resolve("vega-datasets")))
const connection = await (await DuckDBInstance.create()).connect()
const rows = await connection.runAndReadAll(
  `SELECT strftime(day, '%Y-%m-%d') AS day, origin, late, minutes FROM (
     SELECT date::DATE AS day, origin, count(*)::INTEGER AS late, sum(delay)::INTEGER AS minutes
     FROM read_parquet($1) WHERE delay > 15 GROUP BY 1, 2
     QUALIFY row_number() OVER (PARTITION BY day ORDER BY late DESC, origin) <= 3
   ) ORDER BY day, late DESC, origin`,
  [file]
)
console.log(rows.getRowObjects().map((row) => JSON.stringify(row)).join("\n"))
