/** A windowed job over a CSV file of 200 MB and one of 2 GB: memory should stay flat, and time be in proportion. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Container, Stream, Window } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import { execFileSync } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { type Benchmark, type Contender, scale, timed } from "./harness.ts"

const Reading = Schema.Struct({ at: Schema.Int, sensor: Schema.String, value: Schema.Number })

const contender = (megabytes: number): Contender => ({
  mostRuns: 1,
  async prepare() {
    const folder = mkdtempSync(join(tmpdir(), "bench-files-"))
    const file = join(folder, "readings.csv")
    // Another process writes it, so that writing does not count towards this one's memory.
    const writer = fileURLToPath(new URL("./files/write.mjs", import.meta.url))
    const rows = Number(execFileSync(process.execPath, [writer, file, String(megabytes * 1e6 * scale)]))
    const counted = Stream.fromSource(Files.csv(file, Reading), { eventTime: "at", disorder: "1 second" }).pipe(
      Window.tumbling("1 minute", {
        key: "sensor",
        aggregate: { rows: Aggregate.count, mean: Aggregate.mean("value") }
      }),
      Stream.toEffectStream,
      EffectStream.runFold(() => 0, (sum, window) => sum + window.rows),
      Effect.provide(Container.layerColumnar)
    )
    // The peak after the first reading, so that it is that of one pass over the file.
    let memory: number | undefined
    return {
      async run() {
        const { figures, result } = await timed(rows, async () => await Effect.runPromise(counted) / rows)
        return { result, figures: { ...figures, memory: memory ??= process.resourceUsage().maxRSS / 1000 } }
      },
      close: async () => rmSync(folder, { recursive: true })
    }
  }
})

export default {
  units: { time: "ns/row", memory: "MB at most" },
  contenders: { "200-MB": contender(200), "2-GB": contender(2000) },
  // The fraction of the rows that the windows counted.
  expected: 1,
  ratios: (of) => ({
    "memory, 2-GB/200-MB": { value: of("200-MB", "memory") / of("2-GB", "memory"), atLeast: 0.84 },
    "time for each row, 2-GB/200-MB": { value: of("200-MB") / of("2-GB") }
  })
} satisfies Benchmark
