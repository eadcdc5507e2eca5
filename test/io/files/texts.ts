/** Seeded CSV and NDJSON, with usual, rare and wrong spellings of each field. */
import { Schema } from "effect"
import { Progress, type ReadOptions, type TextFormat } from "effect-dataflow/internal/io/formats/text"
import * as Files from "effect-dataflow/node/Files"
import type { Random } from "../../support/random.ts"
import { exactly } from "../../support/schemas.ts"
import { recordsOf } from "./support.ts"

const numbers = ["0", "-0", "7", "-12", "1.5", "0.10", "-0.0", "123456789012345", "0.30000000000000004", "1.234"]
const oddNumbers = [
  "007",
  "1e3",
  "1.",
  ".5",
  "1,5",
  "9007199254740993",
  "1234567890123456.5",
  "NaN",
  "5.0",
  "-",
  "1e999"
]
const times = [
  "2001-01-31",
  "2001-01-31T13:05Z",
  "2001/02/28 23:59:59",
  "2001-10-28T02:30:00.1+02:00",
  "0001-01-01T00:00:00.123456-0330",
  "980946300000"
]
const oddTimes = ["2001-02-29", "2001-10-28 02:30", "2001-01-31T24:00", "25.12.2001", "2001-01-31T13:05+01:7", "12"]
const words = ["a", "b", "Zoë", "😀", "a \"b\"", "x,y;z", "two\nlines", "a rather longer text than most", "\\"]
const oddWords = [" a ", "'=1", "\u00a0a", "\r", "\ud800", "{\"_tag\":\"None\"}", "12"]

const kinds: ReadonlyArray<readonly [Schema.Codec<unknown, unknown>, usual: Array<string>, odd: Array<string>]> = [
  [Schema.Int, ["0", "-0", "7", "-123456789012345"], [...numbers, ...oddNumbers]],
  [Schema.Number, numbers, oddNumbers],
  [Schema.Finite, numbers, oddNumbers],
  [Schema.NumberFromString, numbers, oddNumbers],
  [Schema.BigDecimal, numbers, oddNumbers],
  [Schema.BigDecimalFromString, numbers, oddNumbers],
  [Schema.BigInt, ["7", "9007199254740993"], oddNumbers],
  [Schema.Number.check(Schema.isGreaterThan(0)), numbers, oddNumbers],
  [Schema.Date, times, oddTimes],
  [Schema.DateTimeUtc, times, oddTimes],
  [Schema.DateFromString, times, oddTimes],
  [Files.EpochMillis, times, oddTimes],
  [Schema.String, words, oddWords],
  [Schema.String, words, oddWords],
  [Schema.String.check(Schema.isMaxLength(4)), words, oddWords],
  [Schema.Literals(["a", "b"]), ["a", "b"], words],
  [Schema.Literal("a"), ["a"], words],
  [Schema.Boolean, ["true", "false"], ["1", "No", "maybe"]],
  [Schema.Array(Schema.Int), ["[]", "[1, 2]"], ["[1,]", "[0.5]", "{}"]],
  [Schema.Unknown, ["{\"a\":[1,\"]\",null]}", "7300000000000000001"], oddNumbers]
]

const wrappers: ReadonlyArray<(schema: Schema.Codec<unknown, unknown>) => Schema.Top> = [
  ...Array.from({ length: 5 }, () => (schema: Schema.Top) => schema),
  Schema.NullOr,
  Schema.NullishOr,
  Schema.optional,
  Schema.optionalKey,
  Schema.Option,
  Schema.OptionFromNullOr,
  (schema) => Schema.optionalKey(Schema.Option(schema))
]

export const generateText = (format: "csv" | "ndjson", { below, list, pick }: Random) => {
  const rarely = <A>(rare: A, usual: A) => below(10) === 0 ? rare : usual
  const columns = ["a", "userId", "__proto__", "é \"x\"", "_id"].filter((_, i) => i === 0 || below(2) === 0)
    .map((name) => ({ name, kind: pick(kinds) }))
  const fields = Object.fromEntries(columns.map(({ kind, name }) => [name, pick(wrappers)(kind[0])]))
  const isClass = below(4) === 0 && !Object.hasOwn(fields, "__proto__")
  const schema = (isClass ? Schema.Class<object>("Row")(fields) : Schema.Struct(fields)) as unknown as Schema.Codec<
    unknown,
    unknown
  >
  const others = list(2, (i) => ({ name: pick([`other${i}`, `other${i}`, "id", "A"]), kind: pick(kinds) }))
  const shuffled = <A>(items: Array<A>) =>
    items.map((item) => [below(99), item] as const).sort((a, b) => a[0] - b[0]).map(([, item]) => item)
  const held = shuffled([...columns.filter(() => below(20) > 0), ...others])
    .map(({ kind, name }) => ({ kind, name: name === "userId" ? pick([name, "user_id"]) : name }))
  const value = ([, usual, odd]: typeof kinds[number]) => rarely(pick(["", "null", "N/A"]), pick(rarely(odd, usual)))
  const options: Files.CsvOptions = pick([
    {},
    {},
    { decimal: "," },
    { timeZone: "Europe/Berlin", trim: false },
    { numericDates: "seconds", escapeFormulas: false },
    { maxRecordBytes: 90 }
  ])
  const [delimiter, quoteAll, end] = [pick([",", ",", ";", "\t"]), below(4) === 0, pick(["\n", "\n", "\r\n"])]
  const pad = () => rarely(pick([" ", "\t"]).replace(delimiter, ""), "")
  const cell = (text: string) =>
    pad() + (rarely(!quoteAll, quoteAll) || /[",;\r\n]/.test(text) ? `"${text.replaceAll(`"`, `""`)}"` : text) + pad()
  const member = ({ kind, name }: typeof held[number]) => {
    const text = value(kind)
    const bare = /^(?:[-[{]|\d+(?:$|[.e])|true|false|null|NaN)/.test(text) && below(4) > 0
    return `${pad()}${JSON.stringify(rarely(name.toUpperCase(), name))}${pad()}:${pad()}${
      bare ? text : JSON.stringify(text)
    }${pad()}`
  }
  const row = format === "csv"
    ? () => held.map(({ kind }) => cell(value(kind))).join(delimiter)
    : () => `{${rarely(shuffled([...held, ...held].filter(() => below(2) === 0)), held).map(member).join(",")}}`
  const header = format === "csv" ? [held.map(({ name }) => cell(name)).join(delimiter)] : []
  const lines = [...header, ...list(10, () => rarely(pick(["", delimiter, ...header]), row()))]
  return { schema, options, text: lines.map((line) => line + rarely(pick(["\r", "\n\n"]), end)).join("") }
}

/** The bytes of `text`, with a few of them changed, dropped or added. */
export const mutated = (text: string, { below, pick }: Random) => {
  const bytes = [...new TextEncoder().encode(text)]
  const others = [...Buffer.from(`"",;\n\r\t \\{}[]:.-+e0Z`), 0, 0x80, 0xc3, 0xed, 0xff]
  for (let count = 1 + below(4); count > 0; count--) {
    bytes.splice(below(bytes.length), below(2), ...below(3) === 0 ? [] : [pick(others)])
  }
  return Uint8Array.from(bytes)
}

/** What reading gives when the bytes come up to each cut in turn. */
export const decodeInPieces = (
  format: TextFormat<unknown>,
  bytes: Uint8Array,
  cuts: Array<number>,
  options: ReadOptions
) => {
  const progress = new Progress<unknown>("f", options)
  const seen: Array<string> = []
  const records: Array<unknown> = []
  let general = 0
  const add = progress.add.bind(progress)
  progress.add = (...args) => (general++, add(...args))
  const take = () => {
    const { lines, ...content } = progress.records.take()
    recordsOf({ ...content, position: 0 }).forEach((record, i) => {
      records.push(record)
      seen.push(`${lines[i]}: ${exactly(record)}`)
    })
  }
  let start = 0
  try {
    const decode = format.open(bytes, "final", progress)!
    start = progress.at
    for (const cut of [...cuts.filter((cut) => cut > start && cut < bytes.length), bytes.length]) {
      progress.at = 0
      decode(bytes.subarray(start, cut), cut === bytes.length, progress)
      start += progress.at
      take()
    }
  } catch (error) {
    if (!(error instanceof Files.FileError)) throw error
    take()
    seen.push(error.message)
  }
  return { seen: [...seen, ...progress.rejected.map(({ message, text }) => `${message} in ${text}`)], general, records }
}
