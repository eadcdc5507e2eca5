/** Words counted for each epoch, against Effect's `Stream` and a `Map`. */
import { Effect, Stream as EffectStream } from "effect"
import { type Benchmark, type Contender, scale, timed, warmedFor } from "./harness.ts"
import { wordcount, wordMaker, WORDS } from "./keyed/entry.ts"
import { batchesOf, warmEffectStream } from "./keyed/shared.ts"
import { onThreads } from "./keyed/threads.ts"

const epochs = Math.max(1, Math.round(50 * scale))

const ours = (workers: number) =>
  onThreads(workers, epochs * WORDS, () => wordcount(epochs), (totals) => ({
    rows: totals.reduce((sum, { rows }) => sum + rows, 0),
    squares: totals.reduce((sum, { squares }) => sum + squares, 0)
  }))

const countEpoch = (batches: Array<Array<string>>) =>
  EffectStream.fromArrays(...batches).pipe(
    EffectStream.runFold(
      () => new Map<string, number>(),
      (counts, word) => counts.set(word, (counts.get(word) ?? 0) + 1)
    ),
    Effect.map((counts) => EffectStream.fromIterable(counts)),
    EffectStream.unwrap
  )

const effectStream: Contender = {
  prepare: async () => {
    await warmEffectStream()
    const word = wordMaker()
    const totals = EffectStream.fromArray(Array.from({ length: epochs }, () => batchesOf(WORDS, word))).pipe(
      EffectStream.flatMap(countEpoch),
      EffectStream.runFold(() => ({ rows: 0, squares: 0 }), (total, [, count]) => {
        total.rows++
        total.squares += count * count
        return total
      })
    )
    return { run: () => timed(epochs * WORDS, () => Effect.runPromise(totals)) }
  }
}

export default {
  units: { time: "ns/word" },
  contenders: {
    "1-thread": warmedFor(10, ours(1)),
    "2-threads": warmedFor(10, ours(2)),
    "effect-stream": warmedFor(10, effectStream)
  },
  expected: { rows: 2_162_092, squares: 14_992_230 },
  ratios: (of) => ({
    "1-worker/effect-stream": { value: of("effect-stream") / of("1-thread"), atLeast: 1 },
    "2-threads/1-thread": { value: of("1-thread") / of("2-threads"), atLeast: 1.3 }
  })
} satisfies Benchmark
