/** Chooses each built-in aggregate's columns, Schemas and table from the Schema of the records. */
import * as BigDecimal from "effect/BigDecimal"
import * as Duration from "effect/Duration"
import * as Schema from "effect/Schema"
import * as Value from "../../../Value.ts"
import { describeShape, exactOrderOf, orderOf, refuse, type Shape, shapeOf } from "../../value/index.ts"
import { CountTable } from "./count.ts"
import { ExtremeTable } from "./extreme.ts"
import { type Fold, FoldTable } from "./fold.ts"
import * as folds from "./folds.ts"
import { assertOrdered, isNullable, type Operand, orderBy } from "./operand.ts"
import { DecimalSumTable, DurationSumTable, PartialScaledSum } from "./scaledSum.ts"
import { IntegerSumTable, MeanTable, PartialSum, SumTable } from "./sum.ts"
import type { Column, Plan, Records } from "./types.ts"

type AnySchema = Schema.Schema<unknown>

export interface AnyPlan extends Plan<unknown, unknown> {
  /** A value of its one column that makes no difference to a result, but keeps that from being `null`. */
  readonly neutral?: unknown
}

export const folding = <S, B, P>(
  columns: ReadonlyArray<Column<unknown>>,
  schemas: Pick<AnyPlan, "schema" | "partial">,
  fold: Fold<S, B, P>
): AnyPlan => ({ columns, ...schemas, invertible: fold.invertible, table: () => new FoldTable(fold) })

const nullable = (schema: AnySchema): AnySchema => schema === Value.Data ? schema : Schema.NullOr(schema)

export const orNull = (schema: AnySchema, mayBeNull: boolean, records: Records<unknown>): AnySchema =>
  mayBeNull || records.mayBeEmpty === true ? nullable(schema) : schema

export const count = (value?: Operand): AnyPlan => ({
  columns: value !== undefined && isNullable(value) ? [value.column] : [],
  schema: Schema.Int,
  partial: Schema.Int,
  invertible: true,
  table: () => new CountTable()
})

const isNumber = (kind: Shape): boolean =>
  kind._tag === "Number" || (kind._tag === "Constant" && typeof kind.value === "number")

const isInteger = (kind: Shape): boolean =>
  kind._tag === "Number" ? kind.integer : kind._tag === "Constant" && Number.isSafeInteger(kind.value)

const isBigInt = (kind: Shape): boolean =>
  kind._tag === "BigInt" || (kind._tag === "Constant" && typeof kind.value === "bigint")

export const isUnknown = ({ _tag }: Shape): boolean => _tag === "Data" || _tag === "Opaque"

/** A plan of sums or of means, whose Schema has no `null` yet. */
const adding = ({ column, kinds, mayBeAbsent, name }: Operand, mean: boolean): AnyPlan => {
  const integers = kinds.every(isInteger)
  const packsIntegers = integers && mayBeAbsent && column.field !== undefined
  const ofNumbers = (schema: AnySchema, neutral: unknown): AnyPlan => ({
    columns: [packsIntegers ? { ...column, packed: true } : column],
    schema: mean ? Schema.Number : schema,
    partial: PartialSum,
    invertible: true,
    neutral,
    table: () =>
      mean ? new MeanTable(packsIntegers) : integers ? new IntegerSumTable(name, packsIntegers) : new SumTable(false)
  })
  if (kinds.some(isUnknown)) {
    const columns = [{ ...column, numeric: "usually" as const }]
    return { ...ofNumbers(Schema.Union([Schema.Number, Schema.BigInt]), undefined), columns }
  }
  if (kinds.every(isNumber)) return ofNumbers(Schema.Number, 0)
  if (kinds.every(isBigInt)) return ofNumbers(Schema.BigInt, 0n)
  const isDecimal = kinds.every(({ _tag }) => _tag === "Decimal")
  if (!isDecimal && !kinds.every(({ _tag }) => _tag === "Duration")) {
    const type = describeShape(shapeOf(column.schema))
    throw refuse(`only numbers or bigints add up, or else decimals or durations, but ${name} is ${type}`)
  }
  const packed = column.field !== undefined
  const options = { name, packed, mean }
  return {
    columns: [{ ...column, packed }],
    schema: isDecimal ? Schema.BigDecimal : Schema.Duration,
    partial: PartialScaledSum,
    invertible: true,
    neutral: isDecimal ? BigDecimal.make(0n, 0) : Duration.zero,
    table: () => isDecimal ? new DecimalSumTable(options) : new DurationSumTable(options)
  }
}

export const total = (value: Operand, records: Records<unknown>, mean: boolean): AnyPlan => {
  const plan = adding(value, mean)
  const schema = orNull(plan.schema, value.mayBeAbsent || value.kinds.some(isUnknown), records)
  return { ...plan, schema, neutral: mean || schema !== plan.schema ? undefined : plan.neutral }
}

export const extreme = (value: Operand, records: Records<unknown>, greatest: boolean): AnyPlan => {
  assertOrdered(value.column.schema, value.name)
  const { column } = value
  const schemas = { schema: orNull(value.column.schema, isNullable(value), records), partial: nullable(column.schema) }
  return value.kinds.every(isNumber) && !value.wrapped
    ? { columns: [column], ...schemas, invertible: false, table: () => new ExtremeTable(greatest) }
    : folding([column], schemas, folds.least(value, orderBy(value, exactOrderOf, greatest)))
}

export const countDistinct = (value: Operand): AnyPlan =>
  folding(
    [value.column],
    { schema: Schema.Int, partial: Schema.Array(Schema.Tuple([value.column.schema, Schema.Int])) },
    folds.distinct(value)
  )

const ranking = (rank: Operand, value: Operand, limit: number, descending: boolean): folds.Ranking => {
  assertOrdered(rank.column.schema, rank.column.field === undefined ? "`by`" : rank.name)
  const [rankOrder, valueOrder] = [orderBy(rank, orderOf, descending), orderBy(value, exactOrderOf, false)]
  return { limit, rank, value, rankOrder, valueOrder }
}

const rankedPairs = (rank: Operand, value: Operand): AnySchema =>
  Schema.Array(Schema.Tuple([rank.column.schema, value.column.schema]))

export const top = (limit: number, rank: Operand, value: Operand, greatest: boolean): AnyPlan => {
  if (!Number.isSafeInteger(limit) || limit < 1) throw refuse(`the limit must be a positive integer, not ${limit}`)
  return folding(
    [rank.column, value.column],
    { schema: Schema.Array(value.column.schema), partial: rankedPairs(rank, value) },
    folds.ranked(ranking(rank, value, limit, greatest), (values) => values)
  )
}

/** A record whose rank is `Option.none` comes after all that have one, so a rank in an `Option` never gives `null`. */
const withUnranked = (ranking: folds.Ranking): folds.Ranking => {
  const { rank: { isAbsent, kinds, wrapped }, rankOrder } = ranking
  if (!wrapped && !kinds.some(isUnknown)) return ranking
  return {
    ...ranking,
    skips: (rank) => rank === null || rank === undefined,
    rankOrder: (a, b) => isAbsent(a) ? isAbsent(b) ? 0 : 1 : isAbsent(b) ? -1 : rankOrder(a, b)
  }
}

export const end = (rank: Operand, value: Operand, records: Records<unknown>, last: boolean): AnyPlan =>
  folding(
    [rank.column, value.column],
    {
      schema: orNull(value.column.schema, isNullable(rank) || isNullable(value), records),
      partial: rankedPairs(rank, value)
    },
    folds.ranked(
      { ...withUnranked(ranking(rank, value, 1, last)), valueOrder: orderBy(value, exactOrderOf, last) },
      (values) => values[0] ?? value.none
    )
  )
