/** `INPUT OUTPUT`: the job in DuckDB, on one thread. */
import { DuckDBInstance } from "@duckdb/node-api"

const [input, output] = process.argv.slice(2).map((path) => `'${path.replaceAll("'", "''")}'`)
const connection = await (await DuckDBInstance.create(":memory:", { threads: "1" })).connect()
const columns = `columns = {"at": 'TIMESTAMP', "user": 'VARCHAR', url: 'VARCHAR', status: 'INTEGER', amount: 'DOUBLE'}`
const hits = input.endsWith(".csv'")
  ? `read_csv(${input}, header = true, ${columns})`
  : `read_ndjson(${input}, ${columns})`
await connection.run(
  `COPY (
     SELECT date_trunc('hour', "at") AS start, "user", count(*) AS hits, sum(amount) AS amount
     FROM ${hits} WHERE status = 200 GROUP BY 1, 2
   ) TO ${output} (HEADER)`
)
