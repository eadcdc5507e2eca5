import { Effect } from "effect"
import { Dataflow, Timestamp } from "effect-dataflow"
import { Counts } from "effect-dataflow/internal/engine/progress/counts"
import { Tally } from "effect-dataflow/internal/engine/progress/tally"
import { expect, it } from "vitest"
import { random } from "../../support/random.ts"

const sorted = (model: Map<number, number>) => [...model].filter(([, count]) => count !== 0).sort(([a], [b]) => a - b)

it("keeps many counts in order, and finds the least that is positive", () => {
  const rng = random(5)
  const [tally, model] = [new Tally(Timestamp.number), new Map<number, number>()]
  const update = (time: number, delta: number) => {
    model.set(time, (model.get(time) ?? 0) + delta)
    tally.update(time, delta)
    expect(tally.counts.get(time)).toBe(model.get(time))
  }
  for (let round = 0; round < 12; round++) {
    const from = rng.below(3000)
    for (let i = 0; i < 700; i++) update(from + rng.below(1500), from < 1500 ? -1 : 1)
    for (const [time, count] of sorted(model).slice(rng.below(2) * 300).slice(0, 400)) update(time, -count)
    tally.refresh({ frontierChanged() {} })
    expect([...tally.counts.entries()]).toEqual(sorted(model))
    expect(tally.elements).toEqual(sorted(model).filter(([, count]) => count > 0).slice(0, 1).map(([time]) => time))
  }
})

it("moves few entries for a time that comes before all the others", () => {
  const counts = new Counts(Timestamp.number)
  for (let time = 5000; time > 0; time--) counts.update(time, 1)
  expect(counts.end - counts.start).toBeLessThanOrEqual(256)
})

it("gives epochs that were sent newest first in order, with few comparisons", () =>
  Effect.gen(function*() {
    const epochs = 3000
    let comparisons = 0
    const timestamp = {
      ...Timestamp.number,
      compare: (a: number, b: number) => (comparisons++, Timestamp.number.compare(a, b))
    }
    const input = Dataflow.input<number>({ timestamp })
    const { inputs, outputs } = yield* Dataflow.start(Dataflow.make({ inputs: { input }, outputs: { input } }))
    for (let time = epochs - 1; time >= 0; time--) yield* inputs.input.send(time, { time })
    yield* inputs.input.close
    yield* outputs.input.awaitPast(epochs)
    expect(yield* outputs.input.takeEpochs).toEqual(
      Array.from({ length: epochs }, (_, time) => ({ time, records: [time] }))
    )
    expect(comparisons).toBeLessThan(100 * epochs)
  }).pipe(Effect.scoped, Effect.runPromise))
