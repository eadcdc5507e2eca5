/** Instants, spans and decimals, taken apart into numbers and built again without Effect's parsing of inputs. */
import * as BigDecimal from "effect/BigDecimal"
import * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import { misfit } from "./plain.ts"

/** Whether these are the epoch milliseconds of a valid `Date`. */
export const isInstant = (millis: number): boolean => Number.isInteger(millis) && Math.abs(millis) <= 8.64e15

function Utc(this: { epochMilliseconds: number }, millis: number): void {
  this.epochMilliseconds = millis
}
Utc.prototype = Object.getPrototypeOf(DateTime.makeUnsafe(0)) as object

/** It trusts that `isInstant(millis)`. */
export const makeUtc = (millis: number): DateTime.Utc =>
  new (Utc as unknown as new(millis: number) => DateTime.Utc)(millis)

export const makeZoned = (millis: number, zone: DateTime.TimeZone): DateTime.Zoned =>
  DateTime.setZone(makeUtc(millis), zone)

/** A named zone's id, or an offset's milliseconds in digits. */
export const zoneName = (zone: DateTime.TimeZone): string => zone._tag === "Named" ? zone.id : String(zone.offset)

/** The inverse of `zoneName`. Throws `ValueError` for a name that is not a zone's. */
export const zoneNamed = (name: string): DateTime.TimeZone => {
  if (/^-?\d+(\.\d+)?$/.test(name)) return DateTime.zoneMakeOffset(Number(name))
  const zone = DateTime.zoneMakeNamed(name)
  if (zone._tag === "None") throw misfit("a time zone", name)
  return zone.value
}

const nanosPerMilli = 1_000_000n

/** A span's nanoseconds, or `undefined` if it is infinite. */
export const nanosOf = ({ value }: Duration.Duration): bigint | undefined =>
  value._tag === "Nanos" ? value.nanos : value._tag === "Millis" ? BigInt(value.millis) * nanosPerMilli : undefined

/** The number of milliseconds, perhaps infinite, that is exactly this span, or `undefined` if there is none. */
export const wholeMillisOf = ({ value }: Duration.Duration): number | undefined => {
  if (value._tag === "Millis") return value.millis
  if (value._tag !== "Nanos") return value._tag === "Infinity" ? Infinity : -Infinity
  const millis = Number(value.nanos / nanosPerMilli)
  return Number.isFinite(millis) && BigInt(millis) * nanosPerMilli === value.nanos ? millis : undefined
}

/** The one form of all equal spans: milliseconds where they are exact. */
export const normalDuration = (span: Duration.Duration): Duration.Duration => {
  const millis = span.value._tag === "Nanos" ? wholeMillisOf(span) : undefined
  return millis === undefined ? span : Duration.millis(millis)
}

/** A decimal's digits and scale without trailing zeros. Effect's `normalize` writes to the value, which may be frozen. */
export const significantOf = ({ scale, value }: BigDecimal.BigDecimal): readonly [digits: string, scale: number] => {
  const near = Number(value)
  if (near === 0) return ["0", 0]
  const digits = String(Number.isSafeInteger(near) ? near : value)
  let end = digits.length
  while (digits.charCodeAt(end - 1) === 48) end--
  return [digits.slice(0, end), scale - (digits.length - end)]
}

/** The one form of all equal decimals. */
export const normalDecimal = (decimal: BigDecimal.BigDecimal): BigDecimal.BigDecimal => {
  const [digits, scale] = significantOf(decimal)
  return scale === decimal.scale ? decimal : BigDecimal.make(BigInt(digits), scale)
}

/** The most zeros that a decimal is padded with, in place of an exponent. */
const MOST_ZEROS = 40

/** A decimal's digits, with as many after the point as its scale, or with an exponent. */
export const printDecimal = ({ scale, value }: BigDecimal.BigDecimal): string => {
  if (scale === 0) return String(value)
  const digits = String(value < 0n ? -value : value)
  if (scale < 0 || scale > digits.length + MOST_ZEROS) return `${value}e${scale < 0 ? "+" : ""}${-scale}`
  const padded = digits.padStart(scale + 1, "0")
  return `${value < 0n ? "-" : ""}${padded.slice(0, -scale)}.${padded.slice(-scale)}`
}
