/** The columns that aggregates read, and what their Schemas allow. */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import * as Value from "../../../Value.ts"
import { shapeOf } from "../../value/shape.ts"
import type { Shape } from "../../value/shapeTypes.ts"
import { version1Of } from "../../value/version1/shape.ts"
import { isAbsent } from "./absence.ts"
import type { Column, Records } from "./types.ts"

/** `Key.Key`, for records of any type. */
export type AnyKey = string | ReadonlyArray<string> | ((record: never) => unknown)

/** Whether an optional key was left out, in which case TypeScript infers `K` to be every kind of key at once. */
export type IsOmitted<K> = [() => never, readonly []] extends [K, K] ? true : false

/** A key in words, for the meaning of a state. Functions cannot be told apart. */
export const describeKey = (key: AnyKey | undefined): string =>
  key === undefined ? "none" : typeof key === "function" ? "a function" : JSON.stringify(key)

export const columnOf = (key: AnyKey, records: Records<unknown>): Column<unknown> => {
  const { get, schema } = Key.resolve(key as (record: unknown) => unknown, records.schema)
  return { field: typeof key === "string" ? key : undefined, get, schema, numeric: shapeOf(schema)._tag === "Number" }
}

const itself = (record: unknown): unknown => record

export const wholeRecord = (records: Records<unknown>): Column<unknown> => ({
  field: undefined,
  get: itself,
  schema: records.schema ?? Value.Data,
  numeric: false
})

/** Several fields rank as a tuple, so that the first one named matters most. */
export const rankOf = (key: AnyKey, records: Records<unknown>): Column<unknown> => {
  if (typeof key !== "object") return columnOf(key, records)
  const parts = key.map((name) => columnOf(name, records))
  return {
    field: undefined,
    get: (record) => parts.map(({ get }) => get(record)),
    schema: Schema.Tuple(parts.map(({ schema }) => schema)),
    numeric: false
  }
}

const membersOf = (schema: Schema.Top): ReadonlyArray<Shape> => {
  const shape = version1Of(shapeOf(schema))
  return shape._tag === "Union" ? shape.members : [shape]
}

const isAbsence = (shape: Shape): boolean => shape._tag === "Constant" && isAbsent(shape.value)

/** The `typeof` of the values that are not missing, in lower case, with `opaque` where the Schema does not tell. */
export const typesOf = (schema: Schema.Top): ReadonlySet<string> =>
  new Set(
    membersOf(schema).filter((shape) => !isAbsence(shape))
      .map((shape) => shape._tag === "Constant" ? typeof shape.value : shape._tag.toLowerCase())
  )
