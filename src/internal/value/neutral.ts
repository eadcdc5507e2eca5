/**
 * The form that a value has in common with equal values of other types: an `Option` is its value or `null`, an instant
 * is a `Date`, a class is a struct, and Effect's collections are JavaScript's.
 */
import type * as DateTime from "effect/DateTime"
import type * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { cached } from "./ast.ts"
import { deferred, fitsOf, memberOf, unfit } from "./fit.ts"
import { isPlain } from "./parts.ts"
import { mapFields, type Rebuild, unchanged } from "./rebuild.ts"
import { schemaOfShape, shapeOf } from "./shape.ts"
import type { Collection, Field, Shape } from "./shapeTypes.ts"

/** Values of one shape as values of `schema`. Without `convert` they are so already. */
export interface Form {
  readonly schema: Schema.Top
  readonly convert: Rebuild | undefined
}

/** A conversion that throws `ValueError` for a value that is not of the shape. */
export const checked = <A>(shape: Shape, convert: (value: A) => unknown): Rebuild => {
  const fits = fitsOf(shape)
  return (value) => {
    if (!fits(value)) throw unfit(shape, value)
    return convert(value as A)
  }
}

export const structOf = (fields: ReadonlyArray<Field>, parts: ReadonlyArray<Schema.Top>): Schema.Top =>
  Schema.Struct(
    Object.fromEntries(
      fields.map(({ name, optional }, i) => [name, optional ? Schema.optionalKey(parts[i]) : parts[i]])
    )
  )

/** A Schema without whatever made it optional where it came from. */
export const requiredSchemaOf = (shape: Shape): Schema.Top =>
  shape.ast.context?.isOptional === true ? Schema.Union([schemaOfShape(shape)]) : schemaOfShape(shape)

export const neutralOf: (shape: Shape) => Form = cached((shape: Shape): Form => {
  if (isPlain(shape)) return { schema: requiredSchemaOf(shape), convert: undefined }
  const form = <A>(schema: Schema.Top, convert: (value: A) => unknown): Form => ({
    schema,
    convert: checked(shape, convert)
  })
  const schemas = (parts: ReadonlyArray<Shape>): Array<Schema.Top> => parts.map((part) => neutralOf(part).schema)
  switch (shape._tag) {
    case "DateTimeUtc":
    case "DateTimeZoned":
      return form(Schema.Date, (time: DateTime.DateTime) => new Date(time.epochMilliseconds))
    case "Option": {
      const convert = converterOf(shape.value)
      const unwrap = (option: Option.Option<unknown>): unknown => option._tag === "Some" ? convert(option.value) : null
      return form(Schema.NullOr(neutralOf(shape.value).schema), unwrap)
    }
    case "Struct":
    case "Class": {
      const parts = shape.fields.map((field) => field.shape)
      return form(structOf(shape.fields, schemas(parts)), mapFields(shape.fields, parts.map(converterOf)))
    }
    case "Tuple": {
      const parts = shape.elements.map(converterOf)
      return form(Schema.Tuple(schemas(shape.elements)), (items: Array<unknown>) => items.map((it, i) => parts[i](it)))
    }
    case "List": {
      const convert = converterOf(shape.item)
      return form(Schema.Array(neutralOf(shape.item).schema), (items: Array<unknown>) => items.map((it) => convert(it)))
    }
    case "Collection": {
      const [schema, convert] = [collectionOf(shape), converterOf(shape.item)]
      const target = shapeOf(schema)
      const build = target._tag === "Collection" ? target.fromItems : unchanged
      return form(schema, (value) => build(shape.toItems(value).map((item) => convert(item))))
    }
    case "Union": {
      const [members, select] = [shape.members.map(converterOf), memberOf(shape)]
      return form(Schema.Union(schemas(shape.members)), (value) => members[select(value)](value))
    }
    case "Suspend":
      return form(Schema.suspend(() => neutralOf(shape.target()).schema), deferred(shape, converterOf))
    default:
      return { schema: requiredSchemaOf(shape), convert: undefined }
  }
})

const converterOf = (shape: Shape): Rebuild => neutralOf(shape).convert ?? unchanged

const collectionOf = ({ item, type }: Collection): Schema.Top => {
  if (type === "Chunk") return Schema.Array(neutralOf(item).schema)
  if (type === "Set" || type === "HashSet" || item._tag !== "Tuple") return Schema.ReadonlySet(neutralOf(item).schema)
  const [key, value] = item.elements.map((part) => neutralOf(part).schema)
  return type === "Record" ? Schema.Record(Schema.String, value) : Schema.ReadonlyMap(key, value)
}
