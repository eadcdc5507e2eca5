import { Effect, Schema } from "effect"
import { Aggregate, Stream, Worker } from "effect-dataflow"
import { describe, expect, it } from "vitest"
import { Event } from "./runs.ts"

describe("a budget", () => {
  const growing = Stream.fromIterable(
    {
      *[Symbol.iterator]() {
        for (let i = 0; i < 1e6; i++) yield { at: 0, key: `key ${i}`, a: 1, b: i }
      }
    },
    { schema: Event }
  )
  const outgrow = (stream: Stream.Stream<unknown, unknown>, workers: number) =>
    Stream.runDrain(stream).pipe(
      Effect.provide([Worker.layerStateBudget(2e6), Worker.layerFibers(workers)]),
      Effect.flip,
      Effect.runPromise
    )

  it.each([1, 3])("names the largest states on %i workers", async (workers) => {
    const counts = (name: string, key: "key" | "a") =>
      Stream.aggregate(growing, { name, key, aggregate: { n: Aggregate.count } })
    const error = await outgrow(
      Stream.concat(Stream.drain(counts("few", "a")), Stream.drain(counts("many", "key"))),
      workers
    )
    expect(error).toMatchObject({ _tag: "OperatorError", cause: { _tag: "StateBudgetError", budget: 2e6 } })
    expect(String(error)).toMatch(
      /budget of 2 MB; the largest are "[^"]*" of "many[^"]*" \(\d{4,5} entries, [\d.]+ MB\).* of "few/
    )
  })

  it("sees one key that grows", async () => {
    const distinct = Stream.aggregate(growing, { name: "one", aggregate: { n: Aggregate.countDistinct("key") } })
    expect(String(await outgrow(distinct, 1))).toMatch(/of "one[^"]*" \(1 entries/)
  })

  it("lets a run within it be", async () => {
    const few = Stream.distinct(Stream.fromIterable([1, 2, 1], { schema: Schema.Int }))
    expect(await Effect.runPromise(Effect.provide(Stream.runCollect(few), Worker.layerStateBudget(1e5)))).toEqual([
      1,
      2
    ])
  })
})
