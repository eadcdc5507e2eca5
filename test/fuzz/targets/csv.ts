import { Schema } from "effect"
import { csvFormat } from "effect-dataflow/internal/io/formats/csv/decode"
import { deepStrictEqual } from "node:assert"
import { generateText } from "../../io/files/texts.ts"
import { mutate } from "../mutate.ts"
import type { Target } from "../target.ts"
import { readBothWays, strictText, tokens } from "../text.ts"

const options = { delimiter: ",", trim: false, escapeFormulas: false }
const plain = csvFormat(Schema.Struct({ a: Schema.String, b: Schema.String }).ast, options)
const rows = Buffer.from(`one,two\n"x,""y""",Zoë 😀\r\n"two\nlines",12\nlast of all,"q"\n`)

/** By RFC 4180, if the text is rows of two cells that are not empty. */
const naively = (text: string) => {
  const cell = `("(?:[^"]|"")+"|[^",\\r\\n]+)`
  const matches = [...text.matchAll(new RegExp(`${cell},${cell}(?:\\r?\\n|$)`, "gy"))]
  const unquoted = (cell: string) => cell[0] === `"` ? cell.slice(1, -1).replaceAll(`""`, `"`) : cell
  return matches.map(([row]) => row).join("") === text
    ? matches.map(([, a, b]) => ({ a: unquoted(a), b: unquoted(b) }))
    : undefined
}

export default ((random) => {
  if (random.below(2) === 0) {
    const { options, schema, text } = generateText("csv", random)
    return readBothWays(csvFormat(schema.ast, options), mutate(Buffer.from(text), random, tokens), options, random)
      .outcome
  }
  const body = mutate(rows, random, tokens)
  const { outcome, records } = readBothWays(plain, Buffer.concat([Buffer.from("a,b\n"), body]), options, random)
  const expected = naively(strictText(body) ?? `"`)
  if (expected !== undefined) deepStrictEqual(records, expected)
  return outcome
}) satisfies Target
