import { Effect } from "effect"
import { Stream } from "effect-dataflow"
import * as Network from "effect-dataflow/node/Network"
import * as Threads from "effect-dataflow/node/Threads"
import { job } from "./job.ts"

const entry = `${__dirname}/job.ts`

const main = async () => {
  for (
    const workers of [Threads.layer({ workers: 2, entry }), Network.layerLocal({ processes: 2, threads: 2, entry })]
  ) {
    for (const fault of ["none", "throw", "exit"] as const) {
      const line = await Effect.runPromise(Effect.provide(Stream.runCollect(job(fault)), workers)).then(
        (rows) => rows.map(({ n }) => n).sort((a, b) => a - b).join(),
        (error) => `${error._tag}: ${error.reason ?? error.cause.message}`
      )
      console.log(line)
    }
  }
}

void main()
