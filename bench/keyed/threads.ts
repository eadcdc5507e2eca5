import { Layer, ManagedRuntime } from "effect"
import { Stream } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import { type Contender, timed } from "../harness.ts"
import { warmOurs } from "./shared.ts"

const entry = new URL("./entry.js", import.meta.url)

/** Runs a job of `entry.ts` on threads that outlive the runs, and summarises its rows. */
export const onThreads = <A>(
  workers: number,
  items: number,
  job: () => Stream.Stream<A>,
  summarise: (rows: Array<A>) => unknown
): Contender => ({
  prepare: async () => {
    await warmOurs()
    const runtime = ManagedRuntime.make(workers === 1 ? Layer.empty : Threads.layer({ workers, entry }))
    return {
      run: () => timed(items, async () => summarise(await runtime.runPromise(Stream.runCollect(job())))),
      close: () => runtime.dispose()
    }
  }
})
