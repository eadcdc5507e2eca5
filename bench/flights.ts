/** The flights example from launch to exit, start-up and Parquet decoding included, against DuckDB launched from Node. */
import { type Benchmark, launched } from "./harness.ts"

const ours = (...args: Array<string>) =>
  launched(new URL("../examples/flights/main.js", import.meta.url), "--json", ...args)

export default {
  units: { time: "ms" },
  contenders: {
    "1-thread": ours("--workers", "1"),
    default: ours(),
    "2-threads": ours("--workers", "2"),
    duckdb: launched(new URL("./flights/duckdb.js", import.meta.url))
  },
  ratios: (of) => ({
    "1-thread/duckdb": { value: of("duckdb") / of("1-thread"), atLeast: 0.35 },
    "default/1-thread": { value: of("1-thread") / of("default"), atLeast: 0.9 },
    "2-threads/1-thread": { value: of("1-thread") / of("2-threads") }
  })
} satisfies Benchmark
