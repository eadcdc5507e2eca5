/** The work of `exchange` between two processes on loopback, against NDJSON over a socket. */
import * as Network from "effect-dataflow/node/Network"
import { bareSocket } from "./exchange/bareSocket.ts"
import { columnar } from "./exchange/entry.ts"
import { ndjson } from "./exchange/ndjson.ts"
import { entry, ours } from "./exchange/ours.ts"
import { type Benchmark, scale } from "./harness.ts"

const rows = Math.round(10_000_000 * scale)

export default {
  units: { time: "ns/row" },
  contenders: {
    columnar: ours(columnar, rows, Network.layerLocal({ processes: 2, entry })),
    ndjson: ndjson(Math.round(rows / 5)),
    "bare-socket": bareSocket(rows)
  },
  expected: { rows: 1, price: 1 },
  ratios: (of) => ({
    "columnar/ndjson": { value: of("ndjson") / of("columnar"), atLeast: 5 },
    "columnar/bare-socket": { value: of("bare-socket") / of("columnar") }
  })
} satisfies Benchmark
