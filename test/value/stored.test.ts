import { Effect, Option, Result, Schema } from "effect"
import { DataflowError, Value, Wire } from "effect-dataflow"
import { codecOf } from "effect-dataflow/internal/value/codec"
import { storedReaderOf, storedShapeOf } from "effect-dataflow/internal/value/stored"
import { readFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { random } from "../support/random.ts"
import { exactly, generateSchema } from "../support/schemas.ts"
import { Cat, Dog, leaf, nest, samples, Tree } from "./samples.ts"

const { Array: List, Int, NullOr, Number: Float, optionalKey, String: Text, Struct, Union } = Schema

type Name = keyof typeof samples
const names = Object.keys(samples) as Array<Name>

const fixture = (version: number): Record<Name, { shape: string; bytes: string; hash: number }> =>
  JSON.parse(readFileSync(new URL(`../fixtures/kinds-v${version}.json`, import.meta.url), "utf8"))

const hexOf = (schema: Schema.Top, value: unknown) => {
  const writer = new Wire.Writer()
  codecOf(schema).write(writer, value)
  return Buffer.from(writer.written()).toString("hex")
}

const open = (version: 1 | 2, { bytes, shape }: { bytes: string; shape: string }, schema: Schema.Top) => {
  const opened = storedReaderOf({ version, shape }, schema)
  if ("difference" in opened) return opened.difference
  const reader = new Wire.Reader(Buffer.from(bytes, "hex"))
  const value = opened.read(reader)
  expect(reader.remaining).toBe(0)
  if (opened.exact) expect(hexOf(schema, value)).toBe(bytes)
  return value
}

const byDefault = <S extends Schema.Top & Schema.WithoutConstructorDefault>(schema: S, value: S["~type.make.in"]) =>
  schema.pipe(Schema.withConstructorDefault(Effect.succeed(value)))

class NewCat extends Schema.Class<NewCat>("Cat")({
  lives: Float,
  chip: optionalKey(Text),
  owner: Schema.Option(Text),
  toys: byDefault(List(Text), []),
  age: Schema.NumberFromString.pipe(Schema.withDecodingDefault(Effect.succeed("3")))
}) {}
const tom = new NewCat({ lives: 9, owner: Option.none(), age: 3 })
const NewTree: Schema.Top = Struct({
  kids: List(Schema.suspend(() => NewTree)),
  size: Float,
  mark: byDefault(Text, "m")
})
const NewSum: Schema.Top = Union([
  Schema.TaggedStruct("Zero", {}),
  Schema.TaggedStruct("Add", {
    right: NullOr(Schema.suspend(() => NewSum)),
    left: Schema.suspend(() => NewSum),
    carry: Schema.Option(Int)
  }),
  Schema.TaggedStruct("Leaf", { amount: Schema.BigDecimal })
])
const generic = (item: Schema.Top): Schema.Top =>
  Struct({ next: NullOr(Schema.suspend(() => generic(item))), item, more: Schema.Option(item) })

describe.each([1, 2] as const)("values stored by version %i", (version) => {
  const stored = fixture(version)

  it.each(names)("are read whole: %s", (name) => {
    const [schema, value] = samples[name]
    expect(exactly(open(version, stored[name], schema))).toBe(exactly(value))
  })

  it.each(names)("are read from their description alone: %s", (name) => {
    const [schema, value] = samples[name]
    const read = open(version, stored[name], Union([Schema.Literal("new"), schema]))
    expect(exactly(read)).toBe(exactly(value))
  })

  it.each<[Name, Schema.Top, unknown]>([
    ["flat", Struct({ kind: Union([Text, Float]), id: Float, extra: optionalKey(Int), note: byDefault(Text, "n") }), {
      kind: 2,
      id: 1,
      note: "n"
    }],
    ["cat", Struct({ pet: NewCat }), { pet: tom }],
    ["cat", Struct({ pet: NullOr(Struct({ name: Text })) }), { pet: { name: "Tom" } }],
    ["cat", Struct({ pet: Union([Dog, NewCat]) }), { pet: tom }],
    ["record", Schema.Record(Text, Schema.Option(NewCat)), { a: Option.some(tom), b: Option.none() }],
    ["variadic", List(Union([Text, Float, NewCat])), [tom, 1, 2, "end"]],
    ["collections", Struct({ map: Schema.ReadonlyMap(Text, NewCat) }), { map: new Map([["t", tom]]) }],
    ["opaque", Struct({ result: Schema.Result(NewCat, Text) }), { result: Result.succeed(tom) }],
    ["tagged", List(Schema.TaggedUnion({ Hold: {}, Sell: {}, Buy: { sku: Text, n: byDefault(Int, 1) } })), [
      { _tag: "Buy", sku: "s", n: 1 },
      { _tag: "Sell" }
    ]],
    [
      "tree",
      NewTree,
      nest<unknown>(6, { size: 0, kids: [], mark: "m" }, (kid) => ({ size: 1, kids: [kid], mark: "m" }))
    ],
    [
      "sum",
      Schema.Option(NewSum),
      Option.some(nest<unknown>(6, leaf(1n), (left) => ({ _tag: "Add", left, right: leaf(2n), carry: Option.none() })))
    ],
    ["generic", generic(Float), nest<unknown>(20, null, (next) => ({ item: 1, next, more: Option.none() }))],
    ["untagged", Value.Data, samples.untagged[1]]
  ])("are upgraded where that is safe: %s (%#)", (name, schema, value) => {
    expect(open(version, stored[name], schema)).toStrictEqual(value)
  })

  it.each<[Name, Schema.Top, RegExp]>([
    ["flat", Struct({ id: Text }), /^id: it was integer, and is now string$/],
    [
      "flat",
      Struct({ id: Int, extra: NullOr(Int) }),
      /^extra: the field is new; make it optional, or give it a default/
    ],
    ["flat", Struct({ note: Text }), /^note: the field was optional/],
    ["flat", Struct({ kind: Schema.Literals(["a", 3]) }), /^kind: it could be 2, and is now "a" \| 3/],
    ["cat", Struct({ pet: Cat.extend<object>("Cat")({ age: Int }) }), /^pet\.age: the field is new/],
    ["pets", List(NullOr(Cat)), /^\[0\]: it could be Dog/],
    ["tagged", List(Schema.TaggedUnion({ Buy: { sku: Text }, Hold: {} })), /Sell/],
    ["times", Schema.Tuple([Schema.Date, Schema.DateTimeUtc, Schema.DateTimeZoned]), /^\[1\]: it could be null/],
    ["decimals", List(Float), /^\[0\]: it was BigDecimal, and is now number/],
    ["variadic", Schema.Tuple([Cat, Int, Int, Text]), /^it was \[Cat/],
    ["opaque", Struct({ url: Text }), /^url: it was Opaque<URL/],
    ["opaque", Struct({ any: Int }), /^any: it was unknown, and is now integer/],
    ["tree", Struct({ size: Int, kids: List(Struct({ size: Text, kids: List(Tree) })) }), /^kids\[0\]\.size: it was/],
    ["cat", Value.Data, /is now unknown/]
  ])("are refused, by path, where it is not: %s (%#)", (name, schema, difference) => {
    expect(open(version, stored[name], schema)).toMatch(difference)
  })

  it("say whether a field is dropped", () => {
    const drops = (schema: Schema.Top) => storedReaderOf({ version, shape: stored.cat.shape }, schema)
    expect(drops(Struct({ pet: NewCat }))).toMatchObject({ drops: true, same: false, exact: false })
    expect(drops(Struct({ pet: NullOr(Cat) }))).toMatchObject({ drops: false, same: false, exact: false })
  })
})

it("never takes a fraction that version 1 stored in a record for an integer", () => {
  const narrower = Schema.StructWithRest(Struct({ n: Int, m: optionalKey(Int) }), [Schema.Record(Text, Int)])
  expect(() => open(1, fixture(1).open, narrower)).toThrow(DataflowError.DecodeError)
  expect(open(2, fixture(2).open, narrower)).toMatch(/it was number, and is now integer/)
})

it("keeps the bytes and text of version 2, and the hashes of version 1", () => {
  const now = names.map((name) => {
    const [schema, value] = samples[name] as [Schema.Codec<unknown>, unknown]
    return [name, {
      shape: storedShapeOf(schema),
      bytes: hexOf(schema, value),
      hash: Value.hash(schema)(value)
    }] as const
  })
  expect(Object.fromEntries(now)).toEqual(fixture(2))
  // Spans and zoned times that are equal did not hash alike.
  expect(now.filter(([name, { hash }]) => hash !== fixture(1)[name].hash).map(([name]) => name))
    .toEqual(["times", "durations"])
})

it("reads the values of generated Schemas from their stored text alone", () => {
  for (let seed = 0; seed < Number(process.env.SEEDS ?? 150); seed++) {
    const { schema, value } = generateSchema(random(seed), { depth: seed % 4 })
    const [before, after] = [
      Struct({ gone: schema, kept: schema }),
      Struct({ added: Schema.Option(Int), kept: schema })
    ]
    const record = { gone: value(), kept: value() }
    expect(exactly(open(2, { shape: storedShapeOf(before), bytes: hexOf(before, record) }, after)), `seed ${seed}`)
      .toBe(exactly({ added: Option.none(), kept: record.kept }))
  }
})
