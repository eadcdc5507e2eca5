import { Effect, Schema } from "effect"
import { Collection, Dataflow, View } from "effect-dataflow"
import { expect, it } from "vitest"
import { deployment } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"

const Item = Schema.Struct({ key: Schema.String, value: Schema.Number })
type Item = typeof Item.Type

it("stays exact through batches of every size, merges in progress and keys that come and go", () =>
  Effect.gen(function*() {
    const rng = random(7)
    const items = Collection.input({ schema: Item })
    const least = Collection.reduce(items, { key: "key", reduce: (_, [[first]]) => [[first, 1]], schema: Item })
    const gaps = Collection.join(items, least, {
      on: "key",
      select: (a, b) => a.value - b.value,
      schema: Schema.Number
    })
    const { inputs, outputs } = yield* Dataflow.start(Dataflow.make({ inputs: { items }, outputs: { gaps } }))
    const view = yield* View.make(outputs.gaps)
    const present: Array<Item> = []
    for (let time = 0; time < 80; time++) {
      const size = () => time === 0 ? 4000 : rng.pick([1, 1, 2, 20, 40, 300])
      const added = Array.from({ length: size() }, () => ({
        key: `k${rng.below(8) === 0 ? 0 : rng.below(2000)}`,
        value: rng.below(time < 40 ? 100 : 400) / (time < 40 ? 1 : 4)
      }))
      const removed = time === 0
        ? []
        : Array.from({ length: size() }, () => present.splice(rng.below(present.length), 1)[0])
      present.push(...added)
      yield* Collection.insert(inputs.items, added)
      yield* Collection.remove(inputs.items, removed)
      yield* view.awaitPast(yield* Collection.commit(inputs.items))
      const lows = new Map<string, number>()
      for (const { key, value } of present) lows.set(key, Math.min(lows.get(key) ?? Infinity, value))
      const counts = new Map<number, number>()
      for (const { key, value } of present) {
        counts.set(value - lows.get(key)!, (counts.get(value - lows.get(key)!) ?? 0) + 1)
      }
      expect(yield* view.entries).toEqual([...counts].sort(([a], [b]) => a - b))
    }
  }).pipe(Effect.scoped, Effect.provide(deployment("columnar", 2)), Effect.runPromise))
