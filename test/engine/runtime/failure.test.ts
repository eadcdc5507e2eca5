import { Data, Effect, Logger, Schema } from "effect"
import { Dataflow, Loop, Operator, Stream, Timestamp } from "effect-dataflow"
import { describe, expect, it } from "vitest"
import { everywhere } from "../../support/deployments.ts"

const numbers = Stream.fromIterable([1, 2, 3], { schema: Schema.Int, time: (n) => n })

const fails = <E>(stream: Stream.Stream<unknown, E, never, unknown>, tag: string, message: RegExp) =>
  everywhere(() =>
    Effect.map(Effect.flip(Stream.runCollect(stream)), (error) => {
      expect(error).toMatchObject({ _tag: tag, message: expect.stringMatching(message) })
    })
  )

describe("refused when the graph is built", () => {
  it("an exchange with no Schema", () =>
    fails(
      numbers.pipe(Stream.map((n) => n, { name: "double" }), Stream.exchange((n) => n)),
      "GraphError",
      /exchange.*"double" have no Schema.*withSchema/
    ))

  it("a key that is not a field", () =>
    fails(
      Stream.exchange(Stream.empty({ schema: Schema.Struct({ a: Schema.Int }) }), "b" as "a"),
      "GraphError",
      /exchange.*b/
    ))

  it("a cycle that does not advance time", () =>
    fails(
      Loop.feedback(numbers, { name: "back", summary: (time) => time }, (current) => ({
        next: current,
        result: current
      })),
      "GraphError",
      /^back: the cycle.*does not advance/
    ))

  it("a cycle that advances only a coordinate that it then forgets", () =>
    fails(
      Loop.feedback(numbers, { summary: (time) => time }, (current) => ({
        next: Loop.iterate(current, (inner) => ({ next: inner, result: inner }), { rounds: 2 }),
        result: current
      })),
      "GraphError",
      /does not advance/
    ))

  it("streams of different scopes or timestamps", async () => {
    await fails(
      Stream.concat(Loop.scope(numbers).enter(numbers), Loop.scope(numbers).enter(numbers)),
      "GraphError",
      /another scope/
    )
    await fails(
      Stream.concat(numbers, Stream.empty({ timestamp: Timestamp.round })),
      "GraphError",
      /times of number.*times of round/
    )
  })

  it("an input that nothing can feed", () =>
    fails(Dataflow.input({ name: "orders" }), "GraphError", /^orders: nothing could ever feed/))

  it("bad options", async () => {
    await fails(Stream.mapEffect(numbers, Effect.succeed, { concurrency: 0 }), "GraphError", /concurrency must be/)
    await fails(Stream.partition(numbers, 0, () => 0)[0], "GraphError", /number of parts/)
  })
})

describe("an operator that breaks the rules is named", () => {
  const rogue = (
    logic: (
      message: Operator.Message<number, number, unknown>,
      output: Operator.Output<number, number, unknown>
    ) => void
  ) =>
    Operator.unary(
      numbers,
      { name: "rogue", output: numbers },
      ({ input, output }) => () => input.forEach((message) => logic(message, output))
    )

  it("going back in time", async () => {
    const back = /^rogue failed on worker \d at time \d: time 0 is not at or after \d/
    await fails(rogue((message, output) => output.session(message, 0)), "OperatorError", back)
    await fails(rogue((message, output) => output.retain(message).downgrade(0)), "OperatorError", back)
    await fails(
      rogue((message, output) => output.retain(message).delayed(NaN)),
      "OperatorError",
      /NaN is not a time/
    )
  })

  it("sending after the capability was dropped or moved on", async () => {
    const after = (lose: (capability: Operator.Capability<number>) => void) =>
      rogue((message, output) => {
        const capability = output.retain(message)
        const session = output.session(capability)
        session.give(1)
        lose(capability)
        session.give(2)
      })
    await fails(after((capability) => capability.drop()), "OperatorError", /rogue.*after it was dropped/)
    await fails(after((capability) => capability.downgrade(9)), "OperatorError", /rogue.*not at or after 9/)
  })

  it("sending on a message that is past", () => {
    const late = Operator.unary(numbers, { name: "rogue", output: numbers }, ({ input, output }) => () => {
      const message = input.next()
      input.next()
      if (message !== undefined) output.session(message)
    })
    return fails(late, "OperatorError", /rogue.*after its turn/)
  })

  it("taking an initial capability late", () =>
    fails(rogue((_, output) => output.initial()), "OperatorError", /only while it is being built/))

  it("a summary that stops advancing", () =>
    fails(
      Loop.feedback(numbers, { name: "back", summary: (time) => time < 2 ? time + 1 : time }, (current) => ({
        next: current,
        result: current
      })),
      "OperatorError",
      /^back.*must advance time/
    ))

  it.each([undefined, "5", new Date(5), NaN])("%s given as a time", async (value) => {
    const time = () => value as number
    const message = /is not a time: it must be a number/
    await fails(Stream.fromIterable([1], { time }), "OperatorError", message)
    await fails(Stream.delay(numbers, time), "OperatorError", message)
    await fails(Stream.delayBatch(numbers, time), "OperatorError", message)
    const advance = Effect.flatMap(
      Dataflow.start(Dataflow.make({ inputs: { input: Dataflow.input() } })),
      ({ inputs }) => Effect.flip(inputs.input.advanceTo(time()))
    )
    expect((await Effect.runPromise(Effect.scoped(advance))).message).toMatch(message)
  })

  it("a source whose times go back, wherever its shares fall", () =>
    fails(
      Stream.fromIterable([1, 2, 1, 2], { time: (n) => n }),
      "OperatorError",
      /fromIterable.*1 is not at or after 2/
    ))
})

describe("a failure ends the run with its cause", () => {
  const boom = new Error("boom")
  const second = (n: number) => {
    if (n === 2) throw boom
    return n
  }

  it("a throw in a closure", () =>
    everywhere(() =>
      Effect.map(Effect.flip(Stream.runDrain(Stream.map(numbers, second))), (error) => {
        expect(error).toMatchObject({ _tag: "OperatorError", operator: "map", time: "2", cause: boom })
      })
    ))

  it("a concurrent effectful map that throws on the second of three", () =>
    fails(
      Stream.mapEffect(numbers, (n) => Effect.as(Effect.never, second(n)), { concurrency: 3 }),
      "OperatorError",
      /mapEffect.*boom/
    ))

  it("a throw in a key, under the name of the exchange, and on one worker too", () =>
    fails(
      Stream.exchange(Stream.delayBatch(numbers, () => 3), () => second(2)),
      "OperatorError",
      /^exchange.*time 3: boom/
    ))

  it("a Promise in place of an effect, at any depth", async () => {
    const promise = () => Promise.resolve(1) as never
    await fails(Stream.mapEffect(numbers, promise), "OperatorError", /^mapEffect.*must return an Effect/)
    await fails(Stream.mapEffect(numbers, () => Effect.suspend(promise)), "OperatorError", /^mapEffect/)
  })

  it("an effect that interrupts itself", () =>
    fails(Stream.tap(numbers, () => Effect.interrupt), "OperatorError", /^tap/))

  it("an effect's own error, as it is", () => {
    class Refused extends Data.TaggedError("Refused")<{ message: string }> {}
    return fails(Stream.tap(numbers, () => new Refused({ message: "no" })), "Refused", /^no$/)
  })

  it("a throw while an operator is built", () =>
    fails(
      Operator.sink(numbers, { name: "broken" }, () => {
        throw boom
      }),
      "OperatorError",
      /^broken.*boom/
    ))

  it("every handle, and resources are released first", () =>
    everywhere((workers) =>
      Effect.gen(function*() {
        let released = 0
        const input = Dataflow.input({ schema: Schema.Int })
        const out = Operator.sink(
          Stream.map(input, second),
          { name: "resource" },
          ({ input }) =>
            Effect.as(Effect.addFinalizer(() => Effect.sync(() => released++)), () => input.forEach(() => {}))
        )
        const run = yield* Dataflow.start(Dataflow.make({ inputs: { input }, probes: { out } }))
        yield* run.inputs.input.send(2)
        for (const waiting of [run.probes.out.awaitPast(0), run.await, run.inputs.input.send(1)]) {
          expect(yield* Effect.flip(waiting)).toMatchObject({ cause: boom })
        }
        expect(released).toBe(workers)
      }).pipe(Effect.provide(Logger.layer([])))
    ))
})
