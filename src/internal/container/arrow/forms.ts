/** Which Arrow form stands for a Shape. docs/containers.md has the table. */
import type { Field, Shape } from "../../value/shapeTypes.ts"

/** A shape without its `null` and `undefined`, which Arrow keeps in a validity bitmap. */
export interface Form {
  /** `Text` is any mix of strings and string literals; `Encoded` is binary in this library's own codec. */
  readonly kind: "Null" | "Number" | "Int" | "Boolean" | "BigInt" | "Date" | "Text" | "List" | "Fields" | "Encoded"
  readonly shape: Shape
  /** What an Arrow null is read as. */
  readonly empty: null | undefined
}

const isEmpty = (shape: Shape): boolean => shape._tag === "Constant" && (shape.value ?? null) === null

const kindOf = (shape: Shape): Form["kind"] => {
  switch (shape._tag) {
    case "Number":
      return shape.integer ? "Int" : "Number"
    case "String":
      return "Text"
    case "Constant":
      return constantKinds[typeof shape.value] ?? "Encoded"
    case "Struct":
    case "Tuple":
      return fieldsOf(shape).length > 0 ? "Fields" : "Encoded"
    case "Boolean":
    case "BigInt":
    case "Date":
    case "List":
      return shape._tag
    default:
      return "Encoded"
  }
}

const constantKinds: Partial<Record<string, Form["kind"]>> = {
  string: "Text",
  number: "Number",
  boolean: "Boolean",
  bigint: "BigInt"
}

export const formOf = (shape: Shape): Form => {
  const members = shape._tag === "Union" ? shape.members : [shape]
  const present = members.filter((member) => !isEmpty(member))
  const takesNull = members.some((member) => member._tag === "Constant" && member.value === null)
  const empty = takesNull || present.length === members.length ? null : undefined
  if (present.length === 0) return { kind: "Null", shape, empty }
  const kind = kindOf(present[0])
  const uniform = present.length === 1 || (kind !== "Fields" && present.every((member) => kindOf(member) === kind))
  return uniform && kind !== "Encoded" ? { kind, shape: present[0], empty } : { kind: "Encoded", shape, empty }
}

/** A struct's fields, or a tuple's elements under the names "0", "1" and so on. */
export const fieldsOf = (shape: Shape): ReadonlyArray<Field> =>
  shape._tag === "Struct"
    ? shape.fields
    : shape._tag === "Tuple"
    ? shape.elements.map((element, at) => ({ name: String(at), shape: element, optional: false }))
    : []

/** Records that are not structs with fields go in one column of this name. */
export const soleColumn = "value"

export const hasColumns = (shape: Shape): boolean => shape._tag === "Struct" && shape.fields.length > 0

export const admitsNull = (shape: Shape): boolean =>
  shape._tag === "Union" ? shape.members.some(admitsNull) : shape._tag === "Constant" && shape.value === null
