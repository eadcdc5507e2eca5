/** The cost of one round of progress tracking, against the cost of waking someone and being woken. */
import { Effect, type Layer, Queue } from "effect"
import { Stream, Worker } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import { Worker as Thread } from "node:worker_threads"
import { barrier } from "./barrier/job.ts"
import { type Benchmark, type Contender, scale, timed, under } from "./harness.ts"
import { unrelated } from "./unrelated.ts"

const rounds = Math.round(200_000 * scale)

const ours = <E>(workers: Layer.Layer<never, E>): Contender =>
  under(workers, async (run) => {
    await run(Stream.runDrain(unrelated()))
    return () => timed(rounds, async () => Math.min(...await run(Stream.runCollect(barrier(rounds)))) / rounds)
  })

const queueRoundTrips = Effect.gen(function*() {
  const [there, back] = [yield* Queue.unbounded<number>(), yield* Queue.unbounded<number>()]
  yield* Effect.forkChild(
    Effect.forever(Effect.flatMap(Queue.take(there), (round) => Queue.offer(back, round + 1)), { disableYield: true })
  )
  let round = 0
  while (round < rounds) {
    yield* Queue.offer(there, round)
    round = yield* Queue.take(back)
  }
  return round / rounds
})

/** On fewer rounds, to finish within the minute. */
const postMessage: Contender = {
  async prepare() {
    const thread = new Thread(new URL("./barrier/echo.mjs", import.meta.url))
    const fewer = Math.round(rounds / 4)
    const roundTrips = (): Promise<number> =>
      new Promise((resolve) => {
        thread.removeAllListeners("message").on(
          "message",
          (round: number) => round < fewer ? thread.postMessage(round) : resolve(round / fewer)
        )
        thread.postMessage(0)
      })
    return { run: () => timed(fewer, roundTrips), close: () => thread.terminate().then(() => {}) }
  }
}

export default {
  units: { time: "ns/round" },
  contenders: {
    "1-worker": ours(Worker.layerSingle),
    "2-threads": ours(Threads.layer({ workers: 2, entry: new URL("./barrier/job.js", import.meta.url) })),
    "queue-round-trip": {
      prepare: async () => ({ run: () => timed(rounds, () => Effect.runPromise(queueRoundTrips)) })
    },
    "post-message-round-trip": postMessage
  },
  // The fraction of its rounds that each contender got through.
  expected: 1,
  ratios: (of) => ({
    "1-worker/queue-round-trip": { value: of("queue-round-trip") / of("1-worker"), atLeast: 1.5 },
    "2-threads/post-message-round-trip": { value: of("post-message-round-trip") / of("2-threads"), atLeast: 2 }
  })
} satisfies Benchmark
