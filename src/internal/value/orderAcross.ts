/**
 * The order of two values that belong to different members of a union. It goes by the values and not by the members'
 * positions, so that it agrees with the order of plain data and does not change when the union does.
 */
import * as Option from "effect/Option"
import { cached } from "./ast.ts"
import { compareData, compareNumbers, comparePrimitives, type Ordering } from "./dataOrder.ts"
import { memberOf } from "./fit.ts"
import type { Comparer } from "./order.ts"
import { type Fields, Kind, kindOf, maxDepth, tooDeep } from "./plain.ts"
import type { Class, Field, Shape, Struct, Union } from "./shapeTypes.ts"
import { isProduct } from "./union.ts"

type Fold = (shape: Shape) => Comparer

/** A value with its shape and, if it is a field, its name. */
type Part = readonly [shape: Shape, value: unknown, name?: string]

export const sortedFieldsOf = cached((shape: Struct | Class): ReadonlyArray<Field> =>
  shape.fields.toSorted((a, b) => comparePrimitives(a.name, b.name))
)

export const sortItems = <A>(items: ReadonlyArray<A>, order: (a: A, b: A) => Ordering): Array<A> =>
  // Boxed, because `sort` puts `undefined` last without asking.
  items.map((item) => [item]).sort((a, b) => order(a[0], b[0])).map(([item]) => item)

/** These sort after all plain data. */
const laterKinds = "DateTimeUtc DateTimeZoned Duration Decimal Option Chunk HashMap HashSet Opaque".split(" ")

const rankOf = (shape: Shape, value: unknown): number => {
  const name = shape._tag === "Collection" ? shape.type : shape._tag
  if (name === "Struct" || name === "Class" || name === "Record") return Kind.Object
  if (name === "Map" || name === "Set") return Kind[name]
  const later = laterKinds.indexOf(name)
  return later < 0 ? kindOf(value, 0) : Kind.Choice + 1 + later
}

export const orderAcross = (union: Union, fold: Fold) => {
  const { members } = union
  // Tagged members mostly differ in the field that sorts first, which settles it.
  const leads = members.map((member) => {
    const first = isProduct(member) ? sortedFieldsOf(member).at(0) : undefined
    return first?.name === union.discriminant && first?.shape._tag === "Constant" ? first.shape : undefined
  })
  return (left: number, a: unknown, right: number, b: unknown): Ordering =>
    leads[left] !== undefined && leads[right] !== undefined
      ? compareData(leads[left].value, leads[right].value)
      : compare([members[left], a], [members[right], b], fold, 0)
}

const resolve = (shape: Shape, value: unknown): Shape =>
  shape._tag === "Union"
    ? resolve(shape.members[memberOf(shape)(value)], value)
    : shape._tag === "Suspend"
    ? resolve(shape.target(), value)
    : shape

const nameOf = (shape: Shape): string =>
  shape._tag === "Class" ? shape.name : shape._tag === "Opaque" ? shape.description : ""

const compare = ([first, a]: Part, [second, b]: Part, fold: Fold, depth: number): Ordering => {
  if (depth >= maxDepth) throw tooDeep()
  const [left, right] = [resolve(first, a), resolve(second, b)]
  if (left === right) return fold(left)(a, b)
  const rank = rankOf(left, a)
  const byKind = compareNumbers(rank, rankOf(right, b))
  if (byKind !== 0) return byKind
  if (rank < Kind.Array) return compareData(a, b)
  const byName = comparePrimitives(nameOf(left), nameOf(right))
  if (left._tag === "Opaque" && byName !== 0) return byName
  const order = (x: Part, y: Part): Ordering => compare(x, y, fold, depth + 1)
  const [these, those] = [partsOf(left, a, order), partsOf(right, b, order)]
  if (these === undefined || those === undefined) return fold(left)(a, b)
  for (let i = 0; i < Math.min(these.length, those.length); i++) {
    // An absent field comes before any value.
    const byPart = comparePrimitives(those[i][2] ?? "", these[i][2] ?? "") || order(these[i], those[i])
    if (byPart !== 0) return byPart
  }
  return compareNumbers(these.length, those.length) || byName
}

/** What a value holds, in the order in which it is compared. */
const partsOf = (shape: Shape, value: unknown, order: (a: Part, b: Part) => Ordering): Array<Part> | undefined => {
  const named = (names: Array<string>, field: Shape): Array<Part> =>
    names.sort().map((name) => [field, (value as Fields)[name], name])
  const each = (items: Iterable<unknown>, item: Shape): Array<Part> => Array.from(items, (it) => [item, it])
  switch (shape._tag) {
    case "Struct":
    case "Class":
      return sortedFieldsOf(shape).filter(({ name, optional }) => !optional || Object.hasOwn(value as Fields, name))
        .map(({ name, shape }) => [shape, (value as Fields)[name], name])
    case "Tuple":
      return shape.elements.map((element, at) => [element, (value as Array<unknown>)[at]])
    case "List":
      return each(value as Array<unknown>, shape.item)
    case "Option":
      return each(Option.toArray(value as Option.Option<unknown>), shape.value)
    case "Opaque":
      return [[shape.data, shape.toData(value)]]
    case "Collection": {
      const { item, toItems, type } = shape
      if (type === "Record" && item._tag === "Tuple") return named(Object.keys(value as Fields), item.elements[1])
      return type === "Chunk" ? each(toItems(value), item) : each(toItems(value), item).sort(order)
    }
    case "Data":
      if (kindOf(value, 0) === Kind.Object) return named(Object.keys(value as Fields), shape)
      return Array.isArray(value) ? each(value, shape) : each(value as Iterable<unknown>, shape).sort(order)
    default:
      return undefined
  }
}
