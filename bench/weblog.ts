/** A whole job from launch to exit: read a web log, filter it, count and sum for each user and hour, and write CSV. */
import { createReadStream, existsSync, mkdirSync, readFileSync, renameSync, rmSync, utimesSync } from "node:fs"
import { join } from "node:path"
import { finished } from "node:stream/promises"
import { fileURLToPath } from "node:url"
import { crc32 } from "node:zlib"
import { type Benchmark, type Contender, launch, scale } from "./harness.ts"
import { type Format, writeLog } from "./weblog/write.ts"

/** The logs take 1.3 GB. They are kept beside the builds, and like those are deleted after a day without use. */
const writer = crc32(readFileSync(new URL("./weblog/write.js", import.meta.url)))
const folder = fileURLToPath(new URL(`../../weblog-${writer}`, import.meta.url))

const logOf = (format: Format, rows: number): string => {
  const path = join(folder, `${format}-${rows}.${format === "ndjson" ? "ndjson" : "csv"}`)
  mkdirSync(folder, { recursive: true })
  utimesSync(folder, new Date(), new Date())
  if (!existsSync(path)) {
    writeLog(`${path}.${process.pid}`, format, rows)
    renameSync(`${path}.${process.pid}`, path)
  }
  return path
}

const [LF, COMMA, POINT, ZERO] = Buffer.from("\n,.0")

/**
 * The same for the same totals, in any order and spelling. It takes the hour of each row, and the digits of its last
 * three cells: the user's number, the hits, and the amount rounded to cents.
 */
const digestOf = (path: string): string => {
  const bytes = readFileSync(path)
  let [rows, sum] = [0, 0]
  for (let at = bytes.indexOf(LF) + 1; at < bytes.length; at++, rows++) {
    const hour = bytes[at + 11] * 10 + bytes[at + 12]
    let user = 0, hits = 0, digits = 0, unit = 0
    for (; at < bytes.length && bytes[at] !== LF; at++) {
      const byte = bytes[at]
      if (byte === COMMA) {
        user = hits
        hits = digits
        digits = unit = 0
      } else if (byte === POINT) unit = 1
      else if (byte >= ZERO && byte <= ZERO + 9) {
        digits = 10 * digits + byte - ZERO
        unit *= 10
      }
    }
    sum += mix(mix(mix(mix(0, hour), user), hits), Math.round(100 * digits / (unit || 1))) >>> 0
  }
  return `${rows} rows, ${sum}`
}

const mix = (hash: number, value: number): number => {
  const bits = Math.imul(hash ^ value, 0x9e3779b1)
  return bits ^ bits >>> 15
}

const program = (module: string, format: Format, millions: number, ...args: Array<string>): Contender => ({
  async prepare() {
    const url = new URL(`./weblog/${module}.js`, import.meta.url)
    const input = logOf(format, Math.round(millions * 1e6 * scale))
    const output = join(folder, `${process.pid}.csv`)
    let result: string | undefined
    return {
      // This brings the program and its input into memory. Nothing else outlasts a launch.
      async warmUp() {
        await launch(url, logOf(format, 1000), output, ...args)
        await finished(createReadStream(input, { highWaterMark: 1 << 20 }).resume())
        rmSync(output)
      },
      async run() {
        const sample = await launch(url, input, output, ...args)
        result ??= digestOf(output)
        rmSync(output)
        return { ...sample, result, workload: String(millions) }
      }
    }
  }
})

/** No required ratio rests on it. */
const shown = (contender: Contender): Contender => ({ ...contender, mostRuns: 1 })

/** Five runs of the scripts would take the whole past four minutes. */
const slow = (contender: Contender): Contender => ({ ...contender, mostRuns: 3 })

export default {
  units: { time: "ms" },
  contenders: {
    "csv": program("ours", "csv", 3, "columnar", "1"),
    "csv-array": program("ours", "csv", 3, "array", "1"),
    "csv-dates": shown(program("ours", "csv", 3, "columnar", "1", "dates")),
    "csv-script": slow(program("script", "csv", 3)),
    "csv-duckdb": program("duckdb", "csv", 3),
    "ndjson": program("ours", "ndjson", 3, "columnar", "1"),
    "ndjson-script": slow(program("script", "ndjson", 3)),
    "ndjson-duckdb": program("duckdb", "ndjson", 3),
    "quoted": shown(program("ours", "quoted", 3, "columnar", "1")),
    "quoted-duckdb": shown(program("duckdb", "quoted", 3)),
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
