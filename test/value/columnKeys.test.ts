import { Schema } from "effect"
import { Key } from "effect-dataflow"
import { expect, it } from "vitest"
import { random } from "../support/random.ts"

it("finds and interns columns of numbers as a Map does, through removals and clearing", () => {
  for (let seed = 0; seed < 60; seed++) {
    const rng = random(seed)
    const [index, model] = [Key.index(Schema.Number), new Map<number, number>()]
    const odd = [0, -0, -(2 ** 31), 2 ** 31 - 1, ...seed % 2 === 0 ? [] : [0.5, 2 ** 32, NaN]]
    const key = () => rng.below(30) === 0 ? rng.pick(odd) : (rng.below(40) - 10) * rng.pick([1, 1, 64, 4096])
    for (let step = 0; step < 40; step++) {
      const keys = rng.below(4) === 0 ? rng.list(150, key) : Float64Array.from(rng.list(30, key))
      const ids = new Int32Array(keys.length)
      index.findAll(keys, keys.length, ids)
      expect([...ids]).toEqual([...keys].map((key) => model.get(key) ?? -1))
      index.internAll(keys, keys.length, ids)
      keys.forEach((key, i) => model.has(key) || model.set(key, ids[i]))
      expect([...ids]).toEqual([...keys].map((key) => model.get(key)))
      expect(new Set(model.values()).size).toBe(model.size)
      for (const gone of rng.list(15, key)) expect(index.remove(gone) >= 0).toBe(model.delete(gone))
      if (rng.below(10) === 0) { for (const table of [index, model]) table.clear() }
    }
  }
})
