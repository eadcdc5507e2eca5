/** Copies of values, made by shape. Fields that the shape lacks are left out. */
import { cached } from "./ast.ts"
import { canGenerate, generate, quote, quoteKey } from "./codegen.ts"
import { canonicalData } from "./dataOrder.ts"
import { memberOf } from "./fit.ts"
import { type Fields, setField } from "./plain.ts"
import type { Field, Shape } from "./shapeTypes.ts"

export type Rebuild = (value: unknown) => unknown

const unchanged: Rebuild = (value) => value

const rebuilder = (leaf: (shape: Shape) => Rebuild): (shape: Shape) => Rebuild => {
  const rebuildOf: (shape: Shape) => Rebuild = cached((shape: Shape): Rebuild => {
    switch (shape._tag) {
      case "Struct":
        return struct(shape.fields, shape.fields.map((field) => rebuildOf(field.shape)))
      case "Tuple": {
        const elements = shape.elements.map(rebuildOf)
        return (value) => elements.map((rebuild, i) => rebuild((value as Array<unknown>)[i]))
      }
      case "List": {
        const item = rebuildOf(shape.item)
        return (value) => (value as Array<unknown>).map((element) => item(element))
      }
      case "Union": {
        const members = shape.members.map(rebuildOf)
        const select = memberOf(shape)
        return (value) => members[select(value)](value)
      }
      default:
        return leaf(shape)
    }
  })
  return rebuildOf
}

const struct = (fields: ReadonlyArray<Field>, parts: ReadonlyArray<Rebuild>): Rebuild => {
  if (canGenerate && !fields.some(({ optional }) => optional)) {
    const properties = fields.map(({ name }, i) => `${quoteKey(name)}: f${i}(value[${quote(name)}])`)
    return generate(parts.map((_, i) => `f${i}`), `return (value) => ({ ${properties.join(", ")} })`, parts)
  }
  return (value) => {
    const copy: Fields = {}
    fields.forEach(({ name, optional }, i) => {
      if (!optional || Object.hasOwn(value as Fields, name)) setField(copy, name, parts[i]((value as Fields)[name]))
    })
    return copy
  }
}

/** The plain data that stands for a value. */
export const dataOf: (shape: Shape) => Rebuild = rebuilder((shape) =>
  shape._tag === "Opaque" ? shape.toData : unchanged
)

/** The one value that represents all that are equal to it, so that which of them came first cannot show. */
export const canonicalOf: (shape: Shape) => Rebuild = rebuilder((shape) => {
  if (shape._tag === "Opaque") return (value) => shape.fromData(canonicalData(shape.toData(value)))
  if (shape._tag === "Constant") return () => shape.value
  if (shape._tag === "Number") return (value) => value === 0 ? 0 : value
  return shape._tag === "Date" ? canonicalData : unchanged
})
