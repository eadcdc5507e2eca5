/** What a Schema's encoded side asks of a file. */
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"

/** `Millis` is a date held as a number. `Other` has no column type of its own, and is stored as JSON. */
export type Scalar = "Number" | "Int" | "BigInt" | "Boolean" | "String" | "Date" | "Millis"

export type DataType =
  & { readonly nullable: boolean; readonly ast: SchemaAST.AST }
  & (
    | { readonly kind: Scalar | "Other" }
    | { readonly kind: "List"; readonly item: DataType }
    | { readonly kind: "Struct"; readonly fields: ReadonlyArray<NamedType> }
  )

export interface NamedType {
  readonly name: string
  readonly type: DataType
}

const MILLIS = "effect-dataflow/EpochMillis"

/** The id under which Effect describes one of its own declarations or checks. */
export const idOf = (annotated: { readonly annotations: Schema.Annotations.Annotations | undefined }): unknown =>
  (annotated.annotations?.representation as { readonly id?: unknown } | undefined)?.id

/** A node's checks, with groups opened. */
export const filtersOf = (checks: ReadonlyArray<SchemaAST.Check<unknown>> = []): Array<SchemaAST.Filter<unknown>> =>
  checks.flatMap((check) => check._tag === "Filter" ? [check] : filtersOf(check.checks))

/** The outermost node of the encoded side. Its children may still be transformed. */
export const encodedNode = (ast: SchemaAST.AST): SchemaAST.AST =>
  ast.encoding === undefined ? ast : encodedNode(ast.encoding[ast.encoding.length - 1].to)

/** The members of nested unions, or the node alone. */
export const membersOf = (ast: SchemaAST.AST): Array<SchemaAST.AST> => {
  const node = encodedNode(ast)
  return node._tag === "Union" ? node.types.flatMap(membersOf) : [ast]
}

/** Whether a member stands for no value. */
export const isBlank = (ast: SchemaAST.AST): boolean => ["Null", "Undefined", "Void"].includes(encodedNode(ast)._tag)

const scalarOfValue = (value: unknown): Scalar =>
  typeof value === "string"
    ? "String"
    : typeof value === "number"
    ? "Number"
    : typeof value === "bigint"
    ? "BigInt"
    : "Boolean"

const common = (kinds: ReadonlyArray<Scalar | undefined>): Scalar | undefined =>
  kinds.every((kind) => kind === kinds[0]) ? kinds[0] : undefined

/** The scalar that a node is encoded as, leaving aside `null` and `undefined`. */
export const scalarOf = (ast: SchemaAST.AST): Scalar | undefined => {
  const node = encodedNode(ast)
  switch (node._tag) {
    case "Number":
      if (node.annotations?.[MILLIS] === true) return "Millis"
      return filtersOf(node.checks).some((filter) => idOf(filter) === "effect/schema/isInt") ? "Int" : "Number"
    case "BigInt":
    case "Boolean":
    case "String":
      return node._tag
    case "TemplateLiteral":
      return "String"
    case "Literal":
      return scalarOfValue(node.literal)
    case "Enum":
      return common(node.enums.map(([, value]) => scalarOfValue(value)))
    case "Declaration":
      return idOf(node) === "effect/schema/Date" ? "Date" : undefined
    case "Union":
      return common(membersOf(node).filter((member) => !isBlank(member)).map(scalarOf))
    default:
      return undefined
  }
}

/** The column type of a node of the encoded side. */
export const dataTypeOf = (ast: SchemaAST.AST): DataType => {
  const members = membersOf(ast)
  const values = members.filter((member) => !isBlank(member))
  const base = { ast, nullable: values.length < members.length || SchemaAST.isOptional(ast) }
  const only = values.length === 1 ? values[0] : undefined
  if (only?._tag === "Arrays" && only.elements.length === 0 && only.rest.length === 1) {
    return { ...base, kind: "List", item: dataTypeOf(only.rest[0]) }
  }
  if (only?._tag === "Objects" && only.indexSignatures.length === 0 && only.propertySignatures.length > 0) {
    const fields = only.propertySignatures.map(({ name, type }) => ({ name: String(name), type: dataTypeOf(type) }))
    return { ...base, kind: "Struct", fields }
  }
  return { ...base, kind: scalarOf(ast) ?? "Other" }
}

/** A column that a Schema reads or writes. */
export interface Property {
  readonly name: string
  readonly ast: SchemaAST.AST
}

/** The columns of a struct or class, or all those of a union of them. `undefined` for any other Schema. */
export const propertiesOf = (ast: SchemaAST.AST): Array<Property> | undefined => {
  const structs = membersOf(ast).map(encodedNode)
  const named = new Map<string, Array<SchemaAST.AST>>()
  for (const struct of structs) {
    if (struct._tag !== "Objects" || struct.indexSignatures.length > 0) return undefined
    for (const { name, type } of struct.propertySignatures) {
      named.set(String(name), [...named.get(String(name)) ?? [], type])
    }
  }
  if (named.size === 0) return undefined
  return Array.from(named, ([name, types]) => {
    if (structs.length === 1) return { name, ast: types[0] }
    const union = Schema.Union(types.map((type) => Schema.make<Schema.Top>(type)))
    const required = types.length === structs.length && !types.some((type) => SchemaAST.isOptional(encodedNode(type)))
    return { name, ast: required ? union.ast : Schema.optionalKey(union).ast }
  })
}
