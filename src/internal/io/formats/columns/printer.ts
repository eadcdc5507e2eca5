/** Writes the usual rows of a batch from its columns straight to bytes. Any other row is left to the general printer. */
import * as BigDecimal from "effect/BigDecimal"
import type * as SchemaAST from "effect/SchemaAST"
import { fieldNode, type Leaf, type Node, type Stored } from "../../../container/index.ts"
import {
  canGenerate,
  encodedShapeOf,
  type Field,
  generateOnce,
  identityOf,
  isProduct,
  printDecimal,
  shapeOfAst,
  type Struct
} from "../../../value/index.ts"
import { contentsOf, spelledBy } from "../fields.ts"
import { asksOnlyType, isFieldwise } from "../rows.ts"
import { LONGEST_PLAIN, type TextBuffer, writePlain, writeText } from "./buffer.ts"
import { TimeWriter, writeNumber } from "./digits.ts"
import { type Form, formOf } from "./usual.ts"

/** How a format spells a row. */
export interface Dialect {
  readonly open: string
  readonly separator: string
  readonly close: string
  /** What stands before a field's value. */
  label(name: string): string
  /** What stands for `null` and `None`. A field that is missing or `undefined` is left out if this is not empty. */
  readonly none: string
  /** What stands around text, times and decimals. */
  readonly quote: string
  /** The byte of the decimal mark. */
  readonly mark: number
  /** Whether a number with three decimals needs `number`. */
  readonly doubtsThousandths: boolean
  /** For each ASCII code: 0 if text that has it needs `text`, 1 if only at its start or end, and otherwise 2. */
  readonly safety: Uint8Array
  /** Any text, as the value of a field that may be `None` or not. `undefined` leaves its row to the general printer. */
  text(value: string): string | undefined
  /** Any finite number. */
  number(value: number): string
}

const utf8 = new TextEncoder()

const firstColumn = (node: Node): number =>
  (node._tag === "Optional" ? node.valid : node._tag === "Built" ? node.parts[0] : node as Leaf).index

/** One field, and its columns in the batch at hand. */
class FieldPrinter {
  /** What `preload` has read, which is kept only so that the reading is not optimized away. */
  preloaded: number = 0
  readonly field: Field
  readonly form: Form
  flags: Array<Uint8Array> = []
  numbers: Float64Array = new Float64Array(0)
  codes: Uint32Array | Uint8Array = new Uint32Array(0)
  dictionary: ReadonlyArray<unknown> = []
  readonly times: TimeWriter | undefined
  private scales: Float64Array = new Float64Array(0)
  private readonly dialect: Dialect
  private readonly boolean: boolean

  constructor(field: Field, form: Form, dialect: Dialect) {
    this.field = field
    this.form = form
    this.dialect = dialect
    this.times = form.content === "Time" ? new TimeWriter() : undefined
    this.boolean = contentsOf(field.shape).some(({ _tag }) => _tag === "Boolean")
  }

  /** Takes its columns from a batch, if that has the field and lays it out alike. */
  bind({ columns, layout, length }: Stored.ColumnBatch): boolean {
    const { name, optional, shape } = this.field
    const other = isProduct(layout.shape) ? layout.shape.fields.find((field) => field.name === name) : undefined
    if (other?.optional !== optional) return false
    if (identityOf(other.shape) !== identityOf(shape) && (other.shape._tag !== "Number" || shape._tag !== "Number")) {
      return false
    }
    let index = firstColumn(fieldNode(layout.root, name)!)
    const { content, depth } = this.form
    this.flags = columns.slice(index, index += depth).map((column) => (column as Stored.Flags).values)
    const column = columns[index]
    if (column._tag === "Numbers") this.numbers = column.values
    else if (column._tag === "Coded") [this.codes, this.dictionary] = [column.codes, column.dictionary]
    else if (this.boolean) [this.codes, this.dictionary] = [(column as Stored.Flags).values, [false, true]]
    if (content === "String") this.preload(length)
    if (content === "Decimal") this.scales = (columns[index + 2] as Stored.Numbers).values
    return true
  }

  /** Writes a value by way of a string, leaving `room` bytes free. Gives where it ends, or -1 if the row is not usual. */
  write(bytes: Uint8Array, at: number, row: number, room: number): number {
    const text = this.spell(row)
    return text === undefined || at + 3 * text.length + room > bytes.length ? -1 : writeText(bytes, at, text)
  }

  /** Brings the strings into the processor's cache, so that they wait for memory together and not one after another. */
  private preload(length: number): void {
    const { codes, dictionary } = this
    let sum = 0
    for (let row = 0; row < length; row++) sum ^= (dictionary[codes[row]] as string).length
    this.preloaded = sum
  }

  private spell(row: number): string | undefined {
    const { dialect, form: { blank, content } } = this
    switch (content) {
      case "Int":
      case "Number": {
        const value = this.numbers[row]
        return (content === "Int" ? Number.isSafeInteger : Number.isFinite)(value) ? dialect.number(value) : undefined
      }
      case "Time":
        return undefined
      case "Decimal": {
        if (Number.isNaN(this.numbers[row])) return undefined
        const digits = printDecimal(BigDecimal.make(BigInt(this.numbers[row]), this.scales[row]))
        return dialect.quote + digits.replace(".", String.fromCharCode(dialect.mark)) + dialect.quote
      }
      default: {
        const value = this.dictionary[this.codes[row]]
        if (typeof value === "boolean") return String(value)
        // The text of an `Option` could be taken for one.
        if (typeof value !== "string" || (blank?._tag === "Option" && value.includes("_tag"))) return undefined
        return dialect.text(value)
      }
    }
  }
}

/** The form of a field whose values need no Schema to be checked or encoded. */
const usualForm = (field: Field): Form | undefined => {
  const { ast } = field.shape
  const form = formOf(field)
  const contents = contentsOf(encodedShapeOf(ast))
  if (form?.content === "Micros") return undefined
  if (form === undefined || field.shape._tag === "Constant" || contents.length === 0) return undefined
  if ((form.optional && form.blank?._tag === "Option")) return undefined
  if (form.content !== "Time" && contents.some(spelledBy)) return undefined
  const isLiteral = (type: SchemaAST.AST): boolean => type._tag === "Literal" && !type.encoding && !type.checks
  const literals = ast._tag === "Union" && !ast.encoding && !ast.checks && ast.types.every(isLiteral)
  return literals || asksOnlyType(ast, true) ? form : undefined
}

/** Source that writes fixed text, which enters it only as numbers. It may write up to three bytes more. */
const emitText = (text: string): string => {
  const view = new DataView(utf8.encode(`${text}\0\0\0`).buffer)
  const length = view.byteLength - 3
  if (length <= 1) return length === 0 ? "" : `bytes[at++] = ${view.getUint8(0)};`
  const words = Array.from(
    { length: Math.ceil(length / 4) },
    (_, word) => `view.setInt32(at + ${4 * word}, ${view.getInt32(4 * word, true)}, true);`
  )
  return `${words.join(" ")} at += ${length};`
}

/** Source that writes the value of the field `i`. The last branch is for what cannot go straight to bytes. */
const emitContent = ({ form }: FieldPrinter, i: number, { doubtsThousandths, mark, quote }: Dialect): string => {
  const otherwise = `if ((at = field${i}.write(bytes, at, row, room)) < 0) break;`
  const quoted = (write: string): string =>
    `if ((end = ${write}) >= 0) { ${emitText(quote)} at = end; ${emitText(quote)} } else ${otherwise}`
  const number = `(end = writeNumber(bytes, at, numbers${i}, row, ${mark})) >= 0`
  switch (form.content) {
    case "Int":
      return `if (Number.isInteger(numbers${i}[row]) && ${number}) at = end; else ${otherwise}`
    case "Number": {
      const isSure = doubtsThousandths ? `(end - at < 4 || bytes[end - 4] !== ${mark})` : "true"
      return `if (${number} && ${isSure}) at = end; else ${otherwise}`
    }
    case "Time":
      return quoted(`times${i}.write(view, at + ${quote.length}, numbers${i}, row)`)
    case "Decimal":
      return otherwise
    default:
      return quoted(`writePlain(bytes, at + ${quote.length}, dictionary${i}[codes${i}[row]], safety)`)
  }
}

const emitField = (printer: FieldPrinter, i: number, dialect: Dialect): string => {
  const { blank, depth, optional } = printer.form
  const label = `if (isLater) { ${emitText(dialect.separator)} } isLater = true; ${
    emitText(dialect.label(printer.field.name))
  }`
  const lacks = Array.from({ length: depth }, (_, level) => {
    const isLeftOut = (optional && level === 0) || (blank?._tag === "Constant" && blank.value === undefined)
    const written = isLeftOut && dialect.none !== "" ? "" : label + emitText(dialect.none)
    return `if (flags${i}_${level}[row] !== 1) { ${written} } else`
  })
  return `${lacks.join(" ")} { ${label} ${emitContent(printer, i, dialect)} }`
}

/** Gives the first row that it has not written. */
type Loop = (scope: object, out: TextBuffer, row: number, to: number, most: number) => number

const loopOf = (fields: ReadonlyArray<FieldPrinter>, dialect: Dialect): Loop => {
  const locals = fields.map(({ form: { depth } }, i) =>
    `const field${i} = fields[${i}];
    const { codes: codes${i}, dictionary: dictionary${i}, numbers: numbers${i}, times: times${i} } = field${i};`
    + Array.from({ length: depth }, (_, level) => `const flags${i}_${level} = field${i}.flags[${level}];`).join("")
  )
  return generateOnce(`return function printRows(scope, out, row, to, most) {
    const { fields, room, safety, writeNumber, writePlain } = scope, { bytes, view } = out;
    ${locals.join("\n")}
    for (; row < to && out.length < most; row++) {
      let at = out.length, end = 0, isLater = false;
      ${emitText(dialect.open)}
      ${fields.map((field, i) => emitField(field, i, dialect)).join("\n")}
      ${emitText(dialect.close)}
      out.length = at;
    }
    return row;
  }`)
}

/** The room that a field takes besides its label and its value, and that a row takes besides its fields. */
const PUNCTUATION = 16

/** Writes rows of batches. */
export class ColumnPrinter {
  private readonly fields: ReadonlyArray<FieldPrinter>
  private readonly loop: Loop
  /** The most bytes in a row of values that go straight to bytes. */
  private readonly room: number
  private readonly scope: object

  private constructor(fields: ReadonlyArray<FieldPrinter>, dialect: Dialect) {
    this.fields = fields
    this.loop = loopOf(fields, dialect)
    this.room = fields.reduce(
      (room, { field }) => room + 3 * dialect.label(field.name).length + LONGEST_PLAIN + PUNCTUATION,
      PUNCTUATION
    )
    this.scope = { fields, room: this.room, safety: dialect.safety, writeNumber, writePlain }
  }

  /** The printer of a Schema, if all its fields are usual. */
  static make(ast: SchemaAST.AST, dialect: Dialect): ColumnPrinter | undefined {
    const shape = shapeOfAst(ast) as Struct
    if (!canGenerate || !["Struct", "Class"].includes(shape._tag) || !isFieldwise(ast)) return undefined
    const forms = shape.fields.map(usualForm)
    return forms.every((form) => form !== undefined)
      ? new ColumnPrinter(shape.fields.map((field, i) => new FieldPrinter(field, forms[i], dialect)), dialect)
      : undefined
  }

  /** Takes a batch, if it has the columns of every field. It may have others. */
  bind(batch: Stored.ColumnBatch): boolean {
    return this.fields.every((field) => field.bind(batch))
  }

  /** Writes rows from `from` until `to`, one that is not usual, or `most` bytes. Gives the first that it has not written. */
  print(out: TextBuffer, from: number, to: number, most: number): number {
    out.reserve(most + 2 * this.room)
    return this.loop(this.scope, out, from, to, most)
  }
}
