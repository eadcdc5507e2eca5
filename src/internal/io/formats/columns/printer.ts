/** Writes the usual rows of a batch from its columns straight to bytes. Any other row is left to the general printer. */
import * as BigDecimal from "effect/BigDecimal"
import type * as SchemaAST from "effect/SchemaAST"
import { fieldNode, type Leaf, type Node, type Stored } from "../../../container/index.ts"
import {
  encodedShapeOf,
  type Field,
  identityOf,
  isProduct,
  printDecimal,
  shapeOfAst,
  type Struct
} from "../../../value/index.ts"
import { contentsOf, spelledBy } from "../fields.ts"
import { asksOnlyType, isFieldwise } from "../rows.ts"
import type { TextBuffer } from "./buffer.ts"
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
  /** For each ASCII code: 0 if text that has it needs `text`, 1 if only at its start or end, and otherwise 2. */
  readonly safety: Uint8Array
  /** Any text, as the value of a field that may be `None` or not. `undefined` leaves its row to the general printer. */
  text(value: string): string | undefined
  /** Any finite number that is not whole. */
  number(value: number): string
}

const utf8 = new TextEncoder()

const firstColumn = (node: Node): number =>
  (node._tag === "Optional" ? node.valid : node._tag === "Built" ? node.parts[0] : node as Leaf).index

/** One field, and its columns in the batch at hand. */
class FieldPrinter {
  /** What `preload` has read, which is kept only so that the reading is not optimized away. */
  preloaded: number = 0
  private readonly field: Field
  private readonly form: Form
  private readonly dialect: Dialect
  private readonly boolean: boolean
  /** Its label, as the first of its row and as a later one. */
  private readonly labels: readonly [Uint8Array, Uint8Array]
  private readonly none: Uint8Array | undefined
  private readonly quote: number
  private flags: Array<Uint8Array> = []
  private numbers: Float64Array = new Float64Array(0)
  private scales: Float64Array = new Float64Array(0)
  private codes: Uint32Array | Uint8Array = new Uint32Array(0)
  private dictionary: ReadonlyArray<unknown> = []

  constructor(field: Field, form: Form, dialect: Dialect) {
    const { blank } = form
    const isUndefined = blank?._tag === "Constant" && blank.value === undefined
    this.field = field
    this.form = form
    this.dialect = dialect
    this.boolean = contentsOf(field.shape).some(({ _tag }) => _tag === "Boolean")
    this.labels = [utf8.encode(dialect.label(field.name)), utf8.encode(dialect.separator + dialect.label(field.name))]
    this.none = isUndefined && dialect.none !== "" ? undefined : utf8.encode(dialect.none)
    this.quote = dialect.quote.charCodeAt(0) || 0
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

  /** Gives 1 if it wrote the field, 0 if it left it out, and -1 if the row is not usual. */
  print(out: TextBuffer, row: number, first: boolean): number {
    const { flags } = this
    let level = 0
    while (level < flags.length && flags[level][row] === 1) level++
    const missing = level === 0 && this.form.optional
    if (level < flags.length && (this.none === undefined || (missing && this.none.length > 0))) return 0
    out.bytes(this.labels[first ? 0 : 1])
    if (level === flags.length) return this.printContent(out, row) ? 1 : -1
    if (!missing) out.bytes(this.none!)
    return 1
  }

  /** Brings the strings into the processor's cache, so that they wait for memory together and not one after another. */
  private preload(length: number): void {
    const { codes, dictionary } = this
    let sum = 0
    for (let row = 0; row < length; row++) sum ^= (dictionary[codes[row]] as string).length
    this.preloaded = sum
  }

  private printContent(out: TextBuffer, row: number): boolean {
    const { dialect, quote } = this
    switch (this.form.content) {
      case "Int":
      case "Number":
        if (this.form.content === "Int" && !Number.isSafeInteger(this.numbers[row])) return false
        if (out.number(this.numbers, row, dialect.mark)) return true
        return Number.isFinite(this.numbers[row]) && out.text(dialect.number(this.numbers[row]))
      case "Time":
        return out.time(this.numbers, row, quote)
      case "Decimal": {
        if (Number.isNaN(this.numbers[row])) return false
        const digits = printDecimal(BigDecimal.make(BigInt(this.numbers[row]), this.scales[row]))
        return out.text(dialect.quote + digits.replace(".", String.fromCharCode(dialect.mark)) + dialect.quote)
      }
      default: {
        const value = this.dictionary[this.codes[row]]
        if (typeof value === "boolean") return out.text(String(value))
        if (typeof value !== "string") return false
        if (out.plainText(value, dialect.safety, quote)) return true
        // The text of an `Option` could be taken for one.
        const text = this.form.blank?._tag === "Option" && value.includes("_tag") ? undefined : dialect.text(value)
        return text !== undefined && out.text(text)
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

/** Writes rows of batches. */
export class ColumnPrinter {
  private readonly fields: ReadonlyArray<FieldPrinter>
  private readonly open: Uint8Array
  private readonly close: Uint8Array

  private constructor(fields: ReadonlyArray<FieldPrinter>, dialect: Dialect) {
    this.fields = fields
    this.open = utf8.encode(dialect.open)
    this.close = utf8.encode(dialect.close)
  }

  /** The printer of a Schema, if all its fields are usual. */
  static make(ast: SchemaAST.AST, dialect: Dialect): ColumnPrinter | undefined {
    const shape = shapeOfAst(ast) as Struct
    if (!["Struct", "Class"].includes(shape._tag) || !isFieldwise(ast)) return undefined
    const forms = shape.fields.map(usualForm)
    return forms.every((form) => form !== undefined)
      ? new ColumnPrinter(shape.fields.map((field, i) => new FieldPrinter(field, forms[i], dialect)), dialect)
      : undefined
  }

  /** Takes a batch, if it has the columns of every field. It may have others. */
  bind(batch: Stored.ColumnBatch): boolean {
    return this.fields.every((field) => field.bind(batch))
  }

  /** Writes a row and says so, or writes nothing. */
  print(out: TextBuffer, row: number): boolean {
    const { fields } = this
    const start = out.length
    let written = 0
    out.bytes(this.open)
    for (let i = 0; i < fields.length; i++) {
      const outcome = fields[i].print(out, row, written === 0)
      if (outcome < 0) {
        out.length = start
        return false
      }
      written += outcome
    }
    out.bytes(this.close)
    return true
  }
}
