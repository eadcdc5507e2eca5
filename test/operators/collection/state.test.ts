import { Deferred, Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Checkpoint, Collection, Source, Stream, Window, Worker } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { readFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { silently, throughCrashes } from "../../driver/support.ts"
import { listSink } from "../../state/stored.ts"
import { random } from "../../support/random.ts"
import { spans } from "./spans.ts"
import { history } from "./support.ts"

/** The contents of a collection, from the updates that `listSink` has printed. */
const summed = (lines: ReadonlyArray<string>) => {
  const counts = new Map<string, number>()
  for (const [record, diff] of lines.map((line) => JSON.parse(line))) {
    const text = typeof record === "string" ? record : JSON.stringify(record)
    counts.set(text, (counts.get(text) ?? 0) + diff)
  }
  return Object.fromEntries([...counts].filter(([, count]) => count !== 0))
}

it.each([1, 3])("merges groups that version 1 kept apart, and corrects their rows, on %d workers", async (workers) => {
  const store = Checkpoint.memoryStore()
  const bytes = readFileSync(new URL("../../fixtures/collections-v1/spans.bin", import.meta.url))
  await Effect.runPromise(Effect.scoped(Effect.flatMap(store.acquire, (lease) => lease.write(1, bytes))))
  let published: ReadonlyArray<string> = []
  await Stream.runInto(spans(false), listSink((lines) => published = lines)).pipe(
    Effect.provide([Checkpoint.layer(store), Worker.layerFibers(workers), silently]),
    Effect.runPromise
  )
  expect(published).toContain(`["1 of 1000",-2]`)
  expect(summed(published)).toEqual({ "2 of 1000": 1, "2 of 0": 1, "1000 at 10": 1, "0 at 30": 1 })
})

const Row = Schema.Struct({ at: Schema.Int, key: Schema.Int, value: Schema.Int })
type Row = typeof Row.Type

/** Round `i` has time `i`, and is read once `before(i)` is done. */
const rounds = (all: Array<Array<Omit<Row, "at">>>, before: (round: number) => Effect.Effect<unknown>) =>
  Collection.fromStream(Stream.fromSource(
    Source.make({
      name: "rounds",
      schema: Row,
      position: Schema.Int,
      partitions: Effect.succeed(["only"]),
      read: (_, { from = 0 }: { readonly from: number | undefined }) =>
        EffectStream.range(from, all.length - 1, 1).pipe(
          EffectStream.tap(before),
          EffectStream.map((at) => ({ records: all[at].map((row) => ({ ...row, at })), position: at + 1 }))
        )
    }),
    { eventTime: "at" }
  ))

type Program = (rows: Collection.Collection<Row, unknown>) => Collection.Collection<unknown, unknown>

it.each<[string, Program]>([
  ["a join", (rows) => Collection.join(rows, rows, { on: "key", select: () => 0 })],
  ["a reduction", (rows) => Collection.reduce(rows, { key: "key", reduce: (_, [first]) => [first], schema: Row })],
  ["a sum", Collection.aggregate({ key: "key", aggregate: { sum: Aggregate.sum("value") } })],
  ["one large topK", Collection.topK({ by: "value", limit: 1 })]
])("checkpoints %s by what has changed", async (_, program) => {
  const [keys, changed, count] = [6400, 64, 12]
  const rng = random(1)
  const all = Array.from(
    { length: count + 3 },
    (_, round) =>
      Array.from({ length: round === 0 ? keys : changed }, (_, i) => ({
        key: round === 0 ? i : rng.below(keys),
        value: rng.below(1e6)
      }))
  )
  const memory = Checkpoint.memoryStore()
  let written = 0
  const acquire = Effect.map(memory.acquire, (lease): Checkpoint.Lease => ({
    ...lease,
    write: (id, bytes) => Effect.andThen(Effect.sync(() => written += bytes.length), lease.write(id, bytes))
  }))
  const marks: Array<number> = []
  const rows = rounds(all, () => Effect.map(Effect.sleep(1000), () => marks.push(written)))
  await Stream.runDrain(program(rows)).pipe(
    Effect.provide([
      Checkpoint.layer({ ...memory, acquire }, { stopTimeout: 0, every: 900, segmentBytes: 1024 }),
      silently
    ]),
    Testing.simulate({ seed: 1, workers: 1, batchSize: 2048 }),
    Effect.runPromise
  )
  const each = (marks[count + 2] - marks[2]) / count
  expect(each).toBeGreaterThan(0)
  expect(each).toBeLessThan(marks[1] / 15)
})

describe("a changed program", () => {
  const all = [[{ key: 1, value: 5 }], [{ key: 1, value: 0 }], [{ key: 1, value: 1 }]]
  const resumed = (first: Program, second: Program, options?: Checkpoint.Options) =>
    Effect.gen(function*() {
      const store = Checkpoint.memoryStore()
      const stop = yield* Deferred.make<void>()
      const stopping = Effect.andThen(
        Effect.sleep(1000),
        Effect.andThen(Deferred.succeed(stop, undefined), Effect.never)
      )
      let published: ReadonlyArray<string> = []
      const run = (program: Program, stops: boolean) =>
        Stream.runInto(
          program(rounds(all, (round) => stops && round === 2 ? stopping : Effect.void)),
          listSink((lines) => published = lines)
        ).pipe(Effect.provide([Checkpoint.layer(store, { stopTimeout: 0, every: 300, ...options }), silently]))
      yield* Effect.raceFirst(run(first, true), Deferred.await(stop))
      yield* run(second, false)
      return published
    }).pipe(Testing.simulate({ seed: 1, workers: 2 }))

  const summary = (aggregate: Aggregate.Fields<Row>): Program => Collection.aggregate({ key: "key", aggregate })
  const [min, max, sum] = [
    Aggregate.min<Row, "value">("value"),
    Aggregate.max<Row, "value">("value"),
    Aggregate.sum<Row, "value">("value")
  ]

  it.each<[Program, Program, RegExp]>([
    [summary({ x: min }), summary({ x: max }), /was all\(x: min\("value"\)\), and is now all\(x: max\("value"\)\)/],
    [summary({ x: sum }), summary({ x: Aggregate.sum("at") }), /was sum\("value"\), and is now sum\("at"\)/],
    [Collection.topK({ by: "value", limit: 1 }), Collection.topK({ by: "value", limit: 2 }), /limit .* was 1/],
    [
      (rows) => Collection.join(rows, rows, { on: "key" }),
      (rows) => Collection.join(rows, rows, { on: "value" }),
      /key .* was "key", and is now "value"/
    ]
  ])(
    "is refused if its state would mean something else (%#)",
    async (first, second, message) =>
      expect(await Effect.runPromise(Effect.flip(resumed(first, second)))).toMatchObject({
        kind: "Mismatch",
        message: expect.stringMatching(message)
      })
  )

  const n = Aggregate.count

  it("gains an aggregate that it names as starting empty, which takes an older record away as any other", async () => {
    const removingFirst = (aggregate: Aggregate.Fields<Row>): Program => (rows) => {
      const first = Collection.map(Collection.filter(rows, ({ at }) => at === 2), () => ({ at: 0, key: 1, value: 5 }))
      return Collection.topK(summary(aggregate)(Collection.concat(rows, Collection.negate(first))), {
        by: () => 0,
        limit: 2
      })
    }
    const lines = await Effect.runPromise(
      resumed(removingFirst({ n }), removingFirst({ n, sum }), { startEmpty: ["sum"] })
    )
    expect(summed(lines)).toEqual({
      // The sink had this row before the change, and is told to remove it in its new form.
      [`{"key":1,"n":1}`]: 1,
      [`{"key":1,"n":1,"sum":0}`]: -1,
      [`{"key":1,"n":2,"sum":-4}`]: 1
    })
  })

  const windowed = (aggregate: Aggregate.Fields<Row>): Program => (rows) =>
    Stream.map(rows, ([row]) => ({ ...row, key: row.at }), { schema: Row }).pipe(
      Window.tumbling(10, { key: "key", time: "at", aggregate }),
      Collection.fromStream
    )

  it.each([summary, windowed])("gains one that may be null only if its Schema allows that (%#)", async (program) => {
    const gaining = (z: Aggregate.Aggregate<Row, unknown>) =>
      resumed(program({ n }), program({ n, z }), { startEmpty: ["z"] })
    expect(await Effect.runPromise(Effect.flip(gaining(Aggregate.mean("value"))))).toMatchObject({
      kind: "Mismatch",
      message: expect.stringContaining(
        `"z" would be null for stored groups that get no more records; pass its value as`
      )
    })
    expect((await Effect.runPromise(gaining(Aggregate.mean(({ value }) => value)))).join()).toContain(`"z":null`)
  })
})

it("keeps the order of waiting upserts, and an empty row, through crashes", async () => {
  for (let seed = 0; seed < 3; seed++) {
    const rng = random(seed)
    // One worker reads a set, in order.
    const upserts = new Set(Array.from({ length: 30 }, (_, i) => [i % 2, i] as const))
    const latest = Stream.fromIterable(upserts, { schema: Collection.upsertSchema(Schema.Int, Schema.Int) }).pipe(
      Stream.delay(([, i]) => 2 - i! % 3),
      Collection.fromUpserts
    )
    const none = Collection.aggregate(history(Schema.Int, [], [], []), {
      aggregate: { n: Aggregate.count },
      keepEmpty: true
    })
    const both = Collection.concat(latest, Collection.map(none, ({ n }) => n))
    const { published } = await throughCrashes(both, rng)
    expect(summed(published.map((update) => JSON.stringify(update)))).toEqual({ 0: 1, 24: 1, 27: 1 })
  }
})

it("pauses among the matches of one row", async () => {
  let [made, taken, most] = [0, 0, 0]
  const many = history(Schema.Int, Array.from({ length: 30_000 }, (_, i) => [i, 1]))
  const one = history(Schema.Int, [], [[0, 1]])
  await Collection.join(one, many, { on: { left: () => 0, right: () => 0 }, select: () => made++, schema: Schema.Int })
    .pipe(
      Stream.inspect(() => most = Math.max(most, made - taken++)),
      Stream.runDrain,
      Effect.runPromise
    )
  expect(taken).toBe(30_000)
  expect(most).toBeLessThan(15_000)
})
