import { Cause, Clock, Effect, Exit, Fiber, Latch, Scheduler, Schema } from "effect"
import { Container, Exchange, Operator, Stream } from "effect-dataflow"
import { Waiters } from "effect-dataflow/internal/driver/waiters"
import { Kind } from "effect-dataflow/internal/engine/runtime/frames"
import type { Link } from "effect-dataflow/internal/engine/runtime/link"
import { simulateWith } from "effect-dataflow/internal/testing/simulator"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, it } from "vitest"

const range = (length: number) => Array.from({ length }, (_, i) => i)
const numbers = Stream.fromIterable(range(24), { schema: Schema.Int, time: (n) => n >> 2 })
const shuffled = numbers.pipe(Stream.exchange((n) => n % 5), Stream.exchange((n) => n % 7))
const run = Effect.runPromise
const failure = <A, E>(effect: Effect.Effect<A, E>) => run(Effect.flip(effect))

describe("the simulator", () => {
  it("repeats a schedule exactly from its seed, and varies it between seeds", async () => {
    const order = (seed: number) => run(Testing.simulate(Stream.runCollect(shuffled), { seed, workers: 3 }))
    const orders = await Promise.all(range(12).map(order))
    for (const seed of range(12)) expect(await order(seed)).toEqual(orders[seed])
    expect(new Set(orders.map(String)).size).toBeGreaterThan(9)
  })

  it("is a Layer whose clock jumps when all is idle", async () => {
    const slow = Stream.tap(numbers, () => Effect.sleep("1 hour"))
    const elapsed = Effect.andThen(Stream.runDrain(slow), Clock.currentTimeMillis)
    // So few steps also show that an operator does not spin while its effects sleep.
    const layer = Testing.layerSimulator({ seed: 1, workers: 2, batchSize: 1, maxSteps: 5000 })
    expect(await run(Effect.provide(elapsed, layer))).toBe(12 * 3_600_000)
  })

  it("rings timers beside a source that never rests", async () => {
    const endless = Stream.fromIterable({ [Symbol.iterator]: () => ({ next: () => ({ value: 1 }) }) })
    const limited = Effect.timeoutOption(Stream.runDrain(endless), 2)
    expect((await run(Testing.simulate(limited, { seed: 1, workers: 1, batchSize: 1 })))._tag).toBe("None")
    const error = await failure(Testing.simulate(Stream.runDrain(endless), { seed: 1, batchSize: 1, maxSteps: 500 }))
    expect(error.message).toContain("it has not ended after 500 steps")
  })

  const hoarder = Operator.source({ name: "hoarder", output: {} }, ({ output }) => {
    output.initial(3)
    return () => {}
  })

  it("reports a hang, and who holds the time back", async () => {
    const error = await failure(Testing.simulate(Stream.runDrain(hoarder), { seed: 7, workers: 1 }))
    expect(error.message).toBe(
      "with seed 7, it hangs: nothing can run, and no timer is set\n"
        + `  an output of "hoarder" on worker 0 holds 1 at time 3`
    )
    expect(await failure(Testing.simulate(Effect.never, { seed: 7 }))).toBeInstanceOf(Testing.SimulationError)
  })

  it("reports a hang as a Layer too", async () => {
    const exit = await Effect.runPromiseExit(
      Effect.provide(Stream.runDrain(hoarder), Testing.layerSimulator({ seed: 7 }))
    )
    expect(Exit.isFailure(exit) && Cause.pretty(exit.cause)).toContain("with seed 7, it hangs")
  })

  it("reports a leaked batch", async () => {
    const leaky = Operator.sink(Stream.pin(numbers, Container.columnar), { name: "leaky" }, ({ input }) => () => {
      input.forEach((message) => input.containerType.retain!(message.container))
    })
    const error = await failure(Testing.simulate(Stream.runDrain(leaky), { seed: 0, workers: 1, batchSize: 8 }))
    expect(error.message).toMatch(/6 batches and \d+ bytes of buffers were never released/)
  })

  it("refuses options that make no sense", async () => {
    await expect(run(Testing.simulate(Effect.void, { seed: 0.5 }))).rejects.toThrow("a seed must be an integer")
    await expect(run(Testing.simulate(Effect.void, { seed: 0, workers: 0 }))).rejects.toThrow("from 1 to 64, not 0")
  })
})

describe("a faulty transport", () => {
  const failures = async (tamper: (link: Link) => Link, stream: Stream.Stream<number> = shuffled) => {
    const results = range(24).map((seed) => simulateWith(Stream.runCollect(stream), { seed, workers: 3 }, tamper))
    return (await run(Effect.forEach(results, Effect.exit))).flatMap((exit) =>
      Exit.isFailure(exit) ? [String(Cause.squash(exit.cause))] : []
    )
  }

  /** It dawdles over every other progress batch, and loses nothing. */
  const reordering = (link: Link): Link => {
    const late: Array<Uint8Array> = []
    const waiting = Latch.makeUnsafe()
    const dawdle = Effect.andThen(waiting.await, Effect.replicateEffect(Effect.yieldNow, 20))
    let batches = 0
    return {
      ...link,
      send(frame) {
        if (frame[0] !== Kind.progress || batches++ % 2 === 0) return link.send(frame)
        late.push(frame.slice())
        waiting.openUnsafe()
      },
      sender: Effect.forever(Effect.map(dawdle, () => {
        waiting.closeUnsafe()
        for (const frame of late.splice(0)) link.send(frame)
      }))
    }
  }

  /** Once all is quiet, worker 0 sends a record in one batch of progress, and gives up its time in the next. */
  const sendsThenAdvances = Operator.source(
    { name: "sender", output: { schema: Schema.Int } },
    ({ context, output }) => {
      if (context.worker > 0) return () => {}
      const capability = output.initial(0)
      const steps = [
        () => context.activateAfter(1),
        () => (output.session(capability).give(1), context.activate()),
        () => (capability.downgrade(1), context.activateAfter(1)),
        () => capability.drop()
      ]
      return () => steps.shift()?.()
    }
  )

  /** It leaves the record unread until the sender has ended, so only the record holds its time back. */
  const unread = Operator.unary(
    sendsThenAdvances,
    { name: "reader", contract: Exchange.broadcast, output: { schema: Schema.Int } },
    ({ context, input, output }) => {
      const due = context.now() + 10
      return () => {
        if (context.now() < due) return context.activateAfter(due - context.now())
        input.forEach((message) => output.session(message).giveAll(message.records))
      }
    }
  )

  it("is caught reordering progress batches", async () => {
    expect(await failures((link) => link, unread)).toEqual([])
    const found = await failures(reordering, unread)
    expect(found.length).toBeGreaterThan(8)
    for (const failure of found) expect(failure).toMatch(/SimulationError: with seed \d+, the frontier of /)
  })

  it("is caught losing records", async () => {
    expect(await failures((link) => link)).toEqual([])
    const lossy = (link: Link): Link => ({ ...link, send: (frame) => frame[0] === Kind.data || link.send(frame) })
    expect((await failures(lossy)).join("\n")).toContain("counts do not balance")
  })
})

describe("faults that simulation has found", () => {
  it("a batch that goes whole to one worker is released", async () => {
    const toFirst = Exchange.custom<number, unknown>((batch, { containerType, peers }) =>
      containerType.partition!(batch, new Uint16Array(containerType.count(batch)), peers)
    )
    const routed = Stream.exchange(Stream.pin(numbers, Container.columnar), () => 0)
    const both = Operator.sink(
      routed,
      { name: "first", contract: toFirst },
      ({ input }) => () => input.forEach(() => {})
    )
    expect(await Effect.runPromiseExit(Testing.simulate(Stream.runDrain(both), { seed: 0, workers: 2 }))).toEqual(
      Exit.void
    )
  })

  it("a fiber that is made to yield as it starts to wait still hears the end", async () => {
    const stopsAfter = (operations: number) => {
      const waiters = new Waiters({} as Operator.Context<unknown>)
      const waiting = Effect.provideService(waiters.until(() => false), Scheduler.MaxOpsBeforeYield, operations)
      return Effect.forkChild(waiting, { startImmediately: true }).pipe(
        Effect.tap(() => Effect.sync(() => waiters.end(Exit.void))),
        Effect.flatMap(Fiber.await)
      )
    }
    const exits = await run(Testing.simulate(Effect.forEach([2, 3, 4, 5, 6, 7], stopsAfter), { seed: 0 }))
    expect(exits.every(Exit.isSuccess)).toBe(true)
  })
})
