import { type Layer, ManagedRuntime } from "effect"
import { Stream } from "effect-dataflow"
import type { Contender } from "../harness.ts"
import type { array } from "./entry.ts"
import { measure } from "./rows.ts"

export const entry = new URL("./entry.js", import.meta.url)

export const ours = (job: typeof array, rows: number, workers: Layer.Layer<never, unknown>): Contender => ({
  prepare: async () => {
    const runtime = ManagedRuntime.make(workers)
    return {
      run: measure(rows, () => runtime.runPromise(Stream.runCollect(job(rows)))),
      close: () => runtime.dispose()
    }
  }
})
