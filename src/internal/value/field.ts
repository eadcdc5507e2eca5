/** The fields of records, by name: their Schemas, and functions that read them. */
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { classFields, describeAst, schemaOf } from "./ast.ts"
import { canGenerate, generate, isInherited, quote, quoteKey } from "./codegen.ts"
import { type Fields, refuse, setField } from "./plain.ts"

/** The Schema of `record[name]`. Throws `ValueError` if records of this Schema have no such field. */
export const fieldSchema = (record: Schema.Top | undefined, name: string): Schema.Codec<unknown> =>
  record === undefined ? Schema.Unknown : schemaOf(fieldOf(AST.toType(record.ast), name))

const fieldOf = (ast: AST.AST, name: string): AST.AST => {
  if (ast._tag === "Unknown" || ast._tag === "Any") return Schema.Unknown.ast
  if (ast._tag === "Suspend") return fieldOf(ast.thunk(), name)
  if (ast._tag === "Union") {
    const types = [...new Set(ast.types.map((member) => fieldOf(member, name)))]
    return types.length === 1 ? types[0] : Schema.Union(types.map(schemaOf)).ast
  }
  if (name === "length" && (ast._tag === "String" || ast._tag === "Arrays")) return Schema.Int.ast
  if (ast._tag === "Arrays" && Object.hasOwn(ast.elements, name)) return orUndefined(ast.elements[Number(name)])
  const struct = ast._tag === "Objects" ? ast : classFields(ast)
  if (struct === undefined) throw refuse(`there is no field ${quote(name)} in records of type ${describeAst(ast)}`)
  const field = struct.propertySignatures.find((field) => String(field.name) === name)
  if (field !== undefined) return orUndefined(field.type)
  if (struct.indexSignatures.length > 0) return Schema.UndefinedOr(schemaOf(struct.indexSignatures[0].type)).ast
  const names = struct.propertySignatures.map((field) => quote(String(field.name)))
  throw refuse(`there is no field ${quote(name)}; the fields are ${names.join(", ")}`)
}

/** An absent field reads as `undefined`. */
const orUndefined = (ast: AST.AST): AST.AST => AST.isOptional(ast) ? Schema.UndefinedOr(schemaOf(ast)).ast : ast

const read = (name: string): string =>
  isInherited(name)
    ? `(Object.hasOwn(record, ${quote(name)}) ? record[${quote(name)}] : undefined)`
    : `record[${quote(name)}]`

/** `(record) => record[name]` */
export const getterOf = (name: string): (record: unknown) => unknown => {
  if (canGenerate) return generate([], `return (record) => ${read(name)}`, [])
  const inherited = isInherited(name)
  return (record) => inherited && !Object.hasOwn(record as Fields, name) ? undefined : (record as Fields)[name]
}

/** `(record) => ({ a: record.a, b: record.b })` */
export const pickerOf = (names: ReadonlyArray<string>): (record: unknown) => unknown => {
  if (canGenerate) {
    const properties = names.map((name) => `${quoteKey(name)}: ${read(name)}`)
    return generate([], `return (record) => ({ ${properties.join(", ")} })`, [])
  }
  const getters = names.map(getterOf)
  return (record) => {
    const picked: Fields = {}
    names.forEach((name, i) => setField(picked, name, getters[i](record)))
    return picked
  }
}
