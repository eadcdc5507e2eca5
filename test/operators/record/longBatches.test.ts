/** Sources may give columns that are much longer than a batch, which built-in operators take several batches at a time. */
import { Effect, Schema } from "effect"
import { Aggregate, Columnar, Join, Source, Stream, Window } from "effect-dataflow"
import { expect, it } from "vitest"
import { deployment } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"

const Row = Schema.Struct({ at: Schema.Int, key: Schema.Int, value: Schema.Number })
const batchSize = 64
const { below } = random(1)
const rows = Array.from({ length: 2000 }, (_, i) => ({ at: i - below(20), key: below(40), value: below(300) || NaN }))
const ends = [0, 1000, 1001, 1066, 1400, 1656, 2000]
const chunks = ends.slice(1).map((end, at) => Columnar.fromRecords(Row, rows.slice(ends[at], end)))
const source = Stream.fromSource(Source.fromColumns(chunks, { schema: Row }), { eventTime: "at", disorder: 20 })

const run = <A>(stream: Stream.Stream<A, unknown>, workers: number) =>
  Effect.runPromise(Effect.provide(Stream.runCollect(stream), deployment("columnar", workers, batchSize)))

const aggregate = { n: Aggregate.count, most: Aggregate.max<typeof Row.Type, "value">("value") }
const summary = (found: typeof rows) => ({ n: found.length, most: Math.max(...found.map(({ value }) => value)) })

it.each([1, 3])("windows and joins them on %i workers", async (workers) => {
  const isKept = ({ at }: typeof Row.Type) => at % 7 !== 0
  const kept = Stream.filter(source, isKept)
  const windows = await run(Window.tumbling(kept, 100, { key: "key", aggregate }), workers)
  expect(windows.reduce((sum, { n }) => sum + n, 0)).toBe(rows.filter(isKept).length)
  for (const { end, key, most, n, start } of windows) {
    const inside = rows.filter((row) => isKept(row) && row.key === key && row.at >= start && row.at < end)
    expect({ n, most }).toEqual(summary(inside))
  }

  const lefts = Stream.filter(source, ({ at }) => at % 10 === 0)
  const spans = await run(Join.during(lefts, source, { on: "key", until: ({ at }) => at + 200, aggregate }), workers)
  expect(spans).toHaveLength(rows.filter(({ at }) => at % 10 === 0).length)
  for (const { end, left, most, n, start } of spans) {
    expect({ n, most }).toEqual(summary(rows.filter(({ at, key }) => key === left.key && at >= start && at < end)))
  }
})

it("still gives a program's own `select` no more than a batch", async () => {
  const lengths: Array<number> = []
  for (const select of ["key", (row: typeof Row.Type) => row.key] as const) {
    const vectors = Stream.select(source, [{ select }])
    await run(Stream.drain(Stream.inspectBatch(vectors, ({ count }) => lengths.push(count))), 1)
  }
  expect(Math.max(...lengths)).toBe(batchSize)
})
