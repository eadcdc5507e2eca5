import { Effect, Schema } from "effect"
import { Columnar } from "effect-dataflow"
import { readHybrid } from "effect-dataflow/internal/io/formats/parquet/hybrid"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as Parquet from "effect-dataflow/node/Parquet"
import { readFileSync } from "node:fs"
import { gzipSync } from "node:zlib"
import { describe, expect, it } from "vitest"
import { random } from "../../support/random.ts"
import { Everything, everything } from "./everything.ts"
import { chunksOf, failure, fixture, read, recordsOf, scratch, write } from "./support.ts"

const { file, path } = scratch()
const sourceOf = (name: string) => name.endsWith("parquet") ? Parquet.source : ArrowFiles.source
const Id = Schema.Struct({ id: Schema.Int })

describe.each([
  "snappy.parquet",
  "gzip-v2.parquet",
  "brotli-plain.parquet",
  "polars.parquet",
  "polars.arrow",
  "lz4.arrow",
  "zstd.arrows"
])("%s", (name) => {
  const source = sourceOf(name)

  it("is read into columns, and resumes after any chunk", async () => {
    const whole = source(fixture(name), Everything)
    expect(await read(whole)).toEqual({ records: everything, rejected: [] })
    for (const partition of await Effect.runPromise(whole.partitions)) {
      const chunks = await chunksOf(whole, partition)
      for (const [i, chunk] of chunks.entries()) {
        expect(chunk).toHaveProperty("columns")
        expect((await chunksOf(whole, partition, chunk.position)).flatMap(recordsOf)).toEqual(
          chunks.slice(i + 1).flatMap(recordsOf)
        )
      }
    }
  })

  it("is decoded by the Schema", async () => {
    const Strict = Schema.Struct({ Small: Schema.Int, price: Schema.String, absent: Schema.optionalKey(Schema.Int) })
    const { records, rejected } = await read(source(fixture(name), Strict))
    expect([records.length, records[0]]).toStrictEqual([66, { Small: 1, price: "-0.06" }])
    expect([rejected.length, rejected.at(-1)]).toEqual([34, "100: Small: expected an integer, found null"])
    expect((await read(source(fixture(name), Schema.Struct({ ratio: Schema.Int })))).records).toHaveLength(25)
    expect((await read(source(fixture(name), Schema.Struct({ big: Schema.Number })))).rejected[0]).toMatch(
      /does not fit/
    )
    expect(await failure(read(source(fixture(name), Schema.Struct({ delay: Schema.Int })))))
      .toMatch(/^MissingColumn: no column "delay"; the file has "id", /)
  })

  it("gives a typed error when it is cut short", async () => {
    const bytes = readFileSync(fixture(name))
    for (const length of [0, 5, 100, bytes.length - 13]) {
      expect(await failure(read(source(file(bytes.subarray(0, length)), Id)))).toMatch(/^Malformed: not valid/)
    }
  })
})

it.each(["invalid-text.parquet", "invalid-text.arrow"])("does not repair %s", async (name) => {
  expect(await read(sourceOf(name)(fixture(name), Schema.Struct({ name: Schema.String })))).toEqual({
    records: [{ name: "ok" }, { name: "fine" }],
    rejected: ["2: name: the text is not UTF-8"]
  })
})

it.each(["parquet", "arrow"])("refuses to resume in a changed %s file", async (name) => {
  const at = path(`changed.${name}`)
  const sink = name === "parquet" ? Parquet.sink(at, Id) : ArrowFiles.sink(at, Id)
  const source = sourceOf(name)(at, Id)
  await write(sink, [{ id: 1 }, { id: 5 }, { id: 9 }])
  const [partition] = await Effect.runPromise(source.partitions)
  const [{ position }] = await chunksOf(source, partition)
  for (const records of [[{ id: 1 }, { id: 6 }, { id: 9 }], []]) {
    await write(sink, records)
    expect(await failure(chunksOf(source, partition, position))).toMatch(/^Changed/)
  }
})

it("takes positions of version 1", async () => {
  const positions = JSON.parse(readFileSync(fixture("positions-v1.json"), "utf8"))
  for (const [name, rest] of [["snappy.parquet", 60], ["lz4.arrow", 40]] as const) {
    const source = sourceOf(name)(fixture(name), Id, { sequential: false })
    expect((await chunksOf(source, fixture(name), positions[name])).flatMap(recordsOf)).toHaveLength(rest)
  }
})

it("reads an Arrow file that is gzipped, and streams that are joined", async () => {
  const stream = readFileSync(fixture("zstd.arrows"))
  expect((await read(ArrowFiles.source(file(gzipSync(readFileSync(fixture("lz4.arrow")))), Everything))).records)
    .toEqual(everything)
  expect((await read(ArrowFiles.source(file(Buffer.concat([stream, stream])), Id))).records).toHaveLength(200)
})

it("makes rows only of the slice around a bad one", async () => {
  const rows = Array.from({ length: 20_000 }, (_, n) => ({ n: n === 12_345 ? 0.5 : n }))
  const at = path()
  await write(Parquet.sink(at, Schema.Struct({ n: Schema.Number })), rows)
  const source = Parquet.source(at, Schema.Struct({ n: Schema.Int }))
  const chunks = await chunksOf(source, `${at}#0`)
  expect(chunks.map((chunk) => "records" in chunk ? chunk.records.length : 0)).toEqual([0, 8191, 0])
  expect(chunks.flatMap(recordsOf).map(({ n }) => n).join()).toBe(rows.toSpliced(12_345, 1).map(({ n }) => n).join())
})

it("checks a Parquet page's checksum", async () => {
  const bytes = readFileSync(fixture("gzip-v2.parquet"))
  bytes[60] ^= 1
  expect(await failure(read(Parquet.source(file(bytes), Id)))).toMatch(/checksum/)
})

it("makes each row group of the flights a partition of columns", async () => {
  const flights = "node_modules/vega-datasets/data/flights-3m.parquet"
  const source = Parquet.source(
    flights,
    Schema.Struct({ date: Schema.Number, delay: Schema.Int, origin: Schema.String })
  )
  const partitions = await Effect.runPromise(source.partitions)
  expect([partitions.length, source.sequential]).toEqual([11, true])
  expect(await Effect.runPromise(Parquet.rowCount(flights))).toBe(3_000_000)
  const batches = (await chunksOf(source, partitions[10])).flatMap((chunk) => "columns" in chunk ? [chunk.columns] : [])
  expect(batches.reduce((rows, batch) => rows + batch.length, 0)).toBe(272_730)
  expect(Columnar.toRecords(batches.at(-1)!).at(-1)).toEqual({ date: Date.UTC(2001, 6, 1), delay: 33, origin: "ATL" })
})

it("unpacks values of every width", () => {
  const { below } = random(1)
  for (let width = 1; width <= 32; width++) {
    const values = Array.from({ length: 8 * (1 + below(5)) }, () => below(2 ** width))
    const bits = values.reduceRight((packed, value) => packed << BigInt(width) | BigInt(value), 0n)
    const packed = Array.from({ length: values.length * width / 8 }, (_, i) => Number(bits >> BigInt(8 * i) & 255n))
    const page = Uint8Array.of(values.length / 4 + 1, ...packed)
    expect([...readHybrid(page, width, values.length, 2 ** width)]).toEqual(values)
    expect(() => readHybrid(page, width, values.length, Math.max(...values))).toThrow(/past its dictionary/)
    expect(() => readHybrid(page.subarray(0, -1), width, values.length, 2 ** width)).toThrow(/ends before/)
  }
})
