/** Numbers as people spell them. No locale of the machine is consulted. */
import * as BigDecimal from "effect/BigDecimal"
import { expected, Problem, show } from "./errors.ts"

export type DecimalMark = "." | ","

/** How a file spells numbers. */
export interface NumberSpelling {
  /** Given by an option or shown by the file. */
  readonly decimal: DecimalMark | undefined
  /** While `decimal` is unknown, the mark of the numbers that would otherwise be ambiguous. */
  readonly likelyDecimal?: DecimalMark | undefined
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

/** The decimal marks that give `text` different meanings. Just one is proof, and none says nothing. */
export const decimalMarksOf = (text: string): ReadonlyArray<DecimalMark> =>
  /[.,]/.test(text) ? ([".", ","] as const).filter((mark) => reading(text, mark) !== undefined) : []

const canonical = (text: string, spelling: NumberSpelling, integer: boolean): string | Problem => {
  const { decimal, likelyDecimal, presumePoint } = spelling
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
  if (likelyDecimal !== undefined) return likelyDecimal === "." ? point : comma
  return new Problem(`${show(text)} may be ${point} or ${comma}; set the decimal option to "." or ","`)
}

/** How JavaScript and JSON spell numbers. */
export const POINT: NumberSpelling = { decimal: ".", presumePoint: true }

/** Whether `value`, the number nearest to a whole number's `digits`, is that number or is written with those digits. */
const keepsDigits = (digits: string, value: number): boolean =>
  Number.isSafeInteger(value) || String(value) === digits ||
  (Number.isFinite(value) && BigInt(value) === BigInt(digits))

/** Digits in JavaScript's spelling as the nearest number, unless that is another integer, or zero, or infinite. */
const nearest = (digits: string, text: string, integer: boolean): number | Problem => {
  const value = Number(digits)
  if (!Number.isFinite(value)) return new Problem(`${show(text)} is too large for a number`)
  if (value === 0 && /^[^eE]*[1-9]/.test(digits)) return new Problem(`${show(text)} is too small for a number`)
  if (digits.length < 16) return value
  if (integer) {
    const exact = Number.isSafeInteger(value) && decimalOf(digits)
    return exact instanceof Problem || exact === false || !BigDecimal.isInteger(exact)
      ? expected("an integer that a number can hold", text)
      : value
  }
  const whole = /^(-?\d+)(?:\.0*)?$/.exec(digits)?.[1]
  return whole === undefined || keepsDigits(whole, value)
    ? value
    : new Problem(`${whole} does not fit a number; use Schema.BigInt`)
}

/** Reads a number. With `integer`, grouping is the likelier meaning of a comma; the Schema checks that it is whole. */
export const parseNumber = (text: string, spelling: NumberSpelling, integer: boolean): number | Problem => {
  const digits = canonical(text, spelling, integer)
  if (typeof digits === "string") return nearest(digits, text, integer)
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

const decimalOf = (digits: string): BigDecimal.BigDecimal | Problem => {
  const decimal = BigDecimal.fromString(digits)
  return decimal._tag === "Some" ? decimal.value : expected("a decimal whose exponent is in range", digits)
}

/** Reads a decimal with all its digits, and with the scale that it is written in. */
export const parseDecimal = (text: string, spelling: NumberSpelling): BigDecimal.BigDecimal | Problem => {
  // Effect writes a decimal with a point, so only a comma that is known can give it another meaning.
  const atFaceValue = (spelling.decimal ?? spelling.likelyDecimal) !== "," || reading(text, ",") === undefined
  const digits = atFaceValue && PLAIN.test(text) ? text : canonical(text, spelling, false)
  return digits instanceof Problem ? digits : decimalOf(digits)
}

/** A number or a bigint in JavaScript's spelling. `String` and `JSON.stringify` both drop the sign of -0. */
export const printNumber = (value: unknown): string => Object.is(value, -0) ? "-0" : String(value)
