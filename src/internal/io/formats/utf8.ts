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

const SLOTS = 4096
/** Copying these is many times faster than making them, which each file of a folder would do. */
let emptySlots: Array<string> | undefined
const SHORT = 24

/** The text of `bytes` from `start` to `end`, or `undefined` if that is not UTF-8. */
export const decodeUtf8At = (bytes: Uint8Array, start: number, end: number): string | undefined => {
  if (end - start > SHORT) return decodeUtf8(bytes.subarray(start, end))
  const codes = CODES[end - start]
  let bits = 0
  for (let i = 0; i < codes.length; i++) bits |= codes[i] = bytes[start + i]
  return bits < 0x80 ? String.fromCharCode.apply(undefined, codes) : decodeUtf8(bytes.subarray(start, end))
}

/** Where the character of several bytes that starts at `at` ends, or -1 if it is not UTF-8. */
export const characterEnd = (bytes: Uint8Array, at: number): number => {
  const lead = bytes[at]
  const second = bytes[at + 1]
  const least = lead === 0xe0 ? 0xa0 : lead === 0xf0 ? 0x90 : 0x80
  const most = lead === 0xed ? 0x9f : lead === 0xf4 ? 0x8f : 0xbf
  if (!(lead >= 0xc2 && lead <= 0xf4 && second >= least && second <= most)) return -1
  if (lead < 0xe0) return at + 2
  if ((bytes[at + 2] & 0xc0) !== 0x80) return -1
  return lead < 0xf0 ? at + 3 : (bytes[at + 3] & 0xc0) === 0x80 ? at + 4 : -1
}

/** Whether the bytes from `at` to `end`, where a character of one byte follows, are UTF-8. */
export const isUtf8 = (bytes: Uint8Array, at: number, end: number): boolean => {
  while (at >= 0 && at < end) at = bytes[at] < 0x80 ? at + 1 : characterEnd(bytes, at)
  return at >= 0
}

/** Decodes short ASCII strings once while they keep coming, as codes and names in a column do. */
export class StringCache {
  private readonly slots: Array<string> = (emptySlots ??= Array.from({ length: SLOTS }, () => "")).slice()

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
    return this.slots[slot] = decodeUtf8At(bytes, start, end)!
  }
}

const CODES: ReadonlyArray<Array<number>> = Array.from(
  { length: SHORT + 1 },
  (_, length) => Array.from({ length }, () => 0)
)
