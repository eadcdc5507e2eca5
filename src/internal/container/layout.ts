/**
 * How a Shape is laid out in columns. Structs, tuples and constants take no storage: a table is the flat list of their
 * leaves, all of one length. A list's items, and each member of a union, are tables of their own.
 */
import * as Schema from "effect/Schema"
import { cached } from "../value/ast.ts"
import { isInherited } from "../value/codegen.ts"
import { isObject } from "../value/plain.ts"
import { describeShape, shapeOf } from "../value/shape.ts"
import type { Opaque, Shape } from "../value/shapeTypes.ts"
import { version1Of } from "../value/version1/shape.ts"

export interface Layout {
  readonly shape: Shape
  readonly root: Node
  readonly leaves: ReadonlyArray<Leaf>
}

export type Node =
  | { readonly _tag: "Constant"; readonly value: unknown }
  | { readonly _tag: "Struct"; readonly fields: ReadonlyArray<Slot> }
  | { readonly _tag: "Tuple"; readonly elements: ReadonlyArray<Node> }
  | Leaf

export type Slot =
  | { readonly name: string; readonly optional: false; readonly node: Node }
  | { readonly name: string; readonly optional: true; readonly node: UnionLeaf }

/** A node that has a column, at `index` in its table. */
export type Leaf =
  | { readonly _tag: "Number" | "Int" | "Date" | "Boolean" | "BigInt" | "String"; readonly index: number }
  | LiteralsLeaf
  | { readonly _tag: "Opaque"; readonly index: number; readonly shape: Opaque }
  | { readonly _tag: "List"; readonly index: number; readonly items: Layout }
  | UnionLeaf

/** A union of constants alone. */
export interface LiteralsLeaf {
  readonly _tag: "Literals"
  readonly index: number
  readonly values: ReadonlyArray<unknown>
  readonly codes: ReadonlyMap<unknown, number>
}

/** An optional field is a union too: member 0 is absence and member 1 the value. */
export interface UnionLeaf {
  readonly _tag: "Union"
  readonly index: number
  readonly members: ReadonlyArray<Layout>
  /** Tried in order: the first that a value passes names its member. Empty for an optional field. */
  readonly tests: ReadonlyArray<MemberTest>
}

export type MemberTest =
  & { readonly member: number }
  & (
    | { readonly _tag: "Equals"; readonly value: unknown }
    | { readonly _tag: "TypeOf"; readonly type: string }
    | { readonly _tag: "Tagged"; readonly field: string; readonly value: unknown }
    | { readonly _tag: "Date" | "Array" | "Object" | "Any" }
  )

export const layoutOf: (shape: Shape) => Layout = cached((shape) => {
  const leaves: Array<Leaf> = []
  return { shape, root: nodeOf(shape, leaves), leaves }
})

export const layoutOfSchema = <A>(schema: Schema.Schema<A>): Layout => layoutOf(version1Of(shapeOf(schema)))

/** Whether batches of one layout can be taken for batches of the other. */
export const sameLayout = (a: Layout, b: Layout): boolean => a === b || signatureOf(a) === signatureOf(b)

const signatureOf = cached((layout: Layout): string => describeShape(layout.shape))

const absent: Shape = shapeOf(Schema.Undefined)

const nodeOf = (shape: Shape, leaves: Array<Leaf>): Node => {
  const index = leaves.length
  const add = <L extends Leaf>(leaf: L): L => {
    leaves.push(leaf)
    return leaf
  }
  switch (shape._tag) {
    case "Constant":
      return shape
    case "Struct":
      return {
        _tag: "Struct",
        fields: shape.fields.map(({ name, optional, shape }): Slot => {
          if (!optional) return { name, optional, node: nodeOf(shape, leaves) }
          const members = [layoutOf(absent), layoutOf(shape)]
          return { name, optional, node: add({ _tag: "Union", index: leaves.length, members, tests: [] }) }
        })
      }
    case "Tuple":
      return { _tag: "Tuple", elements: shape.elements.map((element) => nodeOf(element, leaves)) }
    case "Number":
      return add({ _tag: shape.integer ? "Int" : "Number", index })
    case "List":
      return add({ _tag: "List", index, items: layoutOf(shape.item) })
    case "Opaque":
      return add({ _tag: "Opaque", index, shape })
    case "Union": {
      const values = shape.members.flatMap((member) => member._tag === "Constant" ? [member.value] : [])
      if (values.length === shape.members.length) {
        return add({ _tag: "Literals", index, values, codes: new Map(values.map((value, code) => [value, code])) })
      }
      const tests = shape.members.map((member, at) => testOf(member, at, shape.discriminant))
      tests.sort((a, b) => testOrder.indexOf(a._tag) - testOrder.indexOf(b._tag))
      return add({ _tag: "Union", index, members: shape.members.map(layoutOf), tests })
    }
    default:
      return add({ _tag: shape._tag as "Date", index })
  }
}

const testOrder: ReadonlyArray<MemberTest["_tag"]> = ["Equals", "TypeOf", "Date", "Array", "Tagged", "Object", "Any"]

const testOf = (shape: Shape, member: number, discriminant: string | undefined): MemberTest => {
  switch (shape._tag) {
    case "Constant":
      return { _tag: "Equals", member, value: shape.value }
    case "Date":
      return { _tag: "Date", member }
    case "List":
    case "Tuple":
      return { _tag: "Array", member }
    case "Struct": {
      const tag = shape.fields.find((field) => field.name === discriminant)
      return tag?.shape._tag === "Constant"
        ? { _tag: "Tagged", member, field: tag.name, value: tag.shape.value }
        : { _tag: "Object", member }
    }
    case "Opaque":
    case "Union":
      return { _tag: "Any", member }
    default:
      return { _tag: "TypeOf", member, type: shape._tag.toLowerCase() }
  }
}

export const hasField = (record: object, name: string): boolean =>
  isInherited(name) ? Object.hasOwn(record, name) : name in record

/** The member that a value belongs to, or -1. */
export const memberOf = (leaf: UnionLeaf, value: unknown): number => {
  for (const test of leaf.tests) if (passes(test, value)) return test.member
  return -1
}

const passes = (test: MemberTest, value: unknown): boolean => {
  switch (test._tag) {
    case "Equals":
      return value === test.value
    case "TypeOf":
      return typeof value === test.type
    case "Date":
      return value instanceof Date
    case "Array":
      return Array.isArray(value)
    case "Tagged":
      return isObject(value) && value[test.field] === test.value
    case "Object":
      return isObject(value)
    case "Any":
      return true
  }
}

/** The node of a required field of a struct. */
export const fieldNode = (node: Node, name: string): Node | undefined => {
  const field = node._tag === "Struct" ? node.fields.find((field) => field.name === name) : undefined
  return field?.optional === false ? field.node : undefined
}
