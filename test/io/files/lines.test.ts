import { Schema } from "effect"
import * as Files from "effect-dataflow/node/Files"
import { expect, it } from "vitest"
import { chunksOf, failure, read, recordsOf, scratch } from "./support.ts"

const { file } = scratch()
const Entry = Schema.Struct({
  userId: Schema.Int,
  bytes: Schema.NullOr(Schema.Int),
  note: Schema.optionalKey(Schema.String)
})
const pattern = /^(?<user_id>\S+)(?: (?<bytes>\S+))?$/g

it("reads named groups as fields, and diverts the lines that do not fit", async () => {
  const bytes = Buffer.concat([
    Buffer.from("1 20\r\n2 -\n\n3\na b c\nx 1\n"),
    Buffer.of(0xff, 0x0a),
    Buffer.from("4 5")
  ])
  expect(await read(Files.lines(file(bytes), Entry, { pattern }))).toEqual({
    records: [
      { userId: 1, bytes: 20 },
      { userId: 2, bytes: null },
      { userId: 3, bytes: null },
      { userId: 4, bytes: 5 }
    ],
    rejected: [
      "5: the line does not match the pattern",
      "6: userId: expected an integer, found \"x\"",
      expect.stringMatching(/^7: .*UTF-8/)
    ]
  })
})

it("takes the order of day and month from the first lines", async () => {
  const days = Files.lines(file("[03.04.2001]\n[25.12.2001]"), Schema.Struct({ day: Files.EpochMillis }), {
    pattern: /\[(?<day>.*)\]/
  })
  expect((await read(days)).records).toEqual([{ day: Date.UTC(2001, 3, 3) }, { day: Date.UTC(2001, 11, 25) }])
})

it("names a field that the pattern lacks", async () => {
  expect(await failure(read(Files.lines(file("1"), Entry, { pattern: /(?<bytes>.*)/ }))))
    .toBe("MissingColumn: no column \"userId\"; the pattern has \"bytes\"")
})

it("resumes after a chunk", async () => {
  const all = Array.from({ length: 60_000 }, (_, userId) => ({ userId, bytes: 7 * userId }))
  const path = file(all.map(({ bytes, userId }) => `${userId} ${bytes}\n`).join(""))
  const source = Files.lines(path, Entry, { pattern })
  const chunks = await chunksOf(source, path)
  expect(chunks.length).toBeGreaterThan(1)
  const rest = await chunksOf(source, path, chunks[0].position)
  expect([chunks[0], ...rest].flatMap(recordsOf)).toEqual(all)
})
