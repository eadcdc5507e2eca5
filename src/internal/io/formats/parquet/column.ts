/**
 * Reads a flat Parquet column page by page. hyparquet parses the headers and the values; its own column reader is not
 * used because it looks up every dictionary index, which makes a bigint, a Date or a string of each row.
 */
import type { CompressionCodec, Compressors, DecodedArray, Encoding, PageHeader, SchemaElement } from "hyparquet"
import { parquetHeader } from "hyparquet/src/column.js"
import { decompressPage, readDataPage } from "hyparquet/src/datapage.js"
import type { Page } from "../pages.ts"
import { isAllOnes, readHybrid } from "./hybrid.ts"
import { valuesOf } from "./values.ts"

/** The most that one page may hold once it is decompressed. */
const MAX_PAGE_BYTES = 1 << 28

/** One column of one row group, as it is stored. */
export interface ColumnChunk {
  readonly bytes: Uint8Array
  readonly rows: number
  readonly element: SchemaElement
  readonly codec: CompressionCodec
}

/** What the platform provides. */
export interface Codecs {
  readonly compressors: Compressors
  crc32(bytes: Uint8Array): number
}

type Values = Pick<Page, "values" | "temporal">

/** A data page of either version, decompressed. */
interface DataPage {
  readonly length: number
  readonly encoding: Encoding
  /** One bit for each row, set if it has a value. A required column has none. */
  readonly flags: Uint8Array | undefined
  readonly data: Uint8Array
}

const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length)

const dataPageOf = (header: PageHeader, body: Uint8Array, chunk: ColumnChunk, codecs: Codecs): DataPage => {
  const optional = chunk.element.repetition_type === "OPTIONAL"
  const { data_page_header: v1, data_page_header_v2: v2, uncompressed_page_size: size } = header
  if (v2 !== undefined) {
    const levels = v2.repetition_levels_byte_length + v2.definition_levels_byte_length
    const codec = v2.is_compressed === false || size === levels ? "UNCOMPRESSED" : chunk.codec
    const data = size === levels ? new Uint8Array(0) : body.subarray(levels)
    return {
      length: v2.num_values,
      encoding: v2.encoding,
      flags: optional ? body.subarray(v2.repetition_levels_byte_length, levels) : undefined,
      data: decompressPage(data, size - levels, codec, codecs.compressors)
    }
  }
  if (v1 === undefined) throw new Error("a data page has no header")
  const page = decompressPage(body, size, chunk.codec, codecs.compressors)
  const levels = optional ? 4 + viewOf(page).getUint32(0, true) : 0
  const flags = optional ? page.subarray(4, levels) : undefined
  return { length: v1.num_values, encoding: v1.encoding, flags, data: page.subarray(levels) }
}

const readValues = (data: Uint8Array, count: number, encoding: Encoding, element: SchemaElement): Values => {
  // A view past the page's end would read whatever shares its buffer.
  const own = data.byteOffset + data.length === data.buffer.byteLength ? data : new Uint8Array(data)
  const header = { num_values: count, encoding } as Parameters<typeof readDataPage>[1]
  const bare = { type: element.type, element, schemaPath: [] } as unknown as Parameters<typeof readDataPage>[2]
  const stored: DecodedArray = count === 0 ? [] : readDataPage(own, header, bare).dataPage
  return valuesOf(stored, element)
}

const withNull = ({ temporal, values }: Values): Values => ({ temporal, values: [...Array.from(values), null] })

/** Turns flags into indices, in place: a row without a value gets `empty`, and the others get theirs in turn. */
const spread = (flags: Uint32Array, indices: Uint32Array | undefined, empty: number): Uint32Array => {
  for (let row = 0, next = 0; row < flags.length; row++) {
    flags[row] = flags[row] === 0 ? empty : indices === undefined ? next++ : indices[next++]
  }
  return flags
}

/** The pages of a column, each decoded when it is asked for. */
export function* pagesOf(chunk: ColumnChunk, codecs: Codecs): Generator<Page> {
  const reader = { view: viewOf(chunk.bytes), offset: 0 }
  let dictionary: Values = { values: [] }
  let nullable: Values | undefined
  for (let left = chunk.rows; left > 0 && reader.offset < chunk.bytes.length;) {
    const header = parquetHeader(reader)
    const { compressed_page_size: stored, uncompressed_page_size: size } = header
    if (!(stored >= 0 && reader.offset + stored <= chunk.bytes.length)) throw new Error("a page overruns its column")
    if (size > MAX_PAGE_BYTES) throw new Error(`a page is larger than ${MAX_PAGE_BYTES} bytes`)
    const body = chunk.bytes.subarray(reader.offset, reader.offset += stored)
    if (header.crc !== undefined && header.crc >>> 0 !== codecs.crc32(body)) {
      throw new Error("a page fails its checksum")
    }
    if (header.dictionary_page_header !== undefined) {
      const data = decompressPage(body, size, chunk.codec, codecs.compressors)
      const count = header.dictionary_page_header.num_values
      if (count > 8 * size) throw new Error("a dictionary overruns its page")
      dictionary = readValues(data, count, "PLAIN", chunk.element)
      nullable = undefined
    } else if (header.type !== "INDEX_PAGE") {
      const { data, encoding, flags, length } = dataPageOf(header, body, chunk, codecs)
      if (!(length >= 0 && length <= left)) throw new Error("a page has more rows than its row group")
      left -= length
      const present = flags === undefined || isAllOnes(flags, length) ? undefined : readHybrid(flags, 1, length, 2)
      const count = present === undefined ? length : present.reduce((sum, flag) => sum + flag, 0)
      const coded = encoding.endsWith("_DICTIONARY")
      const values = coded ? dictionary : readValues(data, count, encoding, chunk.element)
      const indices = coded ? readHybrid(data.subarray(1), data[0] ?? 1, count, values.values.length) : undefined

      if (present === undefined || count === length) yield { ...values, length, indices }
      else {
        const orNull = coded ? nullable ??= withNull(values) : withNull(values)
        yield { ...orNull, length, indices: spread(present, indices, values.values.length) }
      }
    }
  }
}
