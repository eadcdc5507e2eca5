/** Nexmark q5 under a dashboard whose client, in a process of its own, asks for all that a browser does; and with neither. */
import { Effect, Layer, Logger, ManagedRuntime } from "effect"
import { Container, Stream } from "effect-dataflow"
import * as Dashboard from "effect-dataflow/node/Dashboard"
import { spawn } from "node:child_process"
import { type Benchmark, type Contender, scale, timed, under, warmedFor } from "./harness.ts"
import { warmOurs } from "./keyed/shared.ts"
import { digest } from "./nexmark/entry.ts"

const events = Math.round(2_000_000 * scale)

/** The dashboard looks once a second, so a timed run must last longer than that. */
const repeats = 16

const prepare = async (run: <A, E>(effect: Effect.Effect<A, E>) => Promise<A>) => {
  await warmOurs()
  const q5 = Stream.runCollect(digest({ query: "q5", events, partitions: 1 }))
  return () => timed(repeats * events, () => run(Effect.replicateEffect(q5, repeats)))
}

/** It prints a line for each answer that shows a run in progress, and ends with its standard input. */
const client = `
  process.stdin.on("close", () => process.exit()).resume()
  for (let query = "";;) {
    const text = await (await fetch(process.argv[1] + "/state" + query)).text()
    const { sample, server } = JSON.parse(text)
    query = "?server=" + server + "&after=" + sample
    if (text.includes('"status":"running"')) console.log(sample)
  }`

const observed: Contender = {
  async prepare() {
    const dashboard = Layer.provide(Dashboard.layer({ port: 0 }), Logger.layer([]))
    const runtime = ManagedRuntime.make(Layer.merge(Container.layerColumnar, dashboard))
    const { url } = await runtime.runPromise(Dashboard.Dashboard)
    const browser = spawn(process.execPath, ["--input-type=module", "--eval", client, url])
    let hasSeen = false
    browser.stdout.on("data", () => hasSeen = true)
    const timedRun = await prepare((effect) => runtime.runPromise(effect))
    return {
      async run() {
        const sample = await timedRun()
        if (browser.exitCode !== null) throw new Error("the dashboard's client has stopped")
        return sample
      },
      async close() {
        browser.stdin.end()
        await runtime.dispose()
        if (!hasSeen) throw new Error("the dashboard's client never saw the query run")
      }
    }
  }
}

export default {
  units: { time: "ns/event" },
  contenders: { observed: warmedFor(3, observed), alone: warmedFor(3, under(Container.layerColumnar, prepare)) },
  ratios: (of) => ({ "observed/alone": { value: of("alone") / of("observed"), atLeast: 0.95 } })
} satisfies Benchmark
