import { Effect, Fiber, Schema } from "effect"
import { Collection, Dataflow, View } from "effect-dataflow"
import { expect, it } from "vitest"

const [a, b] = [Collection.input({ schema: Schema.Int }), Collection.input({ schema: Schema.Int })]
const sum = Dataflow.make({ inputs: { a, b }, outputs: { both: Collection.concat(a, b) } })

it("lets many fibers commit at once, and each reads its own write", () =>
  Effect.gen(function*() {
    const { inputs, outputs } = yield* Dataflow.start(sum)
    const view = yield* View.make(outputs.both)
    const write = Effect.fn(function*(n: number) {
      yield* Collection.insert(n % 2 === 0 ? inputs.a : inputs.b, [n])
      yield* view.awaitPast(yield* Collection.commit(inputs.a, inputs.b))
      expect(yield* view.records).toContain(n)
    })
    yield* Effect.forEach(Array.from({ length: 200 }, (_, n) => n), write, { concurrency: 50 })
    expect(yield* view.records).toHaveLength(200)
  }).pipe(Effect.scoped, Effect.runPromise))

it("keeps a large insert whole, at one time, while another fiber commits", () =>
  Effect.gen(function*() {
    const { inputs, outputs } = yield* Dataflow.start(sum)
    const view = yield* View.make(outputs.both)
    const many = Array.from({ length: 50_000 }, () => 1)
    const writer = yield* Effect.forkScoped(Collection.insert(inputs.a, many), { startImmediately: true })
    yield* view.awaitPast(yield* Collection.commit(inputs.a, inputs.b))
    expect(yield* view.entries).toEqual([[1, many.length]])
    yield* Fiber.join(writer)
  }).pipe(Effect.scoped, Effect.runPromise))

it("completes a time whose insert was interrupted", () =>
  Effect.gen(function*() {
    const { inputs, outputs } = yield* Dataflow.start(sum)
    let sent = 0
    const many = { [Symbol.iterator]: () => ({ next: () => ({ value: 1, done: ++sent > 1e6 }) }) }
    const writer = yield* Effect.forkScoped(Collection.insert(inputs.a, many), { startImmediately: true })
    const time = yield* Collection.commit(inputs.a, inputs.b)
    yield* Fiber.interrupt(writer)
    expect(sent).toBeLessThan(1e6)
    yield* outputs.both.awaitPast(time)
  }).pipe(Effect.scoped, Effect.runPromise))

it("passes over closed inputs, unless all are", () =>
  Effect.gen(function*() {
    const { inputs, outputs } = yield* Dataflow.start(sum)
    const view = yield* View.make(outputs.both)
    yield* Effect.andThen(Collection.insert(inputs.a, [1]), inputs.a.close)
    yield* Collection.insert(inputs.b, [2])
    yield* view.awaitPast(yield* Collection.commit(inputs.a, inputs.b))
    expect(yield* view.records).toEqual([1, 2])
    expect((yield* Effect.flip(Collection.commit(inputs.a))).message).toMatch(/it is closed/)
    expect(String(yield* Effect.exit(Collection.commit()))).toMatch(/commit needs at least one input/)
  }).pipe(Effect.scoped, Effect.runPromise))
