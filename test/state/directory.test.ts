import { Effect, Schema } from "effect"
import { Operator, Stream } from "effect-dataflow"
import { expect, it } from "vitest"
import { random } from "../support/random.ts"

/** Sections are large enough here for their keys to be kept, dormant, for the next. */
const exercise = (table: Operator.SectionedTable<number, string, number>, seed: number) => {
  const { below, pick } = random(seed)
  const dictionaries = [1, 7].map((step) => Array.from({ length: 3000 }, (_, code) => `k${code * step % 2500}`))
  const model = new Map<number, Map<string, number>>()
  for (let step = 0; step < 150; step++) {
    const label = (step >> 4) + below(2)
    const section = table.section(label)
    const held = model.get(label) ?? model.set(label, new Map()).get(label)!
    const [dictionary, length, range] = [pick(dictionaries), pick([1, 3, 900, 900]), pick([40, 3000, 3000])]
    const codes = Uint32Array.from({ length }, () => below(range))
    const [keys, ids] = [Array.from(codes, (code) => dictionary[code]), new Int32Array(length)]
    pick([
      () => section.addCoded({ codes, dictionary }, length, ids),
      () => section.addAll(keys, length, ids),
      () => keys.forEach((key, row) => ids[row] = section.add(key))
    ])()
    keys.forEach((key, row) => {
      held.set(key, (held.get(key) ?? 0) + 1)
      table.set(ids[row], table.get(ids[row]) + 1)
    })
    for (const id of section.ids().filter(() => step % 5 === 0 && below(3) > 0)) {
      const key = table.keyAt(id)
      held.delete(key)
      table.remove(id)
      if (table.has(id) || section.find(key) !== -1) throw new Error(`${key} is still there`)
    }
    const wrong = section.ids().filter((id) =>
      table.sectionAt(id) !== section || table.get(id) !== held.get(table.keyAt(id))
    )
    expect([wrong.length, section.size], `seed ${seed}, step ${step}`).toEqual([0, held.size])
    if (model.delete((step >> 4) - 1)) table.section((step >> 4) - 1).drop()
    expect(table.size).toBe([...model.values()].reduce((sum, { size }) => sum + size, 0))
  }
  expect(table.limit).toBeLessThan(12_000)
}

it("keeps sections apart while one takes over another's keys", async () => {
  const done = Operator.source({ name: "sections", output: { schema: Schema.Int } }, ({ context, output }) => {
    const capability = output.initial()
    for (const seed of [1, 2, 3]) {
      exercise(
        context.sectionedTable({ name: `${seed}`, label: Schema.Int, key: Schema.String, value: Schema.Number }),
        seed
      )
      output.session(capability).give(seed)
    }
    return () => capability.drop()
  })
  expect(await Effect.runPromise(Stream.runCollect(done))).toEqual([1, 2, 3])
})
