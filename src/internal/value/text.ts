/**
 * WTF-8: UTF-8 in which a lone surrogate is written as the three bytes of its code point, so every JavaScript string
 * survives. Short strings go through loops, because a call into the platform's codec costs as much as they do.
 */

const encoder = new TextEncoder()
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true })

/** With the `u` flag, only lone surrogates match. */
const loneSurrogate = /\p{Surrogate}/u

const shortToEncode = 48
const shortToDecode = 24
/** How many code units are turned into a string at once, well below any limit on arguments. */
const unitsPerCall = 4096

/** Writes `value` at `at`, where there must be room for three bytes per code unit. Returns the bytes written. */
export const encodeText = (value: string, buffer: Uint8Array, at: number): number => {
  const length = value.length
  if (length > shortToEncode && buffer.buffer instanceof ArrayBuffer) {
    const written = encoder.encodeInto(value, buffer.subarray(at)).written
    if (written === length || !loneSurrogate.test(value)) return written
  }
  for (let i = 0; i < length; i++) {
    const unit = value.charCodeAt(i)
    if (unit >= 0x80) return encodeRest(value, i, buffer, at + i) - at
    buffer[at + i] = unit
  }
  return length
}

const encodeRest = (value: string, from: number, buffer: Uint8Array, start: number): number => {
  let at = start
  for (let i = from; i < value.length; i++) {
    const point = value.codePointAt(i)!
    if (point < 0x80) {
      buffer[at++] = point
      continue
    }
    if (point < 0x800) {
      buffer[at++] = 0xc0 | point >> 6
    } else {
      if (point < 0x10000) {
        buffer[at++] = 0xe0 | point >> 12
      } else {
        buffer[at++] = 0xf0 | point >> 18
        buffer[at++] = 0x80 | point >> 12 & 0x3f
        i++
      }
      buffer[at++] = 0x80 | point >> 6 & 0x3f
    }
    buffer[at++] = 0x80 | point & 0x3f
  }
  return at
}

/** The string that a range spells, or `undefined` if it is not WTF-8. A range spares short strings the cost of a view. */
export const decodeTextAt = (bytes: Uint8Array, start: number, end: number): string | undefined => {
  if (end - start <= shortToDecode) {
    let bits = 0
    for (let i = start; i < end; i++) bits |= bytes[i]
    return bits < 0x80 ? decodeAscii(bytes, start, end) : decodeUnits(bytes, start, end)
  }
  try {
    return decoder.decode(bytes.subarray(start, end))
  } catch {
    // It refuses lone surrogates, and in browsers shared memory too.
    return decodeUnits(bytes, start, end)
  }
}

/** One array per length, so that a short string is made flat, by one call. */
const scratch: ReadonlyArray<Array<number>> = Array.from(
  { length: shortToDecode + 1 },
  (_, length) => Array.from({ length }, () => 0)
)

const decodeAscii = (bytes: Uint8Array, start: number, end: number): string => {
  const units = scratch[end - start]
  for (let i = 0; i < units.length; i++) units[i] = bytes[start + i]
  return String.fromCharCode.apply(undefined, units)
}

/** The least code point that needs each number of continuation bytes. */
const leastPoint: ReadonlyArray<number> = [0, 0x80, 0x800, 0x10000]

const decodeUnits = (bytes: Uint8Array, start: number, end: number): string | undefined => {
  let text = ""
  let units: Array<number> = []
  let afterHighSurrogate = false
  for (let at = start; at < end;) {
    let point = bytes[at++]
    if (point >= 0x80) {
      const more = point >= 0xf0 ? 3 : point >= 0xe0 ? 2 : 1
      if (point < 0xc0 || point > 0xf4 || at + more > end) return undefined
      point &= 0x3f >> more
      for (let i = 0; i < more; i++) {
        const byte = bytes[at++]
        if ((byte & 0xc0) !== 0x80) return undefined
        point = point << 6 | byte & 0x3f
      }
      if (point < leastPoint[more] || point > 0x10ffff) return undefined
    }
    // A pair has one spelling only: four bytes.
    if (afterHighSurrogate && point >= 0xdc00 && point <= 0xdfff) return undefined
    afterHighSurrogate = point >= 0xd800 && point <= 0xdbff
    if (point < 0x10000) units.push(point)
    else units.push(0xd7c0 + (point >> 10), 0xdc00 | point & 0x3ff)
    if (units.length >= unitsPerCall) {
      text += String.fromCharCode.apply(undefined, units)
      units = []
    }
  }
  return text + String.fromCharCode.apply(undefined, units)
}
