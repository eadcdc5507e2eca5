/** One JSON value, within a limit on nesting. */
import { Problem, reasonOf } from "./errors.ts"
import { parseNumber, POINT } from "./numbers.ts"

/** How deep arrays and objects may nest. It keeps recursive Schemas far from the end of the stack. */
export const MAX_DEPTH = 128

const tooDeep = (text: string): boolean => {
  let depth = 0
  let quoted = false
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    if (code === 0x22) quoted = !quoted
    else if (quoted) at += code === 0x5c ? 1 : 0
    else if ((code | 0x20) === 0x7d) depth--
    else if ((code | 0x20) === 0x7b && ++depth > MAX_DEPTH) return true
  }
  return false
}

/** Puts quotes around the bare words and numbers that pass `test`. */
const quoteTokens = (text: string, test: (token: string) => boolean): string =>
  text.replace(/"[^"\\]*(?:\\.?[^"\\]*)*"?|[\w.+-]+/gs, (token) => test(token) ? `"${token}"` : token)

/** The value of `text`, or a `Problem`. */
export const parseJson = (text: string): unknown => {
  if (text.length > 2 * MAX_DEPTH && tooDeep(text)) return new Problem(`nested more than ${MAX_DEPTH} deep`)
  try {
    return JSON.parse(text)
  } catch (error) {
    // Python writes these numbers bare. Quoted, they are spelled as Effect spells them.
    const quoted = quoteTokens(text, (token) => /^-?(?:NaN|Infinity)$/.test(token))
    return quoted === text ? new Problem(`not valid JSON: ${reasonOf(error)}`) : parseJson(quoted)
  }
}

/** A number of JSON that `JSON.parse` may have changed. The field that reads it decides whether that matters. */
export class Numeral {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }

  /** Its digits, for messages. */
  toJSON(): string {
    return this.text
  }
}

/** A number that has more digits than a double always keeps, or that may be out of its range. */
const LONG = /\d[\d.]{15}|\d[eE][-+]?\d{3}/

const isInexact = (token: string): boolean =>
  /^-?\d/.test(token) && (/^-?\d{16,}$/.test(token) || (String(Number(token)) !== token && token !== "-0"))

/** `parsed` and `quoted` are the same JSON, but for the numbers that are strings in `quoted`. */
const withNumerals = (parsed: unknown, quoted: unknown): unknown => {
  if (typeof parsed === "number") return typeof quoted === "string" ? new Numeral(quoted) : parsed
  if (typeof parsed !== "object" || parsed === null) return parsed
  const [members, others] = [parsed, quoted] as Array<Record<string, unknown>>
  for (const key of Object.keys(members)) members[key] = withNumerals(members[key], others[key])
  return members
}

/** `parseJson`, with a `Numeral` for each long number. With `scaled`, also for one such as `1.10`. */
export const parseExactly = (text: string, scaled: boolean): unknown => {
  const parsed = parseJson(text)
  if (parsed instanceof Problem || !(scaled || LONG.test(text))) return parsed
  const quoted = quoteTokens(text, (token) => (scaled || LONG.test(token)) && isInexact(token))
  return quoted === text ? parsed : withNumerals(parsed, parseJson(quoted))
}

/** Whether a value is an object of no class. */
export const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && [Object.prototype, null].includes(Object.getPrototypeOf(value))

/** Whether a value is what JSON calls an object. */
export const isObject = (raw: unknown): raw is Record<string, unknown> =>
  typeof raw === "object" && raw !== null && !Array.isArray(raw) && !(raw instanceof Date) &&
  !(raw instanceof Numeral) && !ArrayBuffer.isView(raw)

/** Sets an own property, even `__proto__`. */
export const assign = (target: Record<string, unknown>, name: string, value: unknown): void => {
  if (name !== "__proto__") target[name] = value
  else Object.defineProperty(target, name, { value, enumerable: true, writable: true, configurable: true })
}

/** A value without `Numeral`s: each is a number, or a bigint if a number would be written with other digits. */
export const settled = (raw: unknown): unknown => {
  if (raw instanceof Numeral) {
    const { text } = raw
    const whole = /^(-?\d{16,})(?:\.0+)?$/.exec(text)?.[1]
    return whole !== undefined && String(Number(whole)) !== whole ? BigInt(whole) : parseNumber(text, POINT, false)
  }
  if (!Array.isArray(raw) && !isPlainObject(raw)) return raw
  // It is copied only if it changes, since several members of a union may each try the same value.
  const parts = raw as Record<string, unknown>
  let copy = parts
  for (const key of Object.keys(parts)) {
    const part = settled(parts[key])
    if (part instanceof Problem) return part.within(Array.isArray(raw) ? Number(key) : key)
    if (Object.is(part, parts[key])) continue
    if (copy === parts) copy = Array.isArray(raw) ? [...raw] as never : { ...parts }
    copy[key] = part
  }
  return copy
}
