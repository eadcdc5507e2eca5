/** Typed columns of other writers, at any depth, and those that our own sinks write. */
import * as Flechette from "@uwdata/flechette"
import { BigDecimal, DateTime, Duration, Effect, Layer, Option, Schema } from "effect"
import { Columnar, Container, type Sink, Stream, Worker } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import { decodeFrame, decodeHadoop } from "effect-dataflow/internal/io/formats/lz4"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as Parquet from "effect-dataflow/node/Parquet"
import { parquetMetadata } from "hyparquet"
import { readFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { Event, events, Kinds, kinds, Point } from "./released.ts"
import { chunksOf, failure, fixture, read, scratch, write } from "./support.ts"

const { file, path } = scratch()
const formatOf = (name: string) => name.endsWith("parquet") ? Parquet : ArrowFiles
const decimal = (value: number | bigint, scale: number) => BigDecimal.make(BigInt(value), scale)
const fromTable = <A>(schema: Schema.Schema<A>, table: Flechette.Table) =>
  Arrow.fromTable(schema, table).flatMap((batch) => Columnar.toRecords(batch.columns))

/** `toEqual` would compare what Effect caches on a decimal too. */
expect.addEqualityTesters([
  (a, b) =>
    BigDecimal.isBigDecimal(a) && BigDecimal.isBigDecimal(b) ? a.value === b.value && a.scale === b.scale : undefined
])

const { Array: List, BigDecimal: Decimal, Int, NullOr, Record, String: Text, Struct } = Schema

/** A column of make-typed.py, a Schema, and what each of the three rows gives. */
type Case = readonly [column: string, schema: Schema.Codec<unknown, unknown>, values: ReadonlyArray<unknown>]

const nested: ReadonlyArray<Case> = [
  ["prices", Record(Text, NullOr(Schema.Number)), [{ a: 1.1 }, { b: -0.05, ["__proto__"]: null }, {}]],
  ["prices", Schema.ReadonlyMap(Text, Schema.Option(Decimal)), [
    new Map([["a", Option.some(decimal(110, 2))]]),
    new Map([["b", Option.some(decimal(-5, 2))], ["__proto__", Option.none()]]),
    new Map()
  ]],
  ["list", NullOr(List(NullOr(Text))), [["1.10", "-0.05", null], [], null]],
  ["times", Record(Text, Schema.Date), [{ a: new Date(1_700_000_000_123) }, { b: new Date(-1) }, {}]],
  ["byPrice", Schema.ReadonlyMap(Decimal, Int), [new Map([[decimal(110, 2), 1]]), new Map(), new Map()]],
  [
    "fine",
    Struct({ p: Decimal }),
    [10n ** 18n + 1n, 2n * 10n ** 18n, -3n * 10n ** 18n].map((p) => ({
      p: decimal(p, 18)
    }))
  ],
  ["deep", List(NullOr(Struct({ waits: List(NullOr(Schema.Duration)) }))), [
    [{ waits: [Duration.micros(1500n), null] }],
    [null, { waits: [] }],
    []
  ]],
  ["wait", Schema.Option(Schema.Duration), [...[1500, -2].map((n) => Option.some(Duration.millis(n))), Option.none()]],
  ["wait", NullOr(Int), [1500, -2, null]],
  ["clock", Schema.Duration, [0n, 1n, 86_399_999_999n].map(Duration.micros)],
  ["local", Schema.DateTimeUtc, [0, 1000, -1000].map((millis) => DateTime.makeUnsafe(millis))],
  [
    "local",
    Schema.DateTimeZoned,
    [0, 1000, -1000].map((at) => DateTime.makeZonedUnsafe(at, { timeZone: "Asia/Tokyo" }))
  ],
  ["raw", NullOr(Schema.Uint8Array), [Uint8Array.of(1, 2, 3), Uint8Array.of(), null]]
]

const arrowOnly: ReadonlyArray<Case> = [
  ["view", List(Decimal), [[decimal(-5, 2)], [decimal(110, 2), decimal(-5, 2)], []]],
  ["view", List(Schema.Number), [[-0.05], [1.1, -0.05], []]],
  ["runs", NullOr(Decimal), [decimal(110, 2), decimal(110, 2), null]],
  ["runs", NullOr(Schema.Number), [1.1, 1.1, null]],
  ["either", Schema.Union([Decimal, Schema.Boolean]), [decimal(110, 2), true, decimal(-5, 2)]]
]

const together = (cases: ReadonlyArray<Case>) => ({
  schema: Struct(Object.fromEntries(cases.map(([column, schema]) => [column, schema]))),
  records: [0, 1, 2].map((id) => Object.fromEntries(cases.map(([column, , values]) => [column, values[id]])))
})

const id: Case = ["id", Int, [0, 1, 2]]
const millis: Case = ["times", Record(Text, Schema.Number), [{ a: 1_700_000_000_123 }, { b: -1 }, {}]]

/** The file gives the same records in every container, after an exchange. */
const expectEverywhere = async (name: string, cases: ReadonlyArray<Case>) => {
  const { records, schema } = together([id, ...cases])
  for (const container of [Container.layerArray, Container.layerColumnar, Arrow.layer]) {
    for (const workers of [1, 3]) {
      const found = await Stream.fromSource(formatOf(name).source(fixture(name), schema)).pipe(
        Stream.exchange((record) => record.id as number),
        Stream.runCollect,
        Effect.provide(Layer.merge(container, Worker.layerFibers(workers))),
        Effect.runPromise
      )
      expect(found.toSorted((a, b) => Number(a.id) - Number(b.id))).toEqual(records)
    }
  }
}

describe.each(["typed.parquet", "typed-v2.parquet", "typed.arrow"])("%s", (name) => {
  const cases = name.endsWith("arrow") ? [...nested, ...arrowOnly] : nested
  const column = (name_: string, schema: Case[1]) =>
    read(formatOf(name).source(fixture(name), Struct({ [name_]: schema })))

  it("keeps scales and units at any depth, on every container and number of workers", async () => {
    await expectEverywhere(name, cases)
    await expectEverywhere(name, [millis, ...cases.toReversed()].toReversed())
  })

  it("refuses only the row whose number would change", async () => {
    const [fine, count, whole] = [
      await column("fine", Struct({ p: Int })),
      await column("count", Int),
      await column("whole", Int)
    ]
    expect(fine.records).toEqual([{ fine: { p: 2 } }, { fine: { p: -3 } }])
    expect(fine.rejected).toEqual([expect.stringMatching(/^1: fine\.p: .*1\.000000000000000001/)])
    expect(count).toEqual({ records: [{ count: 1 }, { count: 3 }], rejected: [expect.stringMatching(/^2: .*740993/)] })
    expect(whole).toEqual({ records: [{ whole: 1 }, { whole: 3 }], rejected: [expect.stringMatching(/^2: .*2\.5/)] })
  })

  it("keeps a decimal's digits in Unknown, where a number would change them", async () => {
    expect((await column("fine", Schema.Unknown)).records)
      .toEqual(["1.000000000000000001", 2, -3].map((p) => ({ fine: { p } })))
  })

  it("matches a name loosely, but not to another field's column", async () => {
    const Names = Struct({ userId: Int, user_name: Text, userName: Schema.optionalKey(Text) })
    expect((await column("names", Names)).records[0]).toStrictEqual({ names: { userId: 1, user_name: "a" } })
    const Ids = Struct({ id: Int, ID: Schema.optionalKey(Int) })
    expect((await read(formatOf(name).source(fixture(name), Ids))).records[1]).toStrictEqual({ id: 1 })
  })
})

it("reads the same from a table, whatever options it was made with", () => {
  for (const options of [{}, { useBigInt: true, useBigIntTimestamp: true, useDecimalInt: true, useMap: true }]) {
    const table = Flechette.tableFromIPC(readFileSync(fixture("typed.arrow")), options)
    for (const { records, schema } of [...nested, ...arrowOnly].map((one) => together([one]))) {
      expect(fromTable(schema, table)).toEqual(records)
    }
    expect(fromTable(together([millis]).schema, table)[0]).toEqual({ times: { a: 1_700_000_000_123.456 } })
    expect(() => fromTable(Struct({ fine: Struct({ p: Int }) }), table)).toThrow(/fine\.p: .*1\.000000000000000001/)
  }
})

it.each(["nulls-pyarrow.parquet", "nulls-polars.parquet", "nulls-polars.arrow"])(
  "reads LZ4 of nothing in %s",
  (name) =>
    expectEverywhere(name, [["none", NullOr(Int), [null, null, null]], ["text", NullOr(Text), [null, null, null]]])
)

it("reads LZ4 with Hadoop's lengths, and frames with checksums", () => {
  // "ab", a match of 8 at distance 2, and five more literals.
  const block = [0x24, 97, 98, 2, 0, 0x50, 1, 2, 3, 4, 5]
  const plain = Uint8Array.of(...Buffer.from("ababababab"), 1, 2, 3, 4, 5)
  const hadoop = [0, 0, 0, 15, 0, 0, 0, 11, ...block]
  expect(decodeHadoop(Uint8Array.of(...hadoop, ...hadoop), 30)).toEqual(Uint8Array.of(...plain, ...plain))
  expect(decodeHadoop(Uint8Array.from(block), 15)).toEqual(plain)
  const frame = Uint8Array.of(4, 0x22, 0x4d, 0x18, 0x70, 0x40, 0, 11, 0, 0, 0, ...block, 9, 9, 9, 9, 0, 0, 0, 0)
  expect(decodeFrame(frame, 15)).toEqual(plain)
  for (const length of [14, 16]) expect(() => decodeFrame(frame, length)).toThrow(/corrupt/)
})

const typesOf = (at: string) => {
  const bytes = new Uint8Array(readFileSync(at))
  return at.endsWith("parquet")
    ? parquetMetadata(bytes.buffer).schema.slice(1).map((element) => element.converted_type ?? element.type)
    : Flechette.tableFromIPC(bytes).schema.fields.map(({ type }) =>
      Object.entries(Flechette.Type).find(([, id]) => id === type.typeId)![0]
    )
}

const resume = <A>(sink: Sink.Sink<A, Parquet.FileError>, from: unknown, records: ReadonlyArray<A>, finish: boolean) =>
  Effect.runPromise(Effect.scoped(Effect.gen(function*() {
    const writer = yield* sink.open({ from, checkpointed: true })
    yield* writer.write(records)
    const state = yield* writer.prepare
    yield* writer.commit(state)
    if (finish) yield* writer.finish
    return state
  })))

const released = JSON.parse(readFileSync(fixture("columns-v1.json"), "utf8"))

describe.each(["parquet", "arrow"])("the %s sink", (format) => {
  const { sink, source } = formatOf(format)
  const Row = Struct({ at: Schema.DateTimeUtc, n: Schema.Option(Int), raw: Schema.Uint8Array, price: Decimal })
  const row = { at: DateTime.makeUnsafe(5), n: Option.none(), raw: Uint8Array.of(1, 2, 3), price: decimal(15, 1) }

  it("writes none as null, and bytes and decimals as the options say", async () => {
    const at = path(`options.${format}`)
    const Seen = Struct({ n: NullOr(Int), raw: Schema.Unknown, price: Text })
    await write(sink(at, Row), [row])
    expect(typesOf(at)).toEqual(
      format === "arrow" ? ["Timestamp", "Int", "Utf8", "Utf8"] : ["TIMESTAMP_MILLIS", "INT64", "JSON", "UTF8"]
    )
    expect((await read(source(at, Seen))).records).toEqual([{ n: null, raw: "AQID", price: "1.5" }])
    await write(sink(at, Row, { bytesAs: "binary", decimalScale: 2 }), [row, {
      ...row,
      price: decimal(-(10n ** 39n), 4)
    }])
    expect(typesOf(at).slice(2)).toEqual(format === "arrow" ? ["Binary", "Decimal"] : ["BYTE_ARRAY", "DECIMAL"])
    expect((await read(source(at, Row))).records)
      .toEqual([150n, -(10n ** 37n)].map((cents) => ({ ...row, price: decimal(cents, 2) })))
  })

  it("refuses to round a decimal, and options that are wrong or have changed", async () => {
    for (const price of [decimal(1005, 3), decimal(1, -36), decimal(1, -1e9)]) {
      expect(await failure(write(sink(path(), Row, { decimalScale: 2 }), [{ ...row, price }])))
        .toMatch(/^Invalid: cannot write price: expected at most 36 digits before the point and 2 after it/)
    }
    expect(await failure(write(sink(path(), Row, { decimalScale: 39 })))).toMatch(/^Invalid: the decimalScale option/)
    expect(await failure(write(sink(path(), Row, { bytesAs: "hex" as never })))).toMatch(/^Invalid: the bytesAs option/)
    const at = path()
    const state = await resume(sink(at, Row), undefined, [row], false)
    expect(await failure(resume(sink(at, Row, { bytesAs: "binary" }), state, [], true))).toMatch(/^Changed: .*options/)
  })

  it("is read straight into columns, for every kind, a class and a tagged union", async () => {
    const cases = [[Kinds, kinds], [Event, events], [Point, kinds.map(({ point }) => point)]] as const
    for (const [schema, records] of cases as ReadonlyArray<readonly [Case[1], ReadonlyArray<unknown>]>) {
      const at = path()
      await write(sink(at, schema), records)
      const [partition] = await Effect.runPromise(source(at, schema).partitions)
      const chunks = await chunksOf(source(at, schema), partition)
      expect(chunks.flatMap((chunk) => "columns" in chunk ? Columnar.toRecords(chunk.columns) : [])).toEqual(records)
    }
  })

  it("goes on with a file that version 0.1 began, through another checkpoint", async () => {
    const cases = [["kinds", Kinds, kinds], ["events", Event, events]] as const
    for (const [name, schema, records] of cases as ReadonlyArray<readonly [string, Case[1], ReadonlyArray<unknown>]>) {
      const { file: begun, state } = released[`${name}.${format}`]
      const at = file(Buffer.from(begun, "base64"))
      await resume(sink(at, schema), await resume(sink(at, schema), state, [records[2]], false), [records[3]], true)
      expect(await read(source(at, schema))).toEqual({ records, rejected: [] })
    }
  })
})

it("takes the tables that version 0.1 made", () => {
  const table = (name: string) =>
    Flechette.tableFromIPC(new Uint8Array(Buffer.from(released[`${name}.table`], "base64")))
  expect(fromTable(Kinds, table("kinds"))).toEqual(kinds)
  expect(fromTable(Event, table("events"))).toEqual(events)
  expect(fromTable(Point, table("points"))).toStrictEqual(kinds.map(({ point }) => point))
})
