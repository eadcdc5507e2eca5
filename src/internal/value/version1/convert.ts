/**
 * Turns the values of any serializable Schema into plain data and back.
 *
 * It follows the links that Effect's canonical codecs follow, but stops at plain data where they go on to JSON. So
 * `-0`, `NaN` and bigints survive, and a value that is plain already stands for itself, which keeps its hash the same
 * with a Schema and without. Structure is checked on the way; a Schema's refinements are not.
 */
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import type * as SchemaTransformation from "effect/SchemaTransformation"
import { builtIn, cached, linkOf, nameOf, ownRefusal, schemaOf } from "../ast.ts"
import { canonicalData, compareData } from "../dataOrder.ts"
import { Choice, type Fields, isObject, maxDepth, misfit, refuse, setField, tooDeep, within } from "../plain.ts"
import { classFields, describeAst, isPlain } from "./ast.ts"

export type Convert = (value: unknown, depth: number) => unknown

export interface Converter {
  readonly to: Convert
  readonly from: Convert
}

type Direction = keyof Converter

const both = (make: (direction: Direction) => Convert): Converter => ({ to: make("to"), from: make("from") })

const checked = (expected: string, fits: (value: unknown) => boolean): Converter =>
  both(() => (value) => {
    if (!fits(value)) throw misfit(expected, value)
    return value
  })

const unchanged: Converter = both(() => (value) => value)

const refused = (reason: string): Converter =>
  both(() => () => {
    throw refuse(reason)
  })

/** `ast` must be a decoded side. */
export const converterOf: (ast: AST.AST) => Converter = cached((ast: AST.AST): Converter => {
  const refusal = ownRefusal(ast)
  if (refusal !== undefined) return refused(refusal)
  switch (ast._tag) {
    case "Unknown":
    case "Any":
    case "ObjectKeyword":
      return unchanged
    case "String":
    case "TemplateLiteral":
      return checked("a string", (value) => typeof value === "string")
    case "Number":
      return checked("a number", (value) => typeof value === "number")
    case "Symbol":
      return registeredSymbol
    case "UniqueSymbol": {
      const check = checked(String(ast.symbol), (value) => value === ast.symbol)
      return { to: (value, depth) => String(check.to(value, depth)), from: () => ast.symbol }
    }
    case "Arrays":
      return both((direction) => arrays(ast, direction))
    case "Objects":
      return both((direction) => objects(ast, direction))
    case "Union":
      return isPlain(ast) ? plainUnion(ast) : union(ast)
    case "Suspend":
      return both((direction) => (value, depth) => converterOf(ast.thunk())[direction](value, depth))
    case "Declaration":
      return declaration(ast)
    default:
      return checked(describeAst(ast), Schema.is(schemaOf(ast)))
  }
})

const registeredSymbol: Converter = {
  to: (value) => {
    const key = typeof value === "symbol" ? Symbol.keyFor(value) : undefined
    if (key === undefined) throw misfit("a symbol made by Symbol.for", value)
    return key
  },
  from: (data) => {
    if (typeof data !== "string") throw misfit("the key of a symbol", data)
    return Symbol.for(data)
  }
}

const descend = (convert: Convert, value: unknown, depth: number, step: string | number): unknown => {
  if (depth >= maxDepth) throw tooDeep()
  try {
    return convert(value, depth + 1)
  } catch (error) {
    throw within(error, step)
  }
}

const arrays = (ast: AST.Arrays, direction: Direction): Convert => {
  const head = ast.elements.map((element) => converterOf(element)[direction])
  const [rest, ...tail] = ast.rest.map((element) => converterOf(element)[direction])
  const least = ast.elements.filter((element) => !AST.isOptional(element)).length + tail.length
  const most = ast.rest.length > 0 ? Infinity : head.length
  return (value, depth) => {
    if (!Array.isArray(value) || value.length < least || value.length > most) throw misfit(describeAst(ast), value)
    const tailStart = value.length - tail.length
    return Array.from(
      value,
      (item: unknown, i) => descend(i >= tailStart ? tail[i - tailStart] : head[i] ?? rest, item, depth, i)
    )
  }
}

const objects = (ast: AST.Objects, direction: Direction): Convert => {
  const fields = ast.propertySignatures.map(({ name, type }) => ({
    name: String(name),
    optional: AST.isOptional(type),
    convert: converterOf(type)[direction]
  }))
  const indexes = ast.indexSignatures.map(({ parameter, type }) => ({
    covers: Schema.is(schemaOf(parameter)),
    convert: converterOf(type)[direction]
  }))
  return (value, depth) => {
    if (!isObject(value) || Array.isArray(value)) throw misfit("an object", value)
    const out: Fields = {}
    for (const { convert, name, optional } of fields) {
      if (!optional || Object.hasOwn(value, name)) setField(out, name, descend(convert, value[name], depth, name))
    }
    if (indexes.length === 0) return out
    for (const name of Object.keys(value)) {
      if (Object.hasOwn(out, name)) continue
      const index = indexes.find(({ covers }) => covers(name) || covers(Number(name)))
      if (index === undefined) throw within(refuse("the Schema has no such field"), name)
      setField(out, name, descend(index.convert, value[name], depth, name))
    }
    return out
  }
}

/** The value is kept whole, so it does not matter which of several overlapping members it belongs to. */
const plainUnion = (ast: AST.Union): Converter => {
  const is = Schema.is(schemaOf(ast))
  // The copy refuses cycles, which would overflow the stack in `is`.
  return checked(describeAst(ast), (value) => is(isObject(value) ? canonicalData(value) : value))
}

const fieldCount = (ast: AST.AST): number =>
  (ast._tag === "Objects" ? ast : classFields(ast))?.propertySignatures.length ?? 0

const union = (ast: AST.Union): Converter => {
  const members = ast.types.map((type, index) => ({
    index,
    is: Schema.is(schemaOf(type)),
    converter: converterOf(type),
    fields: fieldCount(type)
  }))
  // Of the members that fit, such as a class and its subclass, the one with most fields loses none.
  const widestFirst = members.toSorted((a, b) => b.fields - a.fields)
  return {
    to: (value, depth) => {
      const member = widestFirst.find(({ is }) => is(value))
      if (member === undefined) throw misfit(describeAst(ast), value)
      return new Choice(member.index, member.converter.to(value, depth + 1))
    },
    from: (data, depth) => {
      if (!(data instanceof Choice) || data.member >= members.length) throw misfit("a member of a union", data)
      return members[data.member].converter.from(data.data, depth + 1)
    }
  }
}

const declaration = (ast: AST.Declaration): Converter => {
  const link = linkOf(ast)
  const name = builtIn(ast)
  if (typeof link !== "object") return checked(nameOf(ast), Schema.is(schemaOf(ast)))
  const target = converterOf(AST.toType(link.to))
  if (name === "ReadonlyMap") return collection(Map, (entries) => new Map(entries as Array<[unknown, unknown]>), target)
  if (name === "ReadonlySet") return collection(Set, (items) => new Set(items), target)
  const codec = Schema.Unknown.pipe(
    Schema.decodeTo(Schema.Unknown, link.transformation as SchemaTransformation.Transformation<unknown, unknown>)
  )
  const encode = reporting(ast, Schema.encodeSync(codec))
  const decode = reporting(ast, Schema.decodeSync(codec))
  // Type parameters are left to `target`, so that a recursive value is walked once.
  const is = Schema.is(schemaOf(new AST.Declaration(ast.typeParameters.map(() => Schema.Unknown.ast), ast.run)))
  const unordered = name === "HashMap" || name === "HashSet"
  return {
    to: (value, depth) => {
      if (!is(value)) throw misfit(nameOf(ast), value)
      const data = target.to(encode(value), depth)
      return unordered ? (data as Array<unknown>).sort(compareData) : data
    },
    from: (data, depth) => decode(target.from(data, depth))
  }
}

const reporting = (ast: AST.Declaration, run: (value: unknown) => unknown) => (value: unknown): unknown => {
  try {
    return run(value)
  } catch (error) {
    throw refuse(`${nameOf(ast)}: ${error instanceof Error ? error.message : String(error)}`)
  }
}

/** A `Map` or `Set` stays one, with its contents converted as the array that `items` describes. */
const collection = (
  type: MapConstructor | SetConstructor,
  make: (items: Array<unknown>) => unknown,
  items: Converter
): Converter =>
  both((direction) => (value, depth) => {
    if (!(value instanceof type)) throw misfit(`a ${type.name}`, value)
    return make(items[direction]([...value], depth) as Array<unknown>)
  })
