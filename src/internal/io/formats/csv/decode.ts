/** Decodes CSV by a Schema: usual rows by a generated reader, and the rest one by one. */
import type * as SchemaAST from "effect/SchemaAST"
import { Problem } from "../errors.ts"
import { besidesFolders } from "../folders.ts"
import { matchColumns } from "../names.ts"
import { columnsOf, type Rows, rowsOf, sampleOf } from "../rows.ts"
import { spellingOf } from "../spelling.ts"
import { type DecodeOptions, HEAD_RECORDS, type Progress, type Quick, type TextFormat } from "../text.ts"
import { CellReader } from "./cells.ts"
import { findHeader, type Header } from "./header.ts"
import { quickCsv } from "./quick.ts"
import { Bare, Scanner } from "./scanner.ts"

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
    const nullable = new Map(readers.map(({ column, field }) => [column, field.nullable]))
    this.fewestCells = 1 + header.columns.findLastIndex((name, column) => !(nullable.get(column) ?? name === ""))
    this.keepsEmpty = readers.every((reader) => reader.field.nullable)
  }

  decode(bytes: Uint8Array, final: boolean, progress: Progress<A>, quick: Quick | undefined): void {
    const row = this.scanner
    for (quick?.(bytes); progress.at < bytes.length; quick?.(bytes)) {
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
    const fields = besidesFolders(columnsOf(ast, path), path)
    // Bad options are refused before a bad file is.
    spellingOf(options, path)
    const header = findHeader(head, end, fields, options, path)
    if (header === undefined) return undefined

    const columns = matchColumns(fields, header.columns, path)
    const sample = sampleOf(fields, head, firstRows(head, end === "final", header), (row, i) => row[columns[i]])
    const spelling = spellingOf(options, path, sample, header.delimiter === COMMA)
    const rows = rowsOf<A>(ast, spelling, path, true)
    const readers = rows.fields.map((field, i) => new CellReader(field, columns[i], header, spelling, options))
    const decoder = new CsvDecoder(rows, header, readers, options)
    const quick = quickCsv(ast, rows, readers, header, spelling, progress)
    progress.at = header.at
    progress.line = header.line
    return (bytes, final, progress) => decoder.decode(bytes, final, progress, quick)
  }
})
