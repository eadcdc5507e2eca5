/**
 * Reads a leaf column of Parquet page by page. hyparquet parses the headers and the values; its own column reader is
 * not used because it looks up every dictionary index, and rounds decimals and times.
 */
import type { CompressionCodec, Compressors, Encoding, PageHeader, SchemaElement } from "hyparquet"
import { parquetHeader } from "hyparquet/src/column.js"
import { decompressPage, readDataPage } from "hyparquet/src/datapage.js"
import { type Cells, cellsOf as cellsOfArray, type Page } from "../../../container/arrow/index.ts"
import { viewOf } from "../arrow/frames.ts"
import { reasonOf } from "../errors.ts"
import { checkDeltas } from "./deltas.ts"
import type { Hint } from "./hints.ts"
import { isAllOnes, readHybrid } from "./hybrid.ts"
import { countIn, runsOf, takerOf } from "./runs.ts"
import { cellsOf } from "./values.ts"

/** The most that one page may hold once it is decompressed. */
const MAX_PAGE_BYTES = 1 << 28

/** So many entries are allocated for on a page's word alone. More must be in proportion to its bytes. */
const TRUSTED_ENTRIES = 1 << 20

/** Deltas are decoded whole, and a block of equal ones may be of any size. Blocks of 128 reach 64 values to a byte. */
const MAX_VALUES_PER_BYTE = 1 << 12

/** One leaf column of one row group, as it is stored. */
export interface ColumnChunk {
  readonly bytes: Uint8Array
  /** Its rows, or inside a list its items, where a null or an empty list counts as one. */
  readonly entries: number
  readonly element: SchemaElement
  readonly hint: Hint
  readonly codec: CompressionCodec
  /** Its column and row group, in words. */
  readonly place: string
}

class PlacedError extends Error {}

/** Adds a place to what has gone wrong, unless that has one. */
export const placed = (cause: unknown, place: string): Error =>
  cause instanceof PlacedError ? cause : new PlacedError(`${reasonOf(cause)}, in ${place}`, { cause })

/** What the platform provides. */
export interface Codecs {
  readonly compressors: Compressors
  crc32(bytes: Uint8Array): number
}

/** How many of the fields on a path may be missing or empty, and how many of them repeat. */
export interface Depth {
  readonly definition: number
  readonly repetition: number
}

/** A page's entries, with their levels. Those that are left out are at their greatest, or for repetitions 0. */
export class LeafPage implements Page {
  declare readonly length: number
  declare readonly cells: Cells
  declare readonly coded: boolean
  declare readonly valid: Uint8Array | undefined
  declare readonly definitions: Uint32Array | undefined
  declare readonly repetitions: Uint32Array | undefined
  private unpack: (() => Uint32Array | undefined) | undefined
  private unpacked: Uint32Array | undefined

  constructor(parts: Omit<LeafPage, "indices">, unpack: () => Uint32Array | undefined) {
    Object.assign(this, parts)
    this.unpack = unpack
  }

  /** A column that nothing reads is only checked, for which its dictionary is enough. */
  get indices(): Uint32Array | undefined {
    if (this.unpack !== undefined) [this.unpacked, this.unpack] = [this.unpack(), undefined]
    return this.unpacked
  }
}

/** A data page of either version, decompressed. */
interface DataPage {
  readonly length: number
  readonly encoding: Encoding
  readonly repetitions: Uint8Array
  readonly definitions: Uint8Array
  readonly data: Uint8Array
}

const dataPageOf = (
  header: PageHeader,
  body: Uint8Array,
  depth: Depth,
  decompress: (bytes: Uint8Array, size: number) => Uint8Array
): DataPage => {
  const { data_page_header: v1, data_page_header_v2: v2, uncompressed_page_size: size } = header
  if (v2 !== undefined) {
    const levels = v2.repetition_levels_byte_length + v2.definition_levels_byte_length
    const stored = body.subarray(levels)
    return {
      length: v2.num_values,
      encoding: v2.encoding,
      repetitions: body.subarray(0, v2.repetition_levels_byte_length),
      definitions: body.subarray(v2.repetition_levels_byte_length, levels),
      data: v2.is_compressed === false ? stored : decompress(stored, size - levels)
    }
  }
  if (v1 === undefined) throw new Error("a data page has no header")
  let data = decompress(body, size)
  const [repetitions, definitions] = [depth.repetition, depth.definition].map((greatest) => {
    const end = greatest === 0 ? 0 : 4 + viewOf(data).getUint32(0, true)
    const levels = data.subarray(4, end)
    data = data.subarray(end)
    return levels
  })
  return { length: v1.num_values, encoding: v1.encoding, repetitions, definitions, data }
}

const NO_CELLS = cellsOfArray([])

const LEAST_BITS = { BOOLEAN: 1, INT32: 32, INT64: 64, INT96: 96, FLOAT: 32, DOUBLE: 64, BYTE_ARRAY: 32 } as const

/** hyparquet allocates for all the values that it is asked for before it reads any. */
const checkCount = (bytes: number, count: number, encoding: Encoding, { type, type_length }: SchemaElement): void => {
  if (encoding === "PLAIN" || encoding === "BYTE_STREAM_SPLIT") {
    const bits = type === "FIXED_LEN_BYTE_ARRAY" ? 8 * Math.max(1, type_length ?? 1) : LEAST_BITS[type!]
    if (count * bits > 8 * bytes) throw new Error(`a page of ${bytes} bytes cannot hold the ${count} values it claims`)
  } else if (count > Math.max(TRUSTED_ENTRIES, MAX_VALUES_PER_BYTE * bytes)) {
    throw new Error(
      `a page of ${bytes} bytes claims ${count} values, past the limit of ${MAX_VALUES_PER_BYTE} to a byte`
    )
  }
}

const readCells = (data: Uint8Array, count: number, encoding: Encoding, { element, hint }: ColumnChunk): Cells => {
  if (count === 0) return NO_CELLS
  checkCount(data.length, count, encoding, element)
  if (encoding.startsWith("DELTA_")) checkDeltas(data, count, encoding)
  // A view past the page's end would read whatever shares its buffer.
  const own = data.byteOffset + data.length === data.buffer.byteLength ? data : new Uint8Array(data)
  const header = { num_values: count, encoding } as Parameters<typeof readDataPage>[1]
  const bare = { type: element.type, element, schemaPath: [] } as unknown as Parameters<typeof readDataPage>[2]
  return cellsOf(readDataPage(own, header, bare).dataPage, element, hint)
}

const widthOf = (greatest: number): number => 32 - Math.clz32(greatest)

const readLevels = (bytes: Uint8Array, greatest: number, count: number): Uint32Array =>
  readHybrid(bytes, widthOf(greatest), count, greatest + 1)

/** Indices into `cells`, in the hybrid encoding. */
interface Codes {
  readonly bytes: Uint8Array
  readonly width: number
  readonly cells: Cells
}

const BOOLEANS = cellsOfArray([false, true])

/** Runs of booleans come after their length, and are read as indices too. */
const codesOf = ({ data, encoding }: DataPage, { element }: ColumnChunk, dictionary: Cells): Codes | undefined => {
  if (encoding.endsWith("_DICTIONARY")) return { bytes: data.subarray(1), width: data[0] ?? 1, cells: dictionary }
  return encoding === "RLE" && element.type === "BOOLEAN"
    ? { bytes: data.subarray(4), width: 1, cells: BOOLEANS }
    : undefined
}

/** Marks the entries that are defined all the way down, and counts them. */
const markValid = (definitions: Uint32Array, greatest: number, valid: Uint8Array): number => {
  let count = 0
  for (let i = 0; i < valid.length; i++) count += valid[i] = definitions[i] === greatest ? 1 : 0
  return count
}

/** Only valid entries are stored. Gives each the next of `stored`, or without those the next cell from `first`. */
const spread = (valid: Uint8Array, stored: Uint32Array | undefined, first: number = 0): Uint32Array => {
  const indices = new Uint32Array(valid.length)
  for (let i = 0, next = stored === undefined ? first : 0; i < valid.length; i++) {
    if (valid[i] === 1) indices[i] = stored === undefined ? next++ : stored[next++]
  }
  return indices
}

const leafPageOf = (page: DataPage, chunk: ColumnChunk, depth: Depth, codes: Codes | undefined): LeafPage => {
  const { data, encoding, length } = page
  const full = depth.definition === 0 || (depth.definition === 1 && isAllOnes(page.definitions, length))
  const definitions = full ? undefined : readLevels(page.definitions, depth.definition, length)
  const repetitions = depth.repetition === 0 ? undefined : readLevels(page.repetitions, depth.repetition, length)
  const flags = new Uint8Array(full ? 0 : length)
  const count = definitions === undefined ? length : markValid(definitions, depth.definition, flags)
  const valid = count === length ? undefined : flags
  const coded = codes !== undefined
  const cells = coded ? codes.cells : readCells(data, count, encoding, chunk)
  const unpack = (): Uint32Array | undefined => {
    try {
      const stored = coded ? readHybrid(codes.bytes, codes.width, count, cells.length) : undefined
      return valid === undefined ? stored : spread(valid, stored)
    } catch (cause) {
      throw placed(cause, chunk.place)
    }
  }
  return new LeafPage({ length, cells, coded, valid, definitions, repetitions }, unpack)
}

/** Whether a page has too many levels or indices for its bytes to expand them all at once. */
const isMostlyRuns = (
  { data, definitions, length, repetitions }: DataPage,
  depth: Depth,
  codes: Codes | undefined
): boolean =>
  (depth.definition > 0 || codes !== undefined) &&
  length > Math.max(TRUSTED_ENTRIES, 8 * (data.length + definitions.length + repetitions.length))

/** Such a page, as several of a bounded size. */
function* slicesOf(page: DataPage, chunk: ColumnChunk, depth: Depth, codes: Codes | undefined): Generator<LeafPage> {
  const levels = (bytes: Uint8Array, greatest: number) =>
    runsOf(greatest === 0 ? new Uint8Array(0) : bytes, widthOf(greatest), page.length, greatest + 1)
  const total = countIn(levels(page.definitions, depth.definition), depth.definition)
  const cells = codes?.cells ?? readCells(page.data, total, page.encoding, chunk)
  const nextDefinitions = takerOf(levels(page.definitions, depth.definition))
  const nextRepetitions = takerOf(levels(page.repetitions, depth.repetition))
  const nextIndices = codes && takerOf(runsOf(codes.bytes, codes.width, total, cells.length))
  for (let done = 0, first = 0; done < page.length; done += TRUSTED_ENTRIES) {
    const length = Math.min(TRUSTED_ENTRIES, page.length - done)
    const definitions = depth.definition === 0 ? undefined : nextDefinitions(length)
    const repetitions = depth.repetition === 0 ? undefined : nextRepetitions(length)
    const flags = new Uint8Array(length)
    const count = definitions === undefined ? length : markValid(definitions, depth.definition, flags)
    const stored = nextIndices?.(count)
    const valid = count === length && stored !== undefined ? undefined : flags
    const indices = valid === undefined ? stored : spread(valid, stored, first)
    first += count
    yield new LeafPage({ length, cells, coded: codes !== undefined, valid, definitions, repetitions }, () => indices)
  }
}

/** The pages of a leaf column, each decoded when it is asked for. */
export function* pagesOf(chunk: ColumnChunk, depth: Depth, codecs: Codecs): Generator<LeafPage, undefined> {
  const reader = { view: viewOf(chunk.bytes), offset: 0 }
  // Writers disagree on how nothing is compressed.
  const decompress = (bytes: Uint8Array, size: number): Uint8Array =>
    size === 0 ? new Uint8Array(0) : decompressPage(bytes, size, chunk.codec, codecs.compressors)
  let dictionary = NO_CELLS
  for (let left = chunk.entries; left > 0 && reader.offset < chunk.bytes.length;) {
    const header = parquetHeader(reader)
    const { compressed_page_size: stored, uncompressed_page_size: size } = header
    if (!(stored >= 0 && reader.offset + stored <= chunk.bytes.length)) throw new Error("a page overruns its column")
    if (size > MAX_PAGE_BYTES) throw new Error(`a page is larger than ${MAX_PAGE_BYTES} bytes`)
    const body = chunk.bytes.subarray(reader.offset, reader.offset += stored)
    if (header.crc !== undefined && header.crc >>> 0 !== codecs.crc32(body)) {
      throw new Error("a page fails its checksum")
    }
    if (header.dictionary_page_header !== undefined) {
      const count = header.dictionary_page_header.num_values
      if (count > 8 * size) throw new Error("a dictionary overruns its page")
      dictionary = readCells(decompress(body, size), count, "PLAIN", chunk)
    } else if (header.type !== "INDEX_PAGE") {
      const page = dataPageOf(header, body, depth, decompress)
      if (!(page.length >= 0 && page.length <= left)) throw new Error("a page has more values than its column")
      left -= page.length
      const codes = codesOf(page, chunk, dictionary)
      if (isMostlyRuns(page, depth, codes)) yield* slicesOf(page, chunk, depth, codes)
      else if (page.length > 0) yield leafPageOf(page, chunk, depth, codes)
    }
  }
}
