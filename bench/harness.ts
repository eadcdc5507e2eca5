/** What a benchmark is, and the helpers that they share. `main.ts` runs each contender in a process of its own. */
import { type Effect, type Layer, ManagedRuntime } from "effect"
import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"

/** One run of a contender. Lower figures are better: times, or bytes. */
export interface Sample {
  /** Compared between contenders before any figure counts. Numbers may differ by rounding. */
  readonly result: unknown
  /** Where contenders have inputs of several sizes, a result is compared with those of the same workload. */
  readonly workload?: string
  readonly figures: Readonly<Record<string, number>>
  /** CPU time over wall time, the compiler's and collector's threads included. By default, that of the whole run. */
  readonly cores?: number
}

export interface Contender {
  /** For one so slow that five timed runs would take too long. */
  readonly mostRuns?: number
  /** Untimed: makes the input and shows the operators some unrelated closures. */
  prepare(): Promise<{
    run(): Promise<Sample>
    /** In place of three seconds of `run`, which do nothing for a program that is launched each time. */
    warmUp?(): Promise<void>
    close?(): Promise<void>
  }>
}

export interface Benchmark {
  /** The unit of each figure. */
  readonly units: Readonly<Record<string, string>>
  readonly contenders: Readonly<Record<string, Contender>>
  /** The result that every contender must give at scale 1, where that is known beforehand. */
  readonly expected?: unknown
  /** Above 1 means that we are better. `of` gives a contender's median figure, by default its first. */
  ratios(
    of: (contender: string, figure?: string) => number
  ): Record<string, { readonly value: number; readonly atLeast?: number }>
}

/** `--scale`: what to multiply a workload's size by. */
export const scale: number = Number(process.env.BENCH_SCALE ?? 1)

/** xorshift32, from the seed that every workload uses. */
export const makeRng = (): () => number => {
  let state = 2463534242
  return () => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return state >>> 0
  }
}

/**
 * `process.cpuUsage` gives `{ user, system }` as floats. V8 then keeps `user` as a float in every literal of two fields
 * that starts with it, which slows each contender's `%` on such records several times over.
 */
const cpuMillis = (): number => {
  const { systemCPUTime, userCPUTime } = process.resourceUsage()
  return (systemCPUTime + userCPUTime) / 1000
}

/** Times some work in this process, as nanoseconds for each of its `items`. */
export const timed = async (items: number, work: () => unknown): Promise<Sample & { readonly cores: number }> => {
  const [before, start] = [cpuMillis(), performance.now()]
  const result = await work()
  const [millis, cpu] = [performance.now() - start, cpuMillis() - before]
  return { result, figures: { time: millis * 1e6 / items }, cores: cpu / millis }
}

/** Times a program from launch to exit, in milliseconds, with none of the harness's flags. Its result is what it prints. */
export const launch = async (module: URL, ...args: Array<string>): Promise<Sample & { readonly result: string }> => {
  // The last line of the shell's `times` has the user and system time of its children, which Node cannot tell.
  const command = ["-c", `"$@" && times >&2`, "sh", process.execPath, fileURLToPath(module), ...args]
  const start = performance.now()
  const { stderr, stdout } = await promisify(execFile)("sh", command, { maxBuffer: Infinity })
  const time = performance.now() - start
  const spent = [...stderr.matchAll(/(\d+)m([\d.]+)s/g)].slice(-2)
  const seconds = spent.reduce((sum, [, minutes, seconds]) => sum + 60 * Number(minutes) + Number(seconds), 0)
  return { result: stdout, figures: { time }, cores: 1000 * seconds / time }
}

/** A contender that is a whole program. */
export const launched = (module: URL, ...args: Array<string>): Contender => ({
  prepare: async () => ({ run: () => launch(module, ...args) })
})

/**
 * Warms a contender up for so long after its first run, which loads its input. While V8 still compiles, one thread has a
 * spare core for that and two do not. Contenders that are compared get the same.
 */
export const warmedFor = (seconds: number, contender: Contender): Contender => ({
  ...contender,
  async prepare() {
    const prepared = await contender.prepare()
    const warmUp = async (): Promise<void> => {
      await prepared.run()
      for (const end = performance.now() + 1000 * seconds; performance.now() < end;) await prepared.run()
    }
    return { ...prepared, warmUp }
  }
})

/** A contender that runs under a Layer, which is built once, outside the timing. */
export const under = <E>(
  layer: Layer.Layer<never, E>,
  prepare: (run: <A, X>(effect: Effect.Effect<A, X>) => Promise<A>) => Promise<() => Promise<Sample>>
): Contender => ({
  async prepare() {
    const runtime = ManagedRuntime.make(layer)
    return { run: await prepare((effect) => runtime.runPromise(effect)), close: () => runtime.dispose() }
  }
})
