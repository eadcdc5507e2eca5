/** Reads the row groups of a Parquet file: only the columns that a Schema names. */
import * as Schema from "effect/Schema"
import type { ColumnMetaData, Compressors, FileMetaData, SchemaTree } from "hyparquet"
import { markGeoColumns } from "hyparquet/src/geoparquet.js"
import { parquetMetadata, parquetSchema } from "hyparquet/src/metadata.js"
import { type FileHandle, open, stat } from "node:fs/promises"
import { crc32 } from "node:zlib"
import type { Page } from "../../../internal/container/arrow/index.ts"
import {
  FileError,
  matchColumns,
  PageDecoder,
  spellingOf,
  type SpellingOptions
} from "../../../internal/io/formats/index.ts"
import {
  type ColumnChunk,
  columnPages,
  type Hint,
  hintsOf,
  pagesOf,
  placed
} from "../../../internal/io/formats/parquet/index.ts"
import type { ReadOptions } from "../../../internal/io/source/index.ts"
import type { Chunk } from "../../../Source.ts"
import { decompressorOf, isCodec } from "./codecs.ts"
import { changed, readAt, stampOf, STANDARD } from "./system.ts"

/** `row` rows are read, the last of them in row group `group`. The checksum covers the footer and that group's data. */
export const ParquetPosition = Schema.Struct({
  version: Schema.Literal(1),
  group: Schema.Int,
  row: Schema.Int,
  checksum: Schema.Int
})
export type ParquetPosition = typeof ParquetPosition.Type

/** A top-level column, and the position of its first leaf among all the file's. */
interface Column {
  readonly tree: SchemaTree
  readonly firstLeaf: number
  readonly leaves: ReadonlyArray<SchemaTree>
}

interface Footer {
  readonly bytes: Buffer
  readonly checksum: number
  readonly metadata: FileMetaData
  readonly columns: ReadonlyArray<Column>
  readonly hints: ReadonlyArray<Hint>
}

interface ParquetFile extends Footer {
  readonly handle: FileHandle
  readonly size: number
}

const leavesOf = (tree: SchemaTree): Array<SchemaTree> =>
  tree.children.length === 0 ? [tree] : tree.children.flatMap(leavesOf)

const footerOf = (buffer: ArrayBuffer): Footer => {
  const [bytes, metadata] = [Buffer.from(buffer), parquetMetadata(buffer, { geoparquet: false })]
  // hyparquet takes a field of any Thrift type for the one that it expects.
  if (!Array.isArray(metadata.row_groups)) throw new Error("its footer has no list of row groups")
  // Its search for geometry columns would never end on such a field, so that comes after the check.
  if (metadata.schema.some(({ num_children: count = 0 }) => !(Number.isInteger(count) && count >= 0))) {
    throw new Error("a field of its schema has an impossible number of children")
  }
  markGeoColumns(metadata.schema, metadata.key_value_metadata)
  let next = 0
  const columns = parquetSchema(metadata).children.map((tree): Column => {
    const leaves = leavesOf(tree)
    return { tree, leaves, firstLeaf: (next += leaves.length) - leaves.length }
  })
  return { bytes, checksum: crc32(bytes), metadata, columns, hints: hintsOf(metadata) }
}

/** A worker opens a file again for each of its row groups, and a footer grows with their number. */
let lastFooter: Footer | undefined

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
    if (lastFooter?.bytes.equals(Buffer.from(buffer)) !== true) lastFooter = footerOf(buffer)
    return { ...lastFooter, handle, size }
  } catch (error) {
    await handle.close()
    throw error
  }
}

const columnsOf = (file: Footer, decoder: PageDecoder<unknown>, path: string): Array<Column | undefined> =>
  matchColumns(decoder.fields, file.columns.map(({ tree }) => tree.element.name), path).map((at) => file.columns[at])

/** The number of rows in each row group of a file, which must have the columns of `schema` if one is given. */
export const rowGroupsOf = async (path: string, schema?: Schema.Codec<unknown, unknown>): Promise<Array<number>> => {
  const file = await openFile(path)
  await file.handle.close()
  if (schema !== undefined) columnsOf(file, new PageDecoder(schema, spellingOf({}, path), path), path)
  return file.metadata.row_groups.map((group) => Number(group.num_rows))
}

/** The least time in a column's statistics, if the field holds just what the column does. */
const leastOf = (stored: ColumnMetaData | undefined, scalar: string | undefined): number | undefined => {
  const { min, min_value: least = min instanceof Date ? min : undefined } = stored?.statistics ?? {}
  const isCount = (typeof least === "number" || typeof least === "bigint") && (scalar === "Number" || scalar === "Int")
  // A finer timestamp is rounded to a Date, and not always down.
  const time = least instanceof Date || isCount ? Number(least) - 1 : NaN
  return Number.isFinite(time) ? time : undefined
}

/** For each row group, a time that none of its rows is before, where its statistics give one. */
const earliestTimes = async (
  path: string,
  schema: Schema.Codec<unknown, unknown>,
  field: string
): Promise<Array<number | undefined>> => {
  const file = await openFile(path)
  await file.handle.close()
  const decoder = new PageDecoder(schema, spellingOf({}, path), path)
  const at = decoder.fields.findIndex(({ name, plain }) => name === field && plain && decoder.fieldwise)
  const column = at < 0 ? undefined : columnsOf(file, decoder, path)[at]
  return file.metadata.row_groups.map(({ columns }) =>
    column === undefined || column.tree.children.length > 0
      ? undefined
      : leastOf(columns[column.firstLeaf]?.meta_data, decoder.fields[at].scalar)
  )
}

/** The earliest time of a row group or of a whole file. A file's groups are asked for together, so it keeps the last. */
export const statisticsOf = (schema: Schema.Codec<unknown, unknown>) => {
  let last: { readonly key: string; readonly times: Promise<Array<number | undefined>> } | undefined
  return async (path: string, field: string, group: number | undefined): Promise<number | undefined> => {
    const key = JSON.stringify([path, field, stampOf(await stat(path))])
    if (last?.key !== key) last = { key, times: earliestTimes(path, schema, field) }
    const times = await last.times
    if (group !== undefined) return times[group]
    return times.includes(undefined)
      ? undefined
      : times.reduce<number>((least, time) => Math.min(least, time!), Infinity)
  }
}

const storedBytes = (file: ParquetFile, stored: ColumnMetaData): Promise<Uint8Array> => {
  const start = Number(stored.dictionary_page_offset || stored.data_page_offset)
  return readAt(file.handle, file.size, start, Number(stored.total_compressed_size))
}

/** Adds `place` to what goes wrong with the pages. */
function* located(pages: Iterable<Page>, place: string): Generator<Page> {
  try {
    yield* pages
  } catch (cause) {
    throw placed(cause, place)
  }
}

const readColumn = async (
  file: ParquetFile,
  column: Column | undefined,
  group: number
): Promise<{ readonly pages: Iterable<Page> | undefined; readonly chunks: ReadonlyArray<ColumnChunk> }> => {
  if (column === undefined) return { pages: undefined, chunks: [] }
  const { columns, num_rows: rows } = file.metadata.row_groups[group]
  const place = `the column ${column.tree.element.name} of row group ${group}`
  const compressors: Compressors = {}
  const chunks = await Promise.all(column.leaves.map(async ({ element, path }, leaf): Promise<ColumnChunk> => {
    const { file_path: elsewhere, meta_data: stored } = columns[column.firstLeaf + leaf] ?? {}
    if (stored === undefined || elsewhere || stored.path_in_schema[0] !== path[0]) {
      throw new Error(`row group ${group} lacks the column ${path.join(".")}`)
    }
    const { codec } = stored
    if (isCodec(codec)) compressors[codec] = await decompressorOf(codec)
    const hint = file.hints[column.firstLeaf + leaf] ?? {}
    return { bytes: await storedBytes(file, stored), entries: Number(stored.num_values), element, hint, codec, place }
  }))
  let next = 0
  const pages = columnPages(
    column.tree,
    Number(rows),
    chunks.reduce((sum, { bytes }) => sum + bytes.length, 0),
    (depth) => pagesOf(chunks[next++], depth, { compressors, crc32 })
  )
  return { pages: located(pages, place), chunks }
}

/** The records of one row group, or of them all. */
export async function* readParquet<A>(
  path: string,
  only: number | undefined,
  schema: Schema.Codec<A, unknown>,
  options: SpellingOptions,
  { allocator, fieldsRead, from }: ReadOptions<ParquetPosition>
): AsyncGenerator<Chunk<A, ParquetPosition>> {
  const file = await openFile(path)
  try {
    const decoder = new PageDecoder(schema, spellingOf(options, path), path, fieldsRead)
    const columns = columnsOf(file, decoder, path)
    const sizes = file.metadata.row_groups.map((group) => Number(group.num_rows))
    if ((from?.group ?? only ?? -1) >= sizes.length) throw changed(path, "has been shortened")
    let group = from?.group ?? only ?? 0
    let first = sizes.slice(0, group).reduce((sum, size) => sum + size, 0)
    for (; group <= (only ?? sizes.length - 1); first += sizes[group++]) {
      if (sizes[group] === 0 && group !== from?.group) continue
      const read = await Promise.all(columns.map((column) => readColumn(file, column, group)))
      const checksum = read.flatMap(({ chunks }) => chunks).reduce((sum, { bytes }) => crc32(bytes, sum), file.checksum)
      if (group === from?.group && checksum !== from.checksum) throw changed(path)
      const skip = group === from?.group ? from.row - first : 0
      for (
        const { end, ...slice } of decoder.decode(read.map(({ pages }) => pages), first, sizes[group], skip, allocator)
      ) {
        yield { ...slice, position: { version: 1, group, row: end, checksum } }
      }
    }
  } finally {
    await file.handle.close()
  }
}
