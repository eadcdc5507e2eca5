/** The column types of the kinds of value that hold no others. */
import * as BigDecimal from "effect/BigDecimal"
import * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import {
  makeUtc,
  makeZoned,
  misfit,
  printDecimal,
  refuse,
  significantOf,
  zoneName,
  zoneNamed
} from "../../value/index.ts"
import { hasLoneSurrogate, Instant, isStructCell, MAX_MILLIS, Span } from "./cells.ts"
import { type ColumnType, type Mapping, MISFIT, type ScalarKind, structType } from "./types.ts"

/** The digits of a column of decimals: all that 128 bits hold. */
export const PRECISION = 38

const typeOf = (kind: ScalarKind, nullable: boolean = false): ColumnType => ({ kind, nullable })

const same = (value: unknown): unknown => value

/** The integer that a cell holds exactly. A span counts its own unit. */
const integerOf = (cell: unknown): bigint | typeof MISFIT => {
  if (typeof cell === "bigint") return cell
  if (Number.isSafeInteger(cell)) return BigInt(cell as number)
  if (cell instanceof Span) return cell.count
  if (!BigDecimal.isBigDecimal(cell)) return MISFIT
  const unit = 10n ** BigInt(Math.abs(cell.scale))
  return cell.scale < 0 ? cell.value * unit : cell.value % unit === 0n ? cell.value / unit : MISFIT
}

const safeNumberOf = (cell: unknown): number | typeof MISFIT => {
  const integer = integerOf(cell)
  return integer !== MISFIT && Number.isSafeInteger(Number(integer)) ? Number(integer) : MISFIT
}

/** An instant is read as milliseconds, with their fraction unless `wholeMillis`. */
export const numberMapping = (integer: boolean, wholeMillis: boolean): Mapping => ({
  type: typeOf(integer ? "Integer" : "Float"),
  toCell: integer ? (value) => BigInt(value as number) : same,
  fromCell: (cell) => {
    if (typeof cell === "number") return cell
    if (cell instanceof Instant) return wholeMillis ? cell.millis : cell.millis + cell.nanos / 1e6
    return !integer && BigDecimal.isBigDecimal(cell) ? Number(printDecimal(cell)) : safeNumberOf(cell)
  }
})

export const bigIntMapping: Mapping = {
  type: typeOf("Integer"),
  toCell: (value) => {
    if (BigInt.asIntN(64, value as bigint) !== value) throw misfit("a bigint that fits 64 bits", value)
    return value
  },
  fromCell: integerOf
}

/** A bigint of any size. */
export const digitsMapping: Mapping = {
  type: { ...typeOf("Text"), spells: "BigInt" },
  toCell: String,
  fromCell: (cell) => typeof cell === "string" && /^-?\d+$/.test(cell) ? BigInt(cell) : integerOf(cell)
}

export const booleanMapping: Mapping = {
  type: typeOf("Boolean"),
  toCell: same,
  fromCell: (cell) => typeof cell === "boolean" ? cell : MISFIT
}

export const textMapping: Mapping = {
  type: typeOf("Text"),
  toCell: (value) => {
    if (hasLoneSurrogate(value as string)) throw misfit("text without a lone surrogate", value)
    return value
  },
  fromCell: (cell) => typeof cell === "string" ? cell : BigDecimal.isBigDecimal(cell) ? printDecimal(cell) : MISFIT
}

export const bytesMapping: Mapping = {
  type: typeOf("Binary"),
  toCell: same,
  fromCell: (cell) => cell instanceof Uint8Array ? cell : MISFIT
}

const isInstant = (cell: unknown): cell is Instant => cell instanceof Instant && Math.abs(cell.millis) <= MAX_MILLIS

/** A timestamp, for values that `toMillis` takes apart and `make` builds. */
export const instantMapping = <T>(toMillis: (value: T) => number, make: (millis: number) => T): Mapping => ({
  type: typeOf("Timestamp"),
  toCell: (value) => {
    const millis = toMillis(value as T)
    if (Number.isInteger(millis) && Math.abs(millis) <= MAX_MILLIS) return millis
    throw value instanceof Date
      ? refuse("a timestamp cannot hold an invalid Date")
      : misfit("whole milliseconds that a Date can hold", value)
  },
  fromCell: (cell) => isInstant(cell) ? make(cell.millis) : MISFIT
})

export const dateMapping: Mapping = instantMapping<Date>((date) => date.getTime(), (millis) => new Date(millis))

export const utcMapping: Mapping = instantMapping<DateTime.Utc>((time) => time.epochMilliseconds, makeUtc)

/** An offset is spelled as Arrow spells it, such as `+05:30`, unless that would round it. */
const zoneText = (zone: DateTime.TimeZone): string =>
  zone._tag === "Offset" && zone.offset % 60_000 === 0 && Math.abs(zone.offset) < 86_400_000
    ? DateTime.zoneToString(zone)
    : zoneName(zone)

const zoneOf = (text: string): DateTime.TimeZone | undefined =>
  /^-?\d+(\.\d+)?$/.test(text) ? zoneNamed(text) : Option.getOrUndefined(DateTime.zoneFromString(text))

/** A timestamp column has one zone for all its rows, so each time's own goes beside it. */
export const zonedMapping: Mapping = {
  type: structType([["at", typeOf("Timestamp")], ["zone", typeOf("Text")]]),
  toCell: (value) => {
    const { epochMilliseconds, zone } = value as DateTime.Zoned
    return { at: epochMilliseconds, zone: zoneText(zone) }
  },
  fromCell: (cell) => {
    const { at, zone } = isStructCell(cell) ? cell : { at: cell, zone: isInstant(cell) && (cell.zone ?? "UTC") }
    const named = typeof zone === "string" ? zoneOf(zone) : undefined
    return isInstant(at) && named !== undefined ? makeZoned(at.millis, named) : MISFIT
  }
}

const durationOfSpan = ({ count, unitNanos }: Span): Duration.Duration => {
  const millis = Number(count) * (unitNanos / 1e6)
  return unitNanos >= 1e6 && Number.isSafeInteger(millis)
    ? Duration.millis(millis)
    : Duration.nanos(count * BigInt(unitNanos))
}

/**
 * Arrow's own durations end at 292 years or at the millisecond, and Parquet has none. `nanos` is what a duration of
 * nanoseconds has beyond `millis`, and is null for any other.
 */
export const durationMapping: Mapping = {
  type: structType([["millis", typeOf("Float")], ["nanos", typeOf("Integer", true)]]),
  toCell: (value) => {
    const held = (value as Duration.Duration).value
    if (held._tag !== "Nanos") return { millis: Duration.toMillis(value as Duration.Duration), nanos: null }
    const millis = Number(held.nanos / 1_000_000n)
    const nanos = Number.isFinite(millis) ? held.nanos - BigInt(millis) * 1_000_000n : held.nanos
    if (BigInt.asIntN(64, nanos) !== nanos) throw misfit("a duration of less than 10^18 years", held.nanos)
    return { millis, nanos }
  },
  fromCell: (cell) => {
    if (cell instanceof Span) return durationOfSpan(cell)
    if (!isStructCell(cell) || typeof cell.millis !== "number" || Number.isNaN(cell.millis)) return MISFIT
    if (cell.nanos === null) return Duration.millis(cell.millis)
    return typeof cell.nanos === "bigint" && Number.isInteger(cell.millis)
      ? Duration.nanos(BigInt(cell.millis) * 1_000_000n + cell.nanos)
      : MISFIT
  }
}

const unscaledAt = (scale: number) => (value: unknown): bigint => {
  const decimal = value as BigDecimal.BigDecimal
  if (decimal.value === 0n) return 0n
  const [digits, places] = decimal.scale > scale ? significantOf(decimal) : [decimal.value, decimal.scale]
  const shift = scale - places
  const unscaled = shift >= 0 && shift < PRECISION ? BigInt(digits) * 10n ** BigInt(shift) : undefined
  if (unscaled !== undefined && (unscaled < 0n ? -unscaled : unscaled) < 10n ** BigInt(PRECISION)) return unscaled
  throw refuse(
    `expected at most ${PRECISION - scale} digits before the point and ${scale} after it, as the decimalScale ` +
      `option says, found ${printDecimal(decimal)}`
  )
}

const parseDecimal = (text: string): unknown => {
  const [, whole, fraction = "", exponent = 0] = /^(-?\d+)(?:\.(\d+))?(?:e([+-]?\d{1,15}))?$/.exec(text) ?? []
  return whole === undefined ? MISFIT : BigDecimal.make(BigInt(whole + fraction), fraction.length - Number(exponent))
}

/** A column of decimals has one scale. Without one to go by, only text holds every value as it is. */
export const decimalMapping = (scale: number | undefined): Mapping => ({
  type: scale === undefined ? { ...typeOf("Text"), spells: "Decimal" } : { kind: "Decimal", scale, nullable: false },
  toCell: scale === undefined ? (value) => printDecimal(value as BigDecimal.BigDecimal) : unscaledAt(scale),
  fromCell: (cell) => {
    if (BigDecimal.isBigDecimal(cell)) return cell
    if (typeof cell === "string") return parseDecimal(cell)
    const integer = integerOf(cell)
    return integer === MISFIT ? MISFIT : BigDecimal.make(integer, 0)
  }
})
