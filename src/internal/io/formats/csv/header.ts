/** Finds a CSV file's delimiter and header: the first row that names the Schema's fields. */
import { FileError, show } from "../errors.ts"
import { candidatesOf, type Wanted } from "../names.ts"
import { HEAD_BYTES, type HeadEnd } from "../text.ts"
import { lenient } from "../utf8.ts"
import { restoreFormula } from "./formulas.ts"
import { Bare, Scanner } from "./scanner.ts"

/** How many rows may stand above the header. */
const MAX_TITLE_ROWS = 100

const DELIMITERS = [",", ";", "\t", "|"]

export interface Header {
  readonly delimiter: number
  readonly columns: ReadonlyArray<string>
  /** Every name is in quotes. */
  readonly quoted: boolean
  /** Where the data starts. */
  readonly at: number
  readonly line: number
}

interface Row extends Header {
  /** How many fields it names, and whether those are all that a record needs. */
  readonly named: number
  readonly enough: boolean
}

/** The byte of a delimiter. */
export const delimiterOf = (delimiter: string, path: string): number => {
  if (/^[^"\r\n\w\u0080-\uffff]$/.test(delimiter)) return delimiter.charCodeAt(0)
  const reason = `the delimiter must be one ASCII character, and no letter, digit, quote or line end: ${
    show(delimiter)
  }`
  throw new FileError({ path, kind: "Invalid", reason })
}

/** Excel's way of naming the delimiter: a first line such as `sep=;`. */
const separatorLine = (head: Uint8Array): { readonly delimiter: string; readonly length: number } | undefined => {
  const line = /^"?sep=([\t -~])"?[,;\t]*(?:\r\n|\r|\n)/i.exec(lenient.decode(head.subarray(0, 1024)))
  return line === null ? undefined : { delimiter: line[1], length: line[0].length }
}

/** The rows that are not blank, from `start` up to the first that is enough. */
const rowsOf = (head: Uint8Array, final: boolean, start: Header, fields: ReadonlyArray<Wanted>): Array<Row> => {
  const { delimiter } = start
  const names = new Set(fields.map((field) => field.name))
  const scanner = new Scanner(delimiter, true)
  const rows: Array<Row> = []
  for (let { at, line } = start; at < head.length && rows.length <= MAX_TITLE_ROWS && scanner.scan(head, at, final);) {
    at = scanner.next
    line += scanner.lines
    if (scanner.isEmptyFrom(0) && !(names.has("") && scanner.cells[2] !== Bare)) continue
    const columns = scanner.texts(head).map((text) =>
      !names.has(text) && names.has(restoreFormula(text)) ? text.slice(1) : text
    )
    const found = candidatesOf(fields, columns).map((candidates) => candidates.length > 0)
    const named = found.filter(Boolean).length
    const enough = named > 0 && fields.every((field, i) => found[i] || field.optional)
    rows.push({ delimiter, columns, quoted: scanner.isAllQuoted(), at, line, named, enough })
    if (enough) break
  }
  return rows
}

/**
 * The header, or else the row most like one, so that the error can say what it lacks. `undefined` if the
 * header may be yet to come.
 */
export const findHeader = (
  head: Uint8Array,
  end: HeadEnd,
  fields: ReadonlyArray<Wanted>,
  options: {
    readonly delimiter?: string | undefined
    readonly decimal?: string | undefined
    readonly columns?: ReadonlyArray<string> | undefined
  },
  path: string
): Header | undefined => {
  const separator = separatorLine(head)
  const chosen = options.delimiter ?? separator?.delimiter
  const start = {
    at: separator?.length ?? 0,
    line: separator === undefined ? 1 : 2,
    columns: options.columns ?? [],
    quoted: false
  }
  // The first wins a tie, as in a file of one column, where a decimal comma must not split a cell.
  const usual = options.decimal === "," ? [...DELIMITERS.slice(1), ","] : DELIMITERS
  const tables: Array<Array<Row>> = []
  for (const delimiter of (chosen === undefined ? usual : [chosen]).map((one) => delimiterOf(one, path))) {
    // A delimiter that never occurs gives rows of one cell, which cannot beat a wider header.
    const isBeaten = options.columns === undefined &&
      tables.some((rows) => rows.at(-1)?.enough === true && rows.at(-1)!.named > 1)
    if (!isBeaten || head.includes(delimiter)) {
      tables.push(rowsOf(head, end === "final", { ...start, delimiter }, fields))
    }
  }
  const [best]: Array<Row | undefined> = tables.flat().sort((a, b) =>
    Number(b.enough) - Number(a.enough) || b.named - a.named || b.columns.length - a.columns.length || a.at - b.at
  )
  const onlyTitles = tables[0].length < 4 && (best === undefined || (!best.enough && best.columns.length === 1))
  if (options.columns === undefined && onlyTitles && head.length >= HEAD_BYTES) {
    const reason = `the header does not end within the first ${HEAD_BYTES} bytes, which is the limit`
    throw new FileError({ path, kind: "TooLarge", reason })
  }
  if (tables[0].length === 0) {
    if (end === "idle") return undefined

    const reason = head.length === 0 ? "the file is empty, without even a header" : "found no header row"
    if (options.columns === undefined) throw new FileError({ path, kind: "Malformed", reason })
  }
  if (options.columns !== undefined) {
    const fitting = tables.find((rows) => rows[0]?.columns.length === start.columns.length)
    return { ...start, delimiter: fitting?.[0].delimiter ?? delimiterOf(chosen ?? ",", path) }
  }
  return end === "idle" && onlyTitles ? undefined : best
}
