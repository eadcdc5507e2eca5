/** One JSON value, within a limit on nesting. */
import { Problem, reasonOf } from "./errors.ts"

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

/** Puts quotes around the bare words and numbers that match `pattern`. */
const quoteTokens = (text: string, pattern: RegExp): string =>
  text.replace(/"[^"\\]*(?:\\.?[^"\\]*)*"?|[\w.+-]+/gs, (token) => pattern.test(token) ? `"${token}"` : token)

/** The value of `text`, or a `Problem`. */
export const parseJson = (text: string): unknown => {
  if (text.length > 2 * MAX_DEPTH && tooDeep(text)) return new Problem(`nested more than ${MAX_DEPTH} deep`)
  try {
    return JSON.parse(text)
  } catch (error) {
    // Python writes these numbers bare. Quoted, they are spelled as Effect spells them.
    const quoted = quoteTokens(text, /^-?(?:NaN|Infinity)$/)
    return quoted === text ? new Problem(`not valid JSON: ${reasonOf(error)}`) : parseJson(quoted)
  }
}

/** Puts quotes around the integers of valid JSON that `JSON.parse` might round. */
export const quoteLongIntegers = (text: string): string => quoteTokens(text, /^-?\d{16,}$/)
