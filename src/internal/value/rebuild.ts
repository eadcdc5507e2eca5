/** Copies of values, made by shape. Fields that the shape lacks are left out, and a subclass becomes its base. */
import * as Option from "effect/Option"
import { cached } from "./ast.ts"
import { canGenerate, generate, quote, quoteKey } from "./codegen.ts"
import { canonicalData } from "./dataOrder.ts"
import { deferred, memberOf } from "./fit.ts"
import { formOrderOf, sortedItemsOf } from "./order.ts"
import { somePart } from "./parts.ts"
import { type Fields, setField } from "./plain.ts"
import { normalDecimal, normalDuration } from "./quantities.ts"
import type { Field, Shape } from "./shapeTypes.ts"

export type Rebuild = (value: unknown) => unknown

export const unchanged: Rebuild = (value) => value

const rebuilder = (
  quantities: Record<"Decimal" | "Duration", (value: never) => unknown>
): (shape: Shape) => Rebuild => {
  const rebuildOf: (shape: Shape) => Rebuild = cached((shape: Shape): Rebuild => {
    switch (shape._tag) {
      case "Boolean":
      case "BigInt":
      case "String":
      case "DateTimeUtc":
      case "DateTimeZoned":
        return unchanged
      case "Number":
        return (value) => value === 0 ? 0 : value
      case "Constant":
        return () => shape.value
      case "Bytes":
      case "Date":
      case "Data":
        return canonicalData
      case "Decimal":
      case "Duration":
        return quantities[shape._tag] as Rebuild
      case "Option":
        return Option.map(rebuildOf(shape.value)) as Rebuild
      case "Struct":
        return mapFields(shape.fields, shape.fields.map((field) => rebuildOf(field.shape)))
      case "Class": {
        const fields = mapFields(shape.fields, shape.fields.map((field) => rebuildOf(field.shape)))
        return (value) => shape.make(fields(value) as Fields)
      }
      case "Tuple": {
        const elements = shape.elements.map(rebuildOf)
        return (value) => elements.map((rebuild, i) => rebuild((value as Array<unknown>)[i]))
      }
      case "List": {
        const item = rebuildOf(shape.item)
        return (value) => (value as Array<unknown>).map((element) => item(element))
      }
      case "Collection": {
        const [item, sorted] = [rebuildOf(shape.item), sortedItemsOf(shape, formOrderOf)]
        return (value) => shape.fromItems(sorted(value).map((element) => item(element)))
      }
      case "Union": {
        const [members, select] = [shape.members.map(rebuildOf), memberOf(shape)]
        return (value) => members[select(value)](value)
      }
      case "Suspend":
        return deferred(shape, rebuildOf)
      case "Opaque": {
        const data = rebuildOf(shape.data)
        return (value) => shape.fromData(data(shape.toData(value)))
      }
    }
  })
  return rebuildOf
}

/** Gives a plain object of these fields, each passed through its function. */
export const mapFields = (fields: ReadonlyArray<Field>, parts: ReadonlyArray<Rebuild>): Rebuild => {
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

/**
 * The one value that represents all that are equal to it, so that which of them came first cannot show. A zoned time
 * keeps its zone and an opaque value its data, since no other would be right: see `lesserKeyOf`.
 */
export const canonicalOf: (shape: Shape) => Rebuild = rebuilder({ Decimal: normalDecimal, Duration: normalDuration })

/** The one value that represents all that `exactOrderOf` ties: like `canonicalOf`, but scales and units are kept. */
export const tidyOf: (shape: Shape) => Rebuild = rebuilder({ Decimal: unchanged, Duration: unchanged })

/**
 * Where equal keys have several canonical forms, a function that gives the one to report: the lesser of a canonical key
 * and another that is equal to it. Whatever order the keys come in, it ends at the same one.
 */
export const lesserKeyOf = cached((shape: Shape): ((held: unknown, other: unknown) => unknown) | undefined => {
  if (!somePart(shape, ({ _tag }) => _tag === "DateTimeZoned" || _tag === "Opaque")) return undefined
  const [order, canonical] = [formOrderOf(shape), canonicalOf(shape)]
  return (held, other) => {
    if (order(held, other) === 0) return held
    const candidate = canonical(other)
    return order(candidate, held) < 0 ? candidate : held
  }
})
