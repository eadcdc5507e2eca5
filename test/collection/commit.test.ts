import { Effect, Schema } from "effect"
import { Collection, Dataflow, View } from "effect-dataflow"
import { expect, it } from "vitest"

it("lets many fibers commit at once, and each reads its own write", () =>
  Effect.gen(function*() {
    const [a, b] = [Collection.input({ schema: Schema.Int }), Collection.input({ schema: Schema.Int })]
    const { inputs, outputs } = yield* Dataflow.start(
      Dataflow.make({ inputs: { a, b }, outputs: { both: Collection.concat(a, b) } })
    )
    const view = yield* View.make(outputs.both)
    const write = Effect.fn(function*(n: number) {
      yield* Collection.insert(n % 2 === 0 ? inputs.a : inputs.b, [n])
      yield* view.awaitPast(yield* Collection.commit(inputs.a, inputs.b))
      expect(yield* view.records).toContain(n)
    })
    yield* Effect.forEach(Array.from({ length: 200 }, (_, n) => n), write, { concurrency: 50 })
    expect(yield* view.records).toHaveLength(200)
  }).pipe(Effect.scoped, Effect.runPromise))
