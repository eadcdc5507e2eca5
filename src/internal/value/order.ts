/**
 * Order and equality as folds over a shape. For plain data they agree with `compareData`, and for Effect's types with
 * their own `Order`. They trust values to fit their shape.
 */
import * as BigDecimal from "effect/BigDecimal"
import type * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import type * as Option from "effect/Option"
import { cached } from "./ast.ts"
import { canGenerate, generate, quote } from "./codegen.ts"
import { compareData, compareNumbers, comparePrimitives, equalData, type Ordering } from "./dataOrder.ts"
import { deferred, memberOf } from "./fit.ts"
import { ownRulesOf } from "./opaque.ts"
import { orderAcross, sortedFieldsOf, sortItems } from "./orderAcross.ts"
import { findObjection, somePart } from "./parts.ts"
import type { Fields } from "./plain.ts"
import { zoneName } from "./quantities.ts"
import type { Collection, Field, Opaque, Shape } from "./shapeTypes.ts"

export { equalData } from "./dataOrder.ts"

export type Comparer = (a: unknown, b: unknown) => Ordering
export type Equals = (a: unknown, b: unknown) => boolean

type Fold = (shape: Shape) => Comparer

const by = <A, B>(get: (value: A) => B, order: (a: B, b: B) => Ordering): Comparer => (a, b) =>
  order(get(a as A), get(b as A))

/** A total order of any shape. Before it is shown to a user, ask `whyUnordered`. */
export const orderOf: Fold = cached((shape: Shape): Comparer => compose(shape, orderOf))

const compose = (shape: Shape, fold: Fold): Comparer => {
  switch (shape._tag) {
    case "Number":
      return compareNumbers as Comparer
    case "Boolean":
    case "BigInt":
    case "String":
      return comparePrimitives as Comparer
    case "Bytes":
    case "Data":
      return compareData
    case "Date":
      return (a, b) => compareNumbers((a as Date).getTime(), (b as Date).getTime())
    case "DateTimeUtc":
    case "DateTimeZoned":
      return (a, b) => compareNumbers((a as DateTime.Utc).epochMilliseconds, (b as DateTime.Utc).epochMilliseconds)
    case "Duration":
      return compareDurations as Comparer
    case "Decimal":
      return BigDecimal.Order as Comparer
    case "Constant":
      return () => 0
    case "Option":
      return optionOrder(fold(shape.value)) as Comparer
    case "Struct":
    case "Class":
      return fieldOrder(sortedFieldsOf(shape), fold)
    case "Tuple": {
      const elements = shape.elements.map(fold)
      return arrayOrder((i) => elements[i])
    }
    case "List": {
      const item = fold(shape.item)
      return arrayOrder(() => item)
    }
    case "Collection":
      return collectionOrder(shape, fold)
    case "Union": {
      const [members, select, across] = [shape.members.map(fold), memberOf(shape), orderAcross(shape, fold)]
      return (a, b) => {
        const [left, right] = [select(a), select(b)]
        return left === right ? members[left](a, b) : across(left, a, right, b)
      }
    }
    case "Suspend":
      return deferred(shape, fold)
    case "Opaque":
      return opaqueOrder(shape)
  }
}

const compareDurations = (a: Duration.Duration, b: Duration.Duration): Ordering =>
  a.value._tag === "Millis" && b.value._tag === "Millis"
    ? compareNumbers(a.value.millis, b.value.millis)
    : Duration.Order(a, b)

const compareZones = (a: DateTime.TimeZone, b: DateTime.TimeZone): Ordering =>
  a === b ? 0 : comparePrimitives(zoneName(a), zoneName(b))

const optionOrder = (order: Comparer) => (a: Option.Option<unknown>, b: Option.Option<unknown>): Ordering =>
  a._tag === "Some" && b._tag === "Some" ? order(a.value, b.value) : comparePrimitives(a._tag, b._tag)

const opaqueOrder = (shape: Opaque): Comparer => {
  const [{ equals, order }, byData] = [ownRulesOf(shape), by(shape.toData, orderOf(shape.data))]
  return (a, b) => equals?.(a, b) === true ? 0 : order?.(a, b) || byData(a, b)
}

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

/** A collection's items in an order that depends on its value alone. */
export const sortedItemsOf = (shape: Collection, fold: Fold = orderOf): (value: unknown) => ReadonlyArray<unknown> => {
  const order = fold(shape.item)
  return shape.type === "Chunk" ? shape.toItems : (value) => sortItems(shape.toItems(value), order)
}

const collectionOrder = (shape: Collection, fold: Fold): Comparer => {
  const item = fold(shape.item)
  // The record that has the lesser name has a field that the other lacks, so it is the greater.
  const field: Comparer = (a, b) => comparePrimitives((b as [string])[0], (a as [string])[0]) || item(a, b)
  return by(sortedItemsOf(shape, fold), arrayOrder(() => shape.type === "Record" ? field : item))
}

const fieldOrder = (fields: ReadonlyArray<Field>, fold: Fold): Comparer => {
  const orders = fields.map(({ shape }) => fold(shape))
  if (canGenerate) return chain(fields, orders, "||", "0", (a, b) => `${a} - ${b}`)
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

/** `(a, b) => f0(a.x, b.x) operator … operator last`. Where a field is absent, `absent` compares whether each has it. */
const chain = <F>(
  fields: ReadonlyArray<Field>,
  parts: ReadonlyArray<F>,
  operator: string,
  last: string,
  absent: (a: string, b: string) => string
): F => {
  const calls = fields.map(({ name, optional }, i) => {
    const call = `f${i}(a[${quote(name)}], b[${quote(name)}])`
    const [a, b] = ["a", "b"].map((value) => `Object.hasOwn(${value}, ${quote(name)})`)
    return optional ? `(${a} && ${b} ? ${call} : ${absent(a, b)})` : call
  })
  return generate(parts.map((_, i) => `f${i}`), `return (a, b) => ${[...calls, last].join(` ${operator} `)}`, parts)
}

/** Whether equal values may differ in what a user sees: a scale, a unit, a zone, or whatever an opaque type ignores. */
export const hasForms: (shape: Shape) => boolean = cached((shape: Shape): boolean =>
  somePart(
    shape,
    ({ _tag }) => _tag === "Decimal" || _tag === "Duration" || _tag === "DateTimeZoned" || _tag === "Opaque"
  )
)

/** Orders equal values by their form. */
export const formOrderOf: Fold = cached((shape: Shape): Comparer => {
  const then = (tie: Comparer): Comparer => {
    const order = orderOf(shape)
    return (a, b) => order(a, b) || tie(a, b)
  }
  switch (shape._tag) {
    case "Decimal":
      return then(by((decimal: BigDecimal.BigDecimal) => decimal.scale, compareNumbers))
    case "Duration":
      return then(by((span: Duration.Duration) => span.value._tag, comparePrimitives))
    case "DateTimeZoned":
      return then(by((time: DateTime.Zoned) => time.zone, compareZones))
    case "Opaque":
      return shape.refusal === undefined ? by(shape.toData, formOrderOf(shape.data)) : () => 0
    default:
      return compose(shape, formOrderOf)
  }
})

/** `orderOf`, with ties between equal values broken by their form, so that which came first cannot show in a choice. */
export const exactOrderOf: Fold = cached((shape: Shape): Comparer => {
  const order = orderOf(shape)
  if (!hasForms(shape)) return order
  const form = formOrderOf(shape)
  return (a, b) => order(a, b) || form(a, b)
})

/** Why values of this shape have no order that would mean anything to a user, if they have none. */
export const whyUnordered = (shape: Shape): string | undefined =>
  findObjection(
    shape,
    (part) =>
      part._tag === "Opaque" && part.description !== "never" && ownRulesOf(part).order === undefined
        ? `${part.description} has no known order; give its Schema one with Value.withOrder`
        : undefined,
    (part) => part._tag !== "Opaque"
  )?.message

const sameNumber: Equals = (a, b) => a === b || (a !== a && b !== b)
const samePrimitive: Equals = (a, b) => a === b

const sameInstant = (a: DateTime.DateTime, b: DateTime.DateTime): boolean => a.epochMilliseconds === b.epochMilliseconds
const sameDecimal = (a: BigDecimal.BigDecimal, b: BigDecimal.BigDecimal): boolean =>
  a.scale === b.scale ? a.value === b.value : BigDecimal.Equivalence(a, b)
const sameOption = (equals: Equals) => (a: Option.Option<unknown>, b: Option.Option<unknown>): boolean =>
  a._tag === "Some" && b._tag === "Some" ? equals(a.value, b.value) : a._tag === b._tag

export const equalsOf: (shape: Shape) => Equals = cached((shape: Shape): Equals => {
  if (shape._tag === "Number") return sameNumber
  if (shape._tag === "String" || shape._tag === "Boolean" || shape._tag === "BigInt") return samePrimitive
  if (shape._tag === "Data") return equalData
  if (shape._tag === "DateTimeUtc" || shape._tag === "DateTimeZoned") return sameInstant as Equals
  if (shape._tag === "Decimal") return sameDecimal as Equals
  if (shape._tag === "Option") return sameOption(equalsOf(shape.value)) as Equals
  if (shape._tag === "Suspend") return deferred(shape, equalsOf)
  if (shape._tag === "Opaque") return opaqueEquals(shape)
  if ((shape._tag === "Struct" || shape._tag === "Class") && canGenerate) {
    return chain(
      shape.fields,
      shape.fields.map((field) => equalsOf(field.shape)),
      "&&",
      "true",
      (a, b) => `${a} === ${b}`
    )
  }
  const order = orderOf(shape)
  return (a, b) => a === b || order(a, b) === 0
})

const opaqueEquals = (shape: Opaque): Equals => {
  const [own, equals] = [ownRulesOf(shape), equalsOf(shape.data)]
  return (a, b) => {
    if (own.equals?.(a, b) === true) return true
    // With no codec, a type that has a hash of its own has the last word. Any other is refused by `toData`.
    if (shape.refusal !== undefined && own.hash(a) !== undefined) return false
    return equals(shape.toData(a), shape.toData(b))
  }
}
