/** Numbers as people spell them. No locale of the machine is consulted. */
import { expected, Problem, show } from "./errors.ts"

export type DecimalMark = "." | ","

/** How a file spells numbers. */
export interface NumberSpelling {
  /** Given by an option or shown by the file. */
  readonly decimal: DecimalMark | undefined
  /** While `decimal` is unknown, whether 1.234 may be taken at face value, as in JSON and comma-separated files. */
  readonly presumePoint: boolean
}

const grammar = (mark: string, other: string): RegExp =>
  new RegExp(
    `^(\\d*|[1-9]\\d{0,2}([${other} '’_\u00a0\u202f\u2009])(?:(?:\\d{3}\\2)*|(?:\\d{2}\\2)+)\\d{3})` +
      `(?:[${mark}](\\d*))?([eE][-+]?\\d+)?$`
  )

const GRAMMARS: Record<DecimalMark, RegExp> = { ".": grammar(".", ","), ",": grammar(",", ".") }
const PLAIN = /^-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?$/
const SIGNED = /^(?:([-−–+])?\s*\p{Sc}?\s*|\p{Sc}\s*([-−–]))([\d.,].*?)\s*\p{Sc}?(-)?$/u
const NAMED = /^([-+]?)(?:(nan)|inf|infinity|∞)$/i

/** Full-width digits and punctuation, as East Asian keyboards type them, in ASCII. */
export const narrow = (text: string): string => text.replace(/[\uff01-\uff5e]/g, (wide) => wide.normalize("NFKC"))

/** `text` in JavaScript's spelling if `mark` is its decimal mark, without grouping or currency symbols. */
const reading = (typed: string, mark: DecimalMark): string | undefined => {
  const text = narrow(typed)
  if (text.length > 400) return /^-?\d+$/.test(text) ? text : undefined
  const bracketed = text[0] === "(" && text.endsWith(")")
  const signed = SIGNED.exec(bracketed ? text.slice(1, -1) : text)
  const parts = signed && GRAMMARS[mark].exec(signed[3])
  if (!signed || !parts || (parts[1] === "" && !parts[3])) return undefined
  const signs = [signed[1], signed[2], signed[4], bracketed ? "-" : undefined].filter((sign) => sign !== undefined)
  if (signs.length > 1) return undefined
  const whole = parts[1].replace(/\D/g, "") || "0"
  return `${signs.length === 0 || signs[0] === "+" ? "" : "-"}${whole}${parts[3] ? `.${parts[3]}` : ""}${
    parts[4] ?? ""
  }`
}

/** The decimal mark that `text` proves, if it can be read in only one way. */
export const decimalMarkOf = (text: string): DecimalMark | undefined => {
  if (!/[.,]/.test(text)) return undefined
  const point = reading(text, ".") !== undefined
  return point === (reading(text, ",") !== undefined) ? undefined : point ? "." : ","
}

const canonical = (text: string, spelling: NumberSpelling, integer: boolean): string | Problem => {
  const { decimal, presumePoint } = spelling
  if ((decimal === "." || (decimal === undefined && presumePoint)) && PLAIN.test(text)) return text
  const point = reading(text, ".")
  const comma = reading(text, ",")
  if (point === undefined && comma === undefined) return expected(integer ? "an integer" : "a number", text)
  if (decimal !== undefined) {
    return (decimal === "." ? point : comma) ??
      new Problem(`${show(text)} is not a number where the decimal mark is "${decimal}"; see the decimal option`)
  }
  if (point === undefined || comma === undefined || point === comma) return (point ?? comma) as string
  if (presumePoint && (integer || !text.includes(","))) return point
  return new Problem(`${show(text)} may be ${point} or ${comma}; set the decimal option to "." or ","`)
}

/** Reads a number. With `integer`, grouping is the likelier meaning of a comma; the Schema checks that it is whole. */
export const parseNumber = (text: string, spelling: NumberSpelling, integer: boolean): number | Problem => {
  const digits = canonical(text, spelling, integer)
  if (typeof digits === "string") {
    const value = Number(digits)
    return Number.isFinite(value) ? value : new Problem(`${show(text)} is too large for a number`)
  }
  const named = NAMED.exec(text)
  return named === null ? digits : named[2] ? NaN : named[1] === "-" ? -Infinity : Infinity
}

/** Reads a whole number of any size. */
export const parseBigInt = (text: string, spelling: NumberSpelling): bigint | Problem => {
  const digits = canonical(text, spelling, true)
  if (digits instanceof Problem) return digits
  const whole = /^(-?\d+)(?:\.0*)?$/.exec(digits)
  return whole === null ? expected("an integer with all its digits", text) : BigInt(whole[1])
}

const POWERS = [1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15]

/**
 * Reads the usual number straight from bytes: a sign, and up to 15 digits around the byte `mark`. Gives NaN for any
 * other. Digits and power are both exact, so their quotient is the correctly rounded value.
 */
export const scanNumber = (bytes: Uint8Array, start: number, end: number, mark: number): number => {
  const negative = bytes[start] === 0x2d
  const first = negative ? start + 1 : start
  if (first >= end || end - first > 15) return NaN
  let value = 0
  let decimals = 0
  for (let at = first; at < end; at++) {
    const digit = bytes[at] - 0x30
    if (digit >= 0 && digit <= 9) value = value * 10 + digit
    else if (bytes[at] === mark && decimals === 0 && at < end - 1) decimals = end - 1 - at
    else return NaN
  }
  if (decimals > 0) value /= POWERS[decimals]
  return negative ? -value : value
}

/** An exact decimal of a binary file. The field that reads it decides whether it may be rounded. */
export class Decimal {
  readonly digits: bigint
  readonly scale: number

  constructor(digits: bigint, scale: number) {
    this.digits = scale < 0 ? digits * 10n ** BigInt(-scale) : digits
    this.scale = Math.max(scale, 0)
  }

  /** Its digits, with a point. */
  toJSON(): string {
    if (this.scale === 0) return String(this.digits)
    const digits = String(this.digits).replace("-", "").padStart(this.scale + 1, "0")
    return `${this.digits < 0n ? "-" : ""}${digits.slice(0, -this.scale)}.${digits.slice(-this.scale)}`
  }
}
