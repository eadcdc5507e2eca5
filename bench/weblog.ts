/** A whole job from launch to exit: read a web log, filter it, count and sum for each user and hour, and write CSV. */
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { crc32 } from "node:zlib"
import { type Benchmark, type Contender, launch, scale } from "./harness.ts"
import { type Format, writeLog } from "./weblog/write.ts"

/** Contenders run in processes of their own, which share the logs that are kept here. */
const folder = join(tmpdir(), `bench-weblog-${process.ppid}`)

const logOf = (format: Format, rows: number): string => {
  const path = join(folder, `${format}-${rows}.${format === "ndjson" ? "ndjson" : "csv"}`)
  mkdirSync(folder, { recursive: true })
  if (!existsSync(path)) {
    writeLog(`${path}.${process.pid}`, format, rows)
    renameSync(`${path}.${process.pid}`, path)
  }
  return path
}

/** The same for the same totals, in any order and spelling. */
const digestOf = (path: string): string => {
  const text = readFileSync(path, "latin1")
  let [rows, sum] = [0, 0]
  for (const [, hour, user, hits, amount] of text.matchAll(/^[\d-]+.(\d\d)[^,]*,.*?(\d+)"?,(\d+),([\d.]+)$/gm)) {
    rows++
    sum += crc32(`${hour} ${user} ${hits} ${Math.round(100 * Number(amount))}`)
  }
  return `${rows} rows, ${sum}`
}

const program = (module: string, format: Format, millions: number, ...args: Array<string>): Contender => ({
  mostRuns: module === "script" ? 3 : 5,
  async prepare() {
    const input = logOf(format, Math.round(millions * 1e6 * scale))
    const output = join(folder, `${process.pid}.csv`)
    let result: string | undefined
    return {
      async run() {
        const sample = await launch(new URL(`./weblog/${module}.js`, import.meta.url), input, output, ...args)
        result ??= digestOf(output)
        rmSync(output)
        return { ...sample, result, workload: String(millions) }
      },
      close: async () => rmSync(folder, { recursive: true, force: true })
    }
  }
})

export default {
  units: { time: "ms" },
  contenders: {
    "csv": program("ours", "csv", 3, "columnar", "1"),
    "csv-array": program("ours", "csv", 3, "array", "1"),
    "csv-dates": program("ours", "csv", 3, "columnar", "1", "dates"),
    "csv-script": program("script", "csv", 3),
    "csv-duckdb": program("duckdb", "csv", 3),
    "ndjson": program("ours", "ndjson", 3, "columnar", "1"),
    "ndjson-script": program("script", "ndjson", 3),
    "ndjson-duckdb": program("duckdb", "ndjson", 3),
    "quoted": program("ours", "quoted", 3, "columnar", "1"),
    "quoted-duckdb": program("duckdb", "quoted", 3),
    "1-thread": program("ours", "csv", 10, "columnar", "1"),
    "2-threads": program("ours", "csv", 10, "columnar", "2")
  },
  ratios: (of) => ({
    "csv/script": { value: of("csv-script") / of("csv"), atLeast: 2.5 },
    "ndjson/script": { value: of("ndjson-script") / of("ndjson"), atLeast: 2.5 },
    "csv/duckdb": { value: of("csv-duckdb") / of("csv"), atLeast: 0.7 },
    "ndjson/duckdb": { value: of("ndjson-duckdb") / of("ndjson"), atLeast: 0.7 },
    "array/script": { value: of("csv-script") / of("csv-array"), atLeast: 1.5 },
    "2-threads/1-thread": { value: of("1-thread") / of("2-threads"), atLeast: 1.3 },
    "dates/duckdb": { value: of("csv-duckdb") / of("csv-dates") },
    "quoted/duckdb": { value: of("quoted-duckdb") / of("quoted") }
  })
} satisfies Benchmark
