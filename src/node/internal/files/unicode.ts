/** Text in any encoding, as UTF-8 without a byte order mark. Invalid text is refused, never repaired. */
import { FileError, show } from "../../../internal/io/formats/index.ts"
import { concat } from "../../../internal/value/index.ts"
import { type Bytes, sniffing } from "./bytes.ts"

const startsWith = (bytes: Uint8Array, start: string): boolean =>
  Array.from(start).every((byte, i) => bytes[i] === byte.charCodeAt(0))

const MARKS: ReadonlyArray<readonly [mark: string, encoding: string]> = [
  ["\xef\xbb\xbf", "utf-8"],
  ["\xff\xfe\0\0", "utf-32le"],
  ["\0\0\xfe\xff", "utf-32be"],
  ["\xff\xfe", "utf-16le"],
  ["\xfe\xff", "utf-16be"]
]

const NOT_TEXT: ReadonlyArray<readonly [magic: string, reason: string]> = [
  ["PK\x03\x04", "a zip archive or a workbook; unpack it, or save it as CSV"],
  ["\xd0\xcf\x11\xe0", "a workbook; save it as CSV"],
  ["PAR1\x15", "a Parquet file; read it with Parquet.source"],
  ["ARROW1\0", "an Arrow file; read it with ArrowFiles.source"],
  ["\x28\xb5\x2f\xfd", "compressed with Zstandard; only gzip is read"],
  ["\xfd7zXZ", "compressed with xz; only gzip is read"],
  ["BZh91AY", "compressed with bzip2; only gzip is read"]
]

/** Without a mark, wide encodings show in where the zero bytes of their first characters fall. */
const BY_ZEROS: Record<string, string> = { x0x0: "utf-16le", "0x0x": "utf-16be", x000: "utf-32le", "000x": "utf-32be" }

/** Decodes a chunk, or with `undefined` ends. It throws on invalid bytes. */
type Decoder = (chunk: Uint8Array | undefined) => string

/** `TextDecoder` has no UTF-32. */
const utf32 = (littleEndian: boolean): Decoder => {
  let rest: Uint8Array = new Uint8Array(0)
  return (chunk) => {
    if (chunk === undefined && rest.length > 0) throw new RangeError("a character is cut short")
    const bytes = concat([rest, chunk ?? rest])
    const view = new DataView(bytes.buffer)
    rest = bytes.subarray(bytes.length & ~3)
    return Array.from({ length: bytes.length >> 2 }, (_, i) => {
      const point = view.getUint32(4 * i, littleEndian)
      return String.fromCodePoint(point >= 0xd800 && point < 0xe000 ? -1 : point)
    }).join("")
  }
}

const decoderOf = (encoding: string, path: string): Decoder | undefined => {
  if (/^utf-32[lb]e$/i.test(encoding)) return utf32(/le$/i.test(encoding))
  try {
    const decoder = new TextDecoder(encoding, { fatal: true, ignoreBOM: true })
    // UTF-8 is checked record by record, so that a bad one is named and the rest are read.
    return decoder.encoding === "utf-8" ? undefined : (chunk) => decoder.decode(chunk, { stream: chunk !== undefined })
  } catch {
    throw new FileError({ path, kind: "Invalid", reason: `the encoding option ${show(encoding)} is unknown` })
  }
}

async function* transcoded(bytes: Bytes, skip: number, encoding: string, path: string): Bytes {
  const decode = decoderOf(encoding, path)
  const encoder = new TextEncoder()
  const convert = (chunk: Uint8Array | undefined): Uint8Array => {
    try {
      return decode === undefined ? chunk ?? new Uint8Array(0) : encoder.encode(decode(chunk))
    } catch {
      throw new FileError({ path, kind: "Malformed", reason: `the text is not valid ${encoding}` })
    }
  }
  for await (const chunk of bytes) {
    yield convert(chunk.subarray(skip))
    skip = 0
  }
  yield convert(undefined)
}

/** The length of the byte order mark, which outranks `given`, and the encoding. */
const encodingOf = (start: Uint8Array, given: string | undefined): [mark: number, encoding: string] => {
  const [mark, marked] = MARKS.find(([mark]) => startsWith(start, mark)) ?? ["", undefined]
  const zeros = Array.from(start.subarray(0, 4), (byte) => byte === 0 ? "0" : "x").join("")
  return [mark.length, marked ?? given ?? BY_ZEROS[zeros] ?? "utf-8"]
}

/** Where the text of a file starts, if that is UTF-8. */
export const utf8StartOf = (start: Uint8Array, given: string | undefined, path: string): number | undefined => {
  const [mark, encoding] = encodingOf(start, given)
  return decoderOf(encoding, path) === undefined ? mark : undefined
}

export const utf8Of = (bytes: Bytes, encoding: string | undefined, path: string): Bytes =>
  sniffing(bytes, (start, all) => {
    const other = NOT_TEXT.find(([magic]) => startsWith(start, magic))
    if (other !== undefined) throw new FileError({ path, kind: "Malformed", reason: `not text, but ${other[1]}` })
    return transcoded(all, ...encodingOf(start, encoding), path)
  })
