/**
 * A Schema as version 1 of the stored formats saw it: only primitives, dates, structs, tuples, arrays and unions that a
 * glance tells apart had a structure, and all else was self-describing data. Stored bytes depend on every rule here.
 */
import type * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { cached } from "../ast.ts"
import { type Codec, codecOfShape } from "../codec.ts"
import { describeShape } from "../describe.ts"
import { holdsOf, unfit } from "../fit.ts"
import { refuse } from "../plain.ts"
import { dataShape, shapeOf, shapeOfAst } from "../shape.ts"
import type { Opaque, Shape } from "../shapeTypes.ts"
import { unite } from "../union.ts"
import { describeAst } from "./describe.ts"
import { fromDataOf } from "./fromData.ts"

/** Structure below this many levels of a Schema was opaque. */
const maxShapeDepth = 32

/** A fold over the result reads the bytes that version 1 wrote for values of `shape`. */
export const version1Of: (shape: Shape) => Shape = cached((shape: Shape): Shape => reduce(AST.toType(shape.ast), 0))

export const version1CodecOf = <A = unknown>(schema: Schema.Schema<A> | undefined): Pick<Codec<A>, "read"> =>
  codecOfShape(version1Of(shapeOf(schema))) as Codec<A>

/** The text by which version 1 recognised a Schema. */
export const describeVersion1 = (schema: Schema.Top | undefined): string => describeShape(version1Of(shapeOf(schema)))

const reduce = (ast: AST.AST, depth: number): Shape => {
  if (ast._tag === "Objects" || ast._tag === "Arrays" || ast._tag === "Union") {
    return (depth < maxShapeDepth ? reduceComposite(ast, depth + 1) : undefined) ?? opaque(ast)
  }
  const shape = shapeOfAst(ast)
  return structured.has(shape._tag) ? shape : opaque(ast)
}

/** The union is that of an enum. */
const structured: ReadonlySet<string> = new Set(["Number", "Boolean", "BigInt", "String", "Date", "Constant", "Union"])

const reduceComposite = (ast: AST.Objects | AST.Arrays | AST.Union, depth: number): Shape | undefined => {
  const origin = { ast, node: ast }
  switch (ast._tag) {
    case "Objects": {
      const { indexSignatures, propertySignatures } = ast
      if (indexSignatures.length > 0 || propertySignatures.some(({ name }) => typeof name === "symbol")) return
      const fields = propertySignatures.map(({ name, type }) => ({
        name: String(name),
        shape: reduce(type, depth),
        optional: AST.isOptional(type)
      }))
      return { _tag: "Struct", ...origin, fields }
    }
    case "Arrays": {
      const { elements, rest } = ast
      if (rest.length === 1 && elements.every((element) => element === rest[0])) {
        return { _tag: "List", ...origin, item: reduce(rest[0], depth) }
      }
      if (rest.length > 0 || elements.some(AST.isOptional)) return
      return { _tag: "Tuple", ...origin, elements: elements.map((element) => reduce(element, depth)) }
    }
    case "Union": {
      const members = ast.types.filter((type) => type._tag !== "Never").map((type) => reduce(type, depth))
      if (members.length === 0 || members.some((member) => member._tag === "Opaque")) return
      const union = unite(members, origin, describeShape)
      return union._tag === "Union" && union.overlapping ? undefined : union
    }
  }
}

const opaque = (ast: AST.AST): Opaque => {
  const [shape, fromData] = [shapeOfAst(ast), fromDataOf(ast)]
  const holds = holdsOf(shape)
  return {
    _tag: "Opaque",
    ast,
    node: ast,
    description: ast._tag === "Unknown" || ast._tag === "Any" ? "data" : describeAst(ast),
    is: () => true,
    data: dataShape,
    toData: () => {
      throw refuse("version 1 is only read")
    },
    fromData: (data) => {
      const value = fromData(data)
      if (!holds(value)) throw unfit(shape, value)
      return value
    }
  }
}
