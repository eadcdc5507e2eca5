/** Runs a benchmark's contenders. They take turns run by run, so that a slow spell of the machine falls on them all. */
import { fork } from "node:child_process"
import { once } from "node:events"
import type { Benchmark, Sample } from "./harness.ts"

export interface Measurement {
  readonly contender: string
  readonly samples: ReadonlyArray<Sample>
  readonly peakBytes: number
}

/** A process that waits for its turn must not collect garbage, which takes a core and discards its warm-up. */
const flags = ["--expose-gc", "--max-old-space-size=16000", "--no-memory-reducer"]

const start = async (name: string, contender: string, profile: boolean) => {
  const child = fork(new URL("./contender.js", import.meta.url), [name, contender], {
    execArgv: [...process.execArgv, ...flags, ...profile ? ["--cpu-prof"] : []],
    serialization: "advanced"
  })
  const closed = once(child, "close")
  const answer = async <A>(): Promise<A> => {
    const died = closed.then(([code, signal]) =>
      Promise.reject(new Error(`${name}: ${contender} ended with ${code ?? signal}`))
    )
    return (await Promise.race([once(child, "message"), died]))[0]
  }
  const ask = <A>(order: "run" | "stop"): Promise<A> => {
    child.send(order)
    return answer()
  }
  await answer()
  return { contender, samples: [] as Array<Sample>, ask, closed }
}

export const measure = async (
  name: string,
  benchmark: Benchmark,
  options: { readonly contenders: ReadonlyArray<string>; readonly runs: number; readonly profile: boolean }
): Promise<Array<Measurement>> => {
  const started = []
  for (const contender of options.contenders) started.push(await start(name, contender, options.profile))
  for (let run = 0; run < options.runs; run++) {
    for (const { ask, contender, samples } of started) {
      if (run < (benchmark.contenders[contender].mostRuns ?? Infinity)) samples.push(await ask<Sample>("run"))
    }
  }
  const measurements = []
  for (const { ask, closed, contender, samples } of started) {
    measurements.push({ contender, samples, peakBytes: await ask<number>("stop") })
    await closed
  }
  return measurements
}
