/** `INPUT OUTPUT CONTAINER THREADS` */
import * as Preload from "effect-dataflow/node/Preload"

Preload.threads({ entry: new URL("./job.js", import.meta.url), workers: Number(process.argv[5]) })
await import("./run.ts")
