/**
 * The usual numbers and times, read straight from bytes.
 *
 * Each function reads what starts at `at`, stores it in `out[row]`, and gives the position after it, or -1 if it is not
 * usual. The caller checks that the value's cell ends there. Storing, rather than returning, keeps V8 from boxing.
 */
import { DAY, type Zone } from "./zones.ts"

const ZERO = 0x30
const MINUS = 0x2d
const COLON = 0x3a

const POWERS = Float64Array.from({ length: 16 }, (_, power) => Number(`1e${power}`))

/** A sign and up to 15 digits. */
export const scanInteger = (bytes: Uint8Array, at: number, out: Float64Array, row: number): number => {
  const negative = bytes[at] === MINUS
  const first = negative ? ++at : at
  let value = 0
  for (let digit = bytes[at] - ZERO; digit >= 0 && digit <= 9; digit = bytes[++at] - ZERO) value = value * 10 + digit
  out[row] = negative ? -value : value
  return at === first || at - first > 15 ? -1 : at
}

/**
 * A sign and up to 15 digits, with the byte `mark` among them or not. Their number and the power of ten are both exact,
 * so the quotient is the correctly rounded value. More digits after a point are left to `Number`.
 */
export const scanNumber = (bytes: Uint8Array, at: number, mark: number, out: Float64Array, row: number): number => {
  const start = at
  const negative = bytes[at] === MINUS
  const first = negative ? ++at : at
  let value = 0
  for (let digit = bytes[at] - ZERO; digit >= 0 && digit <= 9; digit = bytes[++at] - ZERO) value = value * 10 + digit
  if (at === first || at - first > 15) return -1
  if (bytes[at] === mark) {
    const point = ++at
    for (let digit = bytes[at] - ZERO; digit >= 0 && digit <= 9; digit = bytes[++at] - ZERO) value = value * 10 + digit
    if (at === point) return -1
    if (at - first > 16) return mark === 0x2e ? longNumber(bytes, start, at, out, row) : -1
    value /= POWERS[at - point]
  }
  out[row] = negative ? -value : value
  return at
}

/** As `scanNumber`, but it stores the digits as an integer, and in `scales` how many of them follow the mark. */
export const scanDecimal = (
  bytes: Uint8Array,
  at: number,
  mark: number,
  out: Float64Array,
  scales: Float64Array,
  row: number
): number => {
  const negative = bytes[at] === MINUS
  const first = negative ? ++at : at
  let value = 0
  let point = -1
  for (;; at++) {
    const digit = bytes[at] - ZERO
    if (digit >= 0 && digit <= 9) value = value * 10 + digit
    else if (bytes[at] === mark && point < 0 && at > first) point = at + 1
    else break
  }
  out[row] = negative ? 0 - value : value
  scales[row] = point < 0 ? 0 : at - point
  return at === first || at === point || at - first > 15 ? -1 : at
}

/** A number that could be nothing but milliseconds since the epoch, if it is a time. */
export const scanEpoch = (bytes: Uint8Array, at: number, out: Float64Array, row: number): number => {
  const end = scanInteger(bytes, at, out, row)
  return out[row] >= 1e11 && out[row] < 1e14 ? end : -1
}

const longNumber = (bytes: Uint8Array, start: number, end: number, out: Float64Array, row: number): number => {
  if (end - start > 40) return -1
  const codes: Array<number> = []
  for (let at = start; at < end; at++) codes.push(bytes[at])
  out[row] = Number(String.fromCharCode.apply(undefined, codes))
  return end
}

const MONTH_DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]

/** Midnight UTC of a day in the Gregorian calendar, or NaN if there is no such day. */
export const midnight = (year: number, month: number, day: number): number => {
  const leap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0)
  if (!(month >= 1 && month <= 12 && day >= 1 && day <= (month === 2 && leap ? 29 : MONTH_DAYS[month - 1]))) return NaN
  // Years that begin in March end with their leap day.
  const y = month > 2 ? year : year - 1
  const sinceMarch = Math.floor((153 * ((month + 9) % 12) + 2) / 5) + day - 1
  return (365 * y + Math.floor(y / 4) - Math.floor(y / 100) + Math.floor(y / 400) + sinceMarch - 719_468) * DAY
}

/** Two digits, or a number too large for any part of a time. */
const pair = (bytes: Uint8Array, at: number): number => {
  const tens = bytes[at] - ZERO
  const ones = bytes[at + 1] - ZERO
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : 10_000
}

/** Reads `2001-01-31[T12:30[:59[.123456]][Z|+01:00]]`, with slashes or a space too. */
export class TimeScanner {
  private readonly zone: Zone | undefined
  /** The bytes of the last date, which the next one mostly has too, and its midnight. */
  private year: number = 0
  private month: number = 0
  private day: number = -1
  private midnight: number = NaN
  /** The first sixteen bytes of the last time in UTC, as two floats, and the instant at which that minute starts. */
  private readonly minute: Float64Array = new Float64Array(3).fill(NaN)

  constructor(zone: Zone | undefined) {
    this.zone = zone
  }

  /** `view` is of the same bytes. */
  scan(bytes: Uint8Array, view: DataView, at: number, out: Float64Array, row: number): number {
    const { minute } = this
    if (
      at + 24 <= bytes.length && view.getFloat64(at + 8, true) === minute[1] && view.getFloat64(at, true) === minute[0]
    ) {
      // With `:00.000Z` taken away, each digit is its value, and the rest are zeros. Adding 6 to a digit, or 10 to the
      // tens of seconds, carries into its high half unless it is in range.
      const seconds = view.getInt32(at + 16, true) ^ 0x2e30303a
      const millis = view.getInt32(at + 20, true) ^ 0x5a303030
      if (((seconds | seconds + 0x00060a00) & 0x00f0f000 | seconds & 0x000000ff) === 0) {
        const whole = (seconds >> 8 & 15) * 10_000 + (seconds >> 16 & 15) * 1000
        if (seconds >> 24 === 0 && ((millis | millis + 0x060606) & ~0x0f0f0f) === 0) {
          out[row] = minute[2] + (whole + (millis & 15) * 100 + (millis >> 8 & 15) * 10 + (millis >> 16))
          return at + 24
        }
        if (bytes[at + 19] === 0x5a) {
          out[row] = minute[2] + whole
          return at + 20
        }
      }
    }
    return this.scanWhole(bytes, view, at, out, row)
  }

  private scanWhole(bytes: Uint8Array, view: DataView, at: number, out: Float64Array, row: number): number {
    const start = at
    if (at + 10 > bytes.length) return -1
    const known = view.getUint16(at + 8, true) === this.day && view.getInt32(at + 4, true) === this.month &&
      view.getInt32(at, true) === this.year
    if (!known && !this.scanDate(bytes, view, at)) return -1
    let wall = this.midnight
    at += 10
    if ((bytes[at] === 0x54 || bytes[at] === 0x20) && bytes[at + 3] === COLON) {
      const hour = pair(bytes, at + 1)
      const minute = pair(bytes, at + 4)
      let second = 0
      let millis = 0
      if (bytes[at += 6] === COLON) {
        second = pair(bytes, at + 1)
        if (bytes[at += 3] === 0x2e) {
          const first = ++at
          for (let digit = bytes[at] - ZERO; digit >= 0 && digit <= 9; digit = bytes[++at] - ZERO) {
            if (at - first < 3) millis = millis * 10 + digit
          }
          if (at === first || at - first > 9) return -1
          if (at - first < 3) millis *= at - first === 1 ? 100 : 10
        }
      }
      if (hour > 23 || minute > 59 || second > 59) return -1
      wall += ((hour * 60 + minute) * 60 + second) * 1000 + millis
      out[row] = wall
      if (bytes[at] === 0x5a) {
        this.minute[0] = view.getFloat64(start, true)
        this.minute[1] = view.getFloat64(start + 8, true)
        this.minute[2] = wall - (second * 1000 + millis)
        return at + 1
      }
      if (bytes[at] === 0x2b || bytes[at] === MINUS) return scanOffset(bytes, at, out, row)
    }
    out[row] = this.zone === undefined ? wall : this.zone.instant(wall)
    return Number.isNaN(out[row]) ? -1 : at
  }

  /** `scan` has checked the digits of the fraction, and has taken the first three. */
  scanMicros(bytes: Uint8Array, view: DataView, at: number, out: Float64Array, row: number): number {
    const end = this.scan(bytes, view, at, out, row)
    let micros = out[row] * 1000
    if (end > at + 23 && bytes[at + 19] === 0x2e) {
      for (let i = 0, unit = 100_000; i < 6; i++, unit /= 10) {
        const digit = bytes[at + 20 + i] - ZERO
        if (!(digit >= 0 && digit <= 9)) break
        if (i >= 3) micros += digit * unit
      }
    }
    out[row] = micros
    return Number.isSafeInteger(micros) ? end : -1
  }

  private scanDate(bytes: Uint8Array, view: DataView, at: number): boolean {
    const separator = bytes[at + 4]
    const year = pair(bytes, at) * 100 + pair(bytes, at + 2)
    if ((separator !== MINUS && separator !== 0x2f) || bytes[at + 7] !== separator || year > 9999) return false
    const start = midnight(year, pair(bytes, at + 5), pair(bytes, at + 8))
    if (Number.isNaN(start)) return false
    this.year = view.getInt32(at, true)
    this.month = view.getInt32(at + 4, true)
    this.day = view.getUint16(at + 8, true)
    this.midnight = start
    return true
  }
}

/** Takes `+01`, `+0100` or `+01:00` off the time in `out`. */
const scanOffset = (bytes: Uint8Array, at: number, out: Float64Array, row: number): number => {
  const hours = pair(bytes, at + 1)
  const second = bytes[at + 3] === COLON ? at + 4 : at + 3
  const minutes = pair(bytes, second)
  if (hours > 23) return -1
  out[row] += (hours * 60 + (minutes > 59 ? 0 : minutes)) * (bytes[at] === MINUS ? 60_000 : -60_000)
  return minutes > 59 ? at + 3 : second + 2
}
