/** `npm start -- [FILE] [--container array|columnar|arrow] [--workers N] [--json]`; `--help` lists the rest. */
import * as Preload from "effect-dataflow/node/Preload"
import { parseArgs } from "node:util"

// Threads that are asked for load the job while this one loads the command, which is what checks the flags.
const { values } = parseArgs({ strict: false, options: { workers: { type: "string" } } })
if (values.workers !== undefined && values.processes === undefined && values.help === undefined) {
  Preload.threads({ entry: import.meta.url.replace(/main(?=\.[jt]s$)/, "entry"), workers: Number(values.workers) })
}
await import("./command.ts")
