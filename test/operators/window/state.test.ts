/** What windows and per-time operators store, and which keys they take. */
import { Effect, Schema } from "effect"
import { Aggregate, Checkpoint, Columnar, Source, Stream, Value, Window } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { makeDisk, silently } from "../../driver/support.ts"
import { multiset } from "../../simulation/scenario.ts"
import { containers, deployment } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import { generateSchema } from "../../support/schemas.ts"
import { slowly, untilChunk } from "../../support/slowly.ts"

const Row = Schema.Struct({ at: Schema.Int, key: Schema.Int, a: Schema.Int, b: Schema.Int })
type Row = typeof Row.Type
type Rows = Stream.Stream<Row, unknown>

interface Options {
  readonly key: "key"
  readonly aggregate: Aggregate.Fields<Row>
}

const kinds: Record<string, (rows: Rows, options: Options) => Stream.Stream<object, unknown>> = {
  tumbling: (rows, options) => Window.tumbling(rows, 10, options),
  sliding: (rows, options) => Window.sliding(rows, 10, { ...options, slide: 5 }),
  session: (rows, options) => Window.session(rows, 10, options),
  count: (rows, options) => Window.count(rows, 3, options),
  all: (rows, options) => Window.all(rows, options),
  aggregate: (rows, options) => rows.pipe(Stream.delay(() => 99), Stream.aggregate(options))
}

const row = (at: number, key: number, a = 1, b = 2): Row => ({ at, key, a, b })

it.each(Object.keys(kinds))("writes only the keys of %s that have changed", async (kind) => {
  const keys = Array.from({ length: 10_000 }, (_, key) => key)
  // A last record at a later time lets a count window take in the others.
  const chunks = [keys, keys.filter((key) => key % 100 === 0), []]
    .map((keys, at) => [...keys.map((key) => row(2 * at, key)), row(2 * at + 1, -1)])
  const disk = makeDisk()
  const written: Array<number> = []
  const acquire = Effect.map(disk.store.acquire, (lease) => ({
    ...lease,
    write: (id: number, bytes: Uint8Array) => (written[written.length - 1] += bytes.length, lease.write(id, bytes))
  }))
  const rows = slowly(Row, chunks, () => Effect.sync(() => written.push(0)))
  await Stream.runInto(Stream.drain(kinds[kind](rows, { key: "key", aggregate: { a: Aggregate.sum("a") } })), disk.sink)
    .pipe(
      Effect.provide([Checkpoint.layer({ ...disk.store, acquire }, { stopTimeout: 0, every: "50 seconds" }), silently]),
      Testing.simulate({ seed: 0, workers: 1, batchSize: 2048 }),
      Effect.runPromise
    )
  expect(written[1]).toBeGreaterThan(0)
  expect(written[1]).toBeLessThan(written[0] / 20)
})

it.each(Object.keys(kinds))("resumes %s only with the aggregates that it had, or those it names", async (kind) => {
  const chunks = [[row(0, 1, 5), row(0, 2, 6), row(0, 1, 7), row(1, 3)], [row(2, 1, 9), row(2, 2)]]
  const [min, max, a, b] = [
    Aggregate.min<Row, "a">("a"),
    Aggregate.max<Row, "a">("a"),
    Aggregate.sum<Row, "a">("a"),
    Aggregate.sum<Row, "b">("b")
  ]
  for (const [seed, container] of Object.values(containers).entries()) {
    const disk = makeDisk<object>()
    const run = (aggregate: Options["aggregate"], workers: number, options?: Checkpoint.Options & { stops?: true }) =>
      untilChunk(
        options?.stops && 1,
        (before) => Stream.runInto(kinds[kind](slowly(Row, chunks, before), { key: "key", aggregate }), disk.sink)
      ).pipe(
        Effect.provide([
          Checkpoint.layer(disk.store, { stopTimeout: 0, ...options, every: "50 seconds" }),
          container,
          silently
        ]),
        Testing.simulate({ seed, workers }),
        Effect.runPromise
      )
    await run({ x: min, y: a }, 1 + 2 * seed, { stops: true })
    await expect(run({ x: max, y: a }, 1)).rejects.toMatchObject({
      kind: "Mismatch",
      message: expect.stringMatching(/min\("a"\).*max\("a"\)/)
    })
    await expect(run({ x: min, y: b }, 3)).rejects.toMatchObject({
      kind: "Mismatch",
      message: expect.stringMatching(/sum\("a"\).*sum\("b"\)/)
    })
    await run({ x: min, z: a }, 3 - 2 * seed, { dropped: ["y"], startEmpty: ["z"] })
    expect(disk.published).toContainEqual(expect.objectContaining({ key: 1, x: 5, z: 9 }))
  }
})

it("groups by a key of any kind as it does by a number that stands for it", async () => {
  for (let seed = 0; seed < 30; seed++) {
    const dice = random(seed)
    const { schema, value } = generateSchema(dice, { depth: 1 })
    const [same, values] = [Value.equivalence(schema), Array.from({ length: 24 }, value)]
    const numberOf = (key: unknown) => values.findIndex((other) => same(key, other))
    const rowsOf = (key: Schema.Top, keyOf: (value: unknown) => unknown, layer: ReturnType<typeof deployment>) => {
      const records = values.map((value, at) => ({ ...row(at, 0, at), key: keyOf(value) })) as Array<Row>
      const source = Source.fromIterable(records, {
        schema: Schema.Struct({ ...Row.fields, key }) as never as typeof Row
      })
      const events = Stream.fromSource(source, { eventTime: "at" })
      const rows = Object.values(kinds)[seed % 6](events, { key: "key", aggregate: { a: Aggregate.sum("a") } })
      const run = Stream.runCollect(rows as Stream.Stream<{ readonly key: unknown }, unknown>)
      return Effect.runPromise(Effect.provide(seed % 5 === 0 ? Effect.provide(run, Arrow.layer) : run, layer))
    }
    const rows = await rowsOf(schema, (key) => key, deployment(dice.pick(["array", "columnar"]), dice.pick([1, 3]), 4))
    expect(multiset(rows.map((row) => ({ ...row, key: numberOf(row.key) }))), `seed ${seed}`)
      .toEqual(multiset(await rowsOf(Schema.Int, numberOf, deployment("array", 1))))
  }
})

it.each(Object.keys(kinds))("gives the same rows of %s for keys that come as codes", async (kind) => {
  const Named = Schema.Struct({ ...Row.fields, key: Schema.String })
  const records = Array.from({ length: 3000 }, (_, i) => ({ ...row(Math.floor(i / 350), 0, i), key: `k${i * i % 37}` }))
  const batches = [0, 1, 2, 3, 4, 5].map((at) => Columnar.fromRecords(Named, records.slice(500 * at, 500 * at + 500)))
  const rowsOf = (source: Source.Source<typeof Named.Type>, layer: ReturnType<typeof deployment>) =>
    kinds[kind](Stream.fromSource(source, { eventTime: "at" }) as never, {
      key: "key",
      aggregate: { a: Aggregate.sum("a") }
    })
      .pipe(Stream.runCollect, Effect.map(multiset), Effect.provide(layer), Effect.runPromise)
  const expected = await rowsOf(Source.fromIterable(records, { schema: Named }), deployment("array", 1, 16))
  for (const workers of [1, 3]) {
    expect(await rowsOf(Source.fromColumns(batches, { schema: Named }), deployment("columnar", workers))).toEqual(
      expected
    )
  }
})
