/** A keyed job with about a microsecond of arithmetic for each record, on one thread and on two. */
import { type Benchmark, scale, warmedFor } from "./harness.ts"
import * as jobs from "./keyed/entry.ts"
import { onThreads } from "./keyed/threads.ts"

const records = Math.round(1_000_000 * scale)
const on = (workers: number) =>
  warmedFor(10, onThreads(workers, records, () => jobs.scale(records), ([totals]) => totals))

export default {
  units: { time: "ns/record" },
  contenders: { "1-thread": on(1), "2-threads": on(2) },
  ratios: (of) => ({ "2-threads/1-thread": { value: of("1-thread") / of("2-threads"), atLeast: 1.6 } })
} satisfies Benchmark
