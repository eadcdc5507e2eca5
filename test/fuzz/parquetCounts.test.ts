/** Parquet pages that state far more values than they have bytes, truly or not. */
import { Effect, Schema, Stream } from "effect"
import * as Parquet from "effect-dataflow/node/Parquet"
import { parquetWriteBuffer } from "hyparquet-writer"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { isDeepStrictEqual } from "node:util"
import { afterAll, expect, it } from "vitest"
import { recordsOf } from "../io/files/support.ts"
import { varint } from "./mutate.ts"
import { claiming, Encoding, run, type StoredPage, Type, u32 } from "./parquet.ts"

const folder = mkdtempSync(join(tmpdir(), "counts-"))
afterAll(() => rmSync(folder, { recursive: true }))

const valuesOf = (bytes: Uint8Array, a: Schema.Codec<unknown, unknown> = Schema.NullOr(Schema.Int)) => {
  const path = join(folder, "file.parquet")
  writeFileSync(path, bytes)
  const source = Parquet.source(path, Schema.Struct({ a }))
  return Stream.fromIterableEffect(source.partitions).pipe(
    Stream.flatMap((part) => source.read(part, { from: undefined })),
    Stream.map((chunk) => recordsOf(chunk).map(({ a }) => a))
  )
}

const MOST = 2 ** 31 - 1
const { BOOLEAN, BYTE_ARRAY, INT32, INT64 } = Type

/** Deltas from `first` in equal steps, in one block. */
const steps = (count: number, first: number, step: number) => [
  ...varint(2 ** 20),
  1,
  ...varint(count),
  2 * first,
  2 * step,
  0
]

/** Lists of sevens, each `length` long. */
const sevens = (rows: number, length: number): StoredPage => ({
  type: INT32,
  encoding: Encoding.DICTIONARY,
  data: [0],
  levels: run(rows * length, 1),
  repetitions: { rows, levels: Array.from({ length: rows }, () => [...run(1, 0), ...run(length - 1, 1)]).flat() }
})

it.each<[RegExp, number, StoredPage]>([
  [/4 bytes cannot hold the 2147483647 values/, MOST, { type: INT32, encoding: Encoding.PLAIN, data: u32(7) }],
  [/cannot hold/, MOST, { type: INT64, encoding: Encoding.SPLIT, data: u32(7), levels: run(MOST, 1) }],
  [/ends before its last value/, MOST, { type: INT32, encoding: Encoding.PLAIN, data: [], levels: run(8, 0) }],
  [/ends before its last value/, MOST, { type: INT32, encoding: Encoding.DICTIONARY, data: [1, ...run(8, 0)] }],
  [/ends before its last value/, MOST, { type: BOOLEAN, encoding: Encoding.RLE, data: [...u32(2), ...run(8, 1)] }],
  [/ends before its last value/, 9, { type: INT32, encoding: Encoding.DELTA, data: [128, 1, 4, 8, 0, 0, 0, 0, 0, 0] }],
  [/ends before its last value/, 100, { type: INT32, encoding: Encoding.DICTIONARY, data: [1, ...run(8, 0)] }],
  [/past the limit/, MOST, {
    type: INT64,
    encoding: Encoding.DELTA,
    data: [...varint(2 ** 30), 1, ...varint(MOST), 0, 0, 0, 0, 0]
  }],
  [/strings expand to 2450035000 bytes, past the limit/, 70_000, {
    type: BYTE_ARRAY,
    encoding: Encoding.DELTA_BYTES,
    data: [...steps(70_000, 0, 1), ...steps(70_000, 1, 0), ...new Array(70_000).fill(97)]
  }],
  [/a row has more than 16777216 items/, MOST, sevens(1, MOST)]
])("refuses a page, and names its place: %s", async (reason, count, page) => {
  const error = await Effect.runPromise(Effect.flip(Stream.runDrain(valuesOf(claiming(count, page)))))
  expect(error).toMatchObject({ _tag: "FileError", kind: "Malformed", reason: expect.stringMatching(reason) })
  expect(error.reason).toContain("in the column a of row group 0")
})

it.each<[unknown, StoredPage]>([
  [null, { type: INT32, encoding: Encoding.PLAIN, data: [], levels: run(MOST, 0) }],
  [7, { type: INT32, encoding: Encoding.DICTIONARY, data: [1, ...run(MOST, 0)] }],
  [7, { type: INT32, encoding: Encoding.DICTIONARY, data: [0], levels: run(MOST, 1) }]
])("starts on the longest run of %s without expanding it", async (value, page) => {
  const before = process.memoryUsage().arrayBuffers
  const [values] = await Effect.runPromise(Stream.runCollect(Stream.take(valuesOf(claiming(MOST, page)), 1)))
  expect(new Set(values)).toEqual(new Set([value]))
  expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(2 ** 26)
})

it("holds only a few long lists at a time", async () => {
  const lists = valuesOf(claiming(4 * 350_000, sevens(4, 350_000)), Schema.Array(Schema.Int))
  const list = new Array(350_000).fill(7)
  expect(isDeepStrictEqual(await Effect.runPromise(Stream.runCollect(lists)), [[list, list, list], [list]])).toBe(true)
})

const ROWS = 2 ** 20 + 5000
const sparse = <A>(value: (i: number) => A) => (i: number) =>
  i % 2 ** 19 < 50 || i % 2 ** 19 > 2 ** 19 - 50 ? i % 3 === 0 ? null : value(i) : null

it.each(
  [
    ["PLAIN", "INT32", sparse((i) => i), Schema.Int],
    ["DELTA_BINARY_PACKED", "INT32", sparse((i) => i), Schema.Int],
    ["RLE_DICTIONARY", "STRING", sparse((i) => `text ${i % 5}`), Schema.String],
    ["RLE_DICTIONARY", "INT32", () => 7, Schema.Int],
    ["RLE", "BOOLEAN", (i: number) => i % 2 ** 19 < 50 && i % 3 === 0, Schema.Boolean]
  ] as const
)("reads a page that is mostly runs in slices: %s %s", async (encoding, type, value, schema) => {
  const data = Array.from({ length: ROWS }, (_, i) => value(i))
  const columnData = [{ name: "a", data, type, encoding }]
  const file = parquetWriteBuffer({ columnData, rowGroupSize: ROWS, pageSize: 2 ** 30, statistics: false })
  const values = await Effect.runPromise(Stream.runCollect(valuesOf(new Uint8Array(file), Schema.NullOr(schema))))
  expect(isDeepStrictEqual(values.flat(), data)).toBe(true)
})

it("reads a list that spans the slices of its page", async () => {
  const data = [[1, 2], Array.from({ length: ROWS }, (_, i) => sparse((i) => i)(i)), [], [3]]
  const file = parquetWriteBuffer({
    columnData: [{ name: "a", data }],
    schema: [
      { name: "root", num_children: 1 },
      { name: "a", repetition_type: "OPTIONAL", converted_type: "LIST", num_children: 1 },
      { name: "list", repetition_type: "REPEATED", num_children: 1 },
      { name: "element", repetition_type: "OPTIONAL", type: "INT32" }
    ],
    pageSize: 2 ** 30
  })
  const lists = valuesOf(new Uint8Array(file), Schema.Array(Schema.NullOr(Schema.Int)))
  expect(isDeepStrictEqual((await Effect.runPromise(Stream.runCollect(lists))).flat(), data)).toBe(true)
})
