/**
 * Finds where JSON ends on one line, without parsing it. Each function gives the position after what starts at `at`, or
 * -1 unless that is valid JSON and valid UTF-8. The line must have its end.
 */
import { QUOTE } from "./text.ts"
import { characterEnd } from "./utf8.ts"
import { bytesBelow, bytesEqual, firstByte, HIGH_BITS } from "./words.ts"

const BACKSLASH = 0x5c

/** Deeper values are left to the reader that knows the limit. */
const DEEPEST = 64

export const skipSpace = (bytes: Uint8Array, at: number): number => {
  while (bytes[at] === 0x20 || bytes[at] === 0x09) at++
  return at
}

const isDigit = (byte: number): boolean => byte >= 0x30 && byte <= 0x39

const isHex = (byte: number): boolean => isDigit(byte) || ((byte | 0x20) >= 0x61 && (byte | 0x20) <= 0x66)

const ESCAPES = Array.from(`"\\/bfnrt`, (letter) => letter.charCodeAt(0))

const escapeEnd = (bytes: Uint8Array, at: number): number => {
  if (bytes[at + 1] !== 0x75) return ESCAPES.includes(bytes[at + 1]) ? at + 2 : -1
  return isHex(bytes[at + 2]) && isHex(bytes[at + 3]) && isHex(bytes[at + 4]) && isHex(bytes[at + 5]) ? at + 6 : -1
}

/** `at` is at the opening quote. */
const stringEnd = (bytes: Uint8Array, at: number): number => {
  for (at++;;) {
    const byte = bytes[at]
    if (byte > QUOTE && byte < 0x80 && byte !== BACKSLASH) at++
    else if (byte === QUOTE) return at + 1
    else if (byte < 0x20) return -1
    else if (byte < QUOTE) at++
    else if ((at = byte === BACKSLASH ? escapeEnd(bytes, at) : characterEnd(bytes, at)) < 0) return -1
  }
}

/** `stringEnd`, which first passes plain ASCII four bytes at a time. `view` is of the same bytes. */
export const textEnd = (bytes: Uint8Array, view: DataView, at: number): number => {
  for (const last = bytes.length - 4; at < last; at += 4) {
    const word = view.getInt32(at + 1, true)
    const stops = (bytesBelow(word, 0x20) | bytesEqual(word, QUOTE) | bytesEqual(word, BACKSLASH) | word) & HIGH_BITS
    if (stops === 0) continue
    at += firstByte(stops)
    return bytes[at + 1] === QUOTE ? at + 2 : stringEnd(bytes, at)
  }
  return stringEnd(bytes, at)
}

const digitsEnd = (bytes: Uint8Array, start: number): number => {
  let at = start
  while (isDigit(bytes[at])) at++
  return at === start ? -1 : at
}

/** Whether a number starts with a zero that JSON does not allow. */
export const isPadded = (bytes: Uint8Array, at: number): boolean => {
  if (bytes[at] === 0x2d) at++
  return bytes[at] === 0x30 && isDigit(bytes[at + 1])
}

const numberEnd = (bytes: Uint8Array, at: number): number => {
  if (isPadded(bytes, at)) return -1
  at = digitsEnd(bytes, bytes[at] === 0x2d ? at + 1 : at)
  if (at >= 0 && bytes[at] === 0x2e) at = digitsEnd(bytes, at + 1)
  if (at < 0 || (bytes[at] | 0x20) !== 0x65) return at
  return digitsEnd(bytes, bytes[at + 1] === 0x2b || bytes[at + 1] === 0x2d ? at + 2 : at + 1)
}

const wordEnd = (bytes: Uint8Array, at: number, word: string): number => {
  for (let i = 1; i < word.length; i++) if (bytes[at + i] !== word.charCodeAt(i)) return -1
  return at + word.length
}

/** Passes the colon after a key, and the spaces around it. */
export const colonEnd = (bytes: Uint8Array, at: number): number => {
  if (bytes[at] !== 0x3a && bytes[at = skipSpace(bytes, at)] !== 0x3a) return -1
  return bytes[at + 1] > 0x20 ? at + 1 : skipSpace(bytes, at + 1)
}

const nestedEnd = (bytes: Uint8Array, at: number, depth: number): number => {
  const close = bytes[at] + 2
  if (bytes[at = skipSpace(bytes, at + 1)] === close) return at + 1
  for (;; at = skipSpace(bytes, at + 1)) {
    if (close === 0x7d && (bytes[at] !== QUOTE || (at = stringEnd(bytes, at)) < 0 || (at = colonEnd(bytes, at)) < 0)) {
      return -1
    }
    if ((at = valueEnd(bytes, at, depth)) < 0) return -1
    if (bytes[at = skipSpace(bytes, at)] !== 0x2c) return bytes[at] === close ? at + 1 : -1
  }
}

export const valueEnd = (bytes: Uint8Array, at: number, depth: number): number => {
  switch (bytes[at]) {
    case QUOTE:
      return stringEnd(bytes, at)
    case 0x5b:
    case 0x7b:
      return depth < DEEPEST ? nestedEnd(bytes, at, depth + 1) : -1
    case 0x66:
      return wordEnd(bytes, at, "false")
    case 0x6e:
      return wordEnd(bytes, at, "null")
    case 0x74:
      return wordEnd(bytes, at, "true")
    default:
      return numberEnd(bytes, at)
  }
}
