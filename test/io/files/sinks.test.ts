import { Effect, Option, Schema } from "effect"
import type { Sink, Source } from "effect-dataflow"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { type Random, random } from "../../support/random.ts"
import { chunksOf, failure, fixture, read, recordsOf, scratch, write } from "./support.ts"

const { file, path } = scratch()
const A = Schema.Struct({ a: Schema.Int })

type Make<T> = <A>(
  path: string,
  schema: Schema.Codec<A, unknown>
) => T extends "sink" ? Sink.Sink<A, Files.FileError> : Source.Source<A, Files.FileError>

const european = { delimiter: ";", decimal: ",", bom: true } as const
const formats: Array<[name: string, sink: Make<"sink">, source: Make<"source">]> = [
  ["csv", Files.csvSink, Files.csv],
  ["csv.gz", (at, schema) => Files.csvSink(at, schema, european), (at, schema) => Files.csv(at, schema, european)],
  ["ndjson", Files.ndjsonSink, Files.ndjson],
  ["json", Files.jsonSink, Files.json],
  ["parquet", (at, schema) => Parquet.sink(at, schema, { rowGroupRows: 7 }), Parquet.source],
  ["arrow", (at, schema) => ArrowFiles.sink(at, schema, { batchRows: 7 }), ArrowFiles.source],
  ["arrows.gz", (at, schema) => ArrowFiles.sink(at, schema, { format: "stream" }), ArrowFiles.source]
]

const Wide = Schema.Struct({
  int: Schema.Int,
  number: Schema.Number,
  big: Schema.BigInt,
  ["__proto__"]: Schema.String,
  "= \"odd\",\nname": Schema.NullOr(Schema.String),
  flag: Schema.NullOr(Schema.Boolean),
  date: Schema.Date,
  millis: Files.EpochMillis,
  maybe: Schema.optionalKey(Schema.Int),
  option: Schema.Option(Schema.Int),
  pair: Schema.Tuple([Schema.String, Schema.BigInt]),
  list: Schema.Array(Schema.NullOr(Schema.Struct({ at: Schema.Date, tags: Schema.Array(Schema.String) })))
})

const wide = ({ below, list, pick }: Random): typeof Wide.Type => {
  const text = () =>
    list(3, () => pick(["a", " ", `"`, ",", ";", "\n", "\r", "=", "'", "-", "é", "😀", "\ufeff", "\0", "null"])).join(
      ""
    )
  const time = () => pick([0, -1, 8.64e15, -8.64e15, below(2 ** 32) * 1001 - 1e12])
  return {
    int: pick([0, -7, Number.MAX_SAFE_INTEGER, Number.MIN_SAFE_INTEGER, below(1e6)]),
    number: pick([0, -0, NaN, Infinity, -Infinity, 1.234, 5e-324, 1e21, below(1e9) / 7]),
    big: pick([0n, 2n ** 63n - 1n, -(2n ** 63n)]),
    ["__proto__"]: text(),
    "= \"odd\",\nname": pick([null, text()]),
    flag: pick([null, true, false]),
    date: new Date(time()),
    millis: time(),
    ...pick([{}, { maybe: below(9) }]),
    option: pick([Option.none(), Option.some(below(9))]),
    pair: [text(), 10n ** 30n],
    list: list(2, () => pick([null, { at: new Date(time()), tags: list(2, text) }]))
  }
}

describe.each(formats)("%s", (name, sink, source) => {
  it("reads back what it wrote", async () => {
    for (let seed = 0; seed < 10; seed++) {
      const rng = random(seed)
      const batches = seed === 0 ? [] : rng.list(4, () => rng.list(20, () => wide(rng)))
      await write(sink(path(`wide.${name}`), Wide), ...batches)
      expect(await read(source(path(`wide.${name}`), Wide)), `seed ${seed}`).toEqual({
        records: batches.flat(),
        rejected: []
      })
    }
  })

  it("reads back a tagged union, and rows that are all null", async () => {
    const Event = Schema.Union([
      Schema.TaggedStruct("Bid", { price: Schema.Number }),
      Schema.TaggedStruct("Note", { text: Schema.String })
    ])
    const events = [{ _tag: "Bid", price: 1.5 }, { _tag: "Note", text: "" }] as const
    await write(sink(path(`events.${name}`), Event), events)
    expect((await read(source(path(`events.${name}`), Event))).records).toEqual(events)
    const Blank = Schema.Struct({ a: Schema.NullOr(Schema.Int) })
    await write(sink(path(`blank.${name}`), Blank), [{ a: null }, { a: 1 }])
    expect((await read(source(path(`blank.${name}`), Blank))).records).toEqual([{ a: null }, { a: 1 }])
  })

  it("refuses a record that does not fit", async () => {
    expect(await failure(write(sink(path(), A), [{ a: 0.5 }]))).toBe(
      "Invalid: cannot write a: expected an integer, found 0.5"
    )
  })

  // Only the states of Parquet and Arrow have a second version.
  const versions = /parquet|arrow/.test(name) ? [1, 2] : [1]

  it.each(versions)(
    "completes an output that version %i left in the middle of a commit, and reads on",
    async (version) => {
      const { file: committed, pending, position, rest, state } =
        JSON.parse(readFileSync(fixture(`outputs-v${version}.json`), "utf8"))[name]
      const at = path(`stored-${version}.${name}`)
      // An atomic output is all pending.
      if (committed !== undefined) writeFileSync(at, committed, "base64")
      mkdirSync(`${at}.pending`)
      for (const [offset, bytes] of Object.entries<string>(pending)) {
        writeFileSync(`${at}.pending/${offset}`, bytes, "base64")
      }
      await Effect.runPromise(Effect.scoped(Effect.gen(function*() {
        const writer = yield* sink(at, A).open({ from: state, checkpointed: true })
        yield* Effect.all([writer.commit(state), writer.write([{ a: 4 }])])
        yield* Effect.andThen(Effect.flatMap(writer.prepare, (last) => writer.commit(last)), writer.finish)
      })))
      expect((await read(source(at, A))).records.map(({ a }) => a)).toEqual([1, 2, 3, 4])
      // An unfinished Parquet or Arrow file cannot be read, so it has no position.
      if (position === undefined) return
      expect((await chunksOf(source(at, A), at, position)).flatMap(recordsOf).map(({ a }) => a)).toEqual(rest)
    }
  )

  it("writes each record once, wherever runs crash", async () => {
    const batches = Array.from({ length: 4 }, (_, batch) => Array.from({ length: 9 }, (_, i) => ({ a: 9 * batch + i })))
    /** Runs from the last stored checkpoint, or the one before, and stops dead after `steps` steps. */
    const attempt = (at: string, stored: Array<unknown>, steps: number) =>
      Effect.runPromise(Effect.scoped(Effect.gen(function*() {
        const writer = yield* sink(at, A).open({ from: stored.at(-1), checkpointed: true })
        let state: unknown = stored.at(-1)
        const commit = Effect.suspend(() => writer.commit(state))
        const plan = [
          ...stored.length === 0 ? [] : [commit],
          ...batches.slice(stored.length).flatMap((batch) => [
            writer.write(batch),
            Effect.map(writer.prepare, (prepared) => state = JSON.parse(JSON.stringify(prepared))),
            Effect.sync(() => stored.push(state)),
            commit
          ]),
          writer.finish
        ]
        yield* Effect.all(plan.slice(0, steps))
      })))
    await attempt(path(`calm.${name}`), [], Infinity)
    expect((await read(source(path(`calm.${name}`), A))).records).toEqual(batches.flat())
    for (const steps of [0, 1, 2, 3, 4, 5, 6, 7, 8, 16, 17]) {
      const [rng, at, stored] = [random(steps), path(`crash-${steps}.${name}`), []]
      await attempt(at, stored, steps)
      if (rng.below(3) === 0) appendFileSync(at, "torn".repeat(2000))
      if (rng.below(3) === 0) stored.pop()
      await attempt(at, stored, rng.below(8))
      await attempt(at, stored, Infinity)
      expect(readFileSync(at), `after ${steps} steps`).toEqual(readFileSync(path(`calm.${name}`)))
      expect(existsSync(`${at}.pending`)).toBe(false)
    }
  })
})

it("shows only committed records, and refuses to resume in a changed file", async () => {
  const at = path()
  const open = (from: unknown) => Files.csvSink(at, A).open({ from, checkpointed: true })
  const state = await Effect.runPromise(Effect.scoped(Effect.gen(function*() {
    const writer = yield* open(undefined)
    yield* writer.write([{ a: 1 }])
    const state = yield* writer.prepare
    yield* writer.write([{ a: 2 }])
    expect(readFileSync(at, "utf8")).toBe("")
    yield* Effect.all([writer.commit(state), writer.commit(state)])
    expect(readFileSync(at, "utf8")).toBe("a\n1\n")
    return state
  })))
  expect(state).toEqual(JSON.parse(readFileSync(fixture("positions-v1.json"), "utf8")).sink)
  for (const content of ["a\n7\n", "a\n"]) {
    writeFileSync(at, content)
    expect(await failure(Effect.runPromise(Effect.scoped(open(state))))).toMatch(/^Changed/)
  }
})

it("keeps text from being a formula, and leaves numbers alone", async () => {
  const at = file("")
  const rows = ["=1+1", "@SUM(A1)", " -2", "a;=b", "it's"].map((text) => ({ text, n: -1 }))
  await write(Files.csvSink(at, Schema.Struct({ text: Schema.String, n: Schema.Int })), rows)
  expect(readFileSync(at, "utf8")).toBe(`text,n\n'=1+1,-1\n'@SUM(A1),-1\n' -2,-1\n"a;=b",-1\nit's,-1\n`)
})

it("refuses what a format would change", async () => {
  expect(await failure(write(Files.csvSink(path(), Schema.Struct({ a: Schema.String })), [{ a: "\ud800" }]))).toMatch(
    /lone surrogate/
  )
  expect(await failure(write(Parquet.sink(path(), Schema.Struct({ a: Schema.BigInt })), [{ a: 2n ** 63n }]))).toMatch(
    /64 bits/
  )
})
