/** What fuzzing has found, each as a small case. */
import { compressionsAlgorithms, createRecordsBatch, Writer } from "@platformatic/kafka"
import * as Flechette from "@uwdata/flechette"
import { Duration, Effect, Schema } from "effect"
import { Checkpoint, Container, DataflowError, Stream, Wire } from "effect-dataflow"
import { verify } from "effect-dataflow/internal/io/formats/arrow/index"
import { Problem } from "effect-dataflow/internal/io/formats/errors"
import { jsonFormat } from "effect-dataflow/internal/io/formats/json"
import { checkDeltas } from "effect-dataflow/internal/io/formats/parquet/deltas"
import { decode, encode, type Manifest } from "effect-dataflow/internal/state/manifest"
import { writeData } from "effect-dataflow/internal/value/data"
import { encodedShapeOf } from "effect-dataflow/internal/value/index"
import { storedReaderOf } from "effect-dataflow/internal/value/stored"
import { version1CodecOf } from "effect-dataflow/internal/value/version1/index"
import { decompressorOf } from "effect-dataflow/node/internal/files/codecs"
import { batchesOf } from "effect-dataflow/node/internal/kafka/batches"
import { fetch } from "effect-dataflow/node/internal/kafka/requests"
import { readerOf } from "effect-dataflow/node/internal/replication/cells"
import { Decoder } from "effect-dataflow/node/internal/replication/pgoutput"
import { ChangeStream } from "effect-dataflow/node/internal/replication/stream"
import * as Parquet from "effect-dataflow/node/Parquet"
import { parquetWriteBuffer } from "hyparquet-writer"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { build } from "../container/generate.ts"
import { life, open } from "../driver/board.ts"
import { decodeInPieces } from "../io/files/texts.ts"
import { inputs, listSink, programs } from "../state/stored.ts"
import { copyLine } from "./copy.ts"
import { answering, batch, readFetch, record, signed } from "./kafka.ts"
import { resealed, varint } from "./mutate.ts"
import { fixture } from "./target.ts"

it("makes up no bytes for compressed data that lacks them", async () => {
  const [lz4, snappy] = [await decompressorOf("LZ4_RAW"), await decompressorOf("SNAPPY")]
  expect([...lz4(Uint8Array.of(0x10, 7, 1, 0), 5)]).toEqual([7, 7, 7, 7, 7])
  for (const block of [[0x10, 7, 2, 0], [0x10, 7, 0, 0], [0x50, 7]]) {
    expect(() => lz4(Uint8Array.from(block), 5)).toThrow(/corrupt/)
  }
  expect([...snappy(Uint8Array.of(1, 0, 7), 1)]).toEqual([7])
  expect(() => snappy(Uint8Array.of(1, 0, 7), 2)).toThrow(/corrupt/)
  for (const codec of [lz4, snappy]) expect(() => codec(Uint8Array.of(1, 0, 7), 2 ** 28)).toThrow(/cannot hold/)
})

it("refuses Parquet deltas with a negative number of miniblocks, or a prefix of nothing", () => {
  const negative = Uint8Array.of(128, 1, 255, 255, 255, 255, 15, 2, 0, 0)
  expect(() => checkDeltas(negative, 2, "DELTA_BINARY_PACKED")).toThrow(/corrupt/)
  const one = (prefix: number, suffix: number) => () =>
    checkDeltas(Uint8Array.of(128, 1, 4, 1, 2 * prefix, 128, 1, 4, 1, 2 * suffix, 97), 1, "DELTA_BYTE_ARRAY")
  expect(one(0, 1)).not.toThrow()
  for (const bad of [one(1, 1), one(0, 2)]) expect(bad).toThrow(/corrupt/)
})

it("refuses an Arrow decimal whose scale would take seconds to raise ten to", () => {
  const schemaOf = (scale: number) => () => {
    const fields = [Flechette.field("a", Flechette.list(Flechette.decimal(38, scale)))]
    verify(Flechette.tableToIPC(new Flechette.Table({ fields }, []), { format: "stream" })!)
  }
  expect(schemaOf(10_000)).not.toThrow()
  expect(schemaOf(2 ** 26)).toThrow(/scale beyond 10000/)
})

it("names one cause for a JSON element that is too long and not closed, however it is cut", () => {
  const [bytes, options] = [Buffer.from(`["${"a".repeat(40)}\n"]`), { maxRecordBytes: 20 }]
  for (const cuts of [[], [30]]) {
    expect(decodeInPieces(jsonFormat(Schema.String.ast, options), bytes, cuts, options).seen)
      .toEqual([expect.stringContaining("longer than 20 bytes")])
  }
})

it("refuses a segment with more entries than any has", () => {
  const manifest = decode(fixture("checkpoint-v2/3.bin")) as Manifest
  const claims = { id: 9, count: 2 ** 31, length: 2 ** 31, deadCount: 0, dead: new Uint8Array(0), inline: undefined }
  const segment = { ...claims, firstGroup: 0, lastGroup: 0 }
  expect(() => decode(encode({ ...manifest, states: [{ ...manifest.states[0], segments: [[segment]] }] })))
    .toThrow(/cannot have 2147483648 entries/)
})

it("allocates for a segment's dead entries, and not for those that it only claims", () => {
  const manifest = decode(fixture("checkpoint-v2/3.bin")) as Manifest
  const claims = { id: 9, count: 2 ** 23, length: 2 ** 31, deadCount: 1, dead: Uint8Array.of(4), inline: undefined }
  const state = { ...manifest.states[0], segments: [[{ ...claims, firstGroup: 0, lastGroup: 0 }]] }
  expect((decode(encode({ ...manifest, states: [state] })) as Manifest).states[0].segments[0][0].dead).toHaveLength(1)
})

it.each(
  [
    ["from-iterable", "remaining", NaN, /NaN to \d+ is not a range/],
    ["from-iterable", "remaining", 0.5, /0.5 to \d+ is not a range/],
    ["window-sliding", "next window", NaN, /no window starts at NaN/],
    ["window-sliding", "panes", 1e155, /no window starts at 1e\+155/]
  ] as const
)("does not loop on %s whose state %s starts with %d", async (name, state, number, reason) => {
  const [bytes, store] = [fixture(`states-v2/${name}.bin`), Checkpoint.memoryStore()]
  const { segments } = (decode(bytes) as Manifest).states.find((each) => each.state === state)!
  const { inline } = segments.flat().find(({ count }) => count > 0)!
  inline!.set(new Uint8Array(Float64Array.of(number).buffer))
  const error = await Effect.scoped(Effect.flatMap(store.acquire, (lease) => lease.write(1, resealed(bytes)))).pipe(
    Effect.andThen(Stream.runInto(programs[name](inputs(false)), listSink(() => {}))),
    Effect.provide(Checkpoint.layer(store)),
    Effect.flip,
    Effect.runPromise
  )
  expect(error).toMatchObject({ _tag: expect.any(String), message: expect.stringMatching(reason) })
})

/** Counts the rows of an empty file with one column, `a`, after some bytes of its footer have been replaced. */
const countRows = (bytes: Array<number>, replacement: Array<number>) => {
  const file = Buffer.from(parquetWriteBuffer({ columnData: [{ name: "a", data: [], type: "INT32" }] }))
  file.set(replacement, file.lastIndexOf(Uint8Array.from(bytes)))
  const path = join(mkdtempSync(join(tmpdir(), "findings-")), "file.parquet")
  onTestFinished(() => rmSync(dirname(path), { recursive: true }))
  writeFileSync(path, file)
  return Parquet.rowCount(path)
}

it("refuses a Parquet footer whose row groups are bytes", async () => {
  // After no rows comes the field of an empty list. Its type becomes that of bytes, with a length of 0.
  expect(await Effect.runPromise(Effect.flip(countRows([0x16, 0, 0x19, 0], [0x16, 0, 0x18, 0]))))
    .toMatchObject({ kind: "Malformed", reason: expect.stringContaining("no list of row groups") })
})

it("does not loop on a Parquet field with a negative number of children", async () => {
  // The repetition gives way to the name, and then -1 children.
  expect(await Effect.runPromise(Effect.flip(countRows([0x25, 2, 0x18, 1, 0x61], [0x38, 1, 0x61, 0x15, 1]))))
    .toMatchObject({ kind: "Malformed", reason: expect.stringContaining("impossible number of children") })
})

it("refuses a column of spans with a fraction of a millisecond in place of a whole one", () => {
  const [spans, writer] = [Container.columnar(Schema.Duration, Container.makeOptions()), new Wire.Writer()]
  spans.encode(build(spans, [Duration.millis(7)])[0], writer)
  const bytes = Buffer.from(writer.written())
  bytes.writeDoubleLE(0.5, bytes.indexOf(new Uint8Array(Float64Array.of(7).buffer)))
  expect(() => spans.decode(new Wire.Reader(bytes))).toThrow(DataflowError.DecodeError)
})

it.each(["position", "ids"])("calls a checkpoint damaged whose log's %s cannot be read", async (name) => {
  const [store, bytes] = [Checkpoint.memoryStore(), fixture("log-v1/checkpoint-000000002")]
  const { segments } = (decode(bytes) as Manifest).states.find(({ kind, state }) => kind === "log" && state === name)!
  segments.flat().at(-1)!.inline!.fill(255)
  await Effect.runPromise(
    Effect.scoped(
      Effect.flatMap(
        store.acquire,
        (lease) =>
          Effect.all([
            lease.write(2, resealed(bytes)),
            lease.write(1_000_000_002, fixture("log-v1/segment-1000000002"))
          ])
      )
    )
  )
  expect(await life(store, Effect.flip(open()))).toMatchObject({ _tag: "CheckpointError", kind: "Damaged" })
})

it("tells a stored shape that describes nothing as a difference", () => {
  for (const shape of [`"\n"`, "(".repeat(20_000), "Array<".repeat(20_000)]) {
    expect(storedReaderOf({ version: 2, shape }, Schema.Int)).toHaveProperty("difference")
  }
})

it("checks version 1's data before it makes a declared type of it", () => {
  const read = (data: unknown) => {
    const writer = new Wire.Writer()
    writeData(writer, data)
    return version1CodecOf(Schema.Duration).read(new Wire.Reader(writer.written()))
  }
  expect(read({ _tag: "Millis", value: 1e20 }).value).toEqual({ _tag: "Millis", millis: 1e20 })
  expect(() => read({ _tag: "Nanos" })).toThrow(DataflowError.DecodeError)
})

it("refuses messages of pgoutput that are cut, or count more than they have", () => {
  const leaf = { table: 0, oid: 7, columns: ["a"], types: [25], parsers: [], key: [], unique: false, prefix: "" }
  const decoder = new Decoder({ push: () => {}, abandon: () => {} }, [leaf], 0, () => {})
  const send = (text: string) => () => decoder.decode(Buffer.from(text, "latin1"), 0)
  const insert = "I\0\0\0\x07N\0\x01t\0\0\0\x02ab"
  expect(send(insert)).toThrow(/never described/)
  send("R\0\0\0\x07s\0t\0f\0\x01\x01a\0\0\0\0\x19\0\0\0\0")()
  send(insert)()
  for (const text of [
    insert.slice(0, -1),
    `${insert}c`,
    insert.replace("t", "b"),
    "T\xff\xff\xff\xff\0",
    "C\0",
    "R\0\0\0\x07s"
  ]) {
    expect(send(text)).toThrow(DataflowError.DecodeError)
  }
})

it("takes text that is not PostgreSQL's own for a problem of its row", () => {
  const scalar = (name: string) => ({ _tag: "Scalar", name }) as const
  const read = (type: Parameters<typeof readerOf>[0], schema: Schema.Top) => readerOf(type, encodedShapeOf(schema.ast))
  const list = read({ _tag: "Array", name: "", item: scalar("bigint"), delimiter: "," }, Schema.Array(Schema.Int))
  const decimal = read(scalar("numeric"), Schema.BigDecimal)
  expect([list("[0:1]={1,NULL}"), list("{}"), list("{{1},{2}}")]).toEqual([[1, null], [], [[1], [2]]])
  for (const text of ["{1", "{1}}{", "", "{12345678901234567x}", "{".repeat(99)]) {
    expect(list(text)).toBeInstanceOf(Problem)
  }
  for (const text of ["1-5", "1.x", ""]) expect(decimal(text)).toBeInstanceOf(Problem)
})

it("refuses a line of COPY that is not one whole row of its table", () => {
  const read = (line: string) => () => copyLine(Buffer.from(line))
  expect(read("1\t\\N\ta\\\\\\tb\t7\n")()).toEqual([1, null, "a\\\tb"])
  expect(read("a\tb\tc\t4000000000\n")()).toBeUndefined()
  for (const line of [
    "a\tb\t7\n",
    "a\tb\tc\td\t7\n",
    "a\tb\tc\t77",
    "a\nb\tc\t7\n",
    "\\101\tb\tc\t7\n",
    "a\tb\tc\t0x7\n",
    ""
  ]) {
    expect(read(line), line).toThrow(DataflowError.DecodeError)
  }
})

it("refuses a keepalive that is cut short", () => {
  const stream = new ChangeStream(undefined!, undefined!)
  expect(() => stream["receive"](Buffer.from("k\0\0"))).toThrow(DataflowError.DecodeError)
})

const one = record(0, "k", "v")

it.each([
  ["fails its checksum", batch(0, 0, 1, one).fill("w", 69, 70)],
  ["has 2 of its 1 records", batch(0, 0, 1, Buffer.concat([one, record(1, "k", "v")]))],
  ["not of its stated length", batch(0, 0, 1, Buffer.from(one).fill(2, 0, 1))],
  ["negative length", batch(0, 0, 1, Buffer.of(40, 0, 0, 0, 1, 1, ...signed(2 ** 20), 1, ...signed(-2)))],
  ["offset is out of order", batch(0, 0, 1, record(10, "k", "v"))],
  ["offsets are out of order", Buffer.concat([batch(5, 0, 1, one), batch(0, 0, 1, one)])],
  ["out of range", batch(2 ** 60, 0, 1, one)],
  ["of what kind", batch(0, 0x30, 1, one)],
  ["cannot hold", batch(0, 2, 1, Buffer.of(...varint(2 ** 30), 0, 7))]
])("refuses a Kafka batch: %s", async (reason, bytes) => {
  expect(await Effect.runPromise(Effect.flip(readFetch(bytes))))
    .toMatchObject({ _tag: "ConnectorError", kind: "Invalid", reason: expect.stringContaining(reason) })
})

const { gzip, zstd } = compressionsAlgorithms

const expectTooLarge = async (codec: number, stored: Buffer) =>
  expect(await Effect.runPromise(Effect.flip(readFetch(batch(0, codec, 1, stored)))))
    .toMatchObject({ kind: "Invalid", reason: expect.stringMatching(/from offset 0 .* past the limit/) })

it("refuses a Kafka batch of gzip that expands past the limit", () =>
  expectTooLarge(gzip.bitmask, Buffer.concat(new Array(257).fill(gzip.compressSync(Buffer.alloc(2 ** 20))))))

it.runIf(zstd.available)(
  "refuses a Kafka batch of zstd that expands past the limit",
  () => expectTooLarge(zstd.bitmask, zstd.compressSync(Buffer.alloc(2 ** 28 + 1)))
)

it("leaves Kafka batches for the next fetch once it has expanded enough", () => {
  const records = createRecordsBatch([{ topic: "t", value: Buffer.alloc(10 << 20) }]).buffer.subarray(61)
  const stored = gzip.compressSync(records)
  const batches = batchesOf(Buffer.concat([0, 10, 20, 30].map((offset) => batch(offset, gzip.bitmask, 1, stored))))
  expect(batches.map(({ firstOffset }) => firstOffset)).toEqual([0n, 10n])
})

it("passes a Kafka batch that compaction has emptied", async () => {
  for (const codec of [0, 1, 2]) {
    const chunks = await Effect.runPromise(readFetch(batch(0, codec, 0, Buffer.alloc(0))))
    expect(chunks.at(-1)).toMatchObject({ records: [], position: { offset: 10 } })
  }
})

it("refuses a broker's answer with a list that leads back into itself", async () => {
  const answer = Writer.create().append(Buffer.alloc(10)).appendInt32(2 ** 20).append(Buffer.alloc(6)).appendInt16(-6)
  await expect(fetch(answering(answer.buffer), "t", 0, 0)).rejects.toThrow(/negative length/)
})
