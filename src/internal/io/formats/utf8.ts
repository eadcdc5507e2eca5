/** UTF-8 that is never repaired. */
import { Problem } from "./errors.ts"

const strict = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true })

/** For messages only: it replaces invalid bytes. */
export const lenient = new TextDecoder("utf-8", { ignoreBOM: true })

/** The text of `bytes`, or `undefined` if they are not UTF-8. */
export const decodeUtf8 = (bytes: Uint8Array): string | undefined => {
  try {
    return strict.decode(bytes)
  } catch {
    return undefined
  }
}

/** The problem of invalid bytes in a text file. */
export const notUtf8 = new Problem(`the text is not UTF-8; set the encoding option, for example to "windows-1252"`)

/** The problem of invalid bytes in a binary file's column of text. */
export const invalidText = new Problem("the text is not UTF-8")

/** The parts, one after another. A lone part is not copied. */
export const concat = (parts: ReadonlyArray<Uint8Array>): Uint8Array => {
  if (parts.length === 1) return parts[0]
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0))
  let at = 0
  for (const part of parts) {
    whole.set(part, at)
    at += part.length
  }
  return whole
}

const SLOTS = 4096
const SHORT = 24

/** Decodes short ASCII strings once while they keep coming, as codes and names in a column do. */
export class StringCache {
  private readonly slots: Array<string> = Array.from({ length: SLOTS }, () => "")

  /** The text of `bytes` from `start` to `end`, or `undefined` if that is not UTF-8. */
  decode(bytes: Uint8Array, start: number, end: number): string | undefined {
    const length = end - start
    if (length > SHORT) return decodeUtf8(bytes.subarray(start, end))
    let hash = 0
    let bits = 0
    for (let at = start; at < end; at++) {
      hash = (Math.imul(hash, 31) + bytes[at]) | 0
      bits |= bytes[at]
    }
    if (bits >= 0x80) return decodeUtf8(bytes.subarray(start, end))
    const slot = Math.imul(hash, 0x9e3779b1) >>> 20
    const known = this.slots[slot]
    if (known.length === length) {
      let same = 0
      while (same < length && known.charCodeAt(same) === bytes[start + same]) same++
      if (same === length) return known
    }
    const codes = CODES[length]
    for (let i = 0; i < length; i++) codes[i] = bytes[start + i]
    return this.slots[slot] = String.fromCharCode.apply(undefined, codes)
  }
}

const CODES: ReadonlyArray<Array<number>> = Array.from(
  { length: SHORT + 1 },
  (_, length) => Array.from({ length }, () => 0)
)
