import { Container, Stream } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import * as Threads from "effect-dataflow/node/Threads"
import * as Effect from "effect/Effect"
import { entry, Total, totals } from "./job.ts"

const [input, output, container, threads, times] = process.argv.slice(2)

await Stream.runInto(totals({ path: input, dates: times === "dates" }), Files.csvSink(output, Total)).pipe(
  Effect.provide([
    container === "array" ? Container.layerArray : Container.layerColumnar,
    Threads.layer({ entry, workers: Number(threads) })
  ]),
  Effect.runPromise
)
