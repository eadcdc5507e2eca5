import { DateTime, Duration, HashMap, Option, Schema } from "effect"
import { DataflowError, Key, Value, Wire } from "effect-dataflow"
import { codecOf } from "effect-dataflow/internal/value/codec"
import { assertSerializable, describeShape, shapeOf } from "effect-dataflow/internal/value/shape"
import { decodeTextAt, encodeText } from "effect-dataflow/internal/value/text"
import { readFileSync } from "node:fs"
import { isDeepStrictEqual } from "node:util"
import { describe, expect, it } from "vitest"
import { random } from "../support/random.ts"
import { spelling, strings, typed } from "./arbitrary.ts"
import { pinned } from "./pinned.ts"

const encode = (schema: Schema.Schema<unknown> | undefined, value: unknown) => {
  const writer = new Wire.Writer()
  codecOf(schema).write(writer, value)
  return writer.written()
}
const decode = (schema: Schema.Schema<unknown> | undefined, bytes: Uint8Array) =>
  codecOf(schema).read(new Wire.Reader(bytes))

describe("generated Schemas", () => {
  const cases = Array.from({ length: 200 }, (_, seed) => {
    const { schema, value } = typed(random(seed), seed % 4)
    return { seed, schema, values: Array.from({ length: 8 }, value) }
  })

  it("hash, compare and order values as plain data does", () => {
    for (const { schema, seed, values } of cases) {
      const [hash, equals, order] = [Value.hash(schema), Value.equivalence(schema), Value.order(schema)]
      const sorted = values.map((value) => ({ value })).sort((a, b) => order(a.value, b.value))
      const lawful = sorted.every(({ value: a }, i) =>
        hash(a) === Value.hash()(a) && sorted.every(({ value: b }, j) => {
          const same = spelling(a) === spelling(b)
          return equals(a, b) === same && Value.equivalence()(a, b) === same && (!same || hash(a) === hash(b))
            && order(a, b) === (same ? 0 : Math.sign(i - j)) && Value.order()(a, b) === order(a, b)
        })
      )
      expect(lawful, `seed ${seed}`).toBe(true)
    }
  })

  it("decode what they encode, and give a DecodeError for damaged bytes", () => {
    const { below } = random(0)
    for (const { schema, seed, values } of cases) {
      for (const [i, value] of values.entries()) {
        const using = i % 2 === 0 ? schema : undefined
        const bytes = encode(using, value)
        expect(isDeepStrictEqual(decode(using, bytes), value), `seed ${seed}`).toBe(true)
        if (bytes.length === 0) continue
        expect(() => decode(using, bytes.subarray(0, below(bytes.length)))).toThrow(DataflowError.DecodeError)
        bytes[below(bytes.length)] = below(256)
        try {
          decode(using, bytes)
        } catch (error) {
          expect(error, `seed ${seed}`).toBeInstanceOf(DataflowError.DecodeError)
        }
      }
    }
  })
})

describe("declared types", () => {
  class Cat extends Schema.Class<Cat>("Cat")({ weight: Schema.Number }) {}
  class Dog extends Schema.Class<Dog>("Dog")({ weight: Schema.Number }) {}
  class Lion extends Cat.extend<Lion>("Lion")({ pride: Schema.String }) {}
  interface Chain {
    readonly next: Option.Option<Chain>
  }
  const Chain: Schema.Codec<Chain> = Schema.Struct({ next: Schema.Option(Schema.suspend(() => Chain)) })
  const chain = (length: number): Chain => ({ next: length === 0 ? Option.none() : Option.some(chain(length - 1)) })

  it.each<[Schema.Schema<unknown>, Array<unknown>]>([
    [Schema.Union([Cat, Dog, Lion, Schema.Null]), [
      new Cat({ weight: -0 }),
      new Dog({ weight: -0 }),
      new Lion({ weight: -0, pride: "\ud800" }),
      null
    ]],
    [Schema.Option(Schema.NumberFromString), [Option.none(), Option.some(NaN), Option.some(-0)]],
    [Schema.DateTimeUtc, [DateTime.makeUnsafe(0), DateTime.makeUnsafe(1)]],
    [Schema.Duration, [Duration.millis(1), Duration.infinity]],
    [Schema.ReadonlyMap(Cat, Schema.BigInt), [new Map([[new Cat({ weight: 1 }), 1n]]), new Map()]],
    [Schema.Union([Schema.Struct({ a: Schema.Int }), Schema.Struct({ a: Schema.Int, b: Schema.Int })]), [
      { a: 1 },
      { a: 1, b: 2 }
    ]],
    [Chain, [chain(0), chain(20)]]
  ])("survive and stay distinct (%#)", (schema, values) => {
    const copies = values.map((value) => decode(schema, encode(schema, value)))
    expect(copies).toStrictEqual(values)
    expect(copies.map(Value.hash(schema))).toEqual(values.map(Value.hash(schema)))
    const index = Key.index(schema)
    expect([...values, ...copies].map((value) => index.intern(value))).toEqual([...values.keys(), ...values.keys()])
  })

  it("hash the same inside a union, and whatever a hash map's order", () => {
    const cat = new Cat({ weight: 1 })
    expect(Value.hash(Schema.NullOr(Cat))(cat)).toBe(Value.hash(Cat)(cat))
    const hash = Value.hash(Schema.HashMap(Schema.String, Schema.Int))
    expect(hash(HashMap.make(["Aa", 1], ["BB", 2]))).toBe(hash(HashMap.make(["BB", 2], ["Aa", 1])))
  })

  it("are refused, with their place, if nothing says how to serialize them", () => {
    const Row = Schema.Struct({ inner: Schema.Struct({ map: Schema.instanceOf(WeakMap) }) })
    expect(() => assertSerializable(shapeOf(Row))).toThrow(/^inner\.map: .*toCodec/)
    expect(() => Value.hash()({ pets: [1, new Cat({ weight: 1 })] })).toThrow(/^pets\[1\]: an instance of Cat.*Schema/)
    expect(() => encode(undefined, { f: () => 1 })).toThrow(/^f: a function/)
    expect(() => Value.hash(Schema.Struct({ n: Schema.Int }))({ n: 0.5 })).toThrow(/^n: expected integer, got 0.5/)
    expect([[1], new WeakMap()].map(Schema.is(Value.Data))).toEqual([true, false])
  })

  it("are refused past the nesting limit", () => {
    const cycle: Array<unknown> = []
    cycle.push(cycle)
    for (const use of [Value.hash(), (value: unknown) => encode(undefined, value)]) {
      expect(() => use(cycle)).toThrow(/256 levels/)
    }
    expect(() => encode(Chain, chain(1000))).toThrow(/256 levels/)
    const nested = new Uint8Array(5000).map((_, i) => [10, 1, 0, 0, 0][i % 5])
    expect(() => decode(undefined, nested)).toThrow(/256 levels/)
  })
})

it("reduces unions to members that can be told apart", () => {
  const described = (...members: Array<Schema.Top>) => describeShape(shapeOf(Schema.Union(members)))
  expect(described(Schema.Literal("a"), Schema.NullOr(Schema.String), Schema.Int, Schema.Number))
    .toBe("string | null | number")
  expect(described(Schema.Array(Schema.Int), Schema.Array(Schema.String))).toBe("Array<integer> | Array<string>")
})

it("encodes any string as UTF-8 would, and reads it back from shared memory", () => {
  const { list, pick } = random(2)
  for (let run = 0; run < 500; run++) {
    const text = list(run % 12, () => pick([...strings, "\udc00", "€"])).join("")
    const buffer = new Uint8Array(
      run % 2 ? new SharedArrayBuffer(3 * text.length + 1) : new ArrayBuffer(3 * text.length + 1)
    )
    const bytes = buffer.subarray(1, 1 + encodeText(text, buffer, 1))
    expect(decodeTextAt(bytes, 0, bytes.length)).toBe(text)
    if (!/\p{Surrogate}/u.test(text)) expect(Buffer.from(text).equals(bytes)).toBe(true)
  }
  const bad = [[0x80], [0xc0, 0x80], [0xe2, 0x82], [0xf4, 0x90, 0x80, 0x80], [0xed, 0xa0, 0x80, 0xed, 0xb0, 0x80]]
  for (const bytes of bad) expect(decodeTextAt(new Uint8Array(bytes), 0, bytes.length)).toBeUndefined()
})

it("spreads regular keys evenly over workers", () => {
  for (const key of [
    (i: number) => i * 1024,
    (i: number) => i / 8,
    (i: number) => `w${i}`,
    (i: number) => [i % 90, i / 90 | 0]
  ]) {
    const counts = [0, 0, 0]
    for (let i = 0; i < 9000; i++) counts[Key.owner(Value.hash()(key(i)), 3)]++
    expect(Math.min(...counts)).toBeGreaterThan(2800)
  }
})

it("keeps the stored hashes and encodings", () => {
  const stored = JSON.parse(readFileSync(new URL("../fixtures/values-v1.json", import.meta.url), "utf8"))
  expect(pinned(stored)).toEqual(stored)
})
