import { FreeIds } from "effect-dataflow/internal/value/freeIds"
import { expect, it } from "vitest"
import { random } from "../support/random.ts"

const shuffled = (length: number, stride: number) => {
  const rng = random(length)
  return Array.from({ length }, (_, at) => [rng.below(1e9), 7 + at * stride]).sort(([a], [b]) => a - b)
    .map(([, id]) => id)
}

const takenBack = (ids: Array<number>) => {
  const free = new FreeIds()
  for (const id of [1, 2]) free.add(id)
  free.take()
  for (const id of ids) free.add(id)
  return Array.from({ length: free.size }, () => free.take())
}

it.each([1, 3, 31])("gives a long run of ids, %i apart, back in rising order", (stride) => {
  const ids = shuffled(1000, stride)
  expect(takenBack(ids)).toEqual([...ids.toSorted((a, b) => a - b), 1])
})

it.each([[100, 1], [1000, 100]])("gives %i ids, %i apart, back last first", (length, stride) => {
  const ids = shuffled(length, stride)
  expect(takenBack(ids)).toEqual([...ids.toReversed(), 1])
})
