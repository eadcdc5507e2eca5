/** Chooses each built-in aggregate's columns, Schemas and table from the Schema of the records. */
import * as Schema from "effect/Schema"
import { type Comparer, orderOf } from "../../value/order.ts"
import { refuse } from "../../value/plain.ts"
import { canonicalOf } from "../../value/rebuild.ts"
import { describeShape, shapeOf } from "../../value/shape.ts"
import { mayBeMissing, nullable, orNull, typesOf } from "./column.ts"
import { CountTable } from "./count.ts"
import { ExtremeTable } from "./extreme.ts"
import { type Fold, FoldTable } from "./fold.ts"
import * as folds from "./folds.ts"
import { MeanTable, PartialSum, SumTable } from "./sum.ts"
import type { Column, Plan } from "./types.ts"

type AnyColumn = Column<unknown>
export type AnyPlan = Plan<unknown, unknown>

export const folding = <S, B, P>(
  columns: ReadonlyArray<AnyColumn>,
  schemas: Pick<AnyPlan, "schema" | "partial">,
  fold: Fold<S, B, P>
): AnyPlan => ({ columns, ...schemas, invertible: fold.invertible, table: () => new FoldTable(fold) })

export const count = (column?: AnyColumn): AnyPlan => ({
  columns: column !== undefined && mayBeMissing(column.schema) ? [column] : [],
  schema: Schema.Int,
  partial: Schema.Int,
  invertible: true,
  table: () => new CountTable()
})

const totalOf = ({ field, schema }: AnyColumn): Schema.Schema<unknown> => {
  const types = [...typesOf(schema)]
  if (types.includes("opaque")) return Schema.Union([Schema.Number, Schema.BigInt])
  if (types.every((type) => type === "number")) return Schema.Number
  if (types.every((type) => type === "bigint")) return Schema.BigInt
  const name = field === undefined ? "the value" : `the field "${field}"`
  throw refuse(`only numbers or bigints add up, but ${name} is ${describeShape(shapeOf(schema))}`)
}

export const sum = (column: AnyColumn): AnyPlan => ({
  columns: [typesOf(column.schema).has("opaque") ? { ...column, numeric: "usually" } : column],
  schema: orNull(totalOf(column), column),
  partial: PartialSum,
  invertible: true,
  table: () => new SumTable()
})

export const mean = (column: AnyColumn): AnyPlan => ({
  ...sum(column),
  schema: orNull(Schema.Number, column),
  table: () => new MeanTable()
})

const directed = ({ schema }: AnyColumn, descending: boolean): Comparer => {
  const order = orderOf(shapeOf(schema))
  return descending ? (a, b) => order(b, a) : order
}

export const extreme = (column: AnyColumn, greatest: boolean): AnyPlan => {
  const schemas = { schema: orNull(column.schema, column), partial: nullable(column.schema) }
  return [...typesOf(column.schema)].every((type) => type === "number")
    ? { columns: [column], ...schemas, invertible: false, table: () => new ExtremeTable(greatest) }
    : folding([column], schemas, folds.least(directed(column, greatest), canonicalOf(shapeOf(column.schema))))
}

export const countDistinct = (column: AnyColumn): AnyPlan =>
  folding(
    [column],
    { schema: Schema.Int, partial: Schema.Array(Schema.Tuple([column.schema, Schema.Int])) },
    folds.distinct(column.schema)
  )

const ranking = (rank: AnyColumn, value: AnyColumn, limit: number, descending: boolean): folds.Ranking => ({
  limit,
  rankOrder: directed(rank, descending),
  valueOrder: directed(value, false),
  canonical: canonicalOf(shapeOf(value.schema))
})

const rankedPairs = (rank: AnyColumn, value: AnyColumn): Schema.Schema<unknown> =>
  Schema.Array(Schema.Tuple([rank.schema, value.schema]))

export const top = (limit: number, rank: AnyColumn, value: AnyColumn, greatest: boolean): AnyPlan => {
  if (!Number.isSafeInteger(limit) || limit < 1) throw refuse(`the limit must be a positive integer, not ${limit}`)
  return folding(
    [rank, value],
    { schema: Schema.Array(value.schema), partial: rankedPairs(rank, value) },
    folds.ranked(ranking(rank, value, limit, greatest), (values) => values)
  )
}

export const end = (rank: AnyColumn, value: AnyColumn, last: boolean): AnyPlan =>
  folding(
    [rank, value],
    { schema: orNull(value.schema, rank, value), partial: rankedPairs(rank, value) },
    folds.ranked({ ...ranking(rank, value, 1, last), valueOrder: directed(value, last) }, (values) => values[0] ?? null)
  )
