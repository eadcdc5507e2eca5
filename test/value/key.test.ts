import { Schema } from "effect"
import { Key, Value } from "effect-dataflow"
import { expect, it } from "vitest"
import { random } from "../support/random.ts"
import { spelling, strings, typed } from "./arbitrary.ts"

it("numbers keys as a map of their spellings does, even under a constant hash", () => {
  for (let seed = 0; seed < 60; seed++) {
    const { below, list, pick } = random(seed)
    const word = () => list(9, () => pick(["a", "\0", "\x7f", "á", "\u0161"])).join("").slice(below(6))
    const { schema, value } = [
      { schema: Schema.Int, value: () => below(200) - 100 },
      { schema: Schema.String, value: word },
      { schema: Value.Data, value: () => pick([below(50), below(50) / 2, pick(strings), word(), -0, NaN, [below(3)]]) },
      typed(random(seed))
    ][seed % 4]
    const index = Key.index<unknown>(schema, seed % 5 === 0 ? { hash: () => 7 } : {})
    const model = new Map<string, number>()
    const actual: Array<unknown> = []
    const expected: Array<unknown> = []
    for (let step = 0; step < 300; step++) {
      const key = value()
      if (below(2) === 0) {
        actual.push(index.find(key), index.remove(key))
        expected.push(model.get(spelling(key)) ?? -1, model.get(spelling(key)) ?? -1)
        model.delete(spelling(key))
      } else if (below(100) === 0) {
        index.clear()
        model.clear()
      } else {
        const keys = list(4, value)
        const ids = new Int32Array(keys.length)
        index.internAll(keys, keys.length, ids)
        keys.forEach((key, i) => {
          if (!model.has(spelling(key))) model.set(spelling(key), ids[i])
          actual.push(ids[i], spelling(index.keyAt(ids[i])))
          expected.push(model.get(spelling(key)), spelling(key))
        })
      }
      actual.push(index.size)
      expected.push(model.size)
    }
    expect(actual, `seed ${seed}`).toEqual(expected)
  }
})

it("tells apart short strings whose hashes collide", () => {
  const { below } = random(3)
  const words = [...new Set(Array.from({ length: 250_000 }, () => below(2 ** 31).toString(16)))]
  expect(new Set(words.map(Value.hash())).size).toBeLessThan(words.length)
  const index = Key.index(Schema.String)
  index.internAll(words, words.length, new Int32Array(words.length))
  expect(index.size).toBe(words.length)
})

it("reuses ids and stores keys in canonical form", () => {
  const index = Key.index()
  expect([-0, "b", { x: -0 }].map((key) => index.intern(key))).toEqual([0, 1, 2])
  expect([index.remove("b"), index.intern("c"), index.limit]).toEqual([1, 1, 3])
  expect([index.keyAt(0), index.keyAt(2)]).toEqual([0, { x: 0 }])
})

it("finds fields in structs, classes and unions of them", () => {
  class Bid extends Schema.Class<Bid>("Bid")({ id: Schema.Int, note: Schema.optionalKey(Schema.String) }) {}
  const Event = Schema.Union([Bid, Schema.Struct({ id: Schema.String, note: Schema.Null })])
  const { get, schema } = Key.resolve(["note", "id"], Event)
  const key = get(new Bid({ id: 1 }))
  expect(key).toStrictEqual({ note: undefined, id: 1 })
  expect(Value.hash(schema)(key)).toBe(Value.hash()({ id: 1, note: undefined }))
  expect(Schema.is(Key.resolve("id", Event).schema)(true)).toBe(false)
  expect(() => Key.resolve("di" as "id", Bid)).toThrow(`no field "di"; the fields are "id", "note"`)
})
