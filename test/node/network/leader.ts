/** A program whose child process gets stuck. */
import * as Network from "effect-dataflow/node/Network"
import * as Stream from "effect-dataflow/Stream"
import * as Effect from "effect/Effect"
import { act } from "../threads/entries/jobs.ts"

const entry = new URL("../threads/entries/jobs.ts", import.meta.url)

await Stream.runCollect(act({ worker: 1, act: "stuck" })).pipe(
  Effect.provide(Network.layerLocal({ processes: 2, entry })),
  Effect.runPromise
)
