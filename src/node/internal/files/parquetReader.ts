/** Reads the row groups of a Parquet file: only the columns that a Schema names. */
import * as Schema from "effect/Schema"
import {
  type ColumnMetaData,
  type FileMetaData,
  parquetMetadata,
  parquetScan,
  parquetSchema,
  type SchemaTree
} from "hyparquet"
import { compressors } from "hyparquet-compressors"
import { type FileHandle, open } from "node:fs/promises"
import { brotliDecompressSync, crc32, gunzipSync } from "node:zlib"
import { FileError } from "../../../internal/io/formats/errors.ts"
import { matchColumns } from "../../../internal/io/formats/names.ts"
import { constantPage, type Page, PageDecoder } from "../../../internal/io/formats/pages.ts"
import { type Codecs, pagesOf } from "../../../internal/io/formats/parquet/column.ts"
import { parsers } from "../../../internal/io/formats/parquet/values.ts"
import { rowsOf } from "../../../internal/io/formats/rows.ts"
import { spellingOf, type SpellingOptions } from "../../../internal/io/formats/spelling.ts"
import type { Chunk } from "../../../Source.ts"
import { changed, readAt, STANDARD } from "./system.ts"
import { nativeZstd } from "./zstd.ts"

/** `row` rows are read, the last of them in row group `group`. The checksum covers the footer and that group's data. */
export const ParquetPosition = Schema.Struct({
  version: Schema.Literal(1),
  group: Schema.Int,
  row: Schema.Int,
  checksum: Schema.Int
})
export type ParquetPosition = typeof ParquetPosition.Type

const codecs: Codecs = {
  crc32,
  compressors: {
    ...compressors,
    ...nativeZstd && { ZSTD: nativeZstd },
    GZIP: (input, length) => gunzipSync(input, { maxOutputLength: Math.max(length, 1) }),
    BROTLI: (input, length) => brotliDecompressSync(input, { maxOutputLength: Math.max(length, 1) })
  }
}

interface ParquetFile {
  readonly handle: FileHandle
  readonly size: number
  readonly metadata: FileMetaData
  /** Of the footer. */
  readonly checksum: number
}

/** A worker opens a file again for each of its row groups, and a footer grows with their number. */
let lastFooter: { readonly bytes: Buffer; readonly metadata: FileMetaData } | undefined

const openFile = async (path: string): Promise<ParquetFile> => {
  if (path === STANDARD) {
    throw new FileError({
      path,
      kind: "Invalid",
      reason: "Parquet is read from its end, so it cannot come from a pipe"
    })
  }
  const handle = await open(path)
  try {
    const { size } = await handle.stat()
    const tail = Buffer.from(size < 12 ? [] : await readAt(handle, size, size - 8, 8))
    if (tail.toString("latin1", 4) !== "PAR1") throw new Error("it is cut short, encrypted or of another format")
    const length = tail.readUInt32LE(0) + 8
    const { buffer } = await readAt(handle, size, size - length, length)
    const bytes = Buffer.from(buffer)
    if (lastFooter?.bytes.equals(bytes) !== true) lastFooter = { bytes, metadata: parquetMetadata(buffer, { parsers }) }
    return { handle, size, metadata: lastFooter.metadata, checksum: crc32(bytes) }
  } catch (error) {
    await handle.close()
    throw error
  }
}

const columnsOf = (
  file: ParquetFile,
  fields: Parameters<typeof matchColumns>[0],
  path: string
): Array<SchemaTree | undefined> => {
  const { children } = parquetSchema(file.metadata)
  return matchColumns(fields, children.map((child) => child.element.name), path).map((index) => children[index])
}

/** The number of rows in each row group of a file, which must have the columns of `schema` if one is given. */
export const rowGroupsOf = async (path: string, schema?: Schema.Top): Promise<Array<number>> => {
  const file = await openFile(path)
  await file.handle.close()
  if (schema !== undefined) columnsOf(file, rowsOf(schema.ast, spellingOf({}, path), path).fields, path)
  return file.metadata.row_groups.map((group) => Number(group.num_rows))
}

const storedBytes = (file: ParquetFile, stored: ColumnMetaData): Promise<Uint8Array> => {
  const start = Number(stored.dictionary_page_offset || stored.data_page_offset)
  return readAt(file.handle, file.size, start, Number(stored.total_compressed_size))
}

/** Lists, maps and structs are assembled by hyparquet. */
const nestedPage = async (file: ParquetFile, column: string, rowStart: number, rows: number): Promise<Page> => {
  const slice = async (start: number, end: number = file.size): Promise<ArrayBuffer> =>
    (await readAt(file.handle, file.size, start, end - start)).buffer
  const scan = await parquetScan({
    file: { byteLength: file.size, slice },
    metadata: file.metadata,
    columns: [column],
    compressors: codecs.compressors,
    parsers,
    utf8: false
  })
  const values: ArrayLike<unknown> = await scan.readColumn({ column, rowStart, rowEnd: rowStart + rows })
  return { length: values.length, values: Array.from(values, (value) => value ?? null) }
}

const readColumn = async (
  file: ParquetFile,
  column: SchemaTree | undefined,
  group: number,
  first: number
): Promise<{ readonly pages: Iterable<Page>; readonly stored: ReadonlyArray<Uint8Array> }> => {
  const rows = Number(file.metadata.row_groups[group].num_rows)
  if (column === undefined) return { pages: [constantPage(undefined, rows)], stored: [] }
  const { children, element } = column
  const leaves = file.metadata.row_groups[group].columns.flatMap(({ file_path, meta_data }) =>
    meta_data?.path_in_schema[0] === element.name && !file_path ? [meta_data] : []
  )
  if (leaves.length === 0) throw new Error(`row group ${group} lacks the column ${element.name}`)
  const stored = await Promise.all(leaves.map((leaf) => storedBytes(file, leaf)))
  const pages = children.length > 0 || element.repetition_type === "REPEATED"
    ? [await nestedPage(file, element.name, first, rows)]
    : pagesOf({ bytes: stored[0], rows, element, codec: leaves[0].codec }, codecs)
  return { pages, stored }
}

/** The records of one row group, or of them all. */
export async function* readParquet<A>(
  path: string,
  only: number | undefined,
  schema: Schema.Codec<A, unknown>,
  options: SpellingOptions,
  from: ParquetPosition | undefined
): AsyncGenerator<Chunk<A, ParquetPosition>> {
  const file = await openFile(path)
  try {
    const rows = rowsOf<A>(schema.ast, spellingOf(options, path), path)
    const columns = columnsOf(file, rows.fields, path)
    const decoder = new PageDecoder(schema, rows, path)
    const sizes = file.metadata.row_groups.map((group) => Number(group.num_rows))
    if ((from?.group ?? only ?? -1) >= sizes.length) throw changed(path, "has been shortened")
    let group = from?.group ?? only ?? 0
    let first = sizes.slice(0, group).reduce((sum, size) => sum + size, 0)
    for (; group <= (only ?? sizes.length - 1); first += sizes[group++]) {
      if (sizes[group] === 0 && group !== from?.group) continue
      const read = await Promise.all(columns.map((column) => readColumn(file, column, group, first)))
      const checksum = read.flatMap(({ stored }) => stored).reduce((sum, bytes) => crc32(bytes, sum), file.checksum)
      if (group === from?.group && checksum !== from.checksum) throw changed(path)
      const skip = group === from?.group ? from.row - first : 0
      for (const { end, ...slice } of decoder.decode(read.map(({ pages }) => pages), first, sizes[group], skip)) {
        yield { ...slice, position: { version: 1, group, row: end, checksum } }
      }
    }
  } finally {
    await file.handle.close()
  }
}
