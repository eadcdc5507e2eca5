/** Reads one field from its column's cells. */
import type { Field } from "../rows.ts"
import { scanInteger, scanNumber } from "../scan.ts"
import { markOf, type Spelling } from "../spelling.ts"
import { notUtf8, StringCache } from "../utf8.ts"
import { restoreFormula } from "./formulas.ts"
import type { Header } from "./header.ts"
import { Bare, Escaped, type Scanner } from "./scanner.ts"

const APOSTROPHE = 0x27

const scanned = new Float64Array(1)

export class CellReader {
  readonly field: Field
  readonly column: number
  readonly trims: boolean
  /** Whether `""` is no value in a row that quotes every cell. Elsewhere it is empty text. */
  readonly goesByRow: boolean
  private readonly plain: Field["scalar"]
  private readonly mark: number
  private readonly restores: boolean
  private strings: StringCache | undefined = undefined

  constructor(
    field: Field,
    column: number,
    header: Header,
    spelling: Spelling,
    options: { readonly trim?: boolean | undefined; readonly escapeFormulas?: boolean | undefined }
  ) {
    this.field = field
    this.column = column
    this.goesByRow = header.quoted && field.nullable
    this.plain = field.plain ? field.scalar : undefined
    this.mark = markOf(spelling)
    this.restores = options.escapeFormulas ?? true
    this.trims = options.trim ?? true
  }

  /** The field's value in the row that was scanned last, or a `Problem`. */
  read(bytes: Uint8Array, row: Scanner): unknown {
    const { column } = this
    if (column < 0) return this.field.read(undefined)
    if (column >= row.count) return this.field.read(null)
    const start = row.cells[3 * column]
    const end = row.cells[3 * column + 1]
    const style = row.cells[3 * column + 2]
    return this.readCell(bytes, start, end, start === end && this.goesByRow && row.isAllQuoted() ? Bare : style)
  }

  /** The value of a cell's text, without its quotes and padding. */
  readCell(bytes: Uint8Array, start: number, end: number, style: number): unknown {
    const { field, plain } = this
    if (start === end) return field.read(field.nullable && style === Bare ? null : "")
    if (plain === "Number" && scanNumber(bytes, start, this.mark, scanned, 0) === end) return scanned[0]
    if (plain === "Int" && scanInteger(bytes, start, scanned, 0) === end) return scanned[0]
    let text = (this.strings ??= new StringCache()).decode(bytes, start, end)
    if (text === undefined) return notUtf8
    if (style === Escaped) text = text.replaceAll(`""`, `"`)
    // The scanner has dropped ASCII padding, which leaves spaces such as the no-break one.
    if (style === Bare && this.trims && (bytes[start] | bytes[end - 1]) >= 0x80) text = text.trim()
    if (bytes[start] === APOSTROPHE && this.restores) text = restoreFormula(text)
    return plain === "String" ? text : field.read(text)
  }
}
