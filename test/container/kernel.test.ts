import { Effect, Layer, Schema } from "effect"
import { Aggregate, Allocation, Columnar, Container, Stream } from "effect-dataflow"
import { compileKernel } from "effect-dataflow/internal/container/kernel"
import { vectors } from "effect-dataflow/internal/container/vectors"
import { expect, it } from "vitest"
import { build, finish, kinds } from "./generate.ts"
import { kernelAgrees, routersAgree } from "./properties.ts"

const seeds = Number(process.env.SEEDS ?? 200)
const options = Container.makeOptions()

it("agrees with a naive chain, between any two containers", () => {
  for (let seed = 0; seed < seeds; seed++) kernelAgrees(seed)
})

it("routes by the hash of the key on every container", () => {
  for (let seed = 0; seed < seeds / 2; seed++) routersAgree(seed)
})

it.each(kinds)("yields inside an endless flatMap, even one that is filtered away, and closes it (%#)", (kind) => {
  for (const keep of [true, false]) {
    const ints = kind(Schema.Int, options)
    let [pulled, closed] = [0, 0]
    function* endless() {
      try {
        for (;;) yield pulled++
      } finally {
        closed++
      }
    }
    const step = { _tag: "FlatMap", f: endless } as const
    const kernel = compileKernel(ints, [step, step, { _tag: "Filter", f: () => keep }], ints)
    const [[input], builder] = [build(ints, [1]), ints.builder()]
    for (let call = 1; call <= 3; call++) {
      expect(kernel.run(input, builder)).toBe(false)
      expect(pulled).toBeLessThanOrEqual(call * 2 * options.batchSize)
    }
    expect(builder.take() !== undefined).toBe(keep)
    kernel.close()
    expect(closed).toBe(2)
  }
})

it("names the path of a misfit, and keeps the builder whole", () => {
  const Row = Schema.Struct({
    user: Schema.Struct({ tags: Schema.Array(Schema.NullOr(Schema.String)) }),
    note: Schema.UndefinedOr(Schema.Literals(["a", "b"])),
    n: Schema.Int
  })
  const good = { user: { tags: ["x", null] }, note: undefined, n: 1 }
  const misfits: ReadonlyArray<readonly [unknown, string]> = [
    [{ ...good, user: { tags: ["a", "b", 3] } }, "user.tags[2]"],
    [{ ...good, n: 1.5 }, "n"],
    [{ ...good, n: "1" }, "n"],
    [{ ...good, n: 2 ** 53 }, "n"],
    [{ ...good, note: "c" }, "note"],
    [{ user: good.user, n: 1 }, "note"],
    [null, ""]
  ]
  const [arrays, columns] = [Container.array(undefined, options), Container.columnar(Row, options)]
  const [builder, kernel] = [columns.builder(), compileKernel(arrays, [], columns)]
  for (const [record, path] of misfits) {
    const error = expect.objectContaining({ _tag: "ValueError", path })
    expect(() => builder.push(record as never)).toThrow(error)
    expect(() => kernel.run([good, record], builder)).toThrow(error)
  }
  builder.push(good)
  expect(finish(builder).flatMap(Columnar.toRecords)).toEqual([...misfits.map(() => good), good])
})

it("filters and selects long batches of columns in place, and gives back every buffer", () => {
  const Row = Schema.Struct({ n: Schema.Int, tags: Schema.Array(Schema.String), note: Schema.NullOr(Schema.String) })
  const rows = Array.from({ length: 3000 }, (_, n) => ({ n, tags: [`t${n % 7}`], note: n % 5 === 0 ? null : `${n}` }))
  const keep = ({ n }: typeof Row.Type) => n % 1000 < 400 ? n % 3 > 0 : n % 50 === 0
  const kept = Stream.fromIterable(rows, { schema: Row }).pipe(
    Stream.pin(Container.columnar),
    Stream.exchange(() => 0),
    Stream.filter(keep),
    Stream.filter(({ n }) => n !== 7)
  )
  const total = Stream.aggregate(kept, { aggregate: { sum: Aggregate.sum("n") } })
  const expected = rows.filter((row) => keep(row) && row.n !== 7)
  const check = Effect.gen(function*() {
    expect(yield* Stream.runCollect(kept)).toEqual(expected)
    const both = yield* Stream.runCollect(
      Stream.concat(total, Stream.filter(Stream.map(kept, () => ({ sum: 0 })), () => false))
    )
    expect(both).toEqual([{ sum: expected.reduce((sum, { n }) => sum + n, 0) }])
    expect(yield* Allocation.counters).toMatchObject({ liveBatches: 0 })
  })
  const layer = Layer.merge(Container.layerColumnar, Allocation.layer({ checking: true }))
  return Effect.runPromise(
    Effect.forEach([100, 2048], (size) => Effect.provide(check, [layer, Container.layerBatchSize(size)]))
  )
})

it("refuses a non-number in a numeric vector", () => {
  const selectors = [{ select: "price", numeric: true }]
  const to = vectors(selectors)(undefined, options)
  const kernel = compileKernel(Container.array(undefined, options), [{ _tag: "Select", selectors }], to)
  expect(() => kernel.run([{ price: "1" }], to.builder!())).toThrow("price: expected a number")
})

it("reads batches whose Schema orders the same fields differently", () => {
  const AB = Schema.Struct({ a: Schema.Int, b: Schema.String })
  const BA = Schema.Struct({ b: Schema.String, a: Schema.Int })
  const convert = Container.convert(Container.columnar(AB, options), Container.array(AB, options))
  const row = { a: 1, b: "x" }
  expect([AB, BA].flatMap((schema) => convert(Columnar.fromRecords(schema, [row])))).toEqual([[row], [row]])
})

it("builds from whole columns, sharing what it can", () => {
  const Row = Schema.Struct({
    n: Schema.Int,
    tag: Schema.String,
    at: Schema.Date,
    on: Schema.optionalKey(Schema.Boolean)
  })
  const n = Float64Array.of(1, 2)
  const fields = { n, tag: { codes: Uint32Array.of(1, 1), dictionary: ["x", "y"] }, at: n, on: [true, undefined] }
  const batch = Columnar.make(Row, fields)
  expect(Columnar.toRecords(batch)).toStrictEqual([
    { n: 1, tag: "y", at: new Date(1), on: true },
    { n: 2, tag: "y", at: new Date(2) }
  ])
  expect(Columnar.numbers(batch, "n").buffer).toBe(n.buffer)
  expect(Columnar.coded(batch, "tag").dictionary).toBe(fields.tag.dictionary)
  expect(Columnar.values(batch, "on")).toEqual([true, undefined])
  expect(() => Columnar.make(Row, { ...fields, n: Float64Array.of(1, 0.5) })).toThrow("n: expected an integer")
  expect(() => Columnar.make(Row, { ...fields, tag: ["x"] })).toThrow("tag: the column has 1 rows, not 2")
  expect(() => Columnar.make(Row, { ...fields, tag: { ...fields.tag, dictionary: ["x"] } })).toThrow("a code below 1")
})

it("consolidates updates, in a builder that the types keep from exchange", () => {
  const builder = Container.consolidating(Container.array<readonly [string, number]>(undefined, options).builder())
  for (const update of [["a", 1], ["b", 2], ["a", -1], ["b", 3]] as const) builder.push(update)
  // @ts-expect-error it does not preserve length
  const exact: Container.ExactBuilder<readonly [string, number], unknown> = builder
  expect(finish(exact)).toEqual([[["b", 5]]])
})
