/** Flattens unions, and works out what tells their members apart. */
import { isPlain } from "./parts.ts"
import type { Class, Origin, Shape, Struct } from "./shapeTypes.ts"

/**
 * One flat union of at least one shape. With `identify`, members that are alike are merged and those whose values
 * another holds are dropped; the rest keep their order, which numbers them in stored bytes.
 */
export const unite = (
  shapes: ReadonlyArray<Shape>,
  origin: Origin,
  identify: ((member: Shape) => string) | undefined
): Shape => {
  const flat = shapes.flatMap((shape) => shape._tag === "Union" ? shape.members : [shape])
  const members = identify === undefined ? flat : distinct(flat, identify)
  if (members.length === 1) return { ...members[0], ast: origin.ast }
  const products = members.filter(isProduct)
  const discriminant = products.length < 2
    ? undefined
    : products[0].fields.find(({ name }) => discriminates(name, products))?.name
  const families = members.flatMap((member) => familyOf(member, discriminant) ?? [])
  // A struct and a record both take any object.
  const overlapping = new Set(families).size < families.length || families.includes("anything")
    || (families.includes("object") && discriminant !== undefined && products.some(({ _tag }) => _tag === "Struct"))
  return { _tag: "Union", ...origin, members, discriminant, overlapping }
}

export const isProduct = (shape: Shape): shape is Struct | Class => shape._tag === "Struct" || shape._tag === "Class"

const distinct = (flat: ReadonlyArray<Shape>, identify: (member: Shape) => string): Array<Shape> => {
  const byIdentity = new Map(flat.map((shape) => [identify(shape), shape]))
  return [...byIdentity.values()].filter((shape) => !isCovered(shape, byIdentity))
}

/** Whether another member holds all of this one's values. */
const isCovered = (shape: Shape, members: ReadonlyMap<string, Shape>): boolean => {
  if (members.has("unknown")) return shape._tag !== "Data" && isPlain(shape)
  if (shape._tag === "Number") return shape.integer && members.has("number")
  if (shape._tag !== "Constant" || shape.value === undefined) return false
  return members.has(typeof shape.value) || (Number.isSafeInteger(shape.value) && members.has("integer"))
}

const discriminates = (name: string, products: ReadonlyArray<Struct | Class>): boolean => {
  const values = new Set<unknown>()
  for (const { fields } of products) {
    const field = fields.find((field) => field.name === name)
    if (field === undefined || field.optional || field.shape._tag !== "Constant") return false
    values.add(field.shape.value)
  }
  return values.size === products.length
}

/** Members of one family may take the same value at their outermost level. */
const familyOf = (member: Shape, discriminant: string | undefined): string | undefined => {
  switch (member._tag) {
    case "Constant":
      return undefined
    case "Struct":
      return discriminant === undefined ? "object" : undefined
    case "Class":
      return discriminant === undefined ? "instance" : undefined
    case "Tuple":
    case "List":
      return "array"
    case "Collection":
      return member.type === "Record" ? "object" : member.type
    case "Suspend":
    case "Data":
      return "anything"
    default:
      return member._tag
  }
}
