/** How the keys of two Schemas are compared by value, for joins. */
import type * as DateTime from "effect/DateTime"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { describeShape, identityOf } from "./describe.ts"
import { fitsOf, isNullish, membersOf, presenceOf } from "./fit.ts"
import { checked, neutralOf, requiredSchemaOf, structOf } from "./neutral.ts"
import { makeUtc } from "./quantities.ts"
import { mapFields, type Rebuild, unchanged } from "./rebuild.ts"
import { shapeOf } from "./shape.ts"
import type { Class, Field, Shape, Struct, Tuple } from "./shapeTypes.ts"
import { isProduct } from "./union.ts"

/** Two keys are equal by value if, once converted, they are equal by `schema`. Route and index them in that form. */
export interface Meeting {
  readonly schema: Schema.Schema<unknown>
  /** Without one, that side's keys need no conversion. It throws `ValueError` for a key that does not fit. */
  readonly left: Rebuild | undefined
  readonly right: Rebuild | undefined
}

/** Where only one side has an `Option`, its `none` becomes `null`. */
export const keysMeet = (left: Schema.Top, right: Schema.Top): Meeting | { readonly reason: string } => {
  const [a, b] = [shapeOf(left), shapeOf(right)]
  if (identityOf(a) === identityOf(b)) return meeting(left)
  const [x, y] = conflict(shapeOf(neutralOf(a).schema), shapeOf(neutralOf(b).schema), 0) ? innermost(a, b) : []
  if (x === undefined || y === undefined) return meet(a, b)
  const hint = x._tag === "Data" || y._tag === "Data" ? "; give a function key its Schema with Key.make" : ""
  return { reason: `the keys can never be equal: ${spell(x, y)} on the left, ${spell(y, x)} on the right${hint}` }
}

/** Leaves out detail that is not to blame. */
const spell = (shape: Shape, other: Shape): string => {
  if (shape._tag === "Number") return "number"
  return familyOf(shape) === "List" && familyOf(other) !== "List" ? "list" : describeShape(shape)
}

/** The parts of two conflicting keys of several fields that are to blame. */
const innermost = (a: Shape, b: Shape): readonly [Shape, Shape] => {
  const [x, y] = [a, b].map((shape) => presenceOf(shape).present)
  if (x.length !== 1 || y.length !== 1) return [a, b]
  const guilty = pairsOf(x[0], y[0])?.find((pair) =>
    conflict(shapeOf(neutralOf(pair[0]).schema), shapeOf(neutralOf(pair[1]).schema), 0)
  )
  return guilty === undefined ? [x[0], y[0]] : innermost(...guilty)
}

const meeting = (schema: Schema.Top, left?: Rebuild, right?: Rebuild): Meeting => ({
  schema: schema as Schema.Schema<unknown>,
  left,
  right
})

const fieldNamed = (shape: Struct | Class, name: string): Field | undefined =>
  shape.fields.find((field) => field.name === name)

/** The corresponding parts of two tuples of one length, or of two products with the same names. */
const pairsOf = (a: Shape, b: Shape): Array<readonly [Shape, Shape]> | undefined => {
  if (a._tag === "Tuple" && b._tag === "Tuple") {
    return a.elements.length === b.elements.length ? a.elements.map((part, at) => [part, b.elements[at]]) : undefined
  }
  if (!isProduct(a) || !isProduct(b) || a.fields.length !== b.fields.length) return undefined
  if (!a.fields.every(({ name }) => fieldNamed(b, name) !== undefined)) return undefined
  return a.fields.map(({ name, shape }) => [shape, fieldNamed(b, name)!.shape])
}

/** Recursion is followed this far, and taken to meet beyond. */
const maxDepth = 8

/** Whether two neutral shapes have no value in common but an absent one. */
const conflict = (a: Shape, b: Shape, depth: number): boolean => {
  const [these, those] = [presenceOf(a).present, presenceOf(b).present]
  if (depth > maxDepth || these.length === 0 || those.length === 0) return false
  return these.every((x) => those.every((y) => excludes(x, y, depth + 1) || excludes(y, x, depth + 1)))
}

/** Whether `a` requires something that no value of `b` has. */
const excludes = (a: Shape, b: Shape, depth: number): boolean => {
  if (a._tag === "Data") return b._tag === "Decimal" || b._tag === "Duration" || b._tag === "Opaque"
  if (b._tag === "Data") return false
  if (a._tag === "Constant") return !fitsOf(b)(a.value)
  if (b._tag === "Constant") return false
  if (a._tag === "Struct" && b._tag === "Struct") {
    return a.fields.some(({ name, optional, shape }) => {
      const other = fieldNamed(b, name)
      return other === undefined ? !optional : !(optional && other.optional) && conflict(shape, other.shape, depth)
    })
  }
  if (a._tag === "Tuple" && b._tag === "Tuple") return pairsOf(a, b)?.some((pair) => conflict(...pair, depth)) ?? true
  if (a._tag === "Tuple" && b._tag === "List") return a.elements.some((element) => conflict(element, b.item, depth))
  if (a._tag === "Opaque") return describeShape(a) !== describeShape(b)
  if (familyOf(a) !== familyOf(b)) return true
  return "item" in a && "item" in b && conflict(a.item, b.item, depth)
}

const familyOf = (shape: Shape): string =>
  shape._tag === "Collection"
    ? shape.type
    : shape._tag === "Struct"
    ? "Record"
    : shape._tag === "Tuple"
    ? "List"
    : shape._tag

/** Converts only the parts that differ. Whatever has no simpler common Schema meets in the union of neutral forms. */
const meet = (a: Shape, b: Shape): Meeting => {
  if (identityOf(a) === identityOf(b)) return meeting(requiredSchemaOf(a))
  if (a._tag === "Option" && b._tag === "Option") {
    const { left, right, schema } = meet(a.value, b.value)
    return meeting(Schema.Option(schema), left && checked(a, Option.map(left)), right && checked(b, Option.map(right)))
  }
  if (a._tag === "DateTimeUtc" && b._tag === "DateTimeZoned") return meeting(Schema.DateTimeUtc, undefined, toUtc(b))
  if (a._tag === "DateTimeZoned" && b._tag === "DateTimeUtc") return meeting(Schema.DateTimeUtc, toUtc(a))
  const parts = pairsOf(a, b)?.map((pair) => meet(...pair))
  if (parts !== undefined) return isProduct(a) ? products(a, b as Struct | Class, parts) : tuples(a as Tuple, parts)
  const [x, y] = [soleValueOf(a), soleValueOf(b)]
  if (x !== undefined && y !== undefined && (x !== a || y !== b)) return optionals(a, b, meet(x, y))
  const [left, right] = [neutralOf(a), neutralOf(b)]
  return meeting(Schema.Union([left.schema, right.schema]), left.convert, right.convert)
}

const toUtc = (shape: Shape): Rebuild => checked(shape, (time: DateTime.Zoned) => makeUtc(time.epochMilliseconds))

const products = (a: Struct | Class, b: Struct | Class, parts: ReadonlyArray<Meeting>): Meeting => {
  const fields = a.fields.map((field) => ({
    ...field,
    optional: field.optional || fieldNamed(b, field.name)!.optional
  }))
  const convert = (shape: Shape, side: "left" | "right"): Rebuild | undefined =>
    shape._tag === "Struct" && parts.every((part) => part[side] === undefined)
      ? undefined
      : checked(shape, mapFields(fields, parts.map((part) => part[side] ?? unchanged)))
  return meeting(structOf(fields, parts.map(({ schema }) => schema)), convert(a, "left"), convert(b, "right"))
}

const tuples = (shape: Tuple, parts: ReadonlyArray<Meeting>): Meeting => {
  const convert = (side: "left" | "right"): Rebuild | undefined =>
    parts.every((part) => part[side] === undefined)
      ? undefined
      : checked(shape, (items: Array<unknown>) => items.map((item, at) => (parts[at][side] ?? unchanged)(item)))
  return meeting(Schema.Tuple(parts.map(({ schema }) => schema)), convert("left"), convert("right"))
}

/** The one kind of value that a shape has when it is not absent. Plain data is left out, as it holds `null` itself. */
const soleValueOf = (shape: Shape): Shape | undefined => {
  const { present } = presenceOf(shape)
  return present.length === 1 && present[0]._tag !== "Data" ? present[0] : undefined
}

const optionals = (a: Shape, b: Shape, values: Meeting): Meeting => {
  const absences = [a, b].flatMap((shape) => {
    const { nullable, wrapped } = presenceOf(shape)
    const own = membersOf(shape).filter(isNullish).map(requiredSchemaOf)
    return wrapped || (nullable && own.length === 0) ? [Schema.Null, ...nullable ? [Schema.Undefined] : []] : own
  })
  const convert = (shape: Shape, present: Rebuild | undefined): Rebuild | undefined => {
    if (!presenceOf(shape).wrapped && present === undefined) return undefined
    return (key) => {
      while (Option.isOption(key)) key = key._tag === "Some" ? key.value : null
      return key === null || key === undefined || present === undefined ? key : present(key)
    }
  }
  return meeting(Schema.Union([values.schema, ...absences]), convert(a, values.left), convert(b, values.right))
}
