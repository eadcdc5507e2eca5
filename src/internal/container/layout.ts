/**
 * How a Shape is laid out in columns. A table is the flat list of its leaves, all of one length. Constants take no
 * storage, and structs, classes, tuples and quantities only that of their parts. An optional value is a column of
 * validity beside its inner columns. A list's items, and each member of a union, are tables of their own.
 */
import type * as Schema from "effect/Schema"
import { cached, identityOf, isInherited, type Shape, shapeOf, type Shapes } from "../value/index.ts"
import { type Assembly, assemblyOf } from "./assembly.ts"

export interface Layout {
  readonly shape: Shape
  readonly root: Node
  readonly leaves: ReadonlyArray<Leaf>
}

export type Node =
  | { readonly _tag: "Constant"; readonly value: unknown }
  | StructNode
  | { readonly _tag: "Tuple"; readonly elements: ReadonlyArray<Node> }
  | OptionalNode
  | BuiltNode
  | Leaf

export interface StructNode {
  readonly _tag: "Struct"
  readonly fields: ReadonlyArray<Slot>
  /** The class that its values are instances of, if they are not plain objects. */
  readonly class: Shapes.Class | undefined
}

export type Slot =
  | { readonly name: string; readonly optional: false; readonly node: Node }
  | { readonly name: string; readonly optional: true; readonly node: OptionalNode }

/** A value that may be absent. In the rows where it is, the cells of `leaves` are blank. */
export interface OptionalNode {
  readonly _tag: "Optional"
  /** What stands for absence. An optional key is `"undefined"` when it is read alone, and its struct leaves it out. */
  readonly absent: "null" | "undefined" | "none"
  /** Flags, which are 1 where there is a value. */
  readonly valid: Leaf
  readonly inner: Node
  /** Those of `inner`. */
  readonly leaves: ReadonlyArray<Leaf>
}

/** A quantity or a collection, stored as the simpler values that it is built from. */
export interface BuiltNode extends Omit<Assembly, "parts"> {
  readonly _tag: "Built"
  readonly shape: Shapes.Quantity | Shapes.Collection
  readonly parts: ReadonlyArray<Leaf>
}

/** A node that has a column, at `index` in its table. `Overflow` holds a bigint in some rows, and `undefined` in most. */
export type Leaf =
  | { readonly _tag: "Number" | "Int" | "Date" | "Boolean" | "BigInt" | "String" | "Overflow"; readonly index: number }
  | LiteralsLeaf
  | OpaqueLeaf
  | ListLeaf
  | UnionLeaf

/** A union of constants alone. */
export interface LiteralsLeaf {
  readonly _tag: "Literals"
  readonly index: number
  readonly values: ReadonlyArray<unknown>
  readonly codes: ReadonlyMap<unknown, number>
}

/** Values that are kept as they are, in an array. */
export interface OpaqueLeaf {
  readonly _tag: "Opaque"
  readonly index: number
  readonly shape: Shape
}

export interface ListLeaf {
  readonly _tag: "List"
  readonly index: number
  readonly items: Layout
}

export interface UnionLeaf {
  readonly _tag: "Union"
  readonly index: number
  readonly shape: Shapes.Union
  readonly members: ReadonlyArray<Layout>
}

export const layoutOf: (shape: Shape) => Layout = cached((shape) => {
  const leaves: Array<Leaf> = []
  return { shape, root: nodeOf(shape, leaves), leaves }
})

export const layoutOfSchema = <A>(schema: Schema.Schema<A>): Layout => layoutOf(shapeOf(schema))

/** Whether batches of one layout can be taken for batches of the other. */
export const sameLayout = (a: Layout, b: Layout): boolean => a === b || identityOf(a.shape) === identityOf(b.shape)

const add = <L extends Leaf>(leaves: Array<Leaf>, leaf: L): L => {
  leaves.push(leaf)
  return leaf
}

const nodeOf = (shape: Shape, leaves: Array<Leaf>): Node => {
  const index = leaves.length
  switch (shape._tag) {
    case "Constant":
      return { _tag: "Constant", value: shape.value }
    case "Number":
      return add(leaves, { _tag: shape.integer ? "Int" : "Number", index })
    case "Boolean":
    case "BigInt":
    case "String":
    case "Date":
      return add(leaves, { _tag: shape._tag, index })
    case "Struct":
    case "Class": {
      const fields = shape.fields.map((field) => slotOf(field, leaves))
      return { _tag: "Struct", fields, class: shape._tag === "Class" ? shape : undefined }
    }
    case "Tuple":
      return { _tag: "Tuple", elements: shape.elements.map((element) => nodeOf(element, leaves)) }
    case "Option":
      return optional("none", leaves, () => nodeOf(shape.value, leaves))
    case "Union":
      return unionNode(shape, leaves)
    case "List":
      // Where each position has a Schema of its own, the items have no one layout.
      if (shape.positions !== undefined) return add(leaves, { _tag: "Opaque", index, shape })
      return add(leaves, { _tag: "List", index, items: layoutOf(shape.item) })
    case "Collection":
      return shape.named === undefined ? built(shape, leaves) : add(leaves, { _tag: "Opaque", index, shape })
    case "DateTimeUtc":
    case "DateTimeZoned":
    case "Duration":
    case "Decimal":
      return built(shape, leaves)
    case "Bytes":
    case "Suspend":
    case "Data":
    case "Opaque":
      return add(leaves, { _tag: "Opaque", index, shape })
  }
}

const slotOf = ({ name, optional: isOptional, shape }: Shapes.Field, leaves: Array<Leaf>): Slot =>
  isOptional
    ? { name, optional: true, node: optional("undefined", leaves, () => nodeOf(shape, leaves)) }
    : { name, optional: false, node: nodeOf(shape, leaves) }

const optional = (absent: OptionalNode["absent"], leaves: Array<Leaf>, makeInner: () => Node): OptionalNode => {
  const valid = add(leaves, { _tag: "Boolean", index: leaves.length })
  const inner = makeInner()
  return { _tag: "Optional", absent, valid, inner, leaves: leaves.slice(valid.index + 1) }
}

const built = (shape: BuiltNode["shape"], leaves: Array<Leaf>): BuiltNode => {
  const assembly = assemblyOf(shape)
  const parts = assembly.parts.map((part) =>
    typeof part === "string"
      ? add(leaves, { _tag: part, index: leaves.length })
      : add(leaves, { _tag: "List", index: leaves.length, items: layoutOf(part.item) })
  )
  return { ...assembly, _tag: "Built", shape, parts }
}

const unionNode = (shape: Shapes.Union, leaves: Array<Leaf>): Node => {
  const index = leaves.length
  const values = shape.members.flatMap((member) => member._tag === "Constant" ? [member.value] : [])
  const others = shape.members.filter((member) => member._tag !== "Constant")
  if (others.length === 0) {
    return add(leaves, { _tag: "Literals", index, values, codes: new Map(values.map((value, code) => [value, code])) })
  }
  if (others.length > 1 || values.some((value) => value !== null && value !== undefined)) {
    return add(leaves, { _tag: "Union", index, shape, members: shape.members.map(layoutOf) })
  }
  const nest = (at: number): Node =>
    at === values.length
      ? nodeOf(others[0], leaves)
      : optional(values[at] === null ? "null" : "undefined", leaves, () => nest(at + 1))
  return nest(0)
}

export const hasField = (record: object, name: string): boolean =>
  isInherited(name) ? Object.hasOwn(record, name) : name in record

/** The node of a field of a struct or a class. An optional field's gives `undefined` where it is absent. */
export const fieldNode = (node: Node, name: string): Node | undefined =>
  node._tag === "Struct" ? node.fields.find((field) => field.name === name)?.node : undefined

/** The column of epoch milliseconds, for a node that is a number or an instant. */
export const millisLeaf = (node: Node | undefined): Leaf | undefined => {
  if (node?._tag === "Number" || node?._tag === "Int" || node?._tag === "Date") return node
  const isInstant = node?._tag === "Built" && (node.shape._tag === "DateTimeUtc" || node.shape._tag === "DateTimeZoned")
  return isInstant ? node.parts[0] : undefined
}
