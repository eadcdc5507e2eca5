/**
 * Batches stored column by column. What `numbers` and `coded` return is the batch's own memory: read it only while the
 * batch is lent or retained, and never write to it. Batches made here are never recycled.
 *
 * @module
 */
import type * as DateTime from "effect/DateTime"
import type * as Schema from "effect/Schema"
import { batchOfRecords, toRecords as readAll } from "./internal/container/columnar.ts"
import { batchOfFields, type Cells, type Coded, codedOf, numbersOf, valuesOf } from "./internal/container/fields.ts"
import { layoutOfSchema } from "./internal/container/layout.ts"
import { rowReaderOf } from "./internal/container/rows.ts"
import * as Table from "./internal/container/table.ts"
import type { Columns } from "./internal/container/types.ts"

export type { Coded, Columns }

/** The required fields of `A` whose type is within `T`. */
export type FieldOf<A, T> = { [K in keyof A]-?: A[K] extends T ? K : never }[keyof A] & string

/** One column for each field of `A`. Dates and UTC times may be given as milliseconds, and `undefined` leaves an optional field out. */
export type Fields<A> = {
  readonly [K in keyof A]: ArrayLike<A[K]> | Coded<A[K]> | (A[K] extends Date | DateTime.Utc ? Float64Array : never)
}

/**
 * A batch of structs, or of instances of a class, from whole columns of one length. A `Float64Array` of numbers and a `Coded` of strings are shared,
 * so do not change them afterwards; anything else is copied, as are the columns of a batch that is only lent.
 * Throws `ValueError` for a value that does not fit.
 *
 * @example
 * ```ts
 * import { Schema } from "effect"
 * import { Columnar } from "effect-dataflow"
 *
 * const Sale = Schema.Struct({ shop: Schema.String, cents: Schema.Number })
 * const batch = Columnar.make(Sale, { shop: ["a", "b"], cents: Float64Array.of(5, 7) })
 * console.log(Columnar.recordAt(batch, 1)) // => { shop: 'b', cents: 7 }
 * console.log(Columnar.numbers(batch, "cents")) // => Float64Array(2) [ 5, 7 ]
 * ```
 */
export const make = <A extends object>(schema: Schema.Schema<A>, columns: NoInfer<Fields<A>>): Columns<A> =>
  batchOfFields(
    layoutOfSchema(schema),
    ({ name }) => Object.hasOwn(columns, name) ? (columns as Record<string, Cells | undefined>)[name] : undefined
  )

/** One batch of all these records. Throws `ValueError` for one that does not fit. */
export const fromRecords = <A>(schema: Schema.Schema<A>, records: ReadonlyArray<NoInfer<A>>): Columns<A> =>
  batchOfRecords(layoutOfSchema(schema), records)

/** The records, as plain values that are safe to keep. */
export const toRecords: <A>(batch: Columns<A>) => Array<A> = readAll

/** One record, as a plain value. For more than a few of a batch, `toRecords` is faster. */
export const recordAt = <A>(batch: Columns<A>, row: number): A => {
  const table = Table.open(batch)
  if (Number.isInteger(row) && row >= 0 && row < table.length) return rowReaderOf(table.layout)(table, row) as A
  throw new RangeError(`a batch of ${table.length} records has no row ${row}`)
}

/** A field of numbers, or of instants as milliseconds, in place. One that the members of a union share is copied. */
export const numbers = <A>(batch: Columns<A>, field: FieldOf<A, number | Date | DateTime.DateTime>): Float64Array => {
  const table = Table.open(batch)
  return numbersOf(table.layout.root, table, field)
}

/** A field of strings or of literals, in place. A dictionary never changes, and consecutive batches often share one. */
export const coded = <A, K extends FieldOf<A, string>>(batch: Columns<A>, field: K): Coded<A[K]> =>
  codedOf(Table.open(batch), field) as Coded<A[K]>

/** A copy of a field of any type. */
export const values = <A, K extends keyof A & string>(batch: Columns<A>, field: K): Array<A[K]> =>
  valuesOf(Table.open(batch), field) as Array<A[K]>
