/** What a collection is made of: updates, their Schemas, and the keys that group them. */
import type { Order } from "effect/Order"
import * as Schema from "effect/Schema"
import { ValueError } from "../../../DataflowError.ts"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import type { Lattice, Timestamp } from "../../../Timestamp.ts"
import * as Value from "../../../Value.ts"
import type { Format, Stream } from "../../engine/graph/index.ts"
import { type AnyKey, describeKey } from "../aggregate/index.ts"
import { reformat } from "../record/index.ts"

export type { AnyKey } from "../aggregate/index.ts"
export { isDataFirst } from "../record/index.ts"

/** A record, and by how much the number of its copies changes. */
export type Update<A> = readonly [record: A, diff: number]

/** A multiset that changes over time, as the stream of its updates. Its contents at a time sum those up to that time. */
export type Collection<A, E = never, R = never, T = number, C = unknown> = Stream<Update<A>, E, R, T, C>

export type AnyUpdate = Update<unknown>
export type AnyCollection = Collection<unknown, unknown, unknown, unknown>
export type AnySchema = Schema.Schema<unknown>

const updateSchemas = new WeakMap<AnySchema, AnySchema>()
const recordSchemas = new WeakMap<AnySchema, AnySchema>()

/** The Schema of updates to records of this Schema. */
export const updateSchema = <A>(record: Schema.Schema<A>): Schema.Schema<Update<A>> => {
  let schema = updateSchemas.get(record)
  if (schema === undefined) {
    updateSchemas.set(record, schema = Schema.Tuple([record, Schema.Int]))
    recordSchemas.set(schema, record)
  }
  return schema as Schema.Schema<Update<A>>
}

/** The format of updates to these records, or to plain data. */
export const formatOf = (record: AnySchema = Value.Data): { readonly schema: Schema.Schema<AnyUpdate> } => ({
  schema: updateSchema(record)
})

/** The Schema of a collection's records. */
export const recordSchema = ({ schema }: { readonly schema: AnySchema | undefined }): AnySchema =>
  schema === undefined
    ? Value.Data
    : recordSchemas.get(schema) ?? Key.resolve("0", schema as Schema.Schema<AnyUpdate>).schema

/** Whether a stream's Schema says that it is one of updates. A pair of anything and an integer does not. */
export const isCollection = ({ schema }: { readonly schema: AnySchema | undefined }): boolean =>
  schema !== undefined && recordSchemas.has(schema)

/** The format of an operator that sends the records of its input, which keeps a container that is pinned. */
export const sameFormat = (self: AnyCollection): Format<AnyUpdate> => ({
  ...formatOf(recordSchema(self)),
  container: self.container
})

/** The same collection, with a Schema, so that it can be exchanged. */
export const described = (self: AnyCollection): AnyCollection =>
  self.schema === undefined ? reformat(self, formatOf(), "withSchema") : self

export const checkDiff = (diff: number): number => {
  if (Number.isSafeInteger(diff)) return diff
  throw new ValueError({ path: "", reason: `a difference must be an integer within 53 bits, not ${String(diff)}` })
}

export const latticeOf = <T>({ lattice, name }: Timestamp<T>): Lattice<T> => {
  if (lattice !== undefined) return lattice
  throw new Error(`collections need least upper bounds of times, but the timestamp "${name}" has no lattice`)
}

/** Sorts updates in place, sums those of equal records and drops those that cancel. */
export const consolidateList = <A>(updates: Array<Update<A>>, order: Order<A>): Array<Update<A>> => {
  if (updates.length === 2) {
    if (order(updates[0][0], updates[1][0]) > 0) updates.reverse()
  } else if (updates.length > 2) updates.sort((a, b) => order(a[0], b[0]))
  let kept = 0
  for (let i = 0; i < updates.length;) {
    const first = updates[i++]
    let diff = first[1]
    while (i < updates.length && order(first[0], updates[i][0]) === 0) diff = checkDiff(diff + updates[i++][1])
    if (diff !== 0) updates[kept++] = diff === first[1] ? first : [first[0], diff]
  }
  while (updates.length > kept) updates.pop()
  return updates
}

/** A key as operators hold it. Several fields make a tuple, so that joins match them by position. */
export interface Grouping extends Key.Resolved<unknown, unknown> {
  /** The names, if it was given as a list. */
  readonly fields: ReadonlyArray<string> | undefined
  /** The key in words, for checkpoints. */
  readonly meaning: string
  /** The key as its user knows it, which for a list of fields is a struct. */
  readonly present: (key: unknown) => unknown
}

export const itself = <A>(value: A): A => value

export const groupingOf = (key: AnyKey, record: AnySchema): Grouping => {
  const resolved = Key.resolve(key as (record: unknown) => unknown, record)
  const meaning = describeKey(key)
  if (typeof key !== "object") return { ...resolved, meaning, fields: undefined, present: itself }
  const parts = key.map((name) => Key.resolve(name as never, record) as Key.Resolved<unknown, unknown>)
  if (parts.length === 1) return { ...parts[0], meaning, fields: key, present: (value) => ({ [key[0]]: value }) }
  return {
    get: (record) => parts.map(({ get }) => get(record)),
    schema: Schema.Tuple(parts.map(({ schema }) => schema)),
    meaning,
    fields: key,
    present: (values) => Object.fromEntries(key.map((name, i) => [name, (values as Array<unknown>)[i]]))
  }
}

/** Every record is a group of its own. */
export const byRecord = (schema: AnySchema): Grouping => ({
  get: itself,
  schema,
  meaning: "the record",
  fields: undefined,
  present: itself
})

/** Stands for a key that was refused, and raises no further complaint. */
export const unknownGrouping: Grouping = byRecord(Value.Data)

/** All records are one group. */
export const together: Grouping = { ...byRecord(Schema.Int), get: () => 0, meaning: describeKey(undefined) }

/** The key of anything whose first element is a record, such as an update or a saved row. */
export const keyOfFirst = ({ get, schema }: Grouping): (row: readonly [unknown, ...Array<unknown>]) => unknown =>
  Key.make((row: readonly [unknown, ...Array<unknown>]) => get(row[0]), schema)

export const routeBy = (grouping: Grouping): Exchange.Contract<AnyUpdate> =>
  Exchange.byKey<AnyUpdate>(keyOfFirst(grouping))

/** An update with its time, as checkpoints hold it. */
export type SavedRow = readonly [record: unknown, time: unknown, diff: number]

export const savedRowSchema = (record: AnySchema, timestamp: Timestamp<unknown>): Schema.Schema<SavedRow> =>
  Schema.Tuple([record, timestamp.schema, Schema.Int])
