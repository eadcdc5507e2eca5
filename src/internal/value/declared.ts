/** The shapes of declared types: Effect's own, classes, collections, and whatever else has a codec. */
import * as Chunk from "effect/Chunk"
import * as HashMap from "effect/HashMap"
import * as HashSet from "effect/HashSet"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import type * as SchemaTransformation from "effect/SchemaTransformation"
import { builtIn, linkOf, nameOf, ownRefusal, schemaOf } from "./ast.ts"
import { type Fields, isObject, misfit, refuse, setField, within } from "./plain.ts"
import type { Side } from "./shape.ts"
import type { Class, Collection, Field, Opaque, Origin, Quantity, Shape } from "./shapeTypes.ts"

const scalars: ReadonlyMap<string | undefined, Quantity["_tag"] | "Bytes"> = new Map([
  ["Date", "Date"],
  ["DateTimeUtc", "DateTimeUtc"],
  ["DateTimeZoned", "DateTimeZoned"],
  ["Duration", "Duration"],
  ["BigDecimal", "Decimal"],
  ["Uint8Array", "Bytes"]
])

type Entries = Array<[unknown, unknown]>
type Conversions = Pick<Collection, "type" | "is" | "fromItems">

const collections: ReadonlyMap<string | undefined, Conversions> = new Map<string, Conversions>([
  ["ReadonlyMap", {
    type: "Map",
    is: (value) => value instanceof Map,
    fromItems: (items) => new Map(items as Entries)
  }],
  ["ReadonlySet", { type: "Set", is: (value) => value instanceof Set, fromItems: (items) => new Set(items) }],
  ["HashMap", { type: "HashMap", is: HashMap.isHashMap, fromItems: (items) => HashMap.fromIterable(items as Entries) }],
  ["HashSet", { type: "HashSet", is: HashSet.isHashSet, fromItems: HashSet.fromIterable }],
  ["Chunk", { type: "Chunk", is: Chunk.isChunk, fromItems: Chunk.fromArrayUnsafe }]
])

const spread = (value: unknown): Array<unknown> => [...value as Iterable<unknown>]

/** `own` reads what a codec gives, which is never transformed further. */
export const declared = (node: AST.Declaration, origin: Origin, side: Side, own: Side): Shape => {
  const name = builtIn(node)
  const scalar = scalars.get(name)
  if (scalar !== undefined) return { _tag: scalar, ...origin }
  if (name === "Option") return { _tag: "Option", ...origin, value: side.read(node.typeParameters[0]) }
  const collection = collections.get(name)
  if (collection !== undefined) {
    const [first, second] = node.typeParameters.map(side.read)
    const item = second === undefined ? first : entryOf(first, second)
    return { _tag: "Collection", ...origin, ...collection, item, toItems: spread }
  }
  const link = linkOf(node)
  if (link === undefined) return indescribable(nameOf(node), ownRefusal(node), origin, own)
  if (link === "itself") return { _tag: "Data", ...origin }
  return classOf(node, link, origin, side) ?? linked(side.project(node) as AST.Declaration, origin, own)
}

export const entryOf = (key: Shape, value: Shape): Shape => {
  const { ast } = Schema.Tuple([schemaOf(key.ast), schemaOf(value.ast)])
  return { _tag: "Tuple", ast, node: ast, elements: [key, value] }
}

/** `keys` are the Schemas of the names that its index signatures cover. */
export const record = (
  keys: ReadonlyArray<AST.AST>,
  item: Shape,
  named: Collection["named"],
  origin: Origin
): Collection => {
  const coversAll = keys.some((key) => key._tag === "String" && key.checks === undefined)
  const tests = keys.map((key) => Schema.is(schemaOf(key)))
  const covers = (name: string): boolean =>
    tests.some((is) => is(name) || is(Number(name))) || named?.fields.some((field) => field.name === name) === true
  return {
    _tag: "Collection",
    ...origin,
    type: "Record",
    item,
    ...named && { named },
    is: (value) => isObject(value) && !Array.isArray(value),
    toItems: (value) => {
      const entries = Object.entries(value as Fields)
      const stray = coversAll ? undefined : entries.find(([name]) => !covers(name))
      if (stray !== undefined) throw within(refuse("the Schema has no such field"), stray[0])
      return entries
    },
    fromItems: (items) => {
      const fields: Fields = {}
      for (const [name, value] of items as Entries) setField(fields, name as string, value)
      return fields
    }
  }
}

/** Whether a value is of the declared type, whatever its type parameters hold. */
const guardOf = (node: AST.Declaration): (value: unknown) => boolean =>
  Schema.is(schemaOf(new AST.Declaration(node.typeParameters.map(() => Schema.Unknown.ast), node.run)))

/** A class is a declaration that encodes as itself to the struct that is its one type parameter. */
const classOf = (node: AST.Declaration, link: AST.Link, origin: Origin, side: Side): Class | undefined => {
  const { to, transformation } = link
  if (builtIn(node) !== undefined || to !== node.typeParameters[0] || transformation._tag !== "Transformation") return
  const { decode, encode } = transformation
  const struct = side.read(to)
  if (struct._tag !== "Struct" || decode._tag !== "Transform" || encode._tag !== "Passthrough") return
  const { fields } = struct
  const make: Class["make"] = decode.transform
  const guard = guardOf(node)
  // The Schema does not give the constructor, so its prototype is learned from the first instance.
  let exact: unknown = undefined
  let latest: unknown = undefined
  const verdicts = new WeakMap<object, boolean>()
  return {
    _tag: "Class",
    ...origin,
    name: nameOf(node),
    fields,
    make,
    is: (value) => {
      const prototype = isObject(value) ? Object.getPrototypeOf(value) as object | null : null
      if (prototype === latest) return true
      if (prototype === null || prototype === Object.prototype) return false
      if (!verdicts.has(prototype)) verdicts.set(prototype, guard(value))
      if (verdicts.get(prototype) === true) latest = prototype
      return prototype === latest
    },
    isExact: (instance) =>
      Object.getPrototypeOf(instance) === (exact ??= Object.getPrototypeOf(make(pick(fields, instance as Fields))))
  }
}

const pick = (fields: ReadonlyArray<Field>, from: Fields): Fields =>
  Object.fromEntries(
    fields.filter(({ name, optional }) => !optional || Object.hasOwn(from, name)).map(({ name }) => [name, from[name]])
  )

/** One direction of the codec of a declaration that has one. It throws `ValueError`. */
export const runLink = (node: AST.Declaration, direction: "encode" | "decode"): (value: unknown) => unknown => {
  const { transformation } = linkOf(node) as AST.Link
  const codec = Schema.Unknown.pipe(
    Schema.decodeTo(Schema.Unknown, transformation as SchemaTransformation.Transformation<unknown, unknown>)
  )
  const run = direction === "encode" ? Schema.encodeSync(codec) : Schema.decodeSync(codec)
  return (value) => {
    try {
      return run(value)
    } catch (error) {
      throw refuse(`${nameOf(node)}: ${error instanceof Error ? error.message : String(error)}`)
    }
  }
}

const linked = (node: AST.Declaration, origin: Origin, own: Side): Opaque => {
  const [description, is, encode] = [nameOf(node), guardOf(node), runLink(node, "encode")]
  const toData = (value: unknown): unknown => {
    if (!is(value)) throw misfit(description, value)
    return encode(value)
  }
  const data = own.read((linkOf(node) as AST.Link).to)
  return { _tag: "Opaque", ...origin, description, is, data, toData, fromData: runLink(node, "decode") }
}

/** A type that has no values, or none that can be serialized. */
export const indescribable = (description: string, refusal: string | undefined, origin: Origin, own: Side): Opaque => {
  const fail = (value: unknown): never => {
    throw refusal === undefined ? misfit(description, value) : refuse(refusal)
  }
  const { node } = origin
  const is = node._tag === "Declaration" ? guardOf(node) : node._tag === "Objects" ? isObject : () => false
  const data = own.read(Schema.Unknown.ast)
  return { _tag: "Opaque", ...origin, description, refusal, is, data, toData: fail, fromData: fail }
}

/** A symbol is stored as its key in the registry, or as its description if the Schema allows only one. */
export const symbol = (node: AST.Symbol | AST.UniqueSymbol, origin: Origin, own: Side): Opaque => {
  const only = node._tag === "UniqueSymbol" ? node.symbol : undefined
  const is = (value: unknown): boolean =>
    only === undefined ? typeof value === "symbol" && Symbol.keyFor(value) !== undefined : value === only
  return {
    _tag: "Opaque",
    ...origin,
    description: only === undefined ? "symbol" : String(only),
    is,
    data: own.read(Schema.String.ast),
    toData: (value) => {
      if (!is(value)) throw misfit(only === undefined ? "a symbol made by Symbol.for" : String(only), value)
      return only === undefined ? Symbol.keyFor(value as symbol) : String(only)
    },
    fromData: (data) => only ?? Symbol.for(data as string)
  }
}
