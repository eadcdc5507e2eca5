/** Whether a value fits a shape, and which member of a union it belongs to. */
import * as Option from "effect/Option"
import { cached } from "./ast.ts"
import { describeShape } from "./describe.ts"
import { isDecimal, isDuration, isOption, isUtc, isZoned } from "./guards.ts"
import { type Fields, isObject, maxDepth, misfit, tooDeep } from "./plain.ts"
import type { Class, Constant, List, Positions, Shape, Struct, Suspend, Union } from "./shapeTypes.ts"
import { isProduct } from "./union.ts"

export type { Union } from "./shapeTypes.ts"

type Test = (value: unknown) => boolean

/** Looks at the outermost level alone. A union and a recursive reference leave even that to their parts. */
export const fitsOf = (shape: Shape): Test => {
  switch (shape._tag) {
    case "Number":
      return shape.integer ? Number.isSafeInteger : (value) => typeof value === "number"
    case "Boolean":
      return (value) => typeof value === "boolean"
    case "BigInt":
      return (value) => typeof value === "bigint"
    case "String":
      return (value) => typeof value === "string"
    case "Bytes":
      return (value) => value instanceof Uint8Array
    case "Date":
      return (value) => value instanceof Date
    case "DateTimeUtc":
      return isUtc
    case "DateTimeZoned":
      return isZoned
    case "Duration":
      return isDuration
    case "Decimal":
      return isDecimal
    case "Option":
      return isOption
    case "Constant":
      return (value) => value === shape.value
    case "Struct":
      return (value) => isObject(value) && !Array.isArray(value) && !(value instanceof Date)
    case "Tuple":
      return (value) => Array.isArray(value) && value.length === shape.elements.length
    case "List":
      return listFits(shape)
    case "Class":
    case "Collection":
    case "Opaque":
      return shape.is
    case "Union":
    case "Suspend":
    case "Data":
      return () => true
  }
}

const listFits = ({ positions }: List): Test => {
  if (positions === undefined) return Array.isArray
  const most = positions.rest === undefined ? positions.head.length : Infinity
  return (value) => Array.isArray(value) && value.length >= positions.least && value.length <= most
}

/** What stands at `index` in an array of `length` items that fits. */
export const positionOf = <A>({ head, rest, tail }: Omit<Positions<A>, "least">, index: number, length: number): A =>
  index >= length - tail.length ? tail[index - length + tail.length] : head[index] ?? rest!

export const unfit = (shape: Shape, value: unknown): Error =>
  misfit(shape._tag === "Class" ? `an instance of ${shape.name}` : describeShape(shape), value)

let depth = 0

/**
 * What a fold gives for a recursive reference: the function for its target, made when the first value comes. It throws
 * `ValueError` for a value that nests too deeply or contains itself.
 */
export const deferred = <A, B, R>(shape: Suspend, fold: (target: Shape) => (a: A, b: B) => R): (a: A, b?: B) => R => {
  let target: ((a: A, b: B) => R) | undefined
  return (a, b) => {
    if (depth >= maxDepth) throw tooDeep()
    target ??= fold(shape.target())
    depth++
    try {
      return target(a, b as B)
    } finally {
      depth--
    }
  }
}

/** The members of a union, or the shape alone. */
export const membersOf = (shape: Shape): ReadonlyArray<Shape> => shape._tag === "Union" ? shape.members : [shape]

export const isNullish = (shape: Shape): shape is Constant =>
  shape._tag === "Constant" && (shape.value ?? null) === null

/** A shape seen as a value that may be absent: `null`, `undefined` or `Option.none`. */
export interface Presence {
  /** What a value that is there may be, outside any `Option`. None is a union, an option or a recursive reference. */
  readonly present: ReadonlyArray<Shape>
  /** Whether it may be `null` or `undefined`. */
  readonly nullable: boolean
  /** Whether it may be an `Option`. */
  readonly wrapped: boolean
}

export const presenceOf: (shape: Shape) => Presence = cached((shape: Shape): Presence => {
  const seen = new Set([shape])
  const presence = { present: [] as Array<Shape>, nullable: false, wrapped: false }
  for (const part of seen) {
    if (part._tag === "Union") part.members.forEach((member) => seen.add(member))
    else if (part._tag === "Suspend") seen.add(part.target())
    else if (part._tag === "Option") seen.add(part.value)
    else if (!isNullish(part)) presence.present.push(part)
    presence.wrapped ||= part._tag === "Option"
    presence.nullable ||= isNullish(part) || part._tag === "Data"
  }
  return presence
})

/** Gives the position of a value's member. Throws `ValueError` if it has none. */
export const memberOf = cached((union: Union): (value: unknown) => number => {
  const find = findMemberOf(union)
  return (value) => {
    const member = find(value)
    if (member < 0) throw unfit(union, value)
    return member
  }
})

/** The more particular a member, the earlier it is tried: a subclass before its base, and any class before a struct. */
const generalityOf = (member: Shape): number => {
  if (isProduct(member)) return (member._tag === "Class" ? 1 : 2) + 1 / (2 + member.fields.length)
  if (member._tag === "Collection" && member.type === "Record") return 3
  return member._tag === "Suspend" ? 4 : member._tag === "Data" ? 5 : 0
}

/**
 * Gives the position of a value's member, or -1. Where several members take it, it is the first that loses none of its
 * fields, or else the first.
 */
const findMemberOf = cached((union: Union): (value: unknown) => number => {
  const constants = new Map<unknown, number>()
  const others: Array<{ readonly index: number; readonly member: Shape; readonly fits: Test }> = []
  union.members.forEach((member, index) => {
    if (member._tag === "Constant") constants.set(member.value, index)
    else others.push({ index, member, fits: taggedFits(member, union.discriminant) })
  })
  others.sort((a, b) => generalityOf(a.member) - generalityOf(b.member))
  if (!union.overlapping) {
    return (value) => {
      for (let i = 0; i < others.length; i++) if (others[i].fits(value)) return others[i].index
      return constants.get(value) ?? -1
    }
  }
  return (value) => {
    if (constants.has(value)) return constants.get(value)!
    const candidates = others.filter(({ fits }) => fits(value))
    if (candidates.length === 1) return candidates[0].index
    const found = candidates.find(({ member }) => holdsWhole(member)(value))
      ?? candidates.find(({ member }) => holdsOf(member)(value))
    return found?.index ?? -1
  }
})

const taggedFits = (member: Shape, discriminant: string | undefined): Test => {
  const fits = fitsOf(member)
  const tag = isProduct(member) ? member.fields.find(({ name }) => name === discriminant) : undefined
  if (tag?.shape._tag !== "Constant") return fits
  const { name, shape: { value: constant } } = tag
  return (value) => isObject(value) && value[name] === constant && fits(value)
}

/** A fold that looks at every level of a value. With `whole`, a field or a subclass that the shape lacks is a misfit. */
const deepTest = (whole: boolean): (shape: Shape) => Test => {
  const testOf: (shape: Shape) => Test = cached((shape: Shape): Test => {
    const [fits, inside] = [fitsOf(shape), insideOf(shape)]
    return inside === undefined ? fits : (value) => fits(value) && inside(value)
  })
  const insideOf = (shape: Shape): Test | undefined => {
    switch (shape._tag) {
      case "Struct":
      case "Class":
        return (value) =>
          shape.fields.every(({ name, optional, shape }) =>
            (optional && !Object.hasOwn(value as Fields, name)) || testOf(shape)((value as Fields)[name])
          ) && (!whole || losesNothing(shape, value as Fields))
      case "Tuple":
        return (value) => shape.elements.every((element, at) => testOf(element)((value as Array<unknown>)[at]))
      case "List":
        return (value) =>
          (value as Array<unknown>).every((item, at, { length }) =>
            testOf(shape.positions === undefined ? shape.item : positionOf(shape.positions, at, length))(item)
          )
      case "Collection":
        return (value) => itemsFit(shape.toItems, value, testOf(shape.item))
      case "Option":
        return (value) => Option.isNone(value as Option.Option<unknown>) || testOf(shape.value)((value as Fields).value)
      case "Union":
        return (value) => shape.members.some((member) => testOf(member)(value))
      case "Suspend":
        return deferred(shape, testOf)
      case "Opaque":
        return (value) => shape.refusal !== undefined || testOf(shape.data)(shape.toData(value))
      default:
        return undefined
    }
  }
  return testOf
}

/** A record refuses names that its Schema does not cover. */
const itemsFit = (toItems: (value: unknown) => ReadonlyArray<unknown>, value: unknown, test: Test): boolean => {
  let items: ReadonlyArray<unknown>
  try {
    items = toItems(value)
  } catch {
    return false
  }
  return items.every((item) => test(item))
}

const losesNothing = (shape: Struct | Class, value: Fields): boolean =>
  shape._tag === "Class"
    ? shape.isExact(value)
    : [Object.prototype, null].includes(Object.getPrototypeOf(value) as object)
      && Object.keys(value).every((key) => shape.fields.some(({ name }) => name === key))

/** Whether a value fits a shape at every level. */
export const holdsOf: (shape: Shape) => Test = deepTest(false)

const holdsWhole = deepTest(true)
