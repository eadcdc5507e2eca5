/** Runs the cases that it is assigned, and reports the first fault or that there was none. */
import { GCProfiler, getHeapStatistics } from "node:v8"
import { parentPort } from "node:worker_threads"
import { random } from "../support/random.ts"
import { type Assignment, Count, limits } from "./limits.ts"
import type { Target } from "./target.ts"

const profiler = new GCProfiler()

/**
 * Buffers are outside the heap's limit, and those that are never touched are not resident either. Their total only falls
 * in a collection, so its peak is just before one of those, or at the end.
 */
const withinBuffers = async <A>(run: () => A | Promise<A>): Promise<A> => {
  const before = getHeapStatistics().external_memory
  profiler.start()
  let peaks: Array<number> = []
  const value = await Promise.resolve().then(run).finally(() => {
    peaks = profiler.stop().statistics.map(({ beforeGC }) => beforeGC.heapStatistics.externalMemory)
  })
  const mebibytes = (Math.max(getHeapStatistics().external_memory, ...peaks) - before) / 2 ** 20
  if (mebibytes > limits.buffersMiB) throw new Error(`it allocated ${mebibytes.toFixed()} MiB of buffers`)
  return value
}

parentPort!.on("message", async ({ counts, end, from, name }: Assignment) => {
  const target: Target = (await import(`./targets/${name}.ts`)).default
  let fault: string | undefined
  for (let seed = from; seed < end && fault === undefined; seed++) {
    Atomics.store(counts, Count.seed, seed)
    await withinBuffers(() => target(random(seed))).then(
      (outcome) => counts[Count[outcome]]++,
      (error: Error) => fault = error.stack ?? String(error)
    )
  }
  parentPort!.postMessage(fault)
})
