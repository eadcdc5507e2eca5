/** On two threads, an idle dataflow should use no CPU, and a busy one should leave the event loop responsive. */
import { Effect, Layer, type Scope } from "effect"
import { Container, Dataflow, Stream } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import { monitorEventLoopDelay } from "node:perf_hooks"
import { type Benchmark, type Contender, under } from "./harness.ts"
import { endless, waiting } from "./load/job.ts"

const threads = Threads.layer({ workers: 2, entry: new URL("./load/job.js", import.meta.url) })

const observe = (measure: Effect.Effect<Record<string, number>, unknown, Scope.Scope>): Contender =>
  under(
    Layer.merge(threads, Container.layerColumnar),
    async (run) => async () => ({ result: true, figures: await run(Effect.scoped(measure)) })
  )

const cpuForASecond = Effect.gen(function*() {
  yield* Effect.sleep("500 millis")
  const before = process.cpuUsage()
  yield* Effect.sleep("1 second")
  const { system, user } = process.cpuUsage(before)
  return { cpu: (system + user) / 1000 }
})

const idle = Effect.gen(function*() {
  const { inputs, probes } = yield* Dataflow.start(waiting())
  yield* inputs.input.send({ id: 1, tag: "one" })
  yield* inputs.input.advanceTo(1)
  yield* probes.out.awaitPast(0)
  return yield* cpuForASecond
})

const busy = Effect.gen(function*() {
  const delays = monitorEventLoopDelay({ resolution: 1 })
  delays.enable()
  yield* Effect.raceFirst(Stream.runDrain(endless()), Effect.sleep("1500 millis"))
  delays.disable()
  return { delay: delays.percentile(99) / 1e6 }
})

export default {
  units: { cpu: "ms a second", delay: "ms at the 99th percentile" },
  contenders: { idle: observe(idle), "no-dataflow": observe(cpuForASecond), busy: observe(busy) },
  ratios: (of) => ({ "busy/20-ms": { value: 20 / of("busy"), atLeast: 1 } })
} satisfies Benchmark
