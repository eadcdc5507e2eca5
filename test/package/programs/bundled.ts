import { Effect } from "effect"
import { DataflowError, Stream } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import { job } from "./job.ts"

void Effect.gen(function*() {
  console.log((yield* Stream.runCollect(job("none"))).map(({ n }) => n).sort((a, b) => a - b).join())
  const error = yield* Effect.flip(Stream.runCollect(job("throw")))
  console.log(error instanceof DataflowError.OperatorError, (error.cause as Error).message)
}).pipe(Effect.provide(Threads.layer({ workers: 2, entry: "job.js" })), Effect.runPromise)
