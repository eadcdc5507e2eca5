import { Effect, Schema } from "effect"
import { Container, Keyed, Source, Stream } from "effect-dataflow"
import { expect, it } from "vitest"
import { random } from "../../support/random.ts"

const Event = Schema.Struct({ at: Schema.Number, key: Schema.Int })

it.each([0, 1, 2, 3])("takes large batches out of order by time, with seed %i", async (seed) => {
  const rng = random(seed)
  const disorder = seed % 2 === 0 ? Infinity : 300
  // One far time crowds the others together for the sort, and every other chunk of the source is in order.
  const events = Array.from({ length: 7000 }, (_, i) => ({
    at: i % 4096 < 2048 ? i : i - rng.below(2400) / 8,
    key: 0
  }))
  if (disorder === Infinity) events[3000].at = seed === 0 ? 8e15 : -8e15
  const times = Stream.fromSource(Source.fromIterable(events, { schema: Event }), { eventTime: "at", disorder }).pipe(
    Keyed.process({
      key: "key",
      state: Schema.Int,
      schema: Schema.Tuple([Schema.Int, Schema.Number]),
      initial: () => 0,
      onRecord: (cell, { at }) => cell.emit([cell.state++, at])
    })
  )
  const taken = await Effect.runPromise(Effect.provide(Stream.runCollect(times), Container.layerBatchSize(200)))
  expect(taken.toSorted(([a], [b]) => a - b).map(([, at]) => at))
    .toEqual(events.map(({ at }) => at).sort((a, b) => a - b))
})

it("takes thousands of records of one time by value", async () => {
  const rng = random(0)
  const events = Array.from({ length: 7000 }, (_, i) => ({ at: i < 5500 ? 1 : 2, key: rng.below(4000) }))
  const keys = Stream.fromSource(Source.fromIterable(events, { schema: Event }), { eventTime: "at" }).pipe(
    Keyed.process({
      key: () => 0,
      state: Schema.Int,
      schema: Schema.Tuple([Schema.Int, Schema.Int]),
      initial: () => 0,
      onRecord: (cell, { key }) => cell.emit([cell.state++, key])
    })
  )
  const taken = await Effect.runPromise(Stream.runCollect(keys))
  expect(taken.toSorted(([a], [b]) => a - b).map(([, key]) => key))
    .toEqual(events.toSorted((a, b) => a.at - b.at || a.key - b.key).map(({ key }) => key))
})
