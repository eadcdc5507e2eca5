import { sortByTime } from "effect-dataflow/internal/operators/record/sortByTime"
import { expect, it } from "vitest"
import { random } from "../../support/random.ts"

const rng = random(0)

it.each([
  ["spread evenly", () => rng.below(5000)],
  ["with many ties", () => rng.below(3) - 1],
  ["with a few far off", () => rng.below(200) === 0 ? 8e15 * (rng.below(3) - 1) : rng.below(1000) / 8],
  ["crowded at every scale", () => 2 ** -rng.below(1000)],
  ["too close to scale", () => rng.below(50) * Number.MIN_VALUE]
])("sorts times %s, and keeps the order of ties", (_, time) => {
  for (const length of [0, 1, 24, 25, 300, 3000]) {
    const times = Float64Array.from({ length }, time)
    const entries = Int32Array.from({ length }, (_, at) => length - 1 - at)
    const expected = [...entries].sort((a, b) => times[a] - times[b])
    sortByTime(entries, times)
    expect([...entries]).toEqual(expected)
  }
})
