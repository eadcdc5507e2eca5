/** The flights example from launch to last row, start-up and Parquet decoding included, beside DuckDB. */
import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { type Benchmark, type Contender, timed } from "./harness.ts"

const launched = (module: string, ...args: Array<string>): Contender => ({
  prepare: async () => {
    const command = [fileURLToPath(new URL(module, import.meta.url)), ...args]
    return { run: () => timed(1e6, async () => (await promisify(execFile)(process.execPath, command)).stdout) }
  }
})

const ours = (workers: number) => launched("../examples/flights/main.js", "--json", "--workers", String(workers))

export default {
  units: { time: "ms" },
  contenders: { "1-thread": ours(1), "2-threads": ours(2), duckdb: launched("./flights/duckdb.js") },
  ratios: (of) => ({
    "2-threads/duckdb": { value: of("duckdb") / of("2-threads") },
    "2-threads/1-thread": { value: of("1-thread") / of("2-threads") }
  })
} satisfies Benchmark
