/**
 * Checks Parquet's delta encodings before hyparquet reads them. It would loop for ever on a block of negative size, and
 * fill with zeros a string that is longer than its bytes.
 */
import type { DataReader, Encoding } from "hyparquet"
import { deltaBinaryUnpack } from "hyparquet/src/delta.js"
import { readVarInt } from "hyparquet/src/thrift.js"
import { viewOf } from "../arrow/frames.ts"
import { truncated } from "./hybrid.ts"

/** Prefixes let a page stand for the square of its size. No page of any other encoding can be larger than this. */
const MAX_STRING_BYTES = 2 ** 31

const corrupt = (): Error => new Error("a page of deltas is corrupt")

/**
 * A run of deltas starts with the number of values in a block, and of the miniblocks of whole bytes that it is cut into,
 * and then the number of all its values.
 */
const checkHeader = (reader: DataReader, count: number): void => {
  const header = { ...reader }
  const [values, miniblocks, total] = [readVarInt(header), readVarInt(header), readVarInt(header)]
  const fits = count <= 1 || miniblocks <= reader.view.byteLength
  if (!(values > 0 && miniblocks > 0 && values % (8 * miniblocks) === 0 && fits)) throw corrupt()
  // Even a block of equal deltas has a byte for the least of them, and one for each miniblock's width.
  const leastBytes = Math.floor((count - 1) / values) * (1 + miniblocks)
  if (count > total || leastBytes > reader.view.byteLength) throw truncated()
}

const readLengths = (reader: DataReader, count: number): Int32Array => {
  checkHeader(reader, count)
  const lengths = new Int32Array(count)
  deltaBinaryUnpack(reader, count, lengths)
  return lengths
}

export const checkDeltas = (data: Uint8Array, count: number, encoding: Encoding): void => {
  const reader = { view: viewOf(data), offset: 0 }
  if (encoding !== "DELTA_BYTE_ARRAY") return checkHeader(reader, count)
  // Each string is a prefix of the one before it, and a suffix of its own.
  const [prefixes, suffixes] = [readLengths(reader, count), readLengths(reader, count)]
  let total = 0
  for (let i = 0, last = 0, end = reader.offset; i < count; i++) {
    if (prefixes[i] < 0 || prefixes[i] > last || suffixes[i] < 0 || (end += suffixes[i]) > data.length) throw corrupt()
    total += last = prefixes[i] + suffixes[i]
  }
  if (total > MAX_STRING_BYTES) {
    throw new Error(`a page's strings expand to ${total} bytes, past the limit of ${MAX_STRING_BYTES}`)
  }
}
