import { Effect, Exit, Fiber, Latch, Schema, Scope, Stream as EffectStream } from "effect"
import { Aggregate, Arrangement, Collection, Dataflow, View, Worker } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, it } from "vitest"
import { everywhere } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import { apply, bag, joined, named, Row, unaries, variable } from "./programs.ts"
import { stateSize, withOwnMetrics } from "./support.ts"

describe("a view", () => {
  const numbers = Collection.input({ schema: Schema.Int })
  const dataflow = Dataflow.make({ inputs: { numbers }, outputs: { numbers } })

  it("says that it has closed, when it is read after its scope", async () => {
    const view = await Dataflow.start(dataflow).pipe(
      Effect.flatMap(({ outputs }) => View.make(outputs.numbers)),
      Effect.scoped,
      Effect.runPromise
    )
    for (const read of [view.records, view.awaitPast(0), EffectStream.runDrain(view.changes)]) {
      await expect(Effect.runPromise(Effect.asVoid(read))).rejects.toThrow("this view has closed")
    }
  })

  it("shows whole times only, and tells subscribers of each", () =>
    everywhere(() =>
      Effect.gen(function*() {
        const { inputs, outputs } = yield* Dataflow.start(dataflow)
        const view = yield* View.make(outputs.numbers, { order: (a, b) => a < b ? 1 : a > b ? -1 : 0 })
        const subscribe = Effect.forkScoped(EffectStream.runCollect(view.changes), { startImmediately: true })
        const early = yield* subscribe
        yield* Collection.insert(inputs.numbers, [1, 2, 2, 9])
        yield* Collection.remove(inputs.numbers, [9])
        yield* Effect.replicateEffect(Effect.yieldNow, 10)
        expect(yield* view.records).toEqual([])
        yield* view.awaitPast(yield* Collection.commit(inputs.numbers))
        expect(yield* view.records).toEqual([2, 2, 1])

        yield* Collection.remove(inputs.numbers, [1])
        yield* view.awaitPast(yield* Collection.commit(inputs.numbers))
        expect(yield* view.entries).toEqual([[2, 2]])
        const late = yield* subscribe
        yield* Collection.insert(inputs.numbers, [5])
        yield* Collection.remove(inputs.numbers, [5])
        yield* Collection.commit(inputs.numbers)
        yield* Collection.insert(inputs.numbers, [7])
        yield* inputs.numbers.close

        const last = { time: 3, records: [[7, 1]] }
        expect(yield* Fiber.join(early)).toEqual([
          { time: 0, records: [[2, 2], [1, 1]] },
          { time: 1, records: [[1, -1]] },
          last
        ])
        expect(yield* Fiber.join(late)).toEqual([{ time: 1, records: [[2, 2]] }, last])
        expect(yield* view.records).toEqual([7, 2, 2])
      })
    ))

  it("sums the oldest changes that a subscriber has not read, and no one else's", () =>
    Effect.gen(function*() {
      const { inputs, outputs } = yield* Dataflow.start(dataflow)
      const view = yield* View.make(outputs.numbers, { backlog: 2 })
      const gate = yield* Latch.make()
      const subscribe = (pause: Effect.Effect<void>) =>
        Effect.forkScoped(EffectStream.runCollect(EffectStream.tap(view.changes, () => pause)), {
          startImmediately: true
        })
      const [slow, prompt] = [yield* subscribe(gate.await), yield* subscribe(Effect.void)]
      for (let n = 0; n < 50; n++) {
        yield* inputs.numbers.sendAll(n === 0 ? [[0, 1]] : [[n - 1, -1], [n, 1]])
        yield* view.awaitPast(yield* Collection.commit(inputs.numbers))
        yield* Effect.sleep(1)
      }
      yield* Effect.andThen(inputs.numbers.close, gate.open)
      const step = (time: number, from = time - 1) => ({ time, records: [[from, -1], [time, 1]] })
      expect(yield* Fiber.join(slow)).toEqual([
        { time: 0, records: [[0, 1]] },
        step(46, 0),
        step(47),
        step(48),
        step(49)
      ])
      expect(yield* Fiber.join(prompt)).toHaveLength(50)
    }).pipe(Effect.scoped, Testing.simulate({ seed: 1 }), Effect.runPromise))

  it("refuses a bad backlog", () =>
    Effect.gen(function*() {
      const { outputs } = yield* Dataflow.start(dataflow)
      expect(String(yield* Effect.exit(View.make(outputs.numbers, { backlog: -1 })))).toMatch(/backlog must be/)
    }).pipe(Effect.scoped, Effect.runPromise))

  it("fails with its dataflow", () =>
    everywhere(() =>
      Effect.gen(function*() {
        const broken = Collection.map(numbers, (n) => BigInt(n / 2))
        const { inputs, outputs } = yield* Dataflow.start(Dataflow.make({ inputs: { numbers }, outputs: { broken } }))
        const view = yield* View.make(outputs.broken)
        const subscriber = yield* Effect.forkScoped(Effect.flip(EffectStream.runDrain(view.changes)), {
          startImmediately: true
        })
        yield* Collection.insert(inputs.numbers, [1])
        expect((yield* Effect.flip(view.awaitPast(0)))._tag).toBe("OperatorError")
        expect((yield* Fiber.join(subscriber))._tag).toBe("OperatorError")
        expect((yield* Effect.flip(view.records))._tag).toBe("OperatorError")
      })
    ))

  it("follows upserts by key", () =>
    everywhere(() =>
      Effect.gen(function*() {
        const writes = Collection.upsertInput({ key: Schema.Int, schema: Row })
        const rows = Collection.fromUpserts(writes)
        const { inputs, outputs } = yield* Dataflow.start(Dataflow.make({ inputs: { writes }, outputs: { rows } }))
        const view = yield* View.make(outputs.rows)
        yield* inputs.writes.sendAll([[1, { k: 1, v: 0 }], [2, { k: 2, v: 0 }]])
        yield* Collection.commit(inputs.writes)
        yield* inputs.writes.sendAll([[1, { k: 1, v: 1 }], [2, undefined], [1, { k: 1, v: 2 }]])
        yield* view.awaitPast(yield* Collection.commit(inputs.writes))
        expect(yield* view.records).toEqual([{ k: 1, v: 2 }])
      })
    ))
})

it("keeps state bounded while time advances past idle operators, and empties it once all is retracted", () =>
  Effect.gen(function*() {
    const [busy, idle] = [Collection.input({ schema: Row }), Collection.input({ schema: Row })]
    const probes = {
      joined: Collection.join(busy, idle, { on: "k", kind: "left" }),
      reduced: Collection.reduce(busy, { key: "v", reduce: (_, records) => records }),
      top: Collection.topK(busy, { by: "v", limit: 2 }),
      sums: Collection.aggregate(busy, { key: "v", aggregate: { sum: Aggregate.sum(({ v }) => v / 10) } }),
      looped: Collection.iterate(
        busy,
        (rows) => Collection.distinct(Collection.concat(rows, Collection.map(rows, ({ k }) => ({ k, v: 0 }))))
      )
    }
    const running = yield* Dataflow.start(Dataflow.make({ inputs: { busy, idle }, probes }))
    const { inputs } = running
    const step = Effect.flatMap(
      Collection.commit(inputs.busy, inputs.idle),
      (time) => Effect.forEach(Object.values(running.probes), (probe) => probe.awaitPast(time))
    )
    const row = (v: number) => ({ k: v % 3, v })
    yield* Collection.insert(inputs.idle, [row(0), row(1)])
    yield* Collection.insert(inputs.busy, [row(0), row(0), row(1), row(1)])
    const sizes: Array<number> = []
    for (let v = 0; v < 120; v++) {
      yield* Collection.insert(inputs.busy, [row(v + 2), row(v + 2)])
      yield* Collection.remove(inputs.busy, [row(v)])
      yield* step
      yield* Collection.remove(inputs.busy, [row(v)])
      yield* step
      if (v % 30 === 29) sizes.push(yield* stateSize)
    }
    expect(Math.min(...sizes)).toBeGreaterThan(10)
    expect(Math.max(...sizes)).toBeLessThan(60)
    yield* Collection.remove(inputs.idle, [row(0), row(1)])
    yield* Collection.remove(inputs.busy, [120, 120, 121, 121].map(row))
    yield* step
    yield* Effect.sleep(1000)
    expect(yield* stateSize).toBe(0)
  }).pipe(Effect.scoped, withOwnMetrics, Testing.simulate({ seed: 1, workers: 2 }), Effect.runPromise))

describe("an arrangement shared between dataflows", () => {
  const table = Arrangement.shared({ name: "table", schema: Row, key: "k" })
  const rows = Collection.input({ schema: Row })
  const publisher = Dataflow.make({ inputs: { rows }, probes: { table: Arrangement.publish(rows, table) } })

  const queries = Collection.input({ schema: Row })
  const attached = Arrangement.attach(table)
  const scope = [variable(queries), { rows: Arrangement.toCollection(attached), byK: attached }]
  const programs = [joined("join", named(0), 1), joined("fullJoin", named(0), 1), apply("reduce", named(1))]
  const outputs = {
    inner: programs[0].build(scope),
    full: programs[1].build(scope),
    reduced: Collection.reduce(attached, { reduce: (_, records) => unaries.reduce.model(records) }),
    looped: Collection.iterate(
      queries,
      (current, enter) =>
        Collection.join(current, enter(attached), {
          on: { left: "v" },
          select: (a, b) => ({ k: a.k, v: b.v }),
          schema: Row
        }),
      { rounds: 2 }
    )
  }
  const twice = joined("join", programs[0], 1)
  const reader = Dataflow.make({ inputs: { queries }, outputs })

  it("is exact at every time that an importer shows, whenever it attaches", async () => {
    for (let seed = 0; seed < 12; seed++) {
      const rng = random(seed)
      const some = () => rng.list(5, () => [{ k: rng.below(4), v: rng.below(4) }, rng.pick([1, 1, -1])] as const)
      await Effect.gen(function*() {
        const source = yield* Dataflow.start(publisher)
        const written = Array.from({ length: 8 }, some)
        const write = (time: number) =>
          Effect.andThen(source.inputs.rows.sendAll(written[time]), source.inputs.rows.advanceTo(time + 1))
        const joinsAt = rng.below(6)
        for (let time = 0; time < joinsAt; time++) yield* write(time)
        yield* Effect.replicateEffect(Effect.yieldNow, rng.below(40))

        const running = yield* Dataflow.start(reader)
        const asked = some()
        yield* running.inputs.queries.sendAll(asked)
        yield* running.inputs.queries.advanceTo(100)
        const views = yield* Effect.forEach(
          Object.values(running.outputs),
          (output) => View.make(output as Dataflow.OutputHandle<Collection.Update<Row>, number, unknown>)
        )
        for (let time = Math.max(0, joinsAt - 1); time < written.length; time++) {
          if (time >= joinsAt) yield* write(time)
          const contents = [bag(asked), bag(written.slice(0, time + 1).flat())]
          expect(
            yield* Effect.forEach(views, (view) => Effect.andThen(view.awaitPast(time), view.entries)),
            `seed ${seed} at ${time}`
          )
            .toEqual([...programs, twice].map((program) => program.model(contents)))
        }
      }).pipe(Effect.scoped, Testing.simulate({ seed }), Effect.runPromise)
    }
  })

  it("is not copied, and compacts again once an importer that held it back has gone", () =>
    Effect.gen(function*() {
      const source = yield* Dataflow.start(publisher)
      const many = Array.from({ length: 100 }, (_, v) => ({ k: v % 10, v }))
      const commit = Effect.flatMap(Collection.commit(source.inputs.rows), source.probes.table.awaitPast)
      yield* Effect.andThen(Collection.insert(source.inputs.rows, many), commit)
      yield* Effect.scoped(Effect.gen(function*() {
        yield* Dataflow.start(Dataflow.make({ inputs: { queries }, outputs: { inner: outputs.inner } }))
        expect(yield* stateSize).toBe(100)
        yield* Effect.andThen(Collection.remove(source.inputs.rows, many), commit)
        expect(yield* stateSize).toBe(200)
      }))
      yield* Effect.sleep(1000)
      expect(yield* stateSize).toBe(0)
    }).pipe(Effect.scoped, withOwnMetrics, Testing.simulate({ seed: 2, workers: 2 }), Effect.runPromise))

  it("needs exactly one publisher, and fails its importers if that is dropped", () =>
    Effect.gen(function*() {
      expect(String(yield* Effect.flip(Dataflow.start(reader)))).toMatch(/table: no running dataflow publishes it/)
      const own = yield* Scope.make()
      yield* Scope.provide(Dataflow.start(publisher), own)
      expect((yield* Effect.flip(Dataflow.start(publisher))).message).toMatch(/^table: another dataflow already/)
      const running = yield* Dataflow.start(reader)
      yield* Scope.close(own, Exit.void)
      expect(String(yield* Effect.flip(running.await))).toMatch(/was dropped before its end/)
    }).pipe(Effect.scoped, Effect.provide(Worker.layerFibers(2)), Effect.runPromise))

  it("lets its importers end when it does", () =>
    everywhere(() =>
      Effect.gen(function*() {
        const source = yield* Dataflow.start(publisher)
        const running = yield* Dataflow.start(Dataflow.make({ outputs: { rows: scope[1].rows } }))
        yield* Collection.insert(source.inputs.rows, [{ k: 1, v: 1 }])
        yield* source.inputs.rows.close
        yield* running.await
        expect(yield* running.outputs.rows.takeEpochs).toEqual([{ time: 0, records: [[{ k: 1, v: 1 }, 1]] }])
      })
    ))
})
