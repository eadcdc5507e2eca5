/** Writes CSV. Effect's encoder is not used: it cannot tell no value from empty text, and leaves formulas live. */
import type * as Schema from "effect/Schema"
import type { DataType } from "../dataType.ts"
import { columnsOf, eachField, type Encoding, NO_BYTES, recordEncoder, type Store, wellFormed } from "../encoding.ts"
import { checkChoice, Problem } from "../errors.ts"
import { printNumber, toJsonText } from "../jsonEncode.ts"
import { escapeFormula } from "./formulas.ts"
import { delimiterOf } from "./header.ts"

/** How to write CSV. */
export interface CsvSinkOptions {
  /** A comma by default. */
  readonly delimiter?: string | undefined
  /** The decimal mark. A point by default. */
  readonly decimal?: "." | "," | undefined
  /** Starts the file with a byte order mark, by which Excel knows UTF-8. False by default. */
  readonly bom?: boolean | undefined
  /** Puts an apostrophe before text that a spreadsheet would run as a formula. True by default. */
  readonly escapeFormulas?: boolean | undefined
}

const utf8 = new TextEncoder()

/** Any usual delimiter is quoted: a spreadsheet that splits on another than ours could find a formula mid-cell. */
const NEEDS_QUOTES = /^$|^\s|\s$|[",;\t|\r\n]/

const quote = (text: string): string => `"${text.replaceAll(`"`, `""`)}"`

export const csvEncoding = <A>(schema: Schema.Codec<A, unknown>, options: CsvSinkOptions): Encoding<A> => (path) => {
  checkChoice("decimal", options.decimal, [".", ","], path)
  const delimiter = String.fromCharCode(delimiterOf(options.delimiter ?? ",", path))
  const bare = (text: string): string => text.includes(delimiter) ? quote(text) : text
  const textCell = (value: unknown): string | Problem => {
    const text = wellFormed(value)
    if (text instanceof Problem) return text
    const safe = options.escapeFormulas === false ? text : escapeFormula(text)
    return NEEDS_QUOTES.test(safe) ? quote(safe) : bare(safe)
  }
  const valueCell = (type: DataType): Store => {
    if (type.kind === "String") return textCell
    if (type.kind === "Number") return (value) => bare(printNumber(value).replace(".", options.decimal ?? "."))
    if (type.kind === "Int" || type.kind === "BigInt") return (value) => bare(printNumber(value))
    const print = toJsonText(type)
    return (value) => {
      const json = print(value)
      return typeof json !== "string" ? json : textCell(json[0] === `"` ? JSON.parse(json) : json)
    }
  }
  const columns = columnsOf(schema, path)
  const cells = recordEncoder<Array<string>>(
    schema,
    eachField(columns, (type) => {
      const cell = valueCell(type)
      return (value) => value === null || value === undefined ? "" : cell(value)
    }),
    path
  )
  const header = columns.map(({ name }) => textCell(name) as string).join(delimiter)
  return {
    header: utf8.encode(`${options.bom === true ? "\ufeff" : ""}${header}\n`),
    // An empty line would be no record at all.
    write: (records) => utf8.encode(records.map((record) => `${cells(record).join(delimiter) || `""`}\n`).join("")),
    flush: () => NO_BYTES,
    state: () => "",
    footer: () => NO_BYTES
  }
}
