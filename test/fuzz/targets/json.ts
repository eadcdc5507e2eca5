/** NDJSON and JSON arrays. */
import { Result, Schema } from "effect"
import { jsonFormat, ndjsonFormat } from "effect-dataflow/internal/io/formats/json"
import { deepStrictEqual } from "node:assert"
import { generateText } from "../../io/files/texts.ts"
import { mutate } from "../mutate.ts"
import type { Target } from "../target.ts"
import { readBothWays, strictText, tokens } from "../text.ts"

const Row = Schema.Struct({ a: Schema.String, b: Schema.Finite, c: Schema.Array(Schema.Boolean) })
const rows = [`{"a":"x\\"]\\u00e9","b":-1.5e2,"c":[true,false]}`, `{ "c": [], "z": [{"y": null}], "b": 7, "a": "😀" }`]

/** By `JSON.parse`, if every value is a row, and no number is so long or large that it would lose digits. */
const naively = (parse: () => unknown, text: string) =>
  /[\d.]{15}|[eE][-+]?\d{3}/.test(text) || text.length > 250
    ? undefined
    : Result.getOrUndefined(Result.try(() => Schema.decodeUnknownSync(Schema.Array(Row))(parse())))

export default ((random) => {
  const isArray = random.below(3) === 0
  const format = isArray ? jsonFormat : ndjsonFormat
  const damaged = (lines: Array<string>) =>
    mutate(Buffer.from(isArray ? `[${lines.join(",\n")}]` : lines.join("\n")), random, tokens)
  if (random.below(2) === 0) {
    const { options, schema, text } = generateText("ndjson", random)
    return readBothWays(format(schema.ast, options), damaged(text.trim().split(/\n+/)), options, random).outcome
  }
  const bytes = damaged(rows)
  const { outcome, records } = readBothWays(format(Row.ast, {}), bytes, {}, random)
  const text = strictText(bytes) ?? "?"
  const lines = () => text.split(/[\r\n]/).filter((line) => line.trim() !== "").map((line) => JSON.parse(line))
  const expected = naively(isArray ? () => JSON.parse(text) : lines, text)
  if (expected !== undefined) deepStrictEqual(records, expected)
  return outcome
}) satisfies Target
