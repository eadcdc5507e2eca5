import { Operator } from "effect-dataflow"
import { expect, it } from "vitest"
import { random } from "../support/random.ts"

const orders = {
  rising: (step: number) => step >> 1,
  falling: (step: number) => -step >> 1,
  scattered: (step: number) => Math.imul(step, 0x9e3779b1) >>> 22,
  equal: () => 5
}

it.each(Object.entries(orders))("agrees with a sorted array on %s times", (_, timeOf) => {
  const { below } = random(1)
  const index = Operator.orderedIndex<number>()
  const model: Array<readonly [number, number]> = []
  const at = (cursor: Operator.Cursor<number>) => cursor.done ? "none" : `${cursor.time},${cursor.value}`
  const disagreements: Array<number> = []
  // It grows to three levels, and then empties.
  for (let step = 0; step < 9000 || model.length > 0; step++) {
    const agree = (cursor: Operator.Cursor<number>, position: number) =>
      at(cursor) === String(model[position] ?? "none") || disagreements.push(step)
    const choice = step < 9000 ? below(10) : 7 + below(3)
    const time = timeOf(choice < 8 ? step : below(9000))
    if (choice < 8 && step < 9000) {
      index.insert(time, step)
      model.splice(model.findLastIndex(([other]) => other <= time) + 1, 0, [time, step])
    } else if (choice < 9 && model.length > 0) {
      if (index.shift() !== model.shift()![1]) disagreements.push(step)
    } else {
      const [cursor, found] = [index.from(time), model.findIndex(([other]) => other >= time)]
      const position = found < 0 ? model.length : found
      for (let left = step < 9000 ? 1 : 40; left > 0 && agree(cursor, position) && !cursor.done; left--) {
        cursor.remove()
        model.splice(position, 1)
      }
      cursor.previous()
      agree(cursor, position - 1)
      agree(index.upTo(time), model.findLastIndex(([other]) => other <= time))
    }
    const ends = [model[0]?.[0] ?? Infinity, model.at(-1)?.[0] ?? -Infinity]
    if (index.size !== model.length || index.earliest !== ends[0] || index.latest !== ends[1]) disagreements.push(step)
  }
  expect(disagreements).toEqual([])
})

it("refuses a time that has no order, and to give what it lacks", () => {
  expect(() => Operator.orderedIndex().insert(NaN, 1)).toThrow(/NaN/)
  expect(() => Operator.orderedIndex().shift()).toThrow(/empty/)
})
