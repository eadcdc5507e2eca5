/** A function's `Option` has no Schema, yet some operators must send it to another worker, or store it. */
import { Effect, Option, Schema } from "effect"
import { Aggregate, Checkpoint, Collection, Join, Stream, Window } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { makeDisk, silently } from "../../driver/support.ts"
import { containers } from "../../support/deployments.ts"
import { slowly, untilChunk } from "../../support/slowly.ts"

const Row = Schema.Struct({ at: Schema.Int, key: Schema.Int, n: Schema.Int })
type Row = typeof Row.Type

const row = (at: number, key: number, n: number): Row => ({ at, key, n })
const chunks = [[row(0, 1, 5), row(0, 2, 3), row(1, 1, 4), row(1, 1, 2), row(1, 2, 7)], [row(2, 1, 4), row(2, 2, 1)]]

const even = ({ n }: Row) => n % 2 === 0 ? Option.some(-n) : Option.none()
const aggregate = {
  first: Aggregate.first<Row, "n", typeof even>("n", { by: even }),
  last: Aggregate.last<Row, "n", typeof even>("n", { by: even }),
  top: Aggregate.top<Row, "n">(2, { by: even, value: "n" }),
  present: Aggregate.countOf(even),
  distinct: Aggregate.countDistinct(even),
  sum: Aggregate.sum(even)
}
const expected = [
  { key: 1, first: 4, last: 2, top: [2, 4], present: 3, distinct: 2, sum: -10 },
  { key: 2, first: 1, last: 7, top: [], present: 0, distinct: 0, sum: null }
]

type Rows = Stream.Stream<Row, unknown>

const options = { key: "key", aggregate } as const
const operators: Record<string, (rows: Rows) => Stream.Stream<{ readonly key: number }, unknown>> = {
  tumbling: (rows) => Window.tumbling(rows, 10, options),
  session: (rows) => Window.session(rows, 10, options),
  count: (rows) => Window.count(rows, 4, { ...options, partial: true }),
  collection: (rows) =>
    Collection.insertions(Collection.aggregate(Collection.fromStream(Stream.delay(rows, () => 9)), options)),
  during: (rows) =>
    Stream.map(
      Join.during(Stream.filter(rows, ({ at }) => at === 0), rows, { on: "key", until: () => 9, aggregate }),
      ({ left: { key }, ...results }) => ({ key, ...results })
    )
}

it.each(Object.keys(operators))("%s takes a function's Options, on any workers and through a restart", async (name) => {
  for (const [seed, container] of Object.values(containers).entries()) {
    const disk = makeDisk<{ readonly key: number }>()
    const run = (workers: number, stopsAt?: number) =>
      untilChunk(stopsAt, (before) => Stream.runInto(operators[name](slowly(Row, chunks, before)), disk.sink)).pipe(
        Effect.provide([Checkpoint.layer(disk.store, { stopTimeout: 0, every: "50 seconds" }), container, silently]),
        Testing.simulate({ seed, workers }),
        Effect.runPromise
      )
    await run(3, 1)
    await run(2)
    expect(disk.published.toSorted((a, b) => a.key - b.key)).toMatchObject(expected)
  }
})
