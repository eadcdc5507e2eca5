/** The flights example from launch to last row, start-up and Parquet decoding included, beside DuckDB. */
import { type Benchmark, launched } from "./harness.ts"

const ours = (workers: number) =>
  launched(new URL("../examples/flights/main.js", import.meta.url), "--json", "--workers", String(workers))

export default {
  units: { time: "ms" },
  contenders: {
    "1-thread": ours(1),
    "2-threads": ours(2),
    duckdb: launched(new URL("./flights/duckdb.js", import.meta.url))
  },
  ratios: (of) => ({
    "2-threads/duckdb": { value: of("duckdb") / of("2-threads") },
    "2-threads/1-thread": { value: of("1-thread") / of("2-threads") }
  })
} satisfies Benchmark
