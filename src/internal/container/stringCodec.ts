/** String columns on the wire. docs/wire-format.md gives the layout. */
import * as Wire from "../../Wire.ts"
import { cached } from "../value/index.ts"
import { arrayOfLength } from "./arrays.ts"

/**
 * Short strings travel joined, since one call into the text codec serves them all. Longer ones go singly, because V8
 * makes a long slice a view, and one kept key would then hold its whole batch's text in memory.
 */
const longestJoined = 12
const single = 255

export const writeStrings = (writer: Wire.Writer, strings: ReadonlyArray<string>): void => {
  let joined = ""
  let singles = 0
  for (const string of strings) {
    if (string.length <= longestJoined) joined += string
    else singles++
    writer.u8(string.length <= longestJoined ? string.length : single)
  }
  writer.string(joined)
  if (singles === 0) return
  for (const string of strings) if (string.length > longestJoined) writer.string(string)
}

export const readStrings = (reader: Wire.Reader, count: number): Array<string> => {
  const lengths = reader.bytes(count)
  const joined = reader.string()
  const strings = arrayOfLength<string>(count)
  let at = 0
  for (let i = 0; i < count; i++) {
    const length = lengths[i]
    strings[i] = length === single ? reader.string() : joined.slice(at, at += length)
  }
  if (at !== joined.length) throw reader.error("the lengths of a column's strings do not add up to its text")
  return strings
}

const encoded = new WeakMap<ReadonlyArray<string>, { readonly entries: number; readonly bytes: Uint8Array }>()

/** Encoded again only if it has grown. */
const encodeDictionary = (dictionary: ReadonlyArray<string>): Uint8Array => {
  const known = encoded.get(dictionary)
  if (known?.entries === dictionary.length) return known.bytes
  const writer = new Wire.Writer()
  writer.u32(dictionary.length)
  writeStrings(writer, dictionary)
  const bytes = writer.written()
  encoded.set(dictionary, { entries: dictionary.length, bytes })
  return bytes
}

export const writeDictionary = (writer: Wire.Writer, dictionary: ReadonlyArray<string>): void => {
  const bytes = encodeDictionary(dictionary)
  writer.u32(bytes.length)
  writer.bytes(bytes)
}

interface Decoded {
  readonly bytes: Uint8Array
  readonly dictionary: ReadonlyArray<string>
}

/** A sender repeats its dictionary with every batch, so the last few of each column are recognised by their bytes. */
const recentOf = cached<object, Array<Decoded>>(() => [])
const mostRecent = 8
/** For each column, in all. */
const mostRememberedBytes = 1 << 21

export const readDictionary = (reader: Wire.Reader, column: object): ReadonlyArray<string> => {
  const bytes = reader.bytes(reader.u32())
  const recent = recentOf(column)
  for (const known of recent) if (sameBytes(known.bytes, bytes)) return known.dictionary
  const inner = new Wire.Reader(bytes)
  const dictionary = readStrings(inner, inner.count(1))
  if (inner.remaining > 0) throw reader.error("a dictionary is followed by stray bytes")
  if (bytes.length <= mostRememberedBytes) recent.unshift({ bytes: new Uint8Array(bytes), dictionary })
  while (recent.length > mostRecent || recent.reduce((sum, { bytes }) => sum + bytes.length, 0) > mostRememberedBytes) {
    recent.pop()
  }
  return dictionary
}

const sameBytes = (a: Uint8Array, b: Uint8Array): boolean => {
  const { length } = a
  if (length !== b.length) return false
  const [x, y] = [new DataView(a.buffer, a.byteOffset, length), new DataView(b.buffer, b.byteOffset, length)]
  let at = 0
  for (; at + 4 <= length; at += 4) if (x.getInt32(at, true) !== y.getInt32(at, true)) return false
  for (; at < length; at++) if (a[at] !== b[at]) return false
  return true
}
