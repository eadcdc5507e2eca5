/** The total order of plain data. Every order derived from a Schema agrees with it. */
import { Choice, type Fields, Kind, kindOf, setField } from "./plain.ts"

export type Ordering = -1 | 0 | 1

/** `0` equals `-0`; `NaN` equals itself and comes last. */
export const compareNumbers = (a: number, b: number): Ordering =>
  a < b ? -1 : a > b ? 1 : a === b ? 0 : a === a ? -1 : b === b ? 1 : 0

/** Strings compare by UTF-16 code unit, whatever the locale. */
export const comparePrimitives = <A extends string | bigint | boolean>(a: A, b: A): Ordering =>
  a === b ? 0 : a < b ? -1 : 1

/** Values of different kinds sort by `Kind`. Throws `ValueError` on meeting what is not plain data. */
export const compareData = (a: unknown, b: unknown): Ordering => compare(a, b, 0)

const compare = (a: unknown, b: unknown, depth: number): Ordering => {
  const kind = kindOf(a, depth)
  const other = kindOf(b, depth)
  if (kind === Kind.Choice || other === Kind.Choice) return compareChoices(a, b, depth + 1)
  if (kind !== other) return kind < other ? -1 : 1
  switch (kind) {
    case Kind.Number:
      return compareNumbers(a as number, b as number)
    case Kind.Date:
      return compareNumbers((a as Date).getTime(), (b as Date).getTime())
    case Kind.Bytes:
    case Kind.Array:
      return compareItems(a as ArrayLike<unknown>, b as ArrayLike<unknown>, depth + 1)
    case Kind.Object:
      return compareFields(a as Fields, b as Fields, depth + 1)
    case Kind.Map:
      return compareItems(sortedEntries(a, depth).flat(), sortedEntries(b, depth).flat(), depth + 1)
    case Kind.Set:
      return compareItems(sortedItems(a, depth + 1), sortedItems(b, depth + 1), depth + 1)
    default:
      return comparePrimitives(a as string, b as string)
  }
}

const compareChoices = (a: unknown, b: unknown, depth: number): Ordering =>
  compare(a instanceof Choice ? a.data : a, b instanceof Choice ? b.data : b, depth)
  || compareNumbers(a instanceof Choice ? a.member : -1, b instanceof Choice ? b.member : -1)

const compareItems = (a: ArrayLike<unknown>, b: ArrayLike<unknown>, depth: number): Ordering => {
  const shared = Math.min(a.length, b.length)
  for (let i = 0; i < shared; i++) {
    const order = compare(a[i], b[i], depth)
    if (order !== 0) return order
  }
  return compareNumbers(a.length, b.length)
}

/** Field by field in the order of their names, an absent field before any value. */
const compareFields = (a: Fields, b: Fields, depth: number): Ordering => {
  const left = Object.keys(a).sort()
  const right = Object.keys(b).sort()
  const shared = Math.min(left.length, right.length)
  for (let i = 0; i < shared; i++) {
    const order = comparePrimitives(right[i], left[i]) || compare(a[left[i]], b[left[i]], depth)
    if (order !== 0) return order
  }
  return compareNumbers(left.length, right.length)
}

const sortedItems = (set: unknown, depth: number): Array<unknown> =>
  // Boxed, because `sort` puts `undefined` last without asking.
  Array.from(set as Set<unknown>, (item) => [item]).sort((a, b) => compare(a[0], b[0], depth)).map(([item]) => item)

const sortedEntries = (map: unknown, depth: number): Array<[unknown, unknown]> =>
  [...map as Map<unknown, unknown>].sort((a, b) => compareItems(a, b, depth + 1))

/** The same as `compareData(a, b) === 0`, without sorting the names of fields. */
export const equalData = (a: unknown, b: unknown): boolean => equal(a, b, 0)

const equal = (a: unknown, b: unknown, depth: number): boolean => {
  const kind = kindOf(a, depth)
  if (kind !== kindOf(b, depth)) return false
  if (kind <= Kind.String) return a === b || (a !== a && b !== b)
  if (kind !== Kind.Object) return compare(a, b, depth) === 0
  const names = Object.keys(a as Fields)
  if (names.length !== Object.keys(b as Fields).length) return false
  for (const name of names) {
    if (!Object.hasOwn(b as Fields, name) || !equal((a as Fields)[name], (b as Fields)[name], depth + 1)) return false
  }
  return true
}

/** A copy that is the same for all equal data: `-0` becomes `0`, and maps and sets are sorted. */
export const canonicalData = (value: unknown): unknown => canonical(value, 0)

const canonical = (value: unknown, depth: number): unknown => {
  switch (kindOf(value, depth)) {
    case Kind.Number:
      return value === 0 ? 0 : value
    case Kind.Date:
      return new Date((value as Date).getTime())
    case Kind.Bytes:
      return new Uint8Array(value as Uint8Array)
    case Kind.Array:
      return Array.from(value as Array<unknown>, (item) => canonical(item, depth + 1))
    case Kind.Object: {
      const copy: Fields = {}
      for (const name of Object.keys(value as Fields)) {
        setField(copy, name, canonical((value as Fields)[name], depth + 1))
      }
      return copy
    }
    case Kind.Map:
      return new Map(sortedEntries(value, depth).map((entry) => canonical(entry, depth) as [unknown, unknown]))
    case Kind.Set:
      return new Set(sortedItems(value, depth + 1).map((item) => canonical(item, depth + 1)))
    case Kind.Choice:
      return new Choice((value as Choice).member, canonical((value as Choice).data, depth + 1))
    default:
      return value
  }
}
