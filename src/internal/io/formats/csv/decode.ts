/** Decodes CSV by a Schema. The usual numbers, dates and short strings are read straight from the bytes. */
import type * as SchemaAST from "effect/SchemaAST"
import { converterOf, type Spelling } from "../convert.ts"
import { scanDate, type Zone } from "../dates.ts"
import { Problem } from "../errors.ts"
import { scanNumber } from "../numbers.ts"
import { type Field, matchColumns, type Rows, rowsOf } from "../rows.ts"
import { spellingOf } from "../spelling.ts"
import { type DecodeOptions, HEAD_RECORDS, type Progress, type TextFormat } from "../text.ts"
import { notUtf8, StringCache } from "../utf8.ts"
import { restoreFormula } from "./formulas.ts"
import { findHeader, type Header } from "./header.ts"
import { Bare, Escaped, Scanner } from "./scanner.ts"

export interface CsvDecodeOptions extends DecodeOptions {
  /** By default, whichever of comma, semicolon, tab and bar makes a header of the Schema's fields. */
  readonly delimiter?: string | undefined
  /** The names of the columns, for a file that has no header. */
  readonly columns?: ReadonlyArray<string> | undefined
  /** Drops the spaces around a cell that is not quoted. True by default. */
  readonly trim?: boolean | undefined
  /** Drops the apostrophe that keeps text such as `'=1+1` from being a formula. True by default. */
  readonly escapeFormulas?: boolean | undefined
}

const COMMA = 0x2c
const APOSTROPHE = 0x27

/** Reads one field from its column's cells. */
class CellReader {
  readonly field: Field
  readonly column: number
  /** Whether an empty cell is no value, rather than empty text. */
  readonly nullable: boolean
  private readonly quick: Field["scalar"]
  /** The byte of the decimal mark, if one may be taken without a second look. */
  private readonly mark: number
  private readonly zone: Zone | undefined
  private readonly restores: boolean
  private readonly trims: boolean
  private readonly quotedHeader: boolean
  private readonly strings: StringCache = new StringCache()

  constructor(field: Field, column: number, header: Header, spelling: Spelling, options: CsvDecodeOptions) {
    const mark = spelling.decimal ?? (spelling.presumePoint ? "." : undefined)
    this.field = field
    this.column = column
    this.quotedHeader = header.quoted
    this.nullable = !(converterOf(field.ast, spelling)(null) instanceof Problem)
    this.quick = field.plain ? field.scalar : undefined
    this.mark = mark === undefined || field.scalar === "Int" ? -1 : mark.charCodeAt(0)
    this.zone = spelling.zone
    this.restores = options.escapeFormulas ?? true
    this.trims = options.trim ?? true
  }

  read(bytes: Uint8Array, row: Scanner): unknown {
    const { column, quick } = this
    if (column < 0) return this.field.read(undefined)
    if (column >= row.count) return this.field.read(null)
    const start = row.cells[3 * column]
    const end = row.cells[3 * column + 1]
    const style = row.cells[3 * column + 2]
    // Quotes mark empty text, except where every cell has them.
    if (start === end) {
      return this.field.read(this.nullable && (style === Bare || (this.quotedHeader && row.isAllQuoted())) ? null : "")
    }
    if (quick === "Number" || quick === "Int") {
      const value = scanNumber(bytes, start, end, this.mark)
      if (!Number.isNaN(value)) return value
    } else if (quick === "Date" || quick === "Millis") {
      const millis = scanDate(bytes, start, end, this.zone)
      if (!Number.isNaN(millis)) return quick === "Date" ? new Date(millis) : millis
    }
    let text = this.strings.decode(bytes, start, end)
    if (text === undefined) return notUtf8
    if (style === Escaped) text = text.replaceAll(`""`, `"`)
    // The scanner has dropped ASCII padding, which leaves spaces such as the no-break one.
    if (style === Bare && this.trims && (bytes[start] | bytes[end - 1]) >= 0x80) text = text.trim()
    if (bytes[start] === APOSTROPHE && this.restores) text = restoreFormula(text)
    return quick === "String" ? text : this.field.read(text)
  }
}

class CsvDecoder<A> {
  private readonly rows: Rows<A>
  private readonly columns: ReadonlyArray<string>
  private readonly scanner: Scanner
  private readonly readers: ReadonlyArray<CellReader>
  private readonly values: Array<unknown>
  /** A row may stop early only among fields that can be empty. Otherwise a lost cell would shift the rest unseen. */
  private readonly fewestCells: number
  /** A row of empty cells is a record if the Schema allows that, and otherwise a blank row. */
  private readonly keepsEmpty: boolean

  constructor(rows: Rows<A>, header: Header, readers: ReadonlyArray<CellReader>, options: CsvDecodeOptions) {
    this.rows = rows
    this.columns = header.columns
    this.scanner = new Scanner(header.delimiter, options.trim ?? true)
    this.readers = readers
    this.values = readers.map(() => undefined)
    this.fewestCells = 1 +
      header.columns.findLastIndex((name, column) =>
        !(readers.find((reader) => reader.column === column)?.nullable ?? name === "")
      )
    this.keepsEmpty = readers.every((reader) => reader.nullable)
  }

  decode(bytes: Uint8Array, final: boolean, progress: Progress<A>): void {
    const row = this.scanner
    while (progress.at < bytes.length) {
      if (!row.scan(bytes, progress.at, final)) {
        progress.checkLength(bytes.length - 1)
        if (final) throw progress.malformed("a quote that opens in this row is never closed")
        return
      }
      progress.checkLength(row.end)
      if (!this.isBlank()) {
        const record = this.record(bytes)
        if (!(record instanceof Problem && this.isFiller(bytes))) progress.add(record, bytes, row.end)
      }
      progress.at = row.next
      progress.line += row.lines
    }
  }

  private isBlank(): boolean {
    const row = this.scanner
    if (!row.isEmptyFrom(0) || row.cells[2] !== Bare || row.stray >= 0) return false
    return !this.keepsEmpty || row.count === 1 || row.count < this.columns.length
  }

  /** A quoted blank row, the header again where files were joined, or the mark with which DOS ended a file. */
  private isFiller(bytes: Uint8Array): boolean {
    if (this.scanner.stray >= 0) return false
    const texts = this.scanner.texts(bytes).map((text) => text.trim())
    return texts.every((text) => text === "" || text === "\x1a") ||
      (texts.length === this.columns.length && texts.every((text, i) => text === this.columns[i].trim()))
  }

  private record(bytes: Uint8Array): A | Problem {
    const { columns, readers, scanner: row, values } = this
    if (row.stray >= 0) return new Problem(`cell ${row.stray + 1} has text after its closing quote`)
    if (row.count < this.fewestCells || !row.isEmptyFrom(columns.length)) {
      return new Problem(`expected ${columns.length} cells, found ${row.count}`)
    }
    for (let i = 0; i < readers.length; i++) {
      const value = readers[i].read(bytes, row)
      if (value instanceof Problem) return value.within(readers[i].field.name)
      values[i] = value
    }
    return this.rows.assemble(values)
  }
}

const firstRows = (head: Uint8Array, final: boolean, header: Header): Array<Array<string>> => {
  const scanner = new Scanner(header.delimiter, true)
  const rows: Array<Array<string>> = []
  for (let { at } = header; at < head.length && rows.length < HEAD_RECORDS && scanner.scan(head, at, final);) {
    if (scanner.count === header.columns.length) rows.push(scanner.texts(head))
    at = scanner.next
  }
  return rows
}

export const csvFormat = <A>(ast: SchemaAST.AST, options: CsvDecodeOptions): TextFormat<A> => ({
  name: "CSV",
  lines: true,
  open(head, end, progress) {
    const { path } = progress
    const { fields } = rowsOf(ast, spellingOf(options, path), path)
    const header = findHeader(head, end, fields, options, path)
    if (header === undefined) return undefined

    const columns = matchColumns(fields, header.columns, path)
    const first = firstRows(head, end === "final", header)
    const samples = fields.map(({ ast }, i) => ({ ast, texts: first.map((row) => row[columns[i]] ?? "") }))
    const spelling = spellingOf(options, path, samples, header.delimiter === COMMA)
    const rows = rowsOf<A>(ast, spelling, path)
    const readers = rows.fields.map((field, i) => new CellReader(field, columns[i], header, spelling, options))
    const decoder = new CsvDecoder(rows, header, readers, options)
    progress.at = header.at
    progress.line = header.line
    return (bytes, final, progress) => decoder.decode(bytes, final, progress)
  }
})
