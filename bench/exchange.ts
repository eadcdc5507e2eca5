/** Rows routed by `user` between two threads, against `postMessage` of arrays. */
import * as Threads from "effect-dataflow/node/Threads"
import { array, columnar } from "./exchange/entry.ts"
import { entry, ours } from "./exchange/ours.ts"
import { postMessage } from "./exchange/postMessage.ts"
import { type Benchmark, scale, warmedFor } from "./harness.ts"

const rows = Math.round(10_000_000 * scale)
const threads = Threads.layer({ workers: 2, entry })

export default {
  units: { time: "ns/row" },
  contenders: {
    columnar: warmedFor(6, ours(columnar, rows, threads)),
    array: warmedFor(6, ours(array, rows, threads)),
    "post-message": warmedFor(6, postMessage(Math.round(rows / 5)))
  },
  expected: { rows: 1, price: 1 },
  ratios: (of) => ({
    "columnar/post-message": { value: of("post-message") / of("columnar"), atLeast: 8 },
    "array/post-message": { value: of("post-message") / of("array"), atLeast: 2 }
  })
} satisfies Benchmark
