/** What a benchmark is, and the helpers that they share. `main.ts` runs each contender in a process of its own. */
import { type Effect, type Layer, ManagedRuntime } from "effect"

/** One run of a contender. Lower figures are better: times, or bytes. */
export interface Sample {
  /** Compared between contenders before any figure counts. Numbers may differ by rounding. */
  readonly result: unknown
  readonly figures: Readonly<Record<string, number>>
}

export interface Contender {
  /** For one so slow that five timed runs would take too long. */
  readonly mostRuns?: number
  /** Untimed: makes the input and shows the operators some unrelated closures. */
  prepare(): Promise<{ run(): Promise<Sample>; close?(): Promise<void> }>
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

/** Times some work, as nanoseconds for each of its `items`. */
export const timed = async (items: number, work: () => unknown): Promise<Sample> => {
  const start = performance.now()
  const result = await work()
  return { result, figures: { time: (performance.now() - start) * 1e6 / items } }
}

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
