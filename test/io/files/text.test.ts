import { Effect, Queue, Schema, Stream } from "effect"
import { csvFormat } from "effect-dataflow/internal/io/formats/csv/decode"
import { jsonFormat, ndjsonFormat } from "effect-dataflow/internal/io/formats/json"
import { HEAD_BYTES, type TextFormat } from "effect-dataflow/internal/io/formats/text"
import * as Files from "effect-dataflow/node/Files"
import { readText, type TextPosition } from "effect-dataflow/node/internal/files/textReader"
import { utf8Of } from "effect-dataflow/node/internal/files/unicode"
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { gzipSync } from "node:zlib"
import { describe, expect, it } from "vitest"
import { type Random, random } from "../../support/random.ts"
import { chunksOf, failure, fixture, read, recordsOf, scratch } from "./support.ts"

const { file, folder, path } = scratch()
const A = Schema.Struct({ a: Schema.Int })
const Row = Schema.Struct({ a: Schema.Int, b: Schema.String })

describe("bad rows", () => {
  it("are named by line, and the rest are read", async () => {
    const source = Files.ndjson(file(`{"a":1}\n{"a":2iii}\n{"a":3}\n`, "input"), A)
    const [chunk] = await chunksOf(source, path("input"))
    expect(recordsOf(chunk)).toEqual([{ a: 1 }, { a: 3 }])
    expect(chunk.rejected).toMatchObject([{ source: path("input"), line: 2, text: `{"a":2iii}` }])
  })

  it("include rows whose cells may have shifted", async () => {
    expect(await read(Files.csv(file(`a,b,c\n1,x\n2,x,y,z\n3,"x"y,z\n4,5" nail,z\n`), Row))).toEqual({
      records: [{ a: 4, b: `5" nail` }],
      rejected: [
        "2: expected 3 cells, found 2",
        "3: expected 3 cells, found 4",
        "4: cell 2 has text after its closing quote"
      ]
    })
  })

  it("include those nested too deep", async () => {
    const { rejected } = await read(Files.ndjson(file(`${"[".repeat(100_000)}\n`), Schema.Unknown))
    expect(rejected).toEqual(["1: nested more than 128 deep"])
  })
})

describe("a file that cannot be read", () => {
  it.each<[string, () => ReturnType<typeof Files.csv<unknown>>]>([
    ["NotFound: no such file", () => Files.csv(path("none.csv"), A)],
    ["NotFound: no file matches", () => Files.csv(path("*.none"), A)],
    ["Invalid: a directory", () => Files.csv(folder, A)],
    [`MissingColumn: no column "b"; the file has "a", "c"`, () => Files.csv(file("Title\na;c\n1;2\n"), Row)],
    [`Malformed: columns 1 and 2 are both "a"`, () => Files.csv(file("a,a\n1,2\n"), A)],
    ["Malformed: the file is empty", () => Files.csv(file(""), A)],
    ["Malformed: a quote that opens in this row is never closed", () => Files.csv(file(`a\n"1\n2\n`), A)],
    ["Malformed: not text, but a Parquet file", () => Files.csv(fixture("snappy.parquet"), A)],
    ["Malformed: not valid gzip", () => Files.csv(file(gzipSync("a\n1\n").subarray(0, -6)), A)],
    ["Malformed: the file ends before its array does", () => Files.json(file(`[{"a":1},`), A)],
    ["Malformed: there is more after the end", () => Files.json(file("[] []"), A)],
    ["Malformed: a JSON array", () => Files.ndjson(file(`[\n{"a":1}]`), A)],
    ["TooLarge: a record is longer than 4194304 bytes", () => Files.ndjson(file("1".repeat(5 << 20)), A)],
    ["TooLarge: a record is longer than 4 bytes", () => Files.csv(file("a\n12345\n"), A, { maxRecordBytes: 4 })],
    ["Invalid: this format needs a Schema", () => Files.csv(file("a\n"), Schema.Int)],
    ["Invalid: the timeZone option", () => Files.csv(file("a\n"), A, { timeZone: "Mars" })],
    ["Invalid: the encoding option", () => Files.csv(file("a\n"), A, { encoding: "morse" })]
  ])("%s", async (message, source) => expect(await failure(read(source()))).toContain(message))
})

it("expands patterns in natural order, and takes a file's own name literally", async () => {
  mkdirSync(path("parts/folder.csv"), { recursive: true })
  for (const a of [10, 2, 1]) file(`a\n${a}\n`, `parts/${a}.csv`)
  const { records } = await read(Files.csv([`${folder}/parts/../parts/*.csv`, file("a\n7\n", "[7].csv")], A))
  expect(records.map(({ a }) => a)).toEqual([1, 2, 10, 7])
})

describe("any chunks, and resuming after any of them", () => {
  const formats: Record<string, TextFormat<unknown>> = {
    csv: csvFormat(Row.ast, {}),
    ndjson: ndjsonFormat(Row.ast, {}),
    json: jsonFormat(Row.ast, {})
  }

  /** A file of good and bad rows, and what reading it must give: records, and the lines of the bad rows. */
  const generate = (name: string, rng: Random) => {
    const end = rng.pick(["\n", "\r\n", "\r"])
    const quote = (text: string) => `"${text.replaceAll(`"`, `""`)}"`
    // Small chunks matter only past the head, which is always gathered whole.
    const filler = { a: 0, b: "x".repeat(HEAD_BYTES) }
    const rows = [
      filler,
      ...rng.list(12, (a) => ({
        a: rng.below(4) === 0 ? 0.5 : a,
        b: rng.list(4, () => rng.pick([`"`, ",", "\n", "\r\n", "é", "😀", "\\", "]", "{", " "])).join("")
      }))
    ]
    let text = name === "csv" ? `a,b${end}` : name === "json" ? "[" : ""
    const expected = rows.map((row, i) => {
      text += (i === 0 ? "" : name === "json" ? `,${end}` : end) + end.repeat(rng.below(2))
      const line = text.split(/\r\n|\r|\n/).length
      text += name === "csv" ? `${row.a},${quote(row.b)}` : JSON.stringify(row)
      return row.a === 0.5 ? line : row
    })
    text += (name === "json" ? "]" : "") + end.repeat(rng.below(2))
    return { expected, bytes: Buffer.from(`\ufeff${text}`, rng.pick(["utf8", "utf16le"])) }
  }

  const decode = async (format: TextFormat<unknown>, bytes: Uint8Array, rng: Random, from?: TextPosition) => {
    async function* pieces() {
      for (let at = 0; at < bytes.length;) {
        const size = 1 + (at < 6 || bytes.length - at < 900 ? rng.below(9) : rng.below(bytes.length - at - 890))
        yield bytes.subarray(at, at += size)
      }
    }
    const chunks = []
    for await (const chunk of readText(utf8Of(pieces(), undefined, "f"), format, "f", { live: false }, from)) {
      chunks.push(chunk)
    }
    return chunks
  }
  const outcome = (chunks: Awaited<ReturnType<typeof decode>>) => ({
    records: chunks.flatMap(recordsOf),
    lines: chunks.flatMap((chunk) => chunk.rejected ?? []).map((error) => error.line)
  })

  it.each(Object.keys(formats))("%s", async (name) => {
    for (let seed = 0; seed < 4; seed++) {
      const rng = random(seed)
      const { bytes, expected } = generate(name, rng)
      const chunks = await decode(formats[name], bytes, rng)
      expect(outcome(chunks), `seed ${seed}`).toEqual({
        records: expected.filter((row) => typeof row === "object"),
        lines: expected.filter((row) => typeof row === "number")
      })
      for (const [i, { position }] of chunks.entries()) {
        expect(outcome(await decode(formats[name], bytes, rng, position)), `seed ${seed}, chunk ${i}`)
          .toEqual(outcome(chunks.slice(i + 1)))
      }
    }
  })
})

describe("resuming", () => {
  const after = async (before: string, now: string) => {
    const at = file(before)
    const source = Files.csv(at, A)
    const { position } = (await chunksOf(source, at)).at(-1)!
    writeFileSync(at, now)
    return (await chunksOf(source, at, position)).flatMap(recordsOf)
  }

  it("reads what was appended", async () => {
    expect(await after("a\n1\n", "a\n1\n2\n")).toEqual([{ a: 2 }])
    expect(await after("a\n1", "a\n1\n2")).toEqual([{ a: 2 }])
  })

  it("refuses a changed or shortened file", async () => {
    expect(await failure(after("a\n1\n", "a\n7\n2\n"))).toMatch(/^Changed: the file has changed/)
    expect(await failure(after("a\n1", "a\n12\n"))).toMatch(/^Changed: the file has changed/)
    expect(await failure(after("a\n1\n2\n", "a\n1\n"))).toMatch(/^Changed: the file has been shortened/)
  })

  it("is impossible on standard input and output", () => {
    expect(Files.csv("-", A).position).toBeUndefined()
    expect(Files.csvSink("-", A).state).toBeUndefined()
  })

  it("takes a position of version 1", async () => {
    const at = file("a\n1\n2\n")
    const { text } = JSON.parse(readFileSync(fixture("positions-v1.json"), "utf8"))
    expect((await chunksOf(Files.csv(at, A), at, text)).flatMap(recordsOf)).toEqual([{ a: 2 }])
  })
})

describe("following", () => {
  const following = <B>(
    at: string,
    use: (next: Effect.Effect<unknown>) => Effect.Effect<B, unknown>
  ) =>
    Effect.runPromise(Effect.gen(function*() {
      const queue = yield* Queue.unbounded<unknown>()
      const chunks = Files.csv(at, A, { follow: true }).read(at, { from: undefined })
      yield* Effect.forkChild(
        Stream.runForEach(chunks, (chunk) => Queue.offerAll(queue, recordsOf(chunk)))
      )
      return yield* use(Queue.take(queue))
    }))

  it.concurrent("gives whole lines as they come, until it is interrupted", async ({ expect }) => {
    const at = file("a\n1\n2")
    const records = await following(
      at,
      (next) => Effect.all([Effect.tap(next, () => Effect.sync(() => appendFileSync(at, "3\n"))), next])
    )
    expect(records).toEqual([{ a: 1 }, { a: 23 }])
  })

  it.concurrent("ends with the error of a gzipped file", async ({ expect }) => {
    const source = Files.csv(file(gzipSync("b,c\n1,2\n")), A, { follow: true })
    expect(await failure(read(source))).toMatch(/^MissingColumn/)
  })
})
