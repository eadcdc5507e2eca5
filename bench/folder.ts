/** 50,000 CSV files of 20 rows in `key=value` folders, under a heap of 256 MB: read once, watched, followed, and as one log. */
import { execFile } from "node:child_process"
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { type Benchmark, type Contender, scale } from "./harness.ts"

const FILES = Math.round(50_000 * scale)
const ROWS = 20
const SHARD = 500

/** Each way to read, and how many of the files it reads. Followed files never end, so each stays a partition. */
const modes = {
  "once": FILES,
  "event-time": FILES,
  "watch": FILES,
  "follow": Math.min(FILES, 5000),
  "dated": Math.min(FILES, 10_000)
}

/** Making the files takes longer than reading them, so one contender reads them in every way. */
const contender: Contender = {
  mostRuns: 1,
  async prepare() {
    const folder = mkdtempSync(join(tmpdir(), "bench-folder-"))
    mkdirSync(join(folder, "dated"))
    for (let file = 0; file < FILES; file++) {
      const shard = join(folder, `shard=${Math.floor(file / SHARD)}`)
      const rows = Array.from({ length: ROWS }, (_, row) => `${ROWS * file + row},s${row},${row / 4}\n`)
      if (file % SHARD === 0) mkdirSync(shard)
      writeFileSync(join(shard, `part-${file}.csv`), `at,sensor,value\n${rows.join("")}`)
      if (file >= modes.dated) continue
      const minute = new Date(Date.UTC(2001, 0, 1, 0, file)).toISOString().slice(0, 16).replace(/\D/g, "")
      const withShard = rows.map((row) => `${Math.floor(file / SHARD)},${row}`)
      writeFileSync(join(folder, "dated", `log-${minute}.csv`), `shard,at,sensor,value\n${withShard.join("")}`)
    }
    const program = fileURLToPath(new URL("./folder/read.js", import.meta.url))
    return {
      async run() {
        const figures: Record<string, number> = {}
        for (const [mode, files] of Object.entries(modes)) {
          const pattern = join(folder, mode === "dated" ? "dated" : files === FILES ? "shard=*" : "shard=?", "*.csv")
          const args = ["--max-old-space-size=256", program, pattern, mode, String(files * ROWS)]
          const { heap, memory, millis, sum } = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout)
          const shards = Array.from({ length: files }, (_, file) => Math.floor(file / SHARD))
          if (sum !== ROWS * shards.reduce((a, b) => a + b)) throw new Error(`${mode}: the rows' shards do not add up`)
          Object.assign(figures, { [mode]: 1000 * millis / files, [`${mode} heap`]: heap, [`${mode} memory`]: memory })
        }
        return { result: FILES, figures }
      },
      close: async () => rmSync(folder, { recursive: true })
    }
  }
}

export default {
  units: Object.fromEntries(
    Object.keys(modes).flatMap((mode) => [[mode, "µs/file"], [`${mode} heap`, "MB"], [`${mode} memory`, "MB"]])
  ),
  contenders: { files: contender },
  ratios: (of) => ({ "watch/once": { value: of("files", "once") / of("files", "watch") } })
} satisfies Benchmark
