/** UTF-8 being written. A method that gives false has written nothing. */
import { DAY } from "../zones.ts"

const ZERO = 0x30
/** The instants whose year has four digits. */
const FIRST_INSTANT = -62_167_219_200_000
const LAST_INSTANT = 253_402_300_799_999

const utf8 = new TextEncoder()

export class TextBuffer {
  length: number = 0
  private buffer: Uint8Array = new Uint8Array(1 << 12)
  private view: DataView = new DataView(this.buffer.buffer)
  /** The last instant and its text. The next one mostly has the same day, and often is the same. */
  private instant: number = NaN
  private readonly iso: Uint8Array = new Uint8Array(24)
  private readonly isoView: DataView = new DataView(this.iso.buffer)

  /** A copy of what has been written, which is then forgotten. */
  take(): Uint8Array {
    const bytes = this.buffer.slice(0, this.length)
    this.length = 0
    return bytes
  }

  bytes(bytes: Uint8Array): void {
    if (bytes.length === 0) return
    const buffer = this.reserve(bytes.length)
    let at = this.length
    for (let i = 0; i < bytes.length; i++) buffer[at++] = bytes[i]
    this.length = at
  }

  /** Any well-formed text. */
  text(text: string): true {
    const buffer = this.reserve(3 * text.length)
    let i = 0
    if (text.length < 32) {
      for (; i < text.length && text.charCodeAt(i) < 0x80; i++) buffer[this.length + i] = text.charCodeAt(i)
    }
    this.length += i === text.length ? i : utf8.encodeInto(text, buffer.subarray(this.length)).written
    return true
  }

  /** ASCII whose codes have a `safety` of 2, or within it of 1, between two `quote`s unless that is 0. */
  plainText(text: string, safety: Uint8Array, quote: number): boolean {
    const last = text.length - 1
    if (last < 0 || last > 1 << 10) return false
    const buffer = this.reserve(last + 3)
    let at = this.length
    if (quote !== 0) buffer[at++] = quote
    for (let i = 0; i <= last; i++) {
      const code = text.charCodeAt(i)
      if (code >= 0x80 || (safety[code] !== 2 && (safety[code] === 0 || i === 0 || i === last))) return false
      buffer[at++] = code
    }
    if (quote !== 0) buffer[at++] = quote
    this.length = at
    return true
  }

  /** A number of up to nine digits and two decimals, as `String` spells it. */
  number(values: Float64Array, row: number, mark: number): boolean {
    const value = values[row]
    const size = Math.abs(value)
    const hundredths = Math.round(size * 100)
    if (!(size < 1e9) || hundredths / 100 !== size || Object.is(value, -0)) return false
    const buffer = this.reserve(13)
    const whole = size | 0
    const fraction = hundredths - whole * 100 | 0
    let at = this.length
    if (value < 0) buffer[at++] = 0x2d
    let digits = 1
    for (let bound = 10; bound <= whole && digits < 9; bound *= 10) digits++
    at = writeDigits(buffer, at, whole, digits)
    if (fraction > 0) {
      buffer[at++] = mark
      at = writeDigits(buffer, at, fraction, 2) - (fraction % 10 === 0 ? 1 : 0)
    }
    this.length = at
    return true
  }

  /** An instant as `toISOString` spells it, between two `quote`s unless that is 0. */
  time(values: Float64Array, row: number, quote: number): boolean {
    const instant = values[row]
    if (instant !== this.instant && !this.spell(instant)) return false
    const buffer = this.reserve(26)
    const { isoView, view } = this
    let at = this.length
    if (quote !== 0) buffer[at++] = quote
    for (let word = 0; word < 6; word++, at += 4) view.setInt32(at, isoView.getInt32(4 * word, true), true)
    if (quote !== 0) buffer[at++] = quote
    this.length = at
    return true
  }

  private spell(instant: number): boolean {
    if (!(instant >= FIRST_INSTANT && instant <= LAST_INSTANT && Number.isInteger(instant))) return false
    const { iso } = this
    const day = Math.floor(instant / DAY)
    if (day !== Math.floor(this.instant / DAY)) utf8.encodeInto(new Date(instant).toISOString(), iso)
    const millis = instant - day * DAY | 0
    writeDigits(iso, 11, millis / 3_600_000 | 0, 2)
    writeDigits(iso, 14, (millis / 60_000 | 0) % 60, 2)
    writeDigits(iso, 17, (millis / 1000 | 0) % 60, 2)
    writeDigits(iso, 20, millis % 1000, 3)
    this.instant = instant
    return true
  }

  private reserve(bytes: number): Uint8Array {
    if (this.length + bytes > this.buffer.length) {
      const larger = new Uint8Array(Math.max(this.length + bytes, 2 * this.buffer.length))
      larger.set(this.buffer.subarray(0, this.length))
      this.buffer = larger
      this.view = new DataView(larger.buffer)
    }
    return this.buffer
  }
}

/** Writes the last `count` digits of a small integer, and gives where they end. */
const writeDigits = (buffer: Uint8Array, at: number, value: number, count: number): number => {
  for (let i = at + count - 1; i >= at; i--) {
    const rest = value / 10 | 0
    buffer[i] = ZERO + value - 10 * rest
    value = rest
  }
  return at + count
}
