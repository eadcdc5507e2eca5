/** `npm start -- [FILE] [--container array|columnar|arrow] [--workers N] [--json]`; `--help` lists the rest. */
import * as Preload from "effect-dataflow/node/Preload"
import { parseArgs } from "node:util"

// The other threads load the job while this one loads the command, which is what checks the flags.
const { values } = parseArgs({ strict: false, options: { workers: { type: "string" } } })
if (values.processes === undefined && values.help === undefined) {
  const entry = import.meta.url.replace(/main(?=\.[jt]s$)/, "job")
  Preload.threads({ entry, workers: values.workers === undefined ? undefined : Number(values.workers) })
}
await import("./command.ts")
