/** Order and equality, specialised by shape. They agree with `compareData`, and trust values to fit their shape. */
import { cached } from "./ast.ts"
import { canGenerate, generate, quote } from "./codegen.ts"
import { compareData, compareNumbers, comparePrimitives, equalData, type Ordering } from "./dataOrder.ts"
import { memberOf } from "./fit.ts"
import type { Fields } from "./plain.ts"
import { dataOf } from "./rebuild.ts"
import type { Field, Shape } from "./shapeTypes.ts"

export { equalData } from "./dataOrder.ts"

export type Comparer = (a: unknown, b: unknown) => Ordering
export type Equals = (a: unknown, b: unknown) => boolean

export const orderOf: (shape: Shape) => Comparer = cached((shape: Shape): Comparer => {
  switch (shape._tag) {
    case "Number":
      return compareNumbers as Comparer
    case "Boolean":
    case "BigInt":
    case "String":
      return comparePrimitives as Comparer
    case "Date":
      return (a, b) => compareNumbers((a as Date).getTime(), (b as Date).getTime())
    case "Constant":
      return () => 0
    case "Struct":
      return structOrder(shape.fields.toSorted((a, b) => comparePrimitives(a.name, b.name)))
    case "Tuple": {
      const elements = shape.elements.map(orderOf)
      return arrayOrder((i) => elements[i])
    }
    case "List": {
      const item = orderOf(shape.item)
      return arrayOrder(() => item)
    }
    case "Union": {
      const members = shape.members.map(orderOf)
      const select = memberOf(shape)
      const toData = dataOf(shape)
      return (a, b) => {
        const member = select(a)
        return member === select(b) ? members[member](a, b) : compareData(toData(a), toData(b))
      }
    }
    case "Opaque":
      return (a, b) => compareData(shape.toData(a), shape.toData(b))
  }
})

const arrayOrder = (orderAt: (index: number) => Comparer): Comparer => (left, right) => {
  const a = left as ReadonlyArray<unknown>
  const b = right as ReadonlyArray<unknown>
  const shared = Math.min(a.length, b.length)
  for (let i = 0; i < shared; i++) {
    const order = orderAt(i)(a[i], b[i])
    if (order !== 0) return order
  }
  return compareNumbers(a.length, b.length)
}

const structOrder = (fields: ReadonlyArray<Field>): Comparer => {
  const orders = fields.map(({ shape }) => orderOf(shape))
  if (isGenerable(fields)) return chain(fields, orders, "||", "0")
  return (a, b) => {
    for (let i = 0; i < fields.length; i++) {
      const { name, optional } = fields[i]
      const present = !optional || Object.hasOwn(a as Fields, name)
      if (optional && present !== Object.hasOwn(b as Fields, name)) return present ? 1 : -1
      const order = present ? orders[i]((a as Fields)[name], (b as Fields)[name]) : 0
      if (order !== 0) return order
    }
    return 0
  }
}

const isGenerable = (fields: ReadonlyArray<Field>): boolean => canGenerate && !fields.some(({ optional }) => optional)

/** `(a, b) => f0(a.x, b.x) operator f1(a.y, b.y) … operator last` */
const chain = <F>(fields: ReadonlyArray<Field>, parts: ReadonlyArray<F>, operator: string, last: string): F => {
  const calls = fields.map(({ name }, i) => `f${i}(a[${quote(name)}], b[${quote(name)}])`)
  return generate(parts.map((_, i) => `f${i}`), `return (a, b) => ${[...calls, last].join(` ${operator} `)}`, parts)
}

const sameNumber: Equals = (a, b) => a === b || (a !== a && b !== b)
const samePrimitive: Equals = (a, b) => a === b

export const equalsOf: (shape: Shape) => Equals = cached((shape: Shape): Equals => {
  if (shape._tag === "Number") return sameNumber
  if (shape._tag === "String" || shape._tag === "Boolean" || shape._tag === "BigInt") return samePrimitive
  if (shape._tag === "Opaque") return (a, b) => equalData(shape.toData(a), shape.toData(b))
  if (shape._tag === "Struct" && isGenerable(shape.fields)) {
    return chain(shape.fields, shape.fields.map((field) => equalsOf(field.shape)), "&&", "true")
  }
  const order = orderOf(shape)
  return (a, b) => a === b || order(a, b) === 0
})
