/** A dataflow that throws, fails or is dropped halfway ends cleanly, and one beside it on the same workers is unharmed. */
import { Cause, Effect, Exit, Fiber } from "effect"
import { Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { collect, flatten, multiset, type Scenario, timedInput } from "../scenario.ts"
import { generateDataflow, Row, row } from "../stages.ts"

const refuse = (): never => {
  throw new Error("refused")
}

export default {
  weight: 6,
  generate(random, { workers }) {
    const input = timedInput(random, () => row(random))
    const { build, results, text } = generateDataflow(random, workers, flatten(input), 4)
    const ending = random.pick(["throw", "fail", "drop"] as const)
    const [key, yields] = [random.below(4), random.below(40)]
    const healthy = build(Testing.fromTimedInput(input, { schema: Row }))
    const doomed = {
      throw: Stream.map(healthy, (record) => record.key === key ? refuse() : record, { name: "doomed", schema: Row }),
      fail: Stream.tap(healthy, (record) => record.key === key ? Effect.fail("failed") : Effect.void),
      drop: Stream.concat(healthy, Stream.tap(Stream.fromIterable([row(random)], { schema: Row }), () => Effect.never))
    }[ending]

    const actual = Effect.gen(function*() {
      const neighbour = yield* Effect.forkChild(collect(healthy))
      const run = yield* Effect.forkChild(collect(doomed))
      if (ending === "drop") {
        for (let i = 0; i < yields; i++) yield* Effect.yieldNow
        yield* Fiber.interrupt(run)
      }
      const exit = yield* Fiber.await(run)
      const outcome = Exit.isSuccess(exit)
        ? "finished"
        : Cause.hasInterruptsOnly(exit.cause)
        ? "interrupted"
        : String(Cause.squash(exit.cause)).replace(/: .*doomed failed on worker.*:/, ": doomed:")
      return { outcome, neighbour: yield* Fiber.join(neighbour) }
    })

    const outcomes = { throw: "OperatorError: doomed: refused", fail: "failed", drop: "interrupted" }
    const ends = ending === "drop" || results.some(({ record }) => record.key === key)
    return {
      description: { input, ending, key, yields, dataflow: text },
      actual,
      expected: { outcome: ends ? outcomes[ending] : "finished", neighbour: multiset(results) }
    }
  }
} satisfies Scenario
