/** Turns what a file holds into one number, word or time. A conversion never guesses, and never changes an integer. */
import * as BigDecimal from "effect/BigDecimal"
import * as DateTime from "effect/DateTime"
import { Instant } from "../../container/arrow/index.ts"
import { makeUtc, makeZoned, printDecimal } from "../../value/index.ts"
import {
  checkedMicros,
  type Count,
  dateOfNumber,
  microsOfNumber,
  parseDate,
  parseMicros,
  printZoned,
  statedZone
} from "./dates.ts"
import { expected, Problem, show } from "./errors.ts"
import type { Scalar } from "./fields.ts"
import { Numeral } from "./jsonValue.ts"
import { parseBigInt, parseDecimal, parseNumber, POINT, printNumber } from "./numbers.ts"
import type { Spelling } from "./spelling.ts"
import { decodeUtf8 } from "./utf8.ts"
import type { Convert } from "./validate.ts"

const BOOLEANS: ReadonlyMap<string, boolean> = new Map([
  ..."true t yes y on 1".split(" ").map((word) => [word, true] as const),
  ..."false f no n off 0".split(" ").map((word) => [word, false] as const)
])

/** The digits of a number that a file holds exactly, in JavaScript's spelling. */
const digitsOf = (raw: unknown): string | undefined =>
  raw instanceof Numeral
    ? raw.toJSON()
    : BigDecimal.isBigDecimal(raw)
    ? printDecimal(raw)
    : undefined

/** The milliseconds of an instant that is already a value. */
const instantOf = (raw: unknown): number | undefined =>
  raw instanceof Date
    ? (Number.isNaN(raw.getTime()) ? undefined : raw.getTime())
    : DateTime.isDateTime(raw)
    ? raw.epochMilliseconds
    : undefined

const toNumber = (spelling: Spelling, integer: boolean): Convert => (raw) => {
  if (typeof raw === "number") return raw
  if (typeof raw === "string") return parseNumber(raw.trim(), spelling, integer)
  if (typeof raw === "bigint") {
    return Number.isSafeInteger(Number(raw))
      ? Number(raw)
      : new Problem(`${raw} does not fit a number; use Schema.BigInt`)
  }
  const digits = digitsOf(raw)
  if (digits !== undefined) return parseNumber(digits, POINT, integer)
  return instantOf(raw) ?? expected(raw instanceof Date ? "a date" : integer ? "an integer" : "a number", raw)
}

/** A number of JSON whose spelling does not matter, such as `1.0` or `1e3`, as that number. */
const small = (raw: unknown): unknown => {
  const value = raw instanceof Numeral ? parseNumber(raw.text, POINT, true) : raw
  return Number.isSafeInteger(value) ? value : raw
}

const toBigInt = (spelling: Spelling): Convert => (cell) => {
  const raw = small(cell)
  if (typeof raw === "bigint") return raw
  if (typeof raw === "string") return parseBigInt(raw.trim(), spelling)
  if (Number.isSafeInteger(raw)) return BigInt(raw as number)
  const digits = digitsOf(raw)
  return digits === undefined ? expected("an integer with all its digits", raw) : parseBigInt(digits, POINT)
}

const toDecimal = (spelling: Spelling): Convert => (raw) => {
  if (BigDecimal.isBigDecimal(raw)) return raw
  if (typeof raw === "string") return parseDecimal(raw.trim(), spelling)
  const digits = typeof raw === "number" || typeof raw === "bigint" ? String(raw) : digitsOf(raw)
  return digits === undefined ? expected("a number", raw) : parseDecimal(digits, POINT)
}

const toBoolean: Convert = (cell) => {
  const raw = small(cell)
  if (typeof raw === "boolean") return raw
  const word = typeof raw === "object" ? "" : String(raw as string).trim().toLowerCase()
  return BOOLEANS.get(word) ?? expected("true or false", raw)
}

const toText: Convert = (cell) => {
  const raw = small(cell)
  if (typeof raw === "string") return raw
  if (typeof raw === "bigint" || Number.isSafeInteger(raw)) return String(raw)
  if (raw instanceof Numeral) return /^-?\d+$/.test(raw.text) ? raw.text : expected("text", Number(raw.text))
  if (raw instanceof Uint8Array) return decodeUtf8(raw) ?? expected("text", raw)
  const instant = instantOf(raw)
  if (instant !== undefined) return new Date(instant).toISOString()
  return digitsOf(raw) ?? expected(raw instanceof Date ? "a date" : "text", raw)
}

/** How one unit of time is read from each thing that a file can hold. */
interface TimeUnit {
  readonly ofText: (text: string, spelling: Spelling) => number | Problem
  readonly ofCount: (count: Count, spelling: Spelling) => number | Problem
  readonly ofValue: (raw: unknown) => number | Problem | undefined
}

const toTime = ({ ofCount, ofText, ofValue }: TimeUnit) => (spelling: Spelling): Convert => (raw) => {
  if (typeof raw === "string") {
    const text = raw.trim()
    if (!/^\d+,\d+$/.test(text)) return ofText(text, spelling)
    const count = parseNumber(text, spelling, false)
    return count instanceof Problem ? count : ofCount(count, spelling)
  }
  const count = typeof raw === "number" || typeof raw === "bigint" ? raw : raw instanceof Numeral ? raw.text : undefined
  return count === undefined ? ofValue(raw) ?? expected("a date", raw) : ofCount(count, spelling)
}

const toMillis = toTime({ ofText: parseDate, ofCount: dateOfNumber, ofValue: instantOf })

const toMicros = toTime({
  ofText: parseMicros,
  ofCount: microsOfNumber,
  ofValue: (raw) => {
    const [millis, nanos] = raw instanceof Instant ? [raw.millis, raw.nanos] : [instantOf(raw), 0]
    return millis === undefined ? undefined : checkedMicros(millis * 1000 + Math.floor(nanos / 1000), new Date(millis))
  }
})

/** Applies `next` to what `convert` gives, unless that is a `Problem`. */
export const andThen = <T>(convert: Convert, next: (value: T, raw: unknown) => unknown): Convert => (raw) => {
  const value = convert(raw)
  return value instanceof Problem ? value : next(value as T, raw)
}

const toZoned = (spelling: Spelling): Convert =>
  andThen(toMillis(spelling), (millis: number, raw) => {
    if (DateTime.isDateTime(raw) && DateTime.isZoned(raw)) return raw
    const zone = (typeof raw === "string" ? statedZone(raw.trim()) : undefined) ?? spelling.zone?.timeZone
    return zone === undefined
      ? new Problem(`${show(raw)} names no zone; set the timeZone option`)
      : makeZoned(millis, zone)
  })

/** The conversion to a scalar. */
export const toScalar = (scalar: Scalar, spelling: Spelling): Convert => {
  switch (scalar) {
    case "Number":
    case "Int":
      return toNumber(spelling, scalar === "Int")
    case "BigInt":
      return toBigInt(spelling)
    case "Decimal":
      return toDecimal(spelling)
    case "Boolean":
      return toBoolean
    case "String":
      return toText
    case "Millis":
      return toMillis(spelling)
    case "Micros":
      return toMicros(spelling)
    case "Date":
      return andThen(toMillis(spelling), (millis: number) => new Date(millis))
    case "DateTimeUtc":
      return andThen(toMillis(spelling), (millis: number) => makeUtc(millis))
    case "DateTimeZoned":
      return toZoned(spelling)
  }
}

/** The conversion to text that spells a scalar in a way that Effect cannot misread. */
export const toSpelled = (scalar: Scalar, spelling: Spelling): Convert => {
  if (scalar === "Decimal") return andThen(toDecimal(spelling), printDecimal)
  if (scalar === "DateTimeZoned") return andThen(toZoned(spelling), printZoned)
  return scalar === "Date" || scalar === "DateTimeUtc"
    ? andThen(toMillis(spelling), (millis: number) => new Date(millis).toISOString())
    : andThen(toScalar(scalar, spelling), printNumber)
}
