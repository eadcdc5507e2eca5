/** The kit catches what the engine would do. */
import { Effect, Schema } from "effect"
import { Aggregate, Container, Stream, Window } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, it } from "vitest"

const failure = (check: Effect.Effect<void, Testing.LawError>) => Effect.runPromise(Effect.flip(check))
const Small = Schema.Int.check(Schema.isBetween({ minimum: 0, maximum: 9 }))

describe("the laws of containers", () => {
  const runLength =
    (Lengths: { from(lengths: Array<number>): Iterable<number> }): Container.Kind<number, unknown> =>
    (schema, options) =>
      Container.make(schema, options, {
        name: "run-length",
        count: ({ lengths }: { values: Array<number>; lengths: Iterable<number> }) =>
          [...lengths].reduce((a, b) => a + b, 0),
        read: ({ lengths, values }) =>
          [...lengths].flatMap((length, run) => new Array<number>(length).fill(values[run])),
        fromRecords: (records) => {
          const starts = records.flatMap((record, at) => record === records[at - 1] ? [] : [at])
          const lengths = starts.map((start, run) => (starts[run + 1] ?? records.length) - start)
          return { values: starts.map((start) => records[start]), lengths: Lengths.from(lengths) }
        }
      })

  it("fail run lengths of 8 bits, and replay the case", async () => {
    const error = await failure(Testing.containerLaws(Small, runLength(Uint8Array), { runs: 5 }))
    expect(error.counterexample).toBe("a run of 257 equal records, in batches of 2048")
    expect(error.reason).toMatch(/^expected 258 records, but read \d$/)
    const replay = { replay: error.replay }
    expect((await failure(Testing.containerLaws(Small, runLength(Uint8Array), replay))).message).toBe(error.message)
    await Effect.runPromise(Testing.containerLaws(Small, runLength(Uint16Array), replay))
  })

  it("fail run lengths of 16 bits, and pass those of 32", async () => {
    expect((await failure(Testing.builderLaws(Small, runLength(Uint16Array)))).counterexample).toContain("65,537")
    await Effect.runPromise(Testing.containerLaws(Small, runLength(Uint32Array), { runs: 10 }))
  })

  const mangling =
    <A>(mangle: (record: A, at: number) => A): Container.Kind<A, ReadonlyArray<A>> => (schema, options) =>
      Container.make(schema, options, {
        name: "mangling",
        count: (batch) => batch.length,
        read: (batch) => batch,
        fromRecords: (records) => records.map(mangle)
      })

  it("fail a container that goes wrong only past the engine's batch size", async () => {
    const kind = mangling<number>((n, at) => at < 2048 ? n : -1)
    expect((await failure(Testing.builderLaws(Small, kind, { runs: 10 }))).reason).toContain("as record 2048")
  })

  it("say where to look when what differs does not print", async () => {
    const error = await failure(Testing.builderLaws(Schema.Number, mangling<number>((n) => n + 0), { seed: 1 }))
    expect(error.reason).toContain("a zero's sign")
  })

  it("fail a container that loses a boundary value, but try only those that the Schema allows", async () => {
    const kind = mangling<{ readonly n: number }>(({ n }) => ({ n: n === 65_536 ? 0 : n }))
    const error = await failure(Testing.builderLaws(Schema.Struct({ n: Schema.Int }), kind, { runs: 5, seed: 1 }))
    expect(error.counterexample).toContain("boundary values")
    await Effect.runPromise(Testing.builderLaws(Schema.Struct({ n: Small }), kind, { runs: 5 }))
  })
})

describe("sameEverywhere", () => {
  const options = { seed: 1, runs: 12 }
  const Event = Schema.Struct({ at: Schema.Int.check(Schema.isBetween({ minimum: -50, maximum: 50 })), key: Small })

  it("catches a closure that changes its record", async () => {
    const Row = Schema.Struct({ tags: Schema.mutable(Schema.Array(Small)), at: Schema.Date })
    const changes: Array<(row: typeof Row.Type) => unknown> = [(row) => row.tags.push(1), (row) => row.at.setTime(0)]
    for (const change of changes) {
      const error = await failure(Testing.sameEverywhere(Row, (rows) => Stream.inspect(rows, change), options))
      expect(error.reason).toMatch(/not extensible|read only/)
    }
  })

  it("sends every batch through its codec, even one that is never exchanged", async () => {
    const wrap = (numbers: Stream.Stream<number>) =>
      Stream.count(Stream.map(numbers, () => new WeakSet(), { schema: Schema.Unknown }))
    expect((await failure(Testing.sameEverywhere(Small, wrap, options))).reason).toContain("is not plain data")
  })

  it("gives a dataflow event time", async () => {
    const timed = { ...options, eventTime: "at" } as const
    const counts = (events: Stream.Stream<typeof Event.Type>) =>
      Window.tumbling(events, 10, { aggregate: { n: Aggregate.count } })
    await Effect.runPromise(Testing.sameEverywhere(Event, counts, timed))
    await Effect.runPromise(Testing.sameEverywhere(Event, (events) => events, timed))
    const model = (epochs: ReadonlyArray<Stream.Epoch<typeof Event.Type>>) =>
      epochs.map(({ records, time }) => ({ time, records: records.map(() => time) }))
    await Effect.runPromise(Testing.agreesWith(Event, Stream.map(({ at }: typeof Event.Type) => at), model, timed))
  })

  it("catches a result that takes a batch's timestamp for its records' time", async () => {
    const stamps = (events: Stream.Stream<typeof Event.Type>) =>
      Stream.mapBatch(events, (_, time) => [time], { container: Container.array<number> })
    const error = await failure(Testing.sameEverywhere(Event, stamps, { ...options, eventTime: "at" }))
    expect(error.reason).toMatch(/^in all, expected/)
  })
})
