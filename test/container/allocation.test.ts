import { Effect, Layer, Schema } from "effect"
import { Allocation, Columnar, Container, Stream, Worker } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import { compileKernel } from "effect-dataflow/internal/container/kernel"
import { acquireOptions, Provider } from "effect-dataflow/internal/container/provider"
import { longVectors, vectors as vectorsOf } from "effect-dataflow/internal/container/vectors"
import { expect, it } from "vitest"
import { build, finish } from "./generate.ts"

const Row = Schema.Struct({ id: Schema.Int, tag: Schema.String })
const rows = (length: number) => Array.from({ length }, (_, id) => ({ id, tag: `t${id % 7}` }))

const pipeline = (length: number) =>
  Stream.fromIterable(rows(length), { schema: Row }).pipe(
    Stream.map((row) => ({ id: row.id + 1, tag: row.tag }), { schema: Row }),
    Stream.exchange("id"),
    Stream.filter((row) => row.id % 4 !== 0),
    Stream.inspectBatch(() => {})
  )

const columns = Layer.mergeAll(Container.layerColumnar, Container.layerBatchSize(64))

const countersAfter = (length: number, allocation: Layer.Layer<Allocation.Allocation>, workers = 1) =>
  Stream.runDrain(pipeline(length)).pipe(
    Effect.andThen(Allocation.counters),
    Effect.provide([columns, allocation, Worker.layerFibers(workers)]),
    Effect.runPromise
  )

it("allocates no new buffers in a steady state", () =>
  Effect.gen(function*() {
    const read = Effect.provideContext(Allocation.counters, yield* Effect.context<Allocation.Allocation>())
    const samples: Array<Allocation.Counters> = []
    yield* Stream.runDrain(Stream.inspectBatch(pipeline(100_000), () => samples.push(Effect.runSync(read))))
    // Where turns end depends on the clock, so a queue may yet reach a new depth; but what that takes is bounded.
    const last = samples.at(-1)!
    expect(last.allocated).toBeLessThan(64)
    expect(last.reused).toBeGreaterThan(5000)
    expect(yield* Allocation.counters).toMatchObject({ liveBatches: 0, liveBytes: 0 })
  }).pipe(Effect.provide([columns, Allocation.layerPooled]), Effect.runPromise))

it("reuses nothing when unpooled, and leaks nothing between workers", async () => {
  expect(await countersAfter(2000, Allocation.layerUnpooled, 3)).toMatchObject({
    reused: 0,
    liveBatches: 0,
    liveBytes: 0
  })
})

it("fails a run that needs more than its budget", async () => {
  await expect(countersAfter(2000, Allocation.layerBudget(600))).rejects.toThrow("pass the budget of 600")
  expect((await countersAfter(2000, Allocation.layerBudget(1 << 20))).peakBytes).toBeLessThan(1 << 20)
})

it("selects from a long batch of columns within a budget that has room for one batch", () =>
  Effect.gen(function*() {
    const options = yield* acquireOptions
    const selectors = [{ select: "id", numeric: true }]
    const to = vectorsOf(selectors, longVectors)(undefined, options)
    const kernel = compileKernel(Container.columnar(Row, options), [{ _tag: "Select", selectors }], to)
    const [input, builder, ids] = [Columnar.fromRecords(Row, rows(8192)), to.builder!(), [] as Array<unknown>]
    for (let isDone = false; !isDone;) {
      isDone = kernel.run(input, builder)
      for (const batch of finish(builder)) {
        ids.push(...Array.from(batch.columns[0]))
        to.release!(batch)
      }
    }
    expect(ids).toEqual(rows(8192).map(({ id }) => id))
  }).pipe(Effect.scoped, Effect.provide(Allocation.layerBudget(24 << 10)), Effect.runPromise))

it.each([Container.layerArray, Container.layerColumnar, Arrow.layer])(
  "catches an operator that keeps a batch without retaining it (%#)",
  async (layer) => {
    const kept: Array<unknown> = []
    const program = Effect.gen(function*() {
      yield* pipeline(10).pipe(Stream.inspectBatch((message) => kept.push(message.container)), Stream.runDrain)
      return (yield* Provider).make(Row, Container.makeOptions())
    })
    await Effect.runPromise(Effect.provide(program, [layer, Allocation.layerChecking]))
    const [batch] = kept as Array<Array<typeof Row.Type> | Arrow.RecordBatch<unknown>>
    const use = () => Array.isArray(batch) ? batch[0].id : "table" in batch ? batch.table : Columnar.toRecords(batch)
    expect(use).toThrow("used after its release")
  }
)

it("poisons buffers and vectors, refuses a second release, and counts leaks", () =>
  Effect.gen(function*() {
    const options = yield* acquireOptions
    const container = Container.columnar(Row, options)
    const [batch] = build(container, rows(2))
    const ids = Columnar.numbers(batch, "id")
    expect((yield* Allocation.counters).liveBatches).toBe(1)
    container.release(batch)
    expect([...ids]).toEqual([NaN, NaN])
    expect(() => container.release(batch)).toThrow("used after its release")

    const selected = vectorsOf([{ select: "id", numeric: true }])(undefined, options)
    const [vectors] = build({ builder: selected.builder! }, [[1]])
    selected.release!(vectors)
    expect(() => vectors.columns).toThrow("used after its release")

    const own = Columnar.fromRecords(Row, rows(2))
    container.release(own)
    expect(container.read(own)).toEqual(rows(2))
  }).pipe(Effect.scoped, Effect.provide(Allocation.layerChecking), Effect.runPromise))

it("refuses a batch size that is not a positive integer", () => {
  for (const size of [0, 1.5, NaN, 2 ** 21]) {
    expect(() => Effect.runSync(Effect.provide(Effect.void, Container.layerBatchSize(size)))).toThrow("batch size")
  }
})

it.each([["pooled", Allocation.layerPooled], ["checking", Allocation.layerChecking]] as const)(
  "keeps the values of a batch that is made of a lent batch's columns (%s)",
  async (_, allocation) => {
    const made: Array<Columnar.Columns<typeof Row.Type>> = []
    const stream = Stream.fromIterable(rows(500), { schema: Row }).pipe(
      Stream.pin(Container.columnar<typeof Row.Type>),
      Stream.inspectBatch(({ container }) => {
        made.push(Columnar.make(Row, { id: Columnar.numbers(container, "id"), tag: Columnar.coded(container, "tag") }))
      })
    )
    await Effect.runPromise(Effect.provide(Stream.runDrain(stream), [columns, allocation]))
    expect(made.flatMap(Columnar.toRecords)).toEqual(rows(500))
  }
)
