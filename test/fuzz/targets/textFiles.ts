/** What comes before a text format: gzip, byte order marks and other encodings. */
import { Schema } from "effect"
import * as Files from "effect-dataflow/node/Files"
import { deepStrictEqual } from "node:assert"
import { gzipSync } from "node:zlib"
import { readFile } from "../files.ts"
import { mutate } from "../mutate.ts"
import type { Target } from "../target.ts"
import { tokens } from "../text.ts"

const Row = Schema.Struct({ at: Schema.Date, name: Schema.String })
const rows = ["Zoë", "😀", "x"].map((name, i) => ({ at: new Date(1e12 + 1000 * i), name }))
const lines = rows.map(({ at, name }) => `${at.toISOString()},${name}\r\n`).join("")
const formats = [
  [`at,name\r\n${lines}`, (path: string) => Files.csv(path, Row)],
  [lines, (path: string) => Files.lines(path, Row, { pattern: /^(?<at>[^,]*),(?<name>.*)$/ })],
  [rows.map((row) => JSON.stringify(row)).join("\n"), (path: string) => Files.ndjson(path, Row)],
  [JSON.stringify(rows), (path: string) => Files.json(path, Row)]
] as const

export default ((random) => {
  const [text, open] = random.pick(formats)
  const bytes = random.pick([
    Buffer.from(text),
    Buffer.from(`\ufeff${text}`, "utf16le"),
    Buffer.from(text, "utf16le").swap16(),
    Buffer.from(Uint32Array.from(`\ufeff${text}`, (letter) => letter.codePointAt(0)!).buffer)
  ])
  if (random.below(2) === 0) return readFile("text", mutate(bytes, random, tokens), open)
  // Gzip has a checksum, so what is read through it is what was written. Without its magic number it is plain text.
  const damaged = Buffer.concat([Buffer.of(0x1f, 0x8b, 8), mutate(gzipSync(bytes).subarray(3), random)])
  return readFile("text.gz", damaged, open, (records) => deepStrictEqual(records, rows))
}) satisfies Target
