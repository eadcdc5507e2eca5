/** The values that quantiles and variances are taken of, whichever way a column has them. */
import * as BigDecimal from "effect/BigDecimal"
import * as Duration from "effect/Duration"
import { describeShape, misfit, nanosOf, normalDuration, refuse, type Shape, shapeOf } from "../../value/index.ts"
import { unwrap } from "./absence.ts"
import { type Operand, schemaAdvice, withoutOptions } from "./operand.ts"
import { isUnknown } from "./plans.ts"
import type { Column } from "./types.ts"

/** An exact value. A duration is its nanoseconds, or an infinite number. */
export type Amount = number | bigint | BigDecimal.BigDecimal

export interface Measure {
  readonly column: Column<unknown>
  /** For errors. */
  readonly name: string
  readonly kind: "number" | "decimal" | "duration"
  readonly mayBeAbsent: boolean
  /** Gives `undefined` for a value that is absent. If `kind` is `"number"`, a number is itself. */
  readonly read: (value: unknown) => Amount | undefined
}

const isNumeric = (kind: Shape): boolean =>
  kind._tag === "Constant"
    ? typeof kind.value === "number" || typeof kind.value === "bigint"
    : kind._tag === "Number" || kind._tag === "BigInt"

const readNumber = (given: unknown): Amount | undefined => {
  const value = unwrap(given)
  if (typeof value === "number" || typeof value === "bigint") return value
  if (value === null || value === undefined) return undefined
  const type = BigDecimal.isBigDecimal(value) ? "BigDecimal" : Duration.isDuration(value) ? "Duration" : undefined
  if (type === undefined) throw misfit("a number or a bigint", value)
  throw refuse(`a ${type} needs a Schema here: ${schemaAdvice(type)}`)
}

/** A number stands for a value, as `Column.packed` describes. */
const reading =
  (expected: string, ofPacked: (packed: number) => Amount, ofObject: (value: unknown) => Amount | undefined) =>
  (packed: boolean) =>
  (given: unknown): Amount | undefined => {
    if (typeof given === "number" && packed) return given === given ? ofPacked(given) : undefined
    const value = unwrap(given)
    if (value === null || value === undefined) return undefined
    const amount = ofObject(value)
    if (amount === undefined) throw misfit(expected, value)
    return amount
  }

const decimalReader = reading(
  "a BigDecimal",
  (packed) => BigDecimal.make(BigInt(Math.floor(packed / 32)), packed - 32 * Math.floor(packed / 32)),
  (value) => BigDecimal.isBigDecimal(value) ? value : undefined
)

const nanosOfMillis = (millis: number): Amount =>
  Number.isSafeInteger(millis * 1e6) || !Number.isFinite(millis) ? millis * 1e6 : BigInt(millis) * 1_000_000n

const durationReader = reading("a Duration", nanosOfMillis, (span) => {
  if (!Duration.isDuration(span)) return undefined
  return span.value._tag === "Nanos" ? nanosOf(span) : nanosOfMillis(Duration.toMillis(span))
})

/** Throws `ValueError` unless the values are amounts. `what` is the aggregate, for that error. */
export const measureOf = ({ column, kinds, mayBeAbsent, name }: Operand, what: string): Measure => {
  const common = { name, mayBeAbsent, column }
  if (kinds.some(isUnknown)) {
    const usually = { ...withoutOptions(column), numeric: "usually" as const }
    return { name, mayBeAbsent: true, column: usually, kind: "number", read: readNumber }
  }
  if (kinds.every(isNumeric)) return { ...common, kind: "number", read: readNumber }
  const packed = column.field !== undefined
  if (kinds.every(({ _tag }) => _tag === "Decimal")) {
    return { ...common, column: { ...column, packed }, kind: "decimal", read: decimalReader(packed) }
  }
  if (kinds.every(({ _tag }) => _tag === "Duration")) {
    return { ...common, column: { ...column, packed }, kind: "duration", read: durationReader(packed) }
  }
  const type = describeShape(shapeOf(column.schema))
  throw refuse(`only numbers, bigints, decimals and durations have a ${what}, but ${name} is ${type}`)
}

/** The duration nearest to some nanoseconds, in the one form of all that are equal. */
export const durationOfNanos = (nanos: number): Duration.Duration => {
  if (!Number.isFinite(nanos)) return nanos > 0 ? Duration.infinity : Duration.negativeInfinity
  const whole = Math.sign(nanos) * Math.round(Math.abs(nanos)) + 0
  return normalDuration(Duration.nanos(BigInt(whole)))
}
