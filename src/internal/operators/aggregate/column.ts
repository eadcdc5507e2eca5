/** The columns that aggregates read. */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import * as Value from "../../../Value.ts"
import { shapeOf } from "../../value/index.ts"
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
