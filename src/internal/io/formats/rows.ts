/** Decodes rows by a Schema, field by field where it can, and finds its fields among a file's columns. */
import * as SchemaAST from "effect/SchemaAST"
import { canGenerate, generate, recordMaker } from "../../value/codegen.ts"
import { ABSENT, assign, type Convert, converterOf, decoderOf, looseName, type Spelling } from "./convert.ts"
import { encodedNode, filtersOf, idOf, membersOf, propertiesOf, type Scalar, scalarOf } from "./dataType.ts"
import { FileError, Problem, show } from "./errors.ts"

/** One column that a Schema asks for. */
export interface Field {
  readonly name: string
  readonly ast: SchemaAST.AST
  readonly scalar: Scalar | undefined
  /** The file may lack the column. */
  readonly optional: boolean
  /** Any value of `scalar` is valid and needs no transformation, so a reader may skip `read`. */
  readonly plain: boolean
  /** Gives the value that `Rows.assemble` takes, or a `Problem`. */
  readonly read: Convert
}

/** How the rows of one file become records. */
export interface Rows<A> {
  readonly fields: ReadonlyArray<Field>
  /** A record is exactly its fields' values, so columns of them need never be rows. */
  readonly columnwise: boolean
  assemble(values: ReadonlyArray<unknown>): A | Problem
}

const LEAVES = new Set(["Number", "BigInt", "Boolean", "String", "Null", "Undefined"])

const isPlain = (ast: SchemaAST.AST): boolean => {
  if (ast.encoding !== undefined) return false
  if (ast._tag === "Union") return ast.checks === undefined && ast.types.every(isPlain)
  return (LEAVES.has(ast._tag) || scalarOf(ast) === "Date") &&
    filtersOf(ast.checks).every((filter) => scalarOf(ast) === "Int" && idOf(filter) === "effect/schema/isInt")
}

const fieldOf = (name: string, ast: SchemaAST.AST, spelling: Spelling, decodes: boolean): Field => {
  const scalar = scalarOf(ast)
  const plain = scalar !== undefined && isPlain(ast)
  const optional = SchemaAST.isOptional(encodedNode(ast))
  const convert = converterOf(ast, spelling)
  if (!decodes || (plain && scalar !== "Int")) return { name, ast, scalar, optional, plain, read: convert }
  const decode = decoderOf(ast)
  const read: Convert = (raw) => {
    const value = convert(raw)
    return (plain && Number.isSafeInteger(value)) || value === ABSENT || value instanceof Problem
      ? value
      : decode(value)
  }
  return { name, ast, scalar, optional, plain, read }
}

type Build = (values: ReadonlyArray<unknown>) => unknown

const builderOf = (fields: ReadonlyArray<Field>): Build => {
  if (canGenerate && !fields.some((field) => field.optional)) {
    return generate<Build>([], recordMaker("values", "", fields.map(({ name }, i) => [name, `values[${i}]`])), [])
  }
  return (values) => {
    const record: Record<string, unknown> = {}
    for (let i = 0; i < fields.length; i++) if (values[i] !== ABSENT) assign(record, fields[i].name, values[i])
    return record
  }
}

/** A struct that adds nothing to its fields: no check or transformation of its own, and no key that comes or goes. */
const isFieldwise = (ast: SchemaAST.AST): boolean =>
  ast._tag === "Objects" && ast.encoding === undefined && ast.checks === undefined &&
  ast.encodingChecks === undefined &&
  ast.propertySignatures.every(({ type }) =>
    type.encoding === undefined || !(SchemaAST.isOptional(type) || SchemaAST.isOptional(encodedNode(type)))
  )

/** The rows of a Schema that has columns. */
export const rowsOf = <A>(ast: SchemaAST.AST, spelling: Spelling, path: string): Rows<A> => {
  const properties = propertiesOf(ast)
  if (properties === undefined) throw needsColumns(path)
  const fieldwise = isFieldwise(ast)
  const fields = properties.map((property) => fieldOf(property.name, property.ast, spelling, fieldwise))
  const build = builderOf(fields)
  if (fieldwise) {
    return { fields, columnwise: !fields.some((field) => field.optional), assemble: build as Rows<A>["assemble"] }
  }
  const decode = decoderOf(ast)
  // Only the member of a union that a row belongs to knows what its empty cells mean.
  const convert: Convert = membersOf(ast).length > 1 ? converterOf(ast, spelling) : (row) => row
  const assemble = (values: ReadonlyArray<unknown>): A | Problem => {
    const row = convert(build(values))
    return row instanceof Problem ? row : decode(row) as A | Problem
  }
  return { fields, columnwise: false, assemble }
}

/** The error for a Schema that cannot be laid out in columns. */
export const needsColumns = (path: string): FileError =>
  new FileError({
    path,
    kind: "Invalid",
    reason: "this format needs a Schema that is a struct, a class or a union of them"
  })

/** The columns that could be each field: those of its very name, or else those that differ in case and spacing. */
export const candidatesOf = (names: ReadonlyArray<string>, columns: ReadonlyArray<string>): Array<Array<number>> => {
  const indices = columns.map((_, index) => index)
  const loose = columns.map((column) => names.includes(column) ? undefined : looseName(column))
  return names.map((name) => {
    const exact = indices.filter((index) => columns[index] === name)
    const wanted = looseName(name)
    return exact.length > 0 || wanted === "" ? exact : indices.filter((index) => loose[index] === wanted)
  })
}

/** Each field's column, or -1 for an optional field that has none. */
export const matchColumns = (
  fields: ReadonlyArray<Pick<Field, "name" | "optional">>,
  columns: ReadonlyArray<string>,
  path: string,
  holder: string = "the file"
): Array<number> => {
  const candidates = candidatesOf(fields.map((field) => field.name), columns)
  const none = candidates.every((found) => found.length === 0)
  const lacking = fields.filter((field, i) => (none || !field.optional) && candidates[i].length === 0)
  if (lacking.length > 0) {
    const has = columns.slice(0, 20).map(show).join(", ") + (columns.length > 20 ? ", ..." : "")
    const reason = `no column ${lacking.map((field) => show(field.name)).join(" or ")}; ${holder} has ${has || "none"}`
    throw new FileError({ path, kind: "MissingColumn", reason })
  }
  const twice = candidates.findIndex((found) => found.length > 1)
  if (twice >= 0) {
    const reason = `columns ${candidates[twice].map((i) => i + 1).join(" and ")} are both ${show(fields[twice].name)}`
    throw new FileError({ path, kind: "Malformed", reason })
  }
  return candidates.map((found) => found[0] ?? -1)
}
