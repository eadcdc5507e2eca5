/** Whether a container gave back what went in. */
import * as BigDecimal from "effect/BigDecimal"
import * as Duration from "effect/Duration"
import * as Equal from "effect/Equal"
import * as Formatter from "effect/Formatter"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { isObject } from "../value/index.ts"

/** Stricter than equality of keys: `-0`, a decimal's scale and a span's unit survive, and an absent field stays so. */
export const same = (a: unknown, b: unknown): boolean => {
  if (Object.is(a, b)) return true
  if (!isObject(a) || !isObject(b)) return false
  if (a instanceof Date) return b instanceof Date && Object.is(a.getTime(), b.getTime())
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, at) => same(item, b[at]))
  const prototype: unknown = Object.getPrototypeOf(a) ?? Object.prototype
  if (prototype !== (Object.getPrototypeOf(b) ?? Object.prototype)) return false
  if (a instanceof Map || a instanceof Set) return same([...a], [...b as unknown as Iterable<unknown>])
  const hasFields = prototype === Object.prototype || Schema.isSchema(a.constructor) || Option.isOption(a)
    || BigDecimal.isBigDecimal(a) || Duration.isDuration(a)
  if (!hasFields) return Equal.equals(a, b)
  const keys = Object.keys(a)
  return keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && same(a[key], b[key]))
}

const longestShown = 20
const mostCharacters = 400

const formatBriefly = (value: unknown): string => {
  const text = Formatter.format(value)
  return text.length > mostCharacters ? `${text.slice(0, mostCharacters)}…` : text
}

const contrast = (expected: unknown, found: unknown, place: string): string => {
  const [wanted, got] = [formatBriefly(expected), formatBriefly(found)]
  const hint = wanted === got ? "; they print alike, so look at a zero's sign, a decimal's scale or a span's unit" : ""
  return `expected ${wanted}${place}, but read ${got}${hint}`
}

/** Short lists are shown whole, and long ones where they first differ. */
export const describeDifference = (expected: ReadonlyArray<unknown>, found: ReadonlyArray<unknown>): string => {
  if (expected.length <= longestShown && found.length <= longestShown) {
    return contrast(expected, found, "")
  }
  if (expected.length !== found.length) return `expected ${expected.length} records, but read ${found.length}`
  const at = expected.findIndex((record, index) => !same(found[index], record))
  return contrast(expected[at], found[at], ` as record ${at}`)
}
