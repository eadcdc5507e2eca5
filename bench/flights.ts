/** The flights example from launch to exit, start-up and Parquet decoding included, against DuckDB launched from Node. */
import { build } from "esbuild"
import { fileURLToPath } from "node:url"
import { type Benchmark, type Contender, launched } from "./harness.ts"

const main = new URL("../examples/flights/main.js", import.meta.url)

const ours = (...args: Array<string>) => launched(main, "--json", ...args)

/** The same program as one file, Effect included, which shows how much of the time is Node's loading of modules. */
const bundled: Contender = {
  async prepare() {
    const module = new URL("./flights/bundled.js", import.meta.url)
    const [entryPoints, outfile] = [[fileURLToPath(main)], fileURLToPath(module)]
    await build({ entryPoints, outfile, bundle: true, platform: "node", format: "esm" })
    return launched(module, "--json", "--workers", "1").prepare()
  }
}

export default {
  units: { time: "ms" },
  contenders: {
    "1-thread": ours("--workers", "1"),
    default: ours(),
    "2-threads": ours("--workers", "2"),
    bundled,
    duckdb: launched(new URL("./flights/duckdb.js", import.meta.url))
  },
  ratios: (of) => ({
    "1-thread/duckdb": { value: of("duckdb") / of("1-thread"), atLeast: 0.35 },
    "default/1-thread": { value: of("1-thread") / of("default"), atLeast: 0.9 },
    "bundled/duckdb": { value: of("duckdb") / of("bundled") },
    "2-threads/1-thread": { value: of("1-thread") / of("2-threads") }
  })
} satisfies Benchmark
