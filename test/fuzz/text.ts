/** What the targets of the text formats share. */
import type { TextFormat } from "effect-dataflow/internal/io/formats/text"
import { deepStrictEqual } from "node:assert"
import { decodeInPieces } from "../io/files/texts.ts"
import type { Random } from "../support/random.ts"
import type { Outcome } from "./target.ts"

export const tokens = [
  ...`"|""|,|;|\n|\r|\r\n|\t| |\\|\\u|\\ud800|{|}|[|]|:|{"a":|.|-|e|e999|0|9|null|NaN|Z|\0|\ufeff|é|__proto__`.split(
    "|"
  )
]

export const strictText = (bytes: Uint8Array): string | undefined => {
  const text = Buffer.from(bytes).toString()
  return Buffer.from(text).equals(bytes) && !text.includes("\ufeff") ? text : undefined
}

/** The generated reader, given the bytes in pieces, must say all that the general one says of them whole. */
export const readBothWays = (format: TextFormat<unknown>, bytes: Uint8Array, options: object, random: Random) => {
  const whole = decodeInPieces(format, bytes, [], { ...options, generalOnly: true })
  const cuts = random.list(4, () => random.below(bytes.length)).sort((a, b) => a - b)
  deepStrictEqual(decodeInPieces(format, bytes, cuts, options).seen, whole.seen)
  const outcome: Outcome = whole.seen.length > whole.records.length ? "refused" : "read"
  return { outcome, records: whole.records }
}
