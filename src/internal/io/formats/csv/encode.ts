/** Writes CSV. Effect's encoder is not used: it cannot tell no value from empty text, and leaves formulas live. */
import type * as BigDecimal from "effect/BigDecimal"
import type * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import {
  encodedShapeOf,
  type Field,
  memberOf,
  membersOf,
  type Optional,
  printDecimal,
  type Shape,
  type Struct
} from "../../../value/index.ts"
import type { Dialect } from "../columns/printer.ts"
import { type Encoding, recordEncoder, wellFormed } from "../encoding.ts"
import { checkChoice, Problem } from "../errors.ts"
import { contentsOf, readsNumbers, readsText, scalarOf, valuesOf } from "../fields.ts"
import { type Company, companyIn, companyOf, needsTag, toJsonText } from "../jsonPrint.ts"
import { printNumber } from "../numbers.ts"
import { rowsOf } from "../rows.ts"
import { spellingOf } from "../spelling.ts"
import { textEncoder } from "../textEncoder.ts"
import { escapeFormula } from "./formulas.ts"
import { delimiterOf } from "./header.ts"

/** How to write CSV. */
export interface CsvEncodeOptions {
  /** A comma by default. */
  readonly delimiter?: string | undefined
  /** The decimal mark. A point by default. */
  readonly decimal?: "." | "," | undefined
  /** Starts the file with a byte order mark, by which Excel knows UTF-8. False by default. */
  readonly bom?: boolean | undefined
  /** Puts an apostrophe before text that a spreadsheet would run as a formula. True by default. */
  readonly escapeFormulas?: boolean | undefined
}

/** Any usual delimiter is quoted: a spreadsheet that splits on another than ours could find a formula mid-cell. */
const NEEDS_QUOTES = /^$|^\s|\s$|[",;\t|\r\n]/

const quote = (text: string): string => `"${text.replaceAll(`"`, `""`)}"`

/** Gives a cell, which is empty for no value. */
type Cell = (value: unknown) => string | Problem

/** How one file spells its cells. */
class Cells {
  readonly delimiter: string
  private readonly options: CsvEncodeOptions

  constructor(delimiter: string, options: CsvEncodeOptions) {
    this.delimiter = delimiter
    this.options = options
  }

  readonly text: Cell = (value) => {
    const text = wellFormed(value)
    if (text instanceof Problem) return text
    const safe = this.options.escapeFormulas === false ? text : escapeFormula(text)
    return NEEDS_QUOTES.test(safe) ? quote(safe) : this.bare(safe)
  }

  /** Unless commas separate the cells, a reader could take a point before three digits for one between thousands. */
  get doubtsThousandths(): boolean {
    return this.options.decimal === undefined && this.delimiter !== ","
  }

  readonly number = (value: unknown): string => {
    const digits = typeof value === "string" ? value : printNumber(value)
    const mistakable = this.doubtsThousandths && /^-?[1-9]\d{0,2}\.\d{3}$/.test(digits)
    return this.digits(mistakable ? `${digits}0` : digits)
  }

  /** The cells of an encoded shape. It is a fold over that shape, and what is not flat is JSON. */
  of(shape: Shape, company: Company): Cell {
    if (shape._tag === "Union") {
      const member = memberOf(shape)
      const cells = shape.members.map((one) => this.of(one, companyIn(shape, company)))
      return (value) => cells[member(value)](value)
    }
    if (shape._tag === "Option") return this.option(shape, company)
    if (shape._tag === "Decimal") return (value) => this.digits(printDecimal(value as BigDecimal.BigDecimal))
    if (readsNumbers(shape)) {
      return (value) => /^-?[\w.]+(?:e[-+]\d+)?$/.test(String(value)) ? this.number(value) : this.text(value)
    }
    if (scalarOf(shape) === "String") return this.text
    const print = toJsonText(shape, company)
    return (value) => value === null || value === undefined ? "" : this.json(print(value) ?? "null")
  }

  /** A cell has no type, so an `Option` of what could be text or something else keeps its tag. */
  private option(shape: Optional, { blank, others }: Company): Cell {
    const inner = valuesOf(shape.value)
    const untyped = inner.length > 1
      ? scalarOf(shape.value) === undefined
      : ["Data", "Opaque", "Suspend"].includes(inner[0]?._tag)
    const tagged = toJsonText(shape, { blank: true, others: true })
    const bareText = toJsonText(shape.value)
    const bare = this.of(shape.value, companyOf(shape.value._tag !== "Option"))
    return (value) => {
      const option = value as Option.Option<unknown>
      if (option._tag === "None") return blank || others ? this.json(tagged(value)!) : ""
      const cell = others || untyped ? "" : bare(option.value)
      const mistakable = cell === "" ||
        (typeof cell === "string" && cell.includes("_tag") && needsTag(bareText(option.value) as string))
      return mistakable ? this.json(tagged(value)!) : cell
    }
  }

  private json(json: string | Problem): string | Problem {
    return json instanceof Problem ? json : this.text(json[0] === `"` ? JSON.parse(json) : json)
  }

  private digits(digits: string): string {
    return this.bare(digits.replace(".", this.options.decimal ?? "."))
  }

  private bare(text: string): string {
    return text.includes(this.delimiter) ? quote(text) : text
  }
}

/** The cells of an encoded record, in the order of `columns`. */
const rowOf = (
  root: Shape,
  columns: ReadonlyArray<Field>,
  cells: Cells
): (record: unknown) => Array<string> | Problem => {
  const member = root._tag === "Union" ? memberOf(root) : () => 0
  const members = membersOf(root).map((struct) => {
    const fields = new Map((struct as Struct).fields.map((field) => [field.name, field]))
    return columns.map(({ name }) =>
      fields.has(name) ? cells.of(fields.get(name)!.shape, companyOf(fields.get(name)!.optional)) : undefined
    )
  })
  return (record) => {
    const own = members[member(record)]
    const row: Array<string> = []
    for (const [i, { name }] of columns.entries()) {
      const cell = Object.hasOwn(record as object, name)
        ? own[i]?.((record as Record<string, unknown>)[name]) ?? ""
        : ""
      if (cell instanceof Problem) return cell.within(name)
      row.push(cell)
    }
    return row
  }
}

const dialectOf = (
  { delimiter, doubtsThousandths, number, text }: Cells,
  { decimal = "." }: CsvEncodeOptions
): Dialect | undefined =>
  decimal === delimiter || "+-.:".includes(delimiter) ? undefined : {
    open: "",
    separator: delimiter,
    close: "\n",
    label: () => "",
    none: "",
    quote: "",
    mark: decimal.charCodeAt(0),
    doubtsThousandths,
    safety: Uint8Array.from({ length: 0x80 }, (_, code) => {
      const letter = String.fromCharCode(code)
      return text(`a${letter}a`) !== `a${letter}a` ? 0 : text(letter) === letter && letter !== "'" ? 2 : 1
    }),
    text: (value) => [text(value)].find((cell) => typeof cell === "string"),
    number
  }

export const csvEncoding = <A>(schema: Schema.Codec<A, unknown>, options: CsvEncodeOptions): Encoding<A> => (path) => {
  checkChoice("decimal", options.decimal, [".", ","], path)
  const delimiter = String.fromCharCode(delimiterOf(options.delimiter ?? ",", path))
  const cells = new Cells(delimiter, options)
  const { fields } = rowsOf(schema.ast, spellingOf({}, path), path)
  const row = recordEncoder<Array<string>>(schema, rowOf(encodedShapeOf(schema.ast), fields, cells), path)
  const isQuoted = (cell: string): boolean => cell[0] === `"`
  /** The columns in which empty text and no value differ. */
  const twofold = fields.map(({ nullable, shape }) =>
    nullable &&
    (readsText(shape) || contentsOf(shape).some(({ _tag }) => ["Bytes", "Data", "Opaque", "Suspend"].includes(_tag)))
  )
  // An empty line is no record, so a lone column spells no value as `""`. Only under a quoted header is that not text.
  const names = fields.map(({ name }) => cells.text(name) as string)
    .map((name) => fields.length === 1 && twofold[0] && !isQuoted(name) ? quote(name) : name)
  const quoted = names.every(isQuoted)
  const line = (record: A): string => {
    const all = row(record)
    // There, one more empty cell, which is not quoted, keeps empty text what it is.
    const mistakable = quoted && all.every(isQuoted) && all.some((cell, i) => cell === `""` && twofold[i])
    return `${all.join(delimiter) || `""`}${mistakable ? delimiter : ""}\n`
  }
  const header = `${options.bom === true ? "\ufeff" : ""}${names.join(delimiter)}\n`
  return textEncoder(
    schema,
    header,
    line,
    quoted || (fields.length === 1 && fields[0].nullable) ? undefined : dialectOf(cells, options)
  )
}
