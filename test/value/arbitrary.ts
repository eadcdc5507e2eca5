import { Schema } from "effect"
import type { Random } from "../support/random.ts"

/** A Schema of plain data, with values drawn from so few that equal ones turn up. */
export interface Typed {
  readonly schema: Schema.Codec<unknown>
  readonly value: () => unknown
}

const names = ["a", "b", "__proto__", "constructor", "it's \"odd\"\n", "0"]
export const strings = ["", "a", "a\0", "ab", "é", "\ud800", "\ufeffx", "😀", "12345678", "123456789", "x".repeat(60)]

export const typed = (random: Random, depth = 3): Typed => {
  const { below, list, pick } = random
  const of = (schema: Schema.Codec<unknown>, ...values: Array<unknown>): Typed => ({
    schema,
    value: () => pick(values)
  })
  const leaves = [
    of(Schema.Number, 0, -0, NaN, 1, 0.5, -Infinity, 2 ** 31),
    of(Schema.Int, 0, -1, 2 ** 53 - 1),
    of(Schema.String, ...strings),
    of(Schema.Boolean, true, false),
    of(Schema.BigInt, 0n, -1n, 2n ** 70n),
    of(Schema.Date, new Date(0), new Date(0), new Date(-1)),
    of(Schema.Literals(["x", 1, false]), "x", 1, false),
    of(Schema.Uint8Array, new Uint8Array([1]), new Uint8Array([1, 0])),
    of(Schema.Unknown, undefined, null, 1, "1", [1], { a: -0 }, { a: 0 })
  ]
  if (depth === 0) return pick(leaves)
  const [a, b] = [typed(random, depth - 1), typed(random, depth - 1)]
  const either = (schema: Schema.Codec<unknown>, ...makers: Array<() => unknown>) => ({
    schema,
    value: () => pick(makers)()
  })
  const [first, second] = names.slice(below(names.length - 1))
  return pick([
    pick(leaves),
    either(Schema.Array(a.schema), () => list(2, a.value)),
    either(Schema.Tuple([a.schema, b.schema]), () => [a.value(), b.value()]),
    either(Schema.NullOr(a.schema), () => null, a.value),
    either(
      Schema.Struct({ [second]: b.schema, [first]: a.schema }),
      () => ({ [first]: a.value(), [second]: b.value() }),
      () => ({ [second]: b.value(), [first]: a.value() })
    ),
    either(
      Schema.Struct({ m: Schema.optionalKey(a.schema), z: b.schema }),
      () => ({ z: b.value() }),
      () => ({ z: b.value(), m: a.value() })
    ),
    either(
      Schema.Union([Schema.TaggedStruct("A", { a: a.schema }), Schema.TaggedStruct("B", { Z: b.schema })]),
      () => ({ _tag: "A", a: a.value() }),
      () => ({ _tag: "B", Z: b.value() })
    ),
    either(Schema.Record(Schema.String, a.schema), () => Object.fromEntries(list(2, () => [pick(names), a.value()]))),
    either(Schema.ReadonlyMap(Schema.Int, a.schema), () => new Map(list(2, () => [below(2), a.value()]))),
    either(Schema.ReadonlySet(Schema.String), () => new Set(list(2, () => pick(names))))
  ])
}

/** Text that is the same exactly for equal keys: an oracle for equality. */
export const spelling = (value: unknown): string => {
  if (value instanceof Date) return `date ${value.getTime()}`
  if (value instanceof Uint8Array) return `bytes ${value.join()}`
  if (value instanceof Map) return `map(${[...value].map(spelling).sort().join()})`
  if (value instanceof Set) return `set(${[...value].map(spelling).sort().join()})`
  if (Array.isArray(value)) return `[${value.map(spelling).join()}]`
  if (typeof value === "object" && value !== null) return `{${Object.entries(value).map(spelling).sort().join()}}`
  return `${typeof value} ${JSON.stringify(String(value as string))}`
}
