/** Whatever a text sink writes, its source reads back the same. */
import { BigDecimal, DateTime, Effect, Option, Schema } from "effect"
import { Stream } from "effect-dataflow"
import { csvEncoding } from "effect-dataflow/internal/io/formats/csv/encode"
import { ndjsonEncoding } from "effect-dataflow/internal/io/formats/jsonEncode"
import * as Files from "effect-dataflow/node/Files"
import { readFileSync, statSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { deployment } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import { exactly, generateRow } from "../../support/schemas.ts"
import { failure, read, scratch, write } from "./support.ts"

const { path } = scratch()

type Any = Schema.Codec<unknown, unknown>

const csv = (options: Files.CsvSinkOptions) => ({
  sink: (at: string, schema: Any) => Files.csvSink(at, schema, options),
  source: (at: string, schema: Any) => Files.csv(at, schema, options)
})

const formats = {
  "csv": csv({}),
  "csv with tabs": csv({ delimiter: "\t" }),
  "csv with decimal commas": csv({ delimiter: ";", decimal: "," }),
  "ndjson": { sink: Files.ndjsonSink<unknown>, source: Files.ndjson<unknown> },
  "json": { sink: Files.jsonSink<unknown>, source: Files.json<unknown> }
}

describe.each(Object.entries(formats))("%s", (name, { sink, source }) => {
  it("reads back generated Schemas, of any number of columns and rows", async () => {
    for (let seed = 0; seed < Number(process.env.SEEDS ?? 15); seed++) {
      const rng = random(seed + 1000 * name.length)
      // A cell has no type, so `Unknown` reads back as text.
      const without = name.startsWith("csv") ? ["Unknown", "Result"] as const : ["Result"] as const
      const { schema, value } = generateRow(rng, rng.pick([1, 1, 2, 5]), { tame: true, without, depth: rng.below(3) })
      const [at, records] = [path(), rng.list(6, value)]
      const layer = deployment(rng.pick(["array", "columnar"] as const), rng.pick([1, 3]), 4)
      const written = Stream.runInto(Stream.fromIterable(records, { schema }), sink(at, schema))
      const back = Effect.andThen(written, Stream.runCollect(Stream.fromSource(source(at, schema))))
      const spelled = (all: ReadonlyArray<unknown>) => all.map((record) => exactly(record)).sort()
      const found = await Effect.runPromise(Effect.provide(back, layer)).then(spelled, String)
      expect(found, `seed ${seed}: ${readFileSync(at, "utf8")}`).toEqual(spelled(records))
    }
  })

  it.each<[string, Schema.Top, Array<unknown>]>([
    ["text", Schema.String, ["", " ", ",", "null"]],
    ["text or null", Schema.NullOr(Schema.String), [null, "", ",", null]],
    ["an Option of text", Schema.Option(Schema.String), [Option.none(), ...["", `{"_tag":"None"}`].map(Option.some)]],
    ["an Option of null", Schema.Option(Schema.NullOr(Schema.Int)), [Option.none(), Option.some(null), Option.some(1)]],
    ["an Option or null", Schema.NullOr(Schema.Option(Schema.Int)), [null, Option.none(), Option.some(1)]],
    ["an Option of anything", Schema.Option(Schema.Unknown), [Option.none(), ...[1, "1", null].map(Option.some)]],
    ["bytes or null", Schema.NullOr(Schema.Uint8Array), [null, Uint8Array.of(), Uint8Array.of(158, 233, 101)]],
    ["a boolean or a number", Schema.Union([Schema.Boolean, Schema.Number]), [1, 0, true]],
    ["numbers like thousands", Schema.Number, [1.234, -12.345]],
    ["numbers from text", Schema.NumberFromString, [1.234, -1.5, NaN]],
    ["decimals", Schema.BigDecimal, [BigDecimal.make(1230n, 3), BigDecimal.make(-1n, 90), BigDecimal.make(5n, -2)]],
    [
      "zoned times",
      Schema.DateTimeZoned,
      [-4e12, 8.64e15 - 864e5, 1004229000000].map((at) => DateTime.makeZonedUnsafe(at, { timeZone: "Europe/Berlin" }))
    ]
  ])("reads back %s, alone and beside a column whose name needs quotes", async (_, type, values) => {
    for (const names of [["a"], ["a,", "b,"]]) {
      const schema = Schema.Struct(Object.fromEntries(names.map((name) => [name, type]))) as unknown as Any
      const [at, records] = [path(), values.map((value) => Object.fromEntries(names.map((name) => [name, value])))]
      await write(sink(at, schema), records)
      expect(exactly(await read(source(at, schema))), readFileSync(at, "utf8")).toBe(exactly({ records, rejected: [] }))
    }
  })
})

it("writes none as no value, and reads it in Effect's spelling too", async () => {
  const Row = Schema.Struct({ a: Schema.Option(Schema.Int), b: Schema.Option(Schema.Array(Schema.Int)) })
  const records = [{ a: Option.none(), b: Option.some([1]) }, { a: Option.some(2), b: Option.none() }]
  await write(Files.csvSink(path("options.csv"), Row), records)
  await write(Files.ndjsonSink(path("options.ndjson"), Row), records)
  expect(readFileSync(path("options.csv"), "utf8")).toBe("a,b\n,[1]\n2,\n")
  expect(readFileSync(path("options.ndjson"), "utf8")).toBe(`{"a":null,"b":[1]}\n{"a":2,"b":null}\n`)
  const Tagged = Schema.toCodecJson(Row)
  await write(Files.csvSink(path("tagged.csv"), Tagged), records)
  expect(readFileSync(path("tagged.csv"), "utf8")).toContain(`""_tag"":""Some""`)
  expect((await read(Files.csv(path("tagged.csv"), Row))).records).toEqual(records)
})

it("prints columns as it prints records", () => {
  const fields = {
    n: Schema.Number,
    i: Schema.optional(Schema.Int),
    "= s": Schema.NullOr(Schema.String),
    o: Schema.Option(Schema.String),
    d: Schema.BigDecimal,
    t: Schema.optionalKey(Schema.DateFromString),
    k: Schema.Literals(["a", "-b", 1]),
    b: Schema.UndefinedOr(Schema.Boolean)
  }
  const { below, list, pick } = random(1)
  const text = () =>
    list(3, () => pick(["a", "b", " ", "'", "=", "-", `"`, ";", "|", "\n", "\\", "é", "\x7f", "_tag"])).join("")
  const records = Array.from({ length: 2000 }, () => ({
    n: pick([0, -0, NaN, 1e9, 1e21, -0.05, below(2 ** 31) / pick([1, 10, 100, 1000, 7])]),
    ...pick([{}, { i: undefined }, { i: below(2e9) - 1e9 }]),
    "= s": pick([null, text(), text()]),
    o: pick([Option.none(), Option.some(text())]),
    d: BigDecimal.make(pick([0n, -5n, 1234n, 10n ** 20n]), below(6) - 1),
    ...pick([{}, { t: new Date((below(2 ** 31) - 2 ** 29) * pick([1, 1001, 200_001])) }]),
    k: pick(["a", "-b", 1] as const),
    b: pick([undefined, true, false])
  }))
  const encodings = [
    ndjsonEncoding,
    ...[{}, { delimiter: "^" }, { delimiter: ";", decimal: "," } as const].map((options) => (schema: Any) =>
      csvEncoding(schema, options)
    )
  ]
  for (const encoding of encodings) {
    // A check on the whole record keeps it from being printed by columns.
    const [quick, general] = [Schema.Struct(fields), Schema.Struct(fields).check(Schema.makeFilter(() => true))].map((
      schema
    ) =>
      Buffer.concat([...encoding(schema)("f", undefined).write(records) as Iterable<Uint8Array>]).toString().split("\n")
    )
    expect(quick).toEqual(general)
  }
})

it("spells every number as `String` does", () => {
  const { below, pick } = random(2)
  const bits = new DataView(new ArrayBuffer(8))
  const nudged = (value: number) => {
    bits.setFloat64(0, value)
    bits.setBigUint64(0, bits.getBigUint64(0) + BigInt(below(5) - 2))
    return bits.getFloat64(0)
  }
  const kinds = [
    () => below(20_000) / 100 + below(20_000) / 100,
    () => (below(2 ** 26) * 2 ** 27 + below(2 ** 27)) * 2 ** -below(75),
    () => nudged(Number(`${1 + below(10 ** below(10))}e${below(32) - 16}`)),
    () => nudged(2 ** (below(80) - 24)),
    () => (1 + below(2 ** 30)) * 2 ** (below(50) - 30)
  ]
  const encoder = ndjsonEncoding(Schema.Struct({ n: Schema.Number }))("f", undefined)
  for (let seed = 0; seed < Number(process.env.SEEDS ?? 10); seed++) {
    const records = Array.from({ length: 2000 }, () => ({ n: pick([1, -1]) * pick(kinds)() }))
    const lines = Buffer.concat([...encoder.write(records) as Iterable<Uint8Array>]).toString().split("\n")
    expect(records.filter(({ n }, i) => lines[i] !== `{"n":${n}}`)).toEqual([])
  }
})

it("writes a batch in pieces of bounded size", async () => {
  const Row = Schema.Struct({ text: Schema.String })
  const records = Array.from({ length: 40 }, () => ({ text: "x".repeat(100_000) }))
  const pieces = [...ndjsonEncoding(Row)("f", undefined).write(records) as Iterable<Uint8Array>]
  expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThan(400_000)
  await write(Files.ndjsonSink(path("long.ndjson"), Row), records)
  expect(statSync(path("long.ndjson")).size).toBe(40 * 100_012)
})

it("refuses an offset that text cannot hold", async () => {
  const record = { at: DateTime.makeZonedUnsafe(0, { timeZone: -1000 }) }
  expect(await failure(write(Files.ndjsonSink(path(), Schema.Struct({ at: Schema.DateTimeZoned })), [record])))
    .toMatch(/^Invalid: cannot write at: .*whole minutes/)
})

it("writes some of a stream's fields, in the sink's order", async () => {
  const Wide = Schema.Struct({ a: Schema.BigDecimal, b: Schema.NullOr(Schema.String), c: Schema.Number })
  const rows = (c: number) => Stream.fromIterable([{ a: BigDecimal.make(1n, 1), b: "x", c }], { schema: Wide })
  const sink = Files.csvSink(path("some.csv"), Schema.Struct({ c: Schema.Int, b: Wide.fields.b }))
  const run = (c: number) => Effect.runPromise(Effect.provide(Stream.runInto(rows(c), sink), deployment("columnar", 1)))
  await run(2)
  expect(readFileSync(path("some.csv"), "utf8")).toBe("c,b\n2,x\n")
  expect(await failure(run(0.5))).toMatch(/cannot write c: expected an integer/)
})
