/** Reduces a Schema to its `Shape`. */
import type * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { builtIn, cached, describeAst, describeConstant, refusalOf } from "./ast.ts"
import { converterOf } from "./convert.ts"
import { refuse, within } from "./plain.ts"
import type { Field, Opaque, Shape } from "./shapeTypes.ts"

export type { Field, Opaque, Shape } from "./shapeTypes.ts"

type Struct = Extract<Shape, { _tag: "Struct" }>
type Constant = Extract<Shape, { _tag: "Constant" }>

/** Structure below this many levels of a Schema is `Opaque`. Values themselves may nest `maxDepth` levels. */
const maxShapeDepth = 32

/** The shape of plain data about which nothing more is known. */
const dataShape: Opaque = {
  _tag: "Opaque",
  description: "data",
  toData: (value) => value,
  fromData: (data) => data
}

/** The shape of the decoded side. The same Schema gives the same object, so shapes can key caches. */
export const shapeOf = (schema: Schema.Top | undefined): Shape =>
  schema === undefined ? dataShape : shapeOfRoot(schema.ast)

const shapeOfRoot = cached((ast: AST.AST): Shape => reduce(AST.toType(ast), 0))

const reduce = (ast: AST.AST, depth: number): Shape => {
  switch (ast._tag) {
    case "Number":
      return { _tag: "Number", integer: ast.checks?.some(isInteger) ?? false }
    case "Boolean":
    case "BigInt":
    case "String":
      return { _tag: ast._tag }
    case "TemplateLiteral":
      return { _tag: "String" }
    case "Null":
      return constant(null)
    case "Undefined":
    case "Void":
      return constant(undefined)
    case "Literal":
      return constant(ast.literal)
    case "Enum":
      return unite(ast.enums.map(([, value]) => constant(value))) ?? opaque(ast)
    case "Unknown":
    case "Any":
      return dataShape
    case "Declaration":
      return builtIn(ast) === "Date" ? { _tag: "Date" } : opaque(ast)
    default:
      return (depth < maxShapeDepth ? reduceComposite(ast, depth + 1) : undefined) ?? opaque(ast)
  }
}

const reduceComposite = (ast: AST.AST, depth: number): Shape | undefined => {
  switch (ast._tag) {
    case "Objects": {
      const { indexSignatures, propertySignatures } = ast
      if (indexSignatures.length > 0 || propertySignatures.some(({ name }) => typeof name === "symbol")) return
      const fields = propertySignatures.map(({ name, type }): Field => ({
        name: String(name),
        shape: reduce(type, depth),
        optional: AST.isOptional(type)
      }))
      return { _tag: "Struct", fields }
    }
    case "Arrays": {
      const { elements, rest } = ast
      if (rest.length === 1 && elements.every((element) => element === rest[0])) {
        return { _tag: "List", item: reduce(rest[0], depth) }
      }
      if (rest.length > 0 || elements.some(AST.isOptional)) return
      return { _tag: "Tuple", elements: elements.map((element) => reduce(element, depth)) }
    }
    case "Union":
      return unite(ast.types.filter((type) => type._tag !== "Never").map((type) => reduce(type, depth)))
    default:
      return
  }
}

const constant = (value: Constant["value"]): Shape => ({ _tag: "Constant", value })

const isInteger = (check: AST.Check<unknown>): boolean =>
  builtIn(check) === "isInt" || (check._tag === "FilterGroup" && check.checks.some(isInteger))

const opaque = (ast: AST.AST): Opaque => {
  const { from, to } = converterOf(ast)
  return {
    _tag: "Opaque",
    description: describeAst(ast),
    refusal: refusalOf(ast),
    toData: (value) => to(value, 0),
    fromData: (data) => from(data, 0)
  }
}

/** One flat union, or `undefined` if its members cannot be told apart cheaply. */
const unite = (shapes: ReadonlyArray<Shape>): Shape | undefined => {
  const flat = shapes.flatMap((shape) => shape._tag === "Union" ? shape.members : [shape])
  if (flat.length === 0 || flat.some((shape) => shape._tag === "Opaque")) return undefined
  const byDescription = new Map(flat.map((shape) => [describeShape(shape), shape]))
  const members = [...byDescription.values()].filter((shape) => !isCovered(shape, byDescription))
  if (members.length === 1) return members[0]
  if (members.filter((shape) => shape._tag === "Tuple" || shape._tag === "List").length > 1) return undefined
  const structs = members.filter((shape) => shape._tag === "Struct")
  if (structs.length <= 1) return { _tag: "Union", members, discriminant: undefined }
  const discriminant = structs[0].fields.find(({ name }) => discriminates(name, structs))?.name
  return discriminant === undefined ? undefined : { _tag: "Union", members, discriminant }
}

/** Whether another member holds all of this one's values. */
const isCovered = (shape: Shape, members: ReadonlyMap<string, Shape>): boolean => {
  if (shape._tag === "Number") return shape.integer && members.has("number")
  if (shape._tag !== "Constant" || shape.value === undefined) return false
  return members.has(typeof shape.value) || (Number.isSafeInteger(shape.value) && members.has("integer"))
}

const discriminates = (name: string, structs: ReadonlyArray<Struct>): boolean => {
  const values = new Set<unknown>()
  for (const struct of structs) {
    const field = struct.fields.find((field) => field.name === name)
    if (field === undefined || field.optional || field.shape._tag !== "Constant") return false
    values.add(field.shape.value)
  }
  return values.size === structs.length
}

/** The same text for the same shape on every worker, for fingerprints and messages. */
export const describeShape = (shape: Shape): string => {
  switch (shape._tag) {
    case "Number":
      return shape.integer ? "integer" : "number"
    case "Boolean":
    case "BigInt":
    case "String":
      return shape._tag.toLowerCase()
    case "Date":
      return "Date"
    case "Constant":
      return describeConstant(shape.value)
    case "Struct":
      return `{ ${shape.fields.map(describeField).join(", ")} }`
    case "Tuple":
      return `[${shape.elements.map(describeShape).join(", ")}]`
    case "List":
      return `Array<${describeShape(shape.item)}>`
    case "Union":
      return shape.members.map(describeShape).join(" | ")
    case "Opaque":
      return `Opaque<${shape.description}>`
  }
}

const describeField = ({ name, optional, shape }: Field): string =>
  `${/^\w+$/.test(name) ? name : JSON.stringify(name)}${optional ? "?" : ""}: ${describeShape(shape)}`

/** Throws `ValueError`, with the path, if some part of the shape has no serialized form. */
export const assertSerializable = (shape: Shape): void => {
  switch (shape._tag) {
    case "Struct":
      return shape.fields.forEach((field) => assertAt(field.shape, field.name))
    case "Tuple":
      return shape.elements.forEach(assertAt)
    case "List":
      return assertAt(shape.item, 0)
    case "Union":
      return shape.members.forEach(assertSerializable)
    case "Opaque":
      if (shape.refusal !== undefined) throw refuse(shape.refusal)
  }
}

const assertAt = (shape: Shape, step: string | number): void => {
  try {
    assertSerializable(shape)
  } catch (error) {
    throw within(error, step)
  }
}
