import { Effect, Fiber, Latch, Layer, Schema } from "effect"
import {
  Aggregate,
  Checkpoint,
  Collection,
  Dataflow,
  DataflowError,
  Stream,
  Timestamp,
  View,
  Window,
  Worker
} from "effect-dataflow"
import { describe, expect, expectTypeOf, it } from "vitest"
import { board, life, open, Score, totalsIn, withLog } from "./board.ts"
import { type History, violations } from "./history.ts"
import { captureLogs, contents, silently } from "./support.ts"

const upTo = (count: number) => Array.from({ length: count }, (_, i) => i)

describe.each([
  ["without checkpoints", () => Layer.empty],
  ["under checkpoints", () => Checkpoint.layer(Checkpoint.memoryStore())]
])("a write %s", (_, layer) => {
  const run = <A, E>(program: Effect.Effect<A, E, import("effect").Scope.Scope>) =>
    Effect.runPromise(Effect.provide(Effect.scoped(program), [layer(), Worker.layerFibers(2)]))

  it("is visible when it returns, and counts once while its id is remembered", () =>
    run(Effect.gen(function*() {
      const app = yield* open({ rememberIds: 2 })
      const twice = yield* Effect.all([app.add("ada", 1, "a"), app.add("ada", 1, "a")], { concurrency: 2 })
      expect(twice).toEqual([{ time: 0, repeated: false }, { time: 0, repeated: true }])
      expect(yield* app.totals).toEqual({ ada: 1 })
      yield* app.add("bo", 1, "b")
      yield* app.add("bo", 1)
      expect(yield* app.add("ada", 1, "a")).toEqual({ time: 0, repeated: true })
      yield* app.add("bo", 1, "c")
      expect(yield* app.add("ada", 1, "a")).toEqual({ time: 4, repeated: false })
      expect(yield* app.totals).toEqual({ ada: 2, bo: 3 })
    })))

  it("fails alone and whole if it is wrong", () =>
    run(Effect.gen(function*() {
      const app = yield* open()
      const good: Collection.Update<Score> = [{ player: "ada", points: 1 }, 1]
      const wrong = [
        [app.write({ scores: [good, [{ player: "bo", points: 0.5 }, 1]] }, { id: "a" }), "points: expected"],
        [app.add("ada", 1, ""), "from 1 to 256 characters, not 0"],
        [app.add("ada", 1, "x".repeat(257)), "from 1 to 256 characters, not 257"],
        [app.write({ scores: [good], others: [] } as never), `no input "others"`],
        [app.write({}), "at least one input"]
      ] as const
      for (const [write, reason] of wrong) expect((yield* Effect.flip(write)).message).toContain(reason)
      expect(yield* app.add("cy", 2, "a")).toEqual({ time: 0, repeated: false })
      expect(yield* app.totals).toEqual({ cy: 2 })
      yield* app.inputs.scores.close
      expect((yield* Effect.flip(app.add("cy", 2))).message).toContain("it is closed")
      yield* app.await
    })))

  it("is refused at a time that cannot be completed", () =>
    run(Effect.gen(function*() {
      const app = yield* open()
      yield* app.inputs.scores.advanceTo(2 ** 60)
      expect((yield* Effect.flip(app.add("ada", 1))).message).toContain("cannot complete the time")
    })))

  it("counts once if it is interrupted at any moment and then retried", () =>
    run(Effect.gen(function*() {
      const app = yield* open()
      for (const turns of upTo(8)) {
        const writer = yield* Effect.forkChild(app.add("ada", 1, `${turns}`))
        yield* Effect.andThen(Effect.replicateEffect(Effect.yieldNow, turns), Fiber.interrupt(writer))
        yield* app.add("ada", 1, `${turns}`)
        expect(yield* app.totals).toEqual({ ada: turns + 1 })
      }
    })))

  it("waits for no output that its inputs do not feed", () =>
    run(Effect.gen(function*() {
      const { inputs: { scores }, outputs: { totals } } = board()
      const other = Dataflow.input({ schema: Schema.Int, timestamp: Timestamp.bigint })
      const app = yield* Dataflow.start(Dataflow.make({ inputs: { scores, other }, outputs: { totals, other } }))
      expectTypeOf<Parameters<typeof app.write>[0]["other"]>().toEqualTypeOf<undefined>()
      yield* app.write({ scores: [] })
      expect([yield* app.outputs.totals.frontier, yield* app.inputs.other.frontier]).toEqual([[1], [0n]])
    })))
})

it("gives all the writers that wait one sync and one time, and shows nothing before the sync", async () => {
  const [synced, appends] = [Latch.makeUnsafe(), [] as Array<number>]
  const store = withLog(Checkpoint.memoryStore(), (log) => ({
    append: (...args) => Effect.andThen(Effect.sync(() => appends.push(args[0])), synced.whenOpen(log.append(...args)))
  }))
  await life(
    store,
    Effect.gen(function*() {
      const app = yield* open()
      const writers = yield* Effect.forkChild(
        Effect.forEach(upTo(64), (i) => app.add("ada", 1, `${i}`), { concurrency: 64 })
      )
      yield* Effect.replicateEffect(Effect.yieldNow, 20)
      expect([appends.length, yield* app.totals, writers.pollUnsafe()]).toEqual([1, {}, undefined])
      yield* synced.open
      expect(new Set((yield* Fiber.join(writers)).map(({ time }) => time))).toEqual(new Set([0]))
      expect([appends.length, yield* app.totals]).toEqual([1, { ada: 64 }])
    })
  )
})

it("keeps commits, ids and times, and nothing that was not committed, with or without a checkpoint", async () => {
  for (const stopTimeout of [0, 5000]) {
    const store = Checkpoint.memoryStore()
    await life(
      store,
      Effect.gen(function*() {
        const app = yield* open()
        yield* app.add("ada", 1, "a")
        yield* Collection.insert(app.inputs.scores, [{ player: "bo", points: 2 }])
        yield* Collection.insert(app.inputs.scores, [{ player: "cy", points: 3 }], { time: 9 })
        yield* app.inputs.scores.advanceTo(7)
        yield* Collection.insert(app.inputs.scores, [{ player: "never", points: 4 }])
      }),
      { stopTimeout }
    )
    expect((await Effect.runPromise(contents(store))).size).toBe(stopTimeout === 0 ? 0 : 1)
    await life(
      store,
      Effect.gen(function*() {
        const app = yield* open()
        expect([yield* app.totals, yield* app.inputs.scores.frontier]).toEqual([{ ada: 1, bo: 2 }, [7]])
        expect(yield* app.add("ada", 1, "a")).toEqual({ time: 0, repeated: true })
        yield* app.inputs.scores.advanceTo(9)
        expect(yield* app.add("ada", 5)).toEqual({ time: 9, repeated: false })
        expect(yield* app.totals).toEqual({ ada: 6, bo: 2, cy: 3 })
      }),
      {},
      Layer.merge(silently, Worker.layerFibers(3))
    )
  }
})

it("leaves nothing to replay when it stops well under load", async () => {
  const [store, logs] = [Checkpoint.memoryStore(), captureLogs()]
  let acknowledged = 0
  const { writer } = await life(
    store,
    Effect.gen(function*() {
      const app = yield* open()
      const writer = yield* Effect.forkDetach(Effect.forever(Effect.map(app.add("ada", 1), () => acknowledged++)))
      yield* Effect.replicateEffect(Effect.yieldNow, 30)
      return { writer }
    }),
    { stopTimeout: 5000 }
  )
  await Effect.runPromise(Fiber.await(writer))
  expect(await life(store, Effect.flatMap(open(), (app) => app.totals), {}, logs.layer)).toEqual({ ada: acknowledged })
  expect(logs.lines).toEqual(["Info: board resumes from checkpoint 1 in memory"])
})

it("stores no more as writes go on, and remembers exactly the latest ids", async () => {
  const store = Checkpoint.memoryStore()
  const stored = Effect.gen(function*() {
    const pieces = [...(yield* contents(store)).values()]
    const { log } = yield* store.acquire
    for (const part of yield* log!.list) pieces.push(yield* log!.read(part))
    return pieces.reduce((sum, { length }) => sum + length, 0)
  }).pipe(Effect.scoped)
  const sizes: Array<number> = []
  for (const round of upTo(3)) {
    await life(
      store,
      Effect.gen(function*() {
        const app = yield* open({ rememberIds: 700 })
        for (const hundred of upTo(12)) {
          const ids = upTo(100).map((i) => `${10_000 + 1200 * round + 100 * hundred + i}`)
          yield* Effect.forEach(ids, (id) => app.add("ada", 1, id), { concurrency: 100 })
        }
      }),
      { logBytes: 15_000, stopTimeout: 5000 }
    )
    sizes.push(await Effect.runPromise(stored))
  }
  expect(sizes[2]).toBeLessThan(1.3 * sizes[0])
  await life(
    store,
    Effect.gen(function*() {
      const app = yield* open({ rememberIds: 700 })
      const again = yield* Effect.forEach(["13599", "12900", "12899"], (id) => app.add("ada", 1, id))
      expect([again.map(({ repeated }) => repeated), yield* app.totals]).toEqual([[true, true, false], { ada: 3601 }])
    })
  )
})

it("fails the writes with a typed error on a full disk, says so, and resumes when there is room", async () => {
  const [store, logs] = [Checkpoint.memoryStore(), captureLogs()]
  const full = new DataflowError.CheckpointError({ location: "memory", kind: "Storage", reason: "no space is left" })
  const filling = withLog(store, (log) => ({
    append: (part, offset, bytes) =>
      offset === 0
        ? log.append(part, offset, bytes)
        : Effect.andThen(log.append(part, offset, bytes.slice(0, 40)), full)
  }))
  await life(
    filling,
    Effect.gen(function*() {
      const app = yield* open()
      yield* app.add("ada", 1)
      for (const call of [app.add("bo", 1), app.add("cy", 1), app.checkpoint, app.await]) {
        expect(yield* Effect.flip<unknown, unknown, never>(call)).toBe(full)
      }
    }),
    { stopTimeout: 5000 },
    logs.layer
  )
  expect(logs.lines).toEqual(["Error: board has failed"])
  expect(await totalsIn(store)).toEqual({ ada: 1 })
})

it("gets past a write that makes an operator throw, and then needs no more help", async () => {
  const [store, logs] = [Checkpoint.memoryStore(), captureLogs()]
  const touchy = () =>
    board(({ points }) => {
      if (points === 13) throw new Error("unlucky")
    })
  await life(
    store,
    Effect.gen(function*() {
      const app = yield* open({}, touchy())
      const writes = [app.add("ada", 1, "a"), app.add("bo", 13, "b")]
      expect(yield* Effect.flip(Effect.all(writes, { concurrency: 2 }))).toMatchObject({ _tag: "OperatorError" })
    }),
    { stopTimeout: 5000 }
  )
  expect((await life(store, Effect.flip(open({}, touchy())), {}, logs.layer)).message).toContain("unlucky")
  expect(logs.lines.at(-1)).toMatch(/^Error: board cannot start.*`skip`/)
  const seen: Array<unknown> = []
  await life(store, open({ skip: (write) => seen.push(write) > 0 && write.id === "b" }, touchy()))
  expect(seen).toEqual([
    { id: "a", time: 0, records: { scores: [[{ player: "ada", points: 1 }, 1]] } },
    { id: "b", time: 0, records: { scores: [[{ player: "bo", points: 13 }, 1]] } }
  ])
  await life(
    store,
    Effect.gen(function*() {
      const app = yield* open({}, touchy())
      expect(yield* app.add("bo", 12, "b")).toEqual({ time: 1, repeated: false })
      expect(yield* app.totals).toEqual({ ada: 1, bo: 12 })
    })
  )
})

it("replays into a program with a wider Schema and a new input, and refuses one that cannot take the log", async () => {
  const store = Checkpoint.memoryStore()
  await life(store, Effect.flatMap(open(), (app) => Effect.all([app.add("ada", 1), app.add("bo", 2)])))
  const refusal = async (inputs: Dataflow.Inputs) => {
    const probes = { some: Collection.fromIterable([1]) }
    return life(store, Effect.flip(Dataflow.start(Dataflow.make({ inputs, probes }))))
  }
  const mismatch = (text: string) => ({ kind: "Mismatch", reason: expect.stringContaining(text) })
  const points = Collection.input({ schema: Schema.Struct({ player: Schema.String, points: Schema.String }) })
  expect(await refusal({ scores: points })).toMatchObject(mismatch(`the Schema of the input "scores" was`))
  expect(await refusal({ points })).toMatchObject(mismatch(`the input "scores", which is missing`))
  expect(await refusal({})).toMatchObject(mismatch("a dataflow with inputs"))
  await life(
    store,
    Effect.gen(function*() {
      const scores = Collection.input({
        schema: Schema.Struct({ ...Score.fields, note: Schema.optionalKey(Schema.String) })
      })
      const app = yield* Dataflow.start(Dataflow.make({ inputs: { points, scores }, outputs: { scores } }))
      const view = yield* View.make(app.outputs.scores)
      expect(yield* view.records).toEqual([{ player: "ada", points: 1 }, { player: "bo", points: 2 }])
      expect(yield* app.inputs.points.frontier).toEqual([2])
    })
  )
})

it("refuses inputs under a store that keeps no log, and a commit that never ends", async () => {
  const memory = Checkpoint.memoryStore()
  const store = { ...memory, acquire: Effect.map(memory.acquire, (lease) => ({ ...lease, log: undefined })) }
  expect(await life(store, Effect.flip(open()))).toMatchObject({
    kind: "Unsupported",
    reason: expect.stringContaining("keeps no log")
  })
  await life(
    store,
    Effect.flatMap(
      Dataflow.start(Dataflow.make({ probes: { some: Collection.fromIterable([1]) } })),
      (app) => app.await
    )
  )
  const endless = function*() {
    for (const page = new Uint8Array(2 ** 22);;) yield page
  }
  await life(
    Checkpoint.memoryStore(),
    Effect.gen(function*() {
      const app = yield* Dataflow.start(
        Dataflow.make({ inputs: { pages: Dataflow.input({ schema: Schema.Uint8Array }) } })
      )
      expect((yield* Effect.flip(app.inputs.pages.sendAll(endless()))).message).toContain("up to 64 MiB")
    })
  )
})

it("finds the same records late on an input that goes by event time, however it is restarted", async () => {
  const Click = Schema.Struct({ at: Schema.Int })
  for (const stopTimeout of [0, 5000]) {
    const store = Checkpoint.memoryStore()
    const serve = (...times: Array<number>) =>
      life(
        store,
        Effect.gen(function*() {
          const [clicks, notes] = [
            Dataflow.input({ schema: Click, eventTime: "at" }),
            Dataflow.input<string>({ start: 5000 })
          ]
          const counts = Window.tumbling(clicks, 10, { aggregate: { count: Aggregate.count } })
          const outputs = {
            counts: Collection.fromStream(Stream.map(counts, ({ count, start }) => `${start}: ${count}`)),
            late: Collection.fromStream(clicks.late)
          }
          const app = yield* Dataflow.start(Dataflow.make({ inputs: { clicks, notes }, outputs }))
          for (const at of times) yield* at % 2 === 0 ? app.inputs.clicks.send({ at }) : app.write({ clicks: [{ at }] })
          if (times.length > 0) return undefined
          yield* Effect.all([app.inputs.clicks.close, app.inputs.notes.close, app.await])
          const [closed, late] = [yield* View.make(app.outputs.counts), yield* View.make(app.outputs.late)]
          return [yield* closed.records, yield* late.records]
        }),
        { stopTimeout }
      )
    await serve(1, 2, 13, 4)
    await serve(5, 16, 21)
    expect(await serve()).toEqual([["0: 2", "10: 2", "20: 1"], [{ at: 4 }, { at: 5 }]])
  }
})

it("starts again after it has finished, with its inputs closed", async () => {
  const store = Checkpoint.memoryStore()
  await life(
    store,
    Effect.flatMap(open(), (app) => Effect.all([app.add("ada", 1, "a"), app.inputs.scores.close, app.await]))
  )
  await life(
    store,
    Effect.gen(function*() {
      const app = yield* open()
      expect((yield* Effect.flip(app.add("bo", 1))).message).toContain("it is closed")
      expect(yield* app.add("ada", 1, "a")).toEqual({ time: 0, repeated: true })
      yield* Effect.all([app.inputs.scores.close, app.checkpoint, app.await])
      expect(yield* app.totals).toEqual({ ada: 1 })
    })
  )
})

it("has a history checker that finds each broken promise", () => {
  const both = (write: number, time: number) => ["a", "b"].map((input) => ({ write, input, time }))
  const calls: History["calls"] = [
    { write: 0, id: "a", began: 0, acknowledged: { at: 1, time: 5, repeated: false } },
    { write: 1, id: undefined, began: 2 }
  ]
  const judge = (final: ReturnType<typeof both>, ...readings: History["readings"]) =>
    violations({ calls, readings }, final).join()
  expect(judge(both(0, 5), { began: 3, frontier: 9, rows: both(0, 5) })).toBe("")
  expect(judge([])).toContain("0 was acknowledged at time 5")
  expect(judge([...both(0, 5), both(1, 6)[0]])).toContain("1 is not there whole")
  expect(judge([...both(0, 5), ...both(0, 6)])).toContain("0 is not there whole and once")
  expect(judge([...both(0, 5), ...both(1, 5)])).toContain("at no later time")
  expect(judge(both(0, 5), { began: 3, frontier: 0, rows: [] })).toContain("a reader missed 0")
  expect(judge(both(0, 5), { began: 3, frontier: 0, rows: [...both(0, 5), ...both(1, 6)] })).toContain("a reader saw")
  expect(judge([...both(0, 5), ...both(1, 6)], { began: 3, frontier: 7, rows: both(0, 5) })).toContain("a reader saw")
})
