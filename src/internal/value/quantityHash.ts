/**
 * The hashes of instants, spans and decimals. Hashes never change, and these were defined as those of the values' JSON
 * forms, so each gives what `hashData` gives for that form.
 */
import type * as BigDecimal from "effect/BigDecimal"
import type * as Duration from "effect/Duration"
import { absorb, finishStruct, hashData, hashField, hashNumber, hashString, mix, stringSeed } from "./hash.ts"
import { nanosOf, significantOf, wholeMillisOf } from "./quantities.ts"

const millisPerDay = 86_400_000

/** The text of the latest day, up to the `T`, already absorbed. Times mostly come close together. */
let latestDay = NaN
let latestState = 0

const pair = (first: number, second: number): number => first | second << 16
const tens = (value: number): number => 48 + (value / 10 | 0)
const units = (value: number): number => 48 + value % 10

/** The state of `hashString` after `yyyy-mm-dd`, by the civil calendar's 400-year eras. */
const absorbDay = (day: number): number => {
  const shifted = day + 719_468 + 146_097
  const ofEra = shifted % 146_097
  const yearOfEra = (ofEra - (ofEra / 1460 | 0) + (ofEra / 36_524 | 0) - (ofEra / 146_096 | 0)) / 365 | 0
  const ofYear = ofEra - (365 * yearOfEra + (yearOfEra >> 2) - (yearOfEra / 100 | 0))
  const fromMarch = (5 * ofYear + 2) / 153 | 0
  const date = ofYear - ((153 * fromMarch + 2) / 5 | 0) + 1
  const month = fromMarch < 10 ? fromMarch + 3 : fromMarch - 9
  const year = yearOfEra + 400 * ((shifted / 146_097 | 0) - 1) + (month <= 2 ? 1 : 0)
  let state = absorb(stringSeed(24), pair(tens(year / 100 | 0), units(year / 100 | 0)))
  state = absorb(state, pair(tens(year % 100), units(year)))
  state = absorb(absorb(state, pair(45, tens(month))), pair(units(month), 45))
  return absorb(state, pair(tens(date), units(date)))
}

/** The hash of the `DateTime` at these epoch milliseconds, in any zone: that of its ISO text, which is not made. */
export const hashDateTime = (millis: number): number => {
  const day = Math.floor(millis / millisPerDay)
  if (day !== latestDay) {
    // Outside the years 0 to 9999 the text is longer.
    if (!(day >= -719_528 && day <= 2_932_896)) return hashString(new Date(millis).toJSON() ?? "")
    latestState = absorbDay(latestDay = day)
  }
  const time = millis - day * millisPerDay | 0
  const [hour, minute, second] = [time / 3_600_000 | 0, (time / 60_000 | 0) % 60, (time / 1000 | 0) % 60]
  let state = absorb(absorb(latestState, pair(84, tens(hour))), pair(units(hour), 58))
  state = absorb(absorb(state, pair(tens(minute), units(minute))), pair(58, tens(second)))
  state = absorb(absorb(state, pair(units(second), 46)), pair(48 + (time % 1000 / 100 | 0), tens(time % 100)))
  return mix(absorb(state, pair(units(time), 90)))
}

const [tagName, valueName] = [hashString("_tag"), hashString("value")]

/** Gives the hash of `{ _tag: tag, value }` from that of the value. */
export const taggedHasher = (tag: string): (valueHash: number) => number => {
  const tagHash = hashField(tagName, hashString(tag))
  return (valueHash) => finishStruct(tagHash + hashField(valueName, valueHash) | 0)
}

const hashMillis = taggedHasher("Millis")

export const hashDuration = (span: Duration.Duration): number => {
  const millis = wholeMillisOf(span)
  if (millis === undefined) return hashData({ _tag: "Nanos", value: nanosOf(span) })
  return Number.isFinite(millis) ? hashMillis(hashNumber(millis)) : hashData({ _tag: span.value._tag })
}

/** Characters, last first. */
const characters = new Uint8Array(32)

/** `hashDecimal` for 32 bits of digits and a scale from 0 to 15, without making the text. */
const hashSmallDecimal = (signed: number, scale: number): number => {
  let digits = Math.abs(signed)
  for (; scale > 0 && digits % 10 === 0; scale--) digits = digits / 10 >>> 0
  let length = 0
  do {
    characters[length++] = units(digits)
    digits = digits / 10 >>> 0
    if (length === scale) characters[length++] = 46
  } while (digits > 0 || (scale > 0 && length <= scale + 1))
  if (signed < 0) characters[length++] = 45
  let state = stringSeed(length)
  for (; length > 1; length -= 2) state = absorb(state, pair(characters[length - 1], characters[length - 2]))
  return mix(length === 1 ? absorb(state, characters[0]) : state)
}

export const hashDecimal = (decimal: BigDecimal.BigDecimal): number => {
  const near = Number(decimal.value)
  if ((near | 0) === near && decimal.scale >= 0 && decimal.scale < 16) return hashSmallDecimal(near | 0, decimal.scale)
  const [signed, scale] = significantOf(decimal)
  if (scale === 0) return hashString(signed)
  const [sign, digits] = signed[0] === "-" ? ["-", signed.slice(1)] : ["", signed]
  if (Math.abs(scale) >= 16) {
    const exponent = digits.length - 1 - scale
    const fraction = digits.length > 1 ? `.${digits.slice(1)}` : ""
    return hashString(`${sign}${digits[0]}${fraction}e${exponent >= 0 ? "+" : ""}${exponent}`)
  }
  if (scale < 0) return hashString(signed + "0".repeat(-scale))
  const padded = digits.padStart(scale + 1, "0")
  return hashString(`${sign}${padded.slice(0, -scale)}.${padded.slice(-scale)}`)
}
