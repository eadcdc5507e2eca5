/**
 * Version 1 stored a value without a structure of its own as self-describing data: a declared type as what its codec
 * gives, and the member of a union that is not all plain data as a `Choice`, numbered as the Schema was written.
 */
import * as Schema from "effect/Schema"
import type * as AST from "effect/SchemaAST"
import { builtIn, cached, linkOf, ownRefusal, schemaOf } from "../ast.ts"
import { runLink } from "../declared.ts"
import { holdsOf, unfit } from "../fit.ts"
import { Choice, type Fields, isObject, misfit, refuse, setField, within } from "../plain.ts"
import { shapeOfAst } from "../shape.ts"
import type { Opaque } from "../shapeTypes.ts"

type FromData = (data: unknown) => unknown

/** It throws `ValueError` where it cannot go on, and leaves it to the caller to check the result. */
export const fromDataOf: (ast: AST.AST) => FromData = cached((ast: AST.AST): FromData => {
  switch (ast._tag) {
    case "Symbol":
    case "UniqueSymbol":
      return (shapeOfAst(ast) as Opaque).fromData
    case "Arrays":
      return arrays(ast)
    case "Objects":
      return objects(ast)
    case "Union":
      return (data) => {
        if (!(data instanceof Choice)) return data
        if (data.member >= ast.types.length) throw misfit("a member of a union", data)
        return fromDataOf(ast.types[data.member])(data.data)
      }
    case "Suspend":
      return (data) => fromDataOf(ast.thunk())(data)
    case "Declaration":
      return declaration(ast)
    default:
      return (data) => data
  }
})

const descend = (ast: AST.AST, data: unknown, step: string | number): unknown => {
  try {
    return fromDataOf(ast)(data)
  } catch (error) {
    throw within(error, step)
  }
}

const arrays = ({ elements, rest: [rest, ...tail] }: AST.Arrays): FromData => (data) => {
  if (!Array.isArray(data) || (rest === undefined && data.length > elements.length)) throw misfit("a tuple", data)
  const tailStart = data.length - tail.length
  return data.map((item: unknown, i) => descend(i >= tailStart ? tail[i - tailStart] : elements[i] ?? rest, item, i))
}

const objects = ({ indexSignatures, propertySignatures }: AST.Objects): FromData => {
  const named = new Map(propertySignatures.map(({ name, type }) => [String(name), type]))
  const covers = indexSignatures.map(({ parameter }) => Schema.is(schemaOf(parameter)))
  return (data) => {
    if (!isObject(data) || Array.isArray(data)) throw misfit("an object", data)
    const fields: Fields = {}
    for (const name of Object.keys(data)) {
      const type = named.get(name) ?? indexSignatures.find((_, i) => covers[i](name) || covers[i](Number(name)))?.type
      if (type === undefined) throw within(refuse("the Schema has no such field"), name)
      setField(fields, name, descend(type, data[name], name))
    }
    return fields
  }
}

/** A span may have more milliseconds than the `Int` of its link allows. */
const isMillis = (data: unknown): boolean => isObject(data) && data._tag === "Millis" && Number.isInteger(data.value)

const declaration = (ast: AST.Declaration): FromData => {
  const [link, name] = [linkOf(ast), builtIn(ast)]
  if (link === "itself") return (data) => data
  if (link === undefined) {
    return () => {
      throw refuse(ownRefusal(ast)!)
    }
  }
  const [fromData, shape, decode] = [fromDataOf(link.to), shapeOfAst(link.to), runLink(ast, "decode")]
  // A link trusts what it is given, and what it makes of a misfit may pass for a value.
  const target: FromData = (stored) => {
    const data = fromData(stored)
    if (holdsOf(shape)(data) || (name === "Duration" && isMillis(data))) return data
    throw unfit(shape, data)
  }
  if (name !== "ReadonlyMap" && name !== "ReadonlySet") return (data) => decode(target(data))
  // A map or a set stayed one, where its codec gives an array.
  return (data) => {
    if (!(data instanceof Map || data instanceof Set)) throw misfit("a map or a set", data)
    return decode(target([...data]))
  }
}
