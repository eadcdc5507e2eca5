/** Whether a value fits the outermost level of a shape, and which member of a union it belongs to. */
import { cached } from "./ast.ts"
import { isObject, misfit } from "./plain.ts"
import { describeShape } from "./shape.ts"
import type { Shape } from "./shapeTypes.ts"

export type Union = Extract<Shape, { _tag: "Union" }>

export const fitsOf = (shape: Shape): (value: unknown) => boolean => {
  switch (shape._tag) {
    case "Number":
      return shape.integer ? Number.isSafeInteger : (value) => typeof value === "number"
    case "Boolean":
      return (value) => typeof value === "boolean"
    case "BigInt":
      return (value) => typeof value === "bigint"
    case "String":
      return (value) => typeof value === "string"
    case "Date":
      return (value) => value instanceof Date
    case "Constant":
      return (value) => value === shape.value
    case "Struct":
      return (value) => isObject(value) && !Array.isArray(value) && !(value instanceof Date)
    case "Tuple":
      return (value) => Array.isArray(value) && value.length === shape.elements.length
    case "List":
      return Array.isArray
    case "Union":
    case "Opaque":
      return () => true
  }
}

export const unfit = (shape: Shape, value: unknown): Error => misfit(describeShape(shape), value)

/** Gives the position of a value's member. Throws `ValueError` if it has none. */
export const memberOf = cached((union: Union): (value: unknown) => number => {
  const constants = new Map<unknown, number>()
  const others: Array<{ readonly index: number; readonly fits: (value: unknown) => boolean }> = []
  union.members.forEach((member, index) => {
    if (member._tag === "Constant") return void constants.set(member.value, index)
    const fits = fitsOf(member)
    const tag = member._tag === "Struct" ? member.fields.find(({ name }) => name === union.discriminant) : undefined
    if (tag === undefined) return void others.push({ index, fits })
    const isTag = fitsOf(tag.shape)
    others.push({ index, fits: (value) => isObject(value) && isTag(value[tag.name]) })
  })
  return (value) => {
    for (const { fits, index } of others) if (fits(value)) return index
    const index = constants.get(value)
    if (index === undefined) throw unfit(union, value)
    return index
  }
})
