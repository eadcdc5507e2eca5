/** Reads a Schema into its `Shape`. This file and `declared.ts` are what reads a Schema's structure. */
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { cached, filtersOf, isInteger, ownRefusal, schemaOf } from "./ast.ts"
import { declared, entryOf, indescribable, record, symbol } from "./declared.ts"
import { identityOf } from "./describe.ts"
import type { Constant, Field, Origin, Shape } from "./shapeTypes.ts"
import { unite } from "./union.ts"

export { describeShape } from "./describe.ts"
export { assertSerializable } from "./parts.ts"
export type { Field, Opaque, Shape } from "./shapeTypes.ts"

/** One side of Schemas, the decoded or the encoded. */
export interface Side {
  readonly read: (ast: AST.AST) => Shape
  /** The node without the transformations of its children. */
  readonly project: (node: AST.AST) => AST.AST
  /** What tells members of a union apart, where equal ones are merged. */
  readonly identify: ((member: Shape) => string) | undefined
}

/** The shape of the decoded side. The same node gives the same object, so shapes can key caches. */
export const shapeOfAst: (ast: AST.AST) => Shape = cached((ast: AST.AST) => reduce({ ast, node: ast }, decoded))

export const shapeOf = (schema: Schema.Top | undefined): Shape => shapeOfAst((schema ?? Schema.Unknown).ast)

/**
 * The shape of the encoded side, which is what files hold. Members of unions stay as they were written, since two that
 * look alike may be decoded differently.
 */
export const encodedShapeOf: (ast: AST.AST) => Shape = cached((ast: AST.AST) =>
  reduce({ ast, node: encodedNode(ast) }, encoded)
)

const encodedNode = (ast: AST.AST): AST.AST =>
  ast.encoding === undefined ? ast : encodedNode(ast.encoding[ast.encoding.length - 1].to)

const decoded: Side = { read: shapeOfAst, project: (node) => node, identify: identityOf }
const encoded: Side = { read: encodedShapeOf, project: AST.toEncoded, identify: undefined }

/** The checks on a shape's own node. */
export const checksOf = (shape: Shape): Array<AST.Filter<unknown>> => filtersOf(shape.node.checks)

/** A Schema of the values of a decoded shape. */
export const schemaOfShape = (shape: Shape): Schema.Codec<unknown> => schemaOf(AST.toType(shape.ast))

const reduce = (origin: Origin, side: Side): Shape => {
  const { node } = origin
  const constant = (value: Constant["value"]): Shape => ({ _tag: "Constant", ...origin, value })
  switch (node._tag) {
    case "Number":
      return { _tag: "Number", ...origin, integer: isInteger(node) }
    case "Boolean":
    case "BigInt":
    case "String":
      return { _tag: node._tag, ...origin }
    case "TemplateLiteral":
      return { _tag: "String", ...origin }
    case "Null":
      return constant(null)
    case "Undefined":
    case "Void":
      return constant(undefined)
    case "Literal":
      return constant(node.literal)
    case "Unknown":
    case "Any":
    case "ObjectKeyword":
      return { _tag: "Data", ...origin }
    case "Enum":
      return union(node.enums.map(([, value]) => Schema.Literal(value).ast), origin, side)
    case "Union":
      return union(node.types, origin, side)
    case "Objects":
      return objects(node, origin, side)
    case "Arrays":
      return arrays(node, origin, side)
    case "Suspend":
      return { _tag: "Suspend", ...origin, target: () => side.read(node.thunk()) }
    case "Declaration":
      return declared(node, origin, side, decoded)
    case "Symbol":
    case "UniqueSymbol":
      return symbol(node, origin, decoded)
    case "Never":
      return indescribable("never", undefined, origin, decoded)
  }
}

const union = (types: ReadonlyArray<AST.AST>, origin: Origin, side: Side): Shape => {
  const members = types.filter((type) => type._tag !== "Never").map(side.read)
  return members.length > 0 ? unite(members, origin, side.identify) : indescribable("never", undefined, origin, decoded)
}

const anyOf = (types: ReadonlyArray<AST.AST>, side: Side): Shape =>
  side.read(types.length === 1 ? types[0] : Schema.Union(types.map(schemaOf)).ast)

const objects = (node: AST.Objects, origin: Origin, side: Side): Shape => {
  const refusal = ownRefusal(node)
  if (refusal !== undefined) return indescribable("object", refusal, origin, decoded)
  const fields = node.propertySignatures.map(({ name, type }): Field => {
    const shape = side.read(type)
    return { name: String(name), shape, optional: AST.isOptional(side === encoded ? encodedNode(type) : type) }
  })
  if (node.indexSignatures.length === 0) return { _tag: "Struct", ...origin, fields }
  const values = [...node.propertySignatures, ...node.indexSignatures].map(({ type }) => type)
  const item = entryOf(side.read(Schema.String.ast), anyOf(values, side))
  const named = fields.length === 0 ? undefined : { fields, rest: anyOf(values.slice(fields.length), side) }
  return record(node.indexSignatures.map(({ parameter }) => side.project(parameter)), item, named, origin)
}

const arrays = ({ elements, rest }: AST.Arrays, origin: Origin, side: Side): Shape => {
  const required = elements.filter((type) => !AST.isOptional(side === encoded ? encodedNode(type) : type)).length
  const head = elements.map(side.read)
  if (rest.length === 0 && required === elements.length) return { _tag: "Tuple", ...origin, elements: head }
  const [item, ...tail] = rest.map(side.read)
  if (rest.length === 1 && elements.every((type) => type === rest[0])) return { _tag: "List", ...origin, item }
  const positions = { head, rest: item, tail, least: required + tail.length }
  return { _tag: "List", ...origin, item: anyOf([...elements, ...rest], side), positions }
}

/** The shape of values that have no Schema. */
export const dataShape: Shape = shapeOf(undefined)
