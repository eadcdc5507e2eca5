/** Decodes rows by a Schema, field by field where it can. */
import * as SchemaAST from "effect/SchemaAST"
import {
  builtIn,
  canGenerate,
  checksOf,
  encodedShapeOf,
  type Field as ShapeField,
  generate,
  recordMaker,
  type Shape,
  shapeOfAst
} from "../../value/index.ts"
import { ABSENT } from "./absence.ts"
import { converterOf, type Place } from "./convert.ts"
import { FileError, Problem } from "./errors.ts"
import { columnsOfSchema, contentsOf, readsDates, readsNumbers, type Scalar, scalarOf, spelledBy } from "./fields.ts"
import { folderValues } from "./folders.ts"
import { assign } from "./jsonValue.ts"
import { andThen } from "./scalars.ts"
import type { Sample, Spelling } from "./spelling.ts"
import { HEAD_BYTES, HEAD_RECORDS } from "./text.ts"
import { type Convert, decoderOf } from "./validate.ts"

/** One column that a Schema asks for. Its shape is that of the encoded side. */
export interface Field extends ShapeField {
  readonly ast: SchemaAST.AST
  readonly scalar: Scalar | undefined
  /** Any value of `scalar` is valid and needs no transformation, so a reader may skip `read`. */
  readonly plain: boolean
  /** Whether `null`, an empty value, is one that the field can have. */
  readonly nullable: boolean
  /** Gives the value that `Rows.assemble` takes, or a `Problem`. */
  readonly read: Convert
}

/** How the rows of one file become records. */
export interface Rows<A> {
  readonly fields: ReadonlyArray<Field>
  /** A struct or class is exactly its fields' values, of which some may be `ABSENT`, so they need never be a row. */
  readonly fieldwise: boolean
  /** It is also a struct, and none of its fields is optional. */
  readonly columnwise: boolean
  assemble(values: ReadonlyArray<unknown>): A | Problem
}

const TYPES: ReadonlySet<Shape["_tag"]> = new Set(
  ["Number", "BigInt", "Decimal", "Boolean", "String", "Date", "DateTimeUtc", "DateTimeZoned"] as const
)

/**
 * Whether a Schema asks nothing of a value but its type, or none. With `spelled`, it may also take the value from text,
 * as `DateFromString` does, or ask a number to be finite.
 */
export const asksOnlyType = (ast: SchemaAST.AST, spelled: boolean): boolean => {
  const shape = encodedShapeOf(ast)
  const allowed = spelled ? ["isInt", "isFinite"] : ["isInt"]
  const unchecked = (side: Shape): boolean => checksOf(side).every((check) => allowed.includes(builtIn(check)!))
  if (ast.encoding !== undefined) {
    const decoded = shapeOfAst(ast)
    return spelled && ast.encoding.length === 1 && spelledBy(shape) === scalarOf(decoded) && TYPES.has(decoded._tag) &&
      unchecked(shape) && unchecked(decoded)
  }
  if (ast._tag === "Union") return ast.checks === undefined && ast.types.every((type) => asksOnlyType(type, spelled))
  if (shape._tag === "Option") return ast.checks === undefined && asksOnlyType(shape.value.ast, spelled)
  return ["Null", "Undefined"].includes(ast._tag) ||
    (TYPES.has(shape._tag) && ast._tag !== "TemplateLiteral" && unchecked(shape))
}

/** What a field's `read` gives: its value, its encoded value, or what the file holds. */
type Stage = "decoded" | "encoded" | "raw"

const fieldOf = (field: ShapeField, place: Place, stage: Stage): Field => {
  const { optional, shape, shape: { ast } } = field
  const scalar = scalarOf(shape)
  const typed = asksOnlyType(ast, false)
  const plain = typed && scalar !== undefined
  const convert = converterOf(shape, place, optional)
  const base = { ...field, ast, scalar, plain, nullable: !(convert(null) instanceof Problem) }
  if (stage === "raw") return { ...base, read: (raw) => raw === undefined ? ABSENT : raw }
  const [only, ...others] = contentsOf(shape)
  const whole = only?._tag === "Number" && only.integer
  if (stage === "encoded" || (typed && others.length === 0 && !whole)) return { ...base, read: convert }
  const decode = decoderOf(ast)
  const read = andThen(
    convert,
    (value) => (plain && Number.isSafeInteger(value)) || value === ABSENT ? value : decode(value)
  )
  return { ...base, read }
}

/** A field that has the text of a folder's name wherever the file has nothing for it. */
const withFolder = (field: Field, text: string | null, spelling: Spelling, stage: Stage): Field => {
  // The file's own decimal mark says nothing of its folders.
  const place: Place = { spelling: { ...spelling, decimal: "." }, untyped: "cell" }
  const read = fieldOf(field, place, stage).read(text)
  const value = read instanceof Problem ? new Problem(`${read.reason}, in the name of a folder`, read.path) : read
  return { ...field, read: (raw) => raw === undefined ? value : field.read(raw) }
}

type Build = (values: ReadonlyArray<unknown>) => Record<string, unknown>

const builderOf = (fields: ReadonlyArray<Field>): Build => {
  if (canGenerate && !fields.some((field) => field.optional)) {
    // A file whose rows are all usual never needs it.
    let build: Build | undefined
    const source = recordMaker("values", "", fields.map(({ name }, i) => [name, `values[${i}]`]))
    return (values) => (build ??= generate<Build>([], source, []))(values)
  }
  return (values) => {
    const record: Record<string, unknown> = {}
    for (let i = 0; i < fields.length; i++) if (values[i] !== ABSENT) assign(record, fields[i].name, values[i])
    return record
  }
}

/**
 * A struct or class that adds nothing to its fields: no check or transformation of its own, and no key that comes or
 * goes.
 */
export const isFieldwise = (ast: SchemaAST.AST): boolean => {
  if (ast.checks !== undefined) return false
  if (ast._tag !== "Objects") {
    const struct = ast.encoding?.length === 1 ? ast.encoding[0].to : undefined
    return ast._tag === "Declaration" && shapeOfAst(ast)._tag === "Class" && struct === ast.typeParameters[0] &&
      isFieldwise(struct)
  }
  return ast.encoding === undefined && ast.encodingChecks === undefined &&
    ast.propertySignatures.every(({ type }) =>
      type.encoding === undefined || !(SchemaAST.isOptional(type) || SchemaAST.isOptional(SchemaAST.toEncoded(type)))
    )
}

/** The last rows that were made for each Schema, since the files of a folder are mostly spelled alike. */
const lastRows = new WeakMap<
  SchemaAST.AST,
  { readonly key: string; readonly zone: unknown; readonly rows: Rows<unknown> }
>()

/** The rows of a Schema that has columns. With `untyped`, every value in the file is text. */
export const rowsOf = <A>(ast: SchemaAST.AST, spelling: Spelling, path: string, untyped: boolean = false): Rows<A> => {
  const { zone, ...plain } = spelling
  const key = JSON.stringify([plain, untyped])
  let last = lastRows.get(ast)
  if (last?.key !== key || last.zone !== zone) {
    lastRows.set(ast, last = { key, zone, rows: makeRows(ast, spelling, path, untyped) })
  }
  return last.rows as Rows<A>
}

const makeRows = (ast: SchemaAST.AST, spelling: Spelling, path: string, untyped: boolean): Rows<unknown> => {
  const shape = encodedShapeOf(ast)
  const fieldwise = isFieldwise(ast)
  // Only the member of a union that a row belongs to knows what its cells mean.
  const stage = fieldwise ? "decoded" : shape._tag === "Union" ? "raw" : "encoded"
  const place: Place = { spelling, untyped: untyped ? "cell" : undefined }
  const columns = columnsOf(ast, path)
  const given = folderValues(columns, spelling.folders)
  const fields = columns.map((column, i) => {
    const [field, text] = [fieldOf(column, place, stage), given[i]]
    return text === undefined ? field : withFolder(field, text, spelling, stage)
  })
  const build = builderOf(fields)
  const decoded = shapeOfAst(ast)
  const finish: Convert | undefined = stage === "raw"
    ? andThen(converterOf(shape, { spelling, untyped: untyped ? "row" : undefined }), decoderOf(ast))
    : stage === "encoded"
    ? decoderOf(ast)
    : decoded._tag === "Class"
    ? decoded.make as Convert
    : undefined
  return {
    fields,
    fieldwise,
    columnwise: finish === undefined && !fields.some((field) => field.optional),
    assemble: (finish === undefined ? build : (values: ReadonlyArray<unknown>) => finish(build(values))) as never
  }
}

/** The columns of a Schema, for a format that cannot do without them. */
export const columnsOf = (ast: SchemaAST.AST, path: string): ReadonlyArray<ShapeField> => {
  const columns = columnsOfSchema(ast)
  if (columns !== undefined) return columns
  const reason = "this format needs a Schema that is a struct, a class or a union of them"
  throw new FileError({ path, kind: "Invalid", reason })
}

/** The sample of the first rows of `head`, given what each of those holds for the field at a position. */
export const sampleOf = <Row>(
  fields: ReadonlyArray<ShapeField>,
  head: Uint8Array,
  rows: ReadonlyArray<Row>,
  valueOf: (row: Row, field: number) => unknown
): Sample => {
  const texts = (reads: (shape: Shape) => boolean): Array<Array<string>> => {
    const chosen = fields.flatMap(({ shape }, i) => reads(shape) ? [i] : [])
    return rows.map((row) =>
      chosen.map((i) => valueOf(row, i)).filter((value) => typeof value === "string").map((text) => text.trim())
    )
  }
  const whole = head.length < HEAD_BYTES && rows.length < HEAD_RECORDS
  return { numbers: texts(readsNumbers), dates: texts(readsDates), whole }
}
