/** Two generated dataflows into three kinds of sink, any of which may crash. Each gets its records exactly once. */
import { Effect } from "effect"
import { Dataflow, Sink, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { makeDisk, survives } from "../../driver/support.ts"
import { generateLives, keepingPublished, live } from "../lives.ts"
import { flatten, multiset, type Scenario, timedInput } from "../scenario.ts"
import { generateDataflow, Row, row } from "../stages.ts"

export default {
  weight: 0.7,
  quick: 4,
  generate(random, { workers }) {
    const input = timedInput(random, () => row(random))
    const head = generateDataflow(random, workers, flatten(input), 2)
    const tail = generateDataflow(random, workers, head.results, 2)
    // What a broadcast gives depends on the number of workers.
    const isFixed = `${head.text} ${tail.text}`.includes("broadcast")
    const lives = generateLives(random, 3)
      .map((life) => ({ ...life, ...isFixed && { workers }, beats: 0, victim: random.below(4) }))

    const actual = Effect.gen(function*() {
      const disks = Array.from({ length: 6 }, () => makeDisk<unknown>())
      const [plain, whole, ...parts] = disks
      const middle = head.build(Testing.fromTimedInput(input, { schema: Row }))
      const flow = Dataflow.make({
        sinks: {
          plain: Stream.writeTo(Stream.withTime(middle), plain.sink, { name: "plain" }),
          whole: Stream.writeTo(Stream.withTime(middle), Sink.make({ ...whole.sink, wholeTimes: true })),
          parts: Stream.writeTo(Stream.withTime(tail.build(middle)), Sink.perWorker("parts", (at) => parts[at].sink))
        }
      })
      for (const life of lives) {
        disks.forEach((disk, at) => disk.crashAfter(at === life.victim ? life.hazards : Infinity, life.fault))
        const ended = yield* keepingPublished(live(survives(Dataflow.run(flow)), plain.store, life), disks)
        const times = new Set((whole.published as Array<Stream.Timed<Row>>).map(({ time }) => time))
        if (whole.published.length !== head.results.filter(({ time }) => times.has(time)).length) {
          return "a part of a time was published"
        }
        if (ended) break
      }
      if (disks.some(({ finished, published }) => published.length > 0 && !finished)) return "a sink was not finished"
      return [[plain], [whole], parts].map((some) => multiset(some.flatMap(({ published }) => published)))
    })
    return {
      description: { input, head: head.text, tail: tail.text, lives },
      hasLives: true,
      actual,
      expected: [head, head, tail].map(({ results }) => multiset(results))
    }
  }
} satisfies Scenario
