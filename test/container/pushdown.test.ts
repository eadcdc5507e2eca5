/** What reaches fused loops, what a source is told, and which code is made again. */
import { Effect, Layer, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Allocation, Columnar, Container, Job, Source, Stream, Window, Worker } from "effect-dataflow"
import { readingFields } from "effect-dataflow/internal/io/source/fieldsRead"
import { afterEach, expect, it, vi } from "vitest"
import { boxed } from "./shapes.ts"

let constructed = 0
class Sale
  extends Schema.Class<Sale>("Sale")({ at: Schema.Int, shop: Schema.String, n: Schema.Int, note: Schema.String })
{
  readonly serial = constructed++
}
const columns = Columnar.make(Sale, { at: [1, 2], shop: ["a", "a"], n: [3, 4], note: ["", ""], serial: [] })
const totals = <E>(sales: Stream.Stream<Sale, E>) =>
  Window.tumbling(sales, 10, { key: "shop", aggregate: { n: Aggregate.sum("n") } })

/** The fields that a source is told of. */
const told = async (
  describe: (sales: Stream.SourceStream<Sale>) => Stream.Stream<unknown, unknown>,
  layer = Container.layerArray,
  wrap = (source: Source.Source<Sale>) => source
) => {
  let fields: unknown = "never read"
  const source: Source.Source<Sale> = {
    ...Source.fromColumns([], { schema: Sale }),
    read: readingFields((_, { fieldsRead }) => {
      fields = fieldsRead && [...fieldsRead].sort().join()
      return EffectStream.succeed({ columns, position: 1 })
    })
  }
  await Effect.runPromise(
    Effect.provide(Stream.runDrain(describe(Stream.fromSource(wrap(source), { eventTime: "at" }))), layer)
  )
  return fields
}

afterEach(() => void vi.unstubAllGlobals())

it("tells a source the fields that keys, aggregates and selections name, and builds no record", async () => {
  const before = constructed
  expect(await told(totals)).toBe("at,n,shop")
  expect(await told(totals, Container.layerColumnar, (source) => Source.merge([source]))).toBe("at,n,shop")
  const both = (sales: Stream.Stream<Sale, unknown>) =>
    Stream.concat(Stream.drain(totals(sales)), Stream.drain(Stream.select(sales, [{ select: ["note"] }])))
  expect(await told(both)).toBe("at,n,note,shop")
  expect(constructed).toBe(before)
})

it("tells it nothing where a whole record may be read", async () => {
  expect(await told((sales) => totals(Stream.filter(sales, () => true)))).toBeUndefined()
  expect(await told((sales) => Stream.select(sales, [{ select: "serial" }]))).toBeUndefined()
  expect(await told((sales) => Stream.concat(Stream.drain(totals(sales)), Stream.drain(sales.late)))).toBeUndefined()
  expect(await told((sales) => totals(Stream.exchange(sales, "shop")))).toBeUndefined()
  expect(await told(totals, Container.layer("boxed", boxed))).toBeUndefined()
  const wrapped = (source: Source.Source<Sale>): Source.Source<Sale> => ({
    ...source,
    read: (partition, options) => source.read(partition, options)
  })
  expect(await told(totals, Container.layerArray, wrapped)).toBeUndefined()
})

it("makes no columns of objects that only a fused loop reads", async () => {
  const words = Stream.fromIterable([{ word: "a" }], { schema: Schema.Struct({ word: Schema.String }) })
  const program = Effect.andThen(Stream.runDrain(Stream.select(words, [{ select: "word" }])), Allocation.counters)
  const layer = Layer.merge(Container.layerColumnar, Allocation.layerPooled)
  expect(await Effect.runPromise(Effect.provide(program, layer))).toMatchObject({ allocated: 0 })
})

it("compiles no loop again for a job's later runs or its other workers, and calls each run's own closures", async () => {
  let [compiled, runs] = [0, 0]
  const counting = new Proxy(Function, { construct: (target, source) => (compiled++, new target(...source)) })
  vi.stubGlobal("Function", counting)
  const job = Job.make("scaled", {
    args: Schema.Int,
    dataflow: () => {
      const factor = ++runs
      return Stream.fromIterable([1], { schema: Schema.Int }).pipe(
        Stream.map((n) => ({ scaled: n * factor }), { schema: Schema.Struct({ scaled: Schema.Int }) }),
        Stream.exchange("scaled")
      )
    }
  })
  const run = async (version: number) => {
    compiled = 0
    const layer = Layer.merge(Container.layerColumnar, Worker.layerFibers(3))
    const [{ scaled }] = await Effect.runPromise(Effect.provide(Stream.runCollect(job(version)), layer))
    return { scaled, compiled }
  }
  expect((await run(1)).compiled).toBeGreaterThan(1)
  expect(await run(1)).toEqual({ scaled: 2, compiled: 0 })
  // Other arguments may choose other functions, which must not share a call site with these.
  expect(await run(2)).toEqual({ scaled: 3, compiled: 1 })
})
