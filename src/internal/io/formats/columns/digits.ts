/**
 * Numbers and instants as ASCII, without a string on the way.
 *
 * Each function writes at `at`, where there must be room, and gives the position after what it wrote, or -1 if the value
 * is not usual. Floats are passed by their place in an array, which keeps V8 from boxing them.
 */
import { DAY } from "../zones.ts"

const ZERO = 0x30

/** Writes the last `count` digits of a small integer. */
const writeDigits = (bytes: Uint8Array, at: number, value: number, count: number): number => {
  for (let i = at + count - 1; i >= at; i--) {
    const rest = value / 10 | 0
    bytes[i] = ZERO + value - 10 * rest
    value = rest
  }
  return at + count
}

/** A number as `String` spells it, with the byte `mark` for its point. */
export const writeNumber = (bytes: Uint8Array, at: number, values: Float64Array, row: number, mark: number): number => {
  const value = values[row]
  const size = Math.abs(value)
  if (value < 0) bytes[at++] = 0x2d
  else if (Object.is(value, -0)) return -1
  const hundredths = Math.floor(size * 100 + 0.5)
  if (!(size < 1e9) || hundredths / 100 !== size) return writeShortest(bytes, at, values, row, mark)
  const whole = size | 0
  const fraction = hundredths - whole * 100 | 0
  let digits = 1
  for (let rest = whole; rest >= 10; rest = rest / 10 | 0) digits++
  at = writeDigits(bytes, at, whole, digits)
  if (fraction === 0) return at
  const tenths = fraction / 10 | 0
  bytes[at] = mark
  bytes[at + 1] = ZERO + tenths
  bytes[at + 2] = ZERO + fraction - 10 * tenths
  return fraction === 10 * tenths ? at + 2 : at + 3
}

/** These are all exact. */
const POWERS = Float64Array.from({ length: 23 }, (_, power) => Number(`1e${power}`))
const LEAST_EXPONENT = -17
/** Half the gap between floats, by their exponent. */
const HALF_GAPS = Float64Array.from({ length: 67 }, (_, i) => 2 ** (LEAST_EXPONENT + i - 53))
/** Far more than the rounding error of a distance. A closer call is left to `String`. */
const DOUBT = 1e-6
const SPLITTER = 2 ** 27 + 1

const float = new DataView(new ArrayBuffer(8))

/**
 * The fewest digits that read back as a number's size, and the nearest of those.
 *
 * The size is scaled by a power of ten to have 17 digits before the point, as an exact sum of two floats (Dekker's
 * product). Half the gap to the next float is then between 0.55 and 11.2. So the nearest integer always reads back, and at
 * most one multiple of 100 does, which is then the shortest once its zeros are dropped.
 */
const writeShortest = (bytes: Uint8Array, at: number, values: Float64Array, row: number, mark: number): number => {
  const size = Math.abs(values[row])
  if (!(size >= 1e-5 && size < 1e15)) return -1
  float.setFloat64(0, size)
  const exponent = (float.getInt32(0) >> 20) - 1023
  // 1233 / 4096 is the logarithm of 2.
  let places = 16 - ((exponent + 1) * 1233 >> 12)
  if (size * POWERS[places] < 1e16) places++
  const power = POWERS[places]
  const product = size * power
  const sizeHigh = size * SPLITTER - (size * SPLITTER - size)
  const powerHigh = power * SPLITTER - (power * SPLITTER - power)
  const error = sizeHigh * powerHigh - product + sizeHigh * (power - powerHigh) + (size - sizeHigh) * powerHigh +
    (size - sizeHigh) * (power - powerHigh)
  let upper = Math.floor(product / 1e8)
  const rest = product - upper * 1e8 + error
  const reach = HALF_GAPS[exponent - LEAST_EXPONENT] * power
  let lower = 0
  for (let step = 100;; step /= 10) {
    lower = Math.floor(rest / step + 0.5) * step
    const distance = Math.abs(rest - lower)
    if (distance > reach + DOUBT) continue
    if (distance > reach - DOUBT || distance > step / 2 - DOUBT) return -1
    break
  }
  const carry = Math.floor(lower / 1e8)
  upper += carry
  if (!(upper >= 1e8 && upper < 1e9)) return -1
  return writeScaled(bytes, at, upper | 0, lower - carry * 1e8 | 0, places, mark)
}

/** Nine digits and then eight, of which the last `places` follow the mark, without the zeros at their end. */
const writeScaled = (
  bytes: Uint8Array,
  at: number,
  upper: number,
  lower: number,
  places: number,
  mark: number
): number => {
  const zeros = Math.max(0, places - 16)
  let end = writeDigits(bytes, writeDigits(bytes, at + 1, upper, 9 + zeros), lower, 8)
  const point = end - places - 1
  for (; at < point; at++) bytes[at] = bytes[at + 1]
  bytes[point] = mark
  while (bytes[end - 1] === ZERO) end--
  return end === point + 1 ? point : end
}

/** The instants whose year has four digits. */
const FIRST_INSTANT = -62_167_219_200_000
const LAST_INSTANT = 253_402_300_799_999

const utf8 = new TextEncoder()

/** Writes instants as `toISOString` spells them. */
export class TimeWriter {
  /** The last instant and its text. The next one mostly has the same day, and often is the same. */
  private instant: number = NaN
  private readonly iso: Uint8Array = new Uint8Array(24)
  private readonly isoView: DataView = new DataView(this.iso.buffer)

  write(view: DataView, at: number, values: Float64Array, row: number): number {
    if (values[row] !== this.instant && !this.spell(values, row)) return -1
    // Eight bytes of ASCII are never a NaN, whose bits a copy could change.
    const { isoView } = this
    view.setFloat64(at, isoView.getFloat64(0, true), true)
    view.setFloat64(at + 8, isoView.getFloat64(8, true), true)
    view.setFloat64(at + 16, isoView.getFloat64(16, true), true)
    return at + 24
  }

  private spell(values: Float64Array, row: number): boolean {
    const instant = values[row]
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
}
