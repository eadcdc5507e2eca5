/** Reads Arrow IPC a record batch at a time: a file by its footer, and a stream in order. */
import * as Arrow from "@uwdata/flechette"
import type * as Schema from "effect/Schema"
import { open } from "node:fs/promises"
import { pageOf } from "../../../internal/container/arrow/index.ts"
import { Frames, verify } from "../../../internal/io/formats/arrow/index.ts"
import {
  FileError,
  matchColumns,
  PageDecoder,
  spellingOf,
  type SpellingOptions
} from "../../../internal/io/formats/index.ts"
import { concat } from "../../../internal/value/index.ts"
import type { Chunk } from "../../../Source.ts"
import type { ArrowPosition } from "./arrowPosition.ts"
import { type Bytes, bytesOf, isPipe } from "./bytes.ts"
import { type Codec, decompressorOf } from "./codecs.ts"
import type { Reading } from "./reader.ts"
import { changed, checksumAfter, readAt } from "./system.ts"

const MAX_METADATA_BYTES = 1 << 26
const MAX_BATCH_BYTES = 2 ** 31

const hasMagic = (bytes: Uint8Array): boolean => Frames.MAGIC.every((byte, i) => bytes[i] === byte)

const checkSize = (length: number, path: string): number => {
  if (length >= 0 && length <= MAX_BATCH_BYTES) return length
  throw new FileError({ path, kind: "TooLarge", reason: `a record batch is larger than ${MAX_BATCH_BYTES} bytes` })
}

async function* streamMessages(bytes: Bytes, path: string): Bytes {
  let parts: Array<Uint8Array> = []
  let held = 0
  /** The first `length` bytes held, or fewer if there are no more. */
  const peek = async (length: number): Promise<Uint8Array> => {
    for (let next; held < length && (next = await bytes.next()).done !== true; held += next.value.length) {
      parts.push(next.value)
    }
    parts = [concat(parts)]
    return parts[0].subarray(0, length)
  }
  const skip = (length: number): void => {
    parts = [parts[0].subarray(length)]
    held -= length
  }
  const need = async (length: number): Promise<Uint8Array> => {
    const start = await peek(length)
    if (start.length < length) throw new Error("it is cut short")
    return start
  }
  try {
    const file = hasMagic(await peek(8))
    if (file) skip(8)
    for (let first = true; file || first || (await peek(1)).length > 0; first = false) {
      const { length, prefix } = Frames.prefixOf(
        await need(Frames.viewOf(await need(4)).getInt32(0, true) === -1 ? 8 : 4)
      )
      if (length > MAX_METADATA_BYTES) throw new Error("it is corrupt or of another format")
      // Zeros pad the start of a file and end its messages. Another stream may be joined to the end of a stream.
      if (length === 0 && file && !first) return
      if (length === 0) {
        skip(prefix)
        while (first && (await need(4)).every((byte) => byte === 0)) skip(4)
        continue
      }
      const size = prefix + length + checkSize(Frames.describe(await need(prefix + length)).bodyLength, path)
      // Typed arrays need their message to start at an aligned address.
      const message = (await need(size)).slice()
      skip(size)
      yield prefix === 8 ? message : concat([Frames.END_OF_STREAM.subarray(0, 4), message])
    }
  } finally {
    await bytes.return()
  }
}

async function* messagesOf(path: string, signal: AbortSignal): Bytes {
  if (!isPipe(path)) {
    const handle = await open(path)
    try {
      const { size } = await handle.stat()
      if (size >= 8 && hasMagic(await readAt(handle, size, 0, 8))) {
        const tail = await readAt(handle, size, Math.max(0, size - 10), Math.min(size, 10))
        if (!hasMagic(tail.subarray(4))) throw new Error("it is cut short")
        const length = Frames.viewOf(tail).getInt32(0, true)
        const { blocks, schema } = Frames.readFooter(await readAt(handle, size, size - 10 - length, length))
        yield schema
        for (const { bodyLength, metadataLength, offset } of blocks) {
          yield await readAt(handle, size, offset, checkSize(metadataLength + bodyLength, path))
        }
        return
      }
    } finally {
      await handle.close()
    }
  }
  yield* streamMessages(bytesOf(path, signal), path)
}

const CODECS: ReadonlyArray<Codec> = ["LZ4_FRAME", "ZSTD"]

/** flechette keeps one set of codecs for the process, so any that the application has set stay. */
const provideCodec = async (type: number | undefined): Promise<void> => {
  const known = type as Arrow.CompressionType_
  if (CODECS[known] === undefined || Arrow.getCompressionCodec(known) !== null) return
  const decompress = await decompressorOf(CODECS[known])
  Arrow.setCompressionCodec(known, {
    decode: (bytes, length) => {
      const buffer = decompress(bytes, length)
      if (buffer.length !== length) throw new Error("its compressed data is corrupt")
      // A buffer of its own is aligned for any typed array.
      return buffer.byteOffset === 0 ? buffer : new Uint8Array(buffer)
    },
    encode: () => {
      throw new Error("this codec only decompresses: set your own with setCompressionCodec")
    }
  })
}

/** The record batches among messages, as tables, and each schema as a table without rows. */
async function* tablesOf(messages: Bytes): AsyncGenerator<{ readonly table: Arrow.Table; readonly checksum: number }> {
  const dictionaries = new Map<number, Array<Uint8Array>>()
  let schema: Uint8Array | undefined
  let checksum = 0
  for await (const message of messages) {
    checksum = checksumAfter(checksum, message)
    verify(message)
    await provideCodec(Frames.compressionOf(message))
    const { type } = Frames.describe(message)
    if (type === Frames.SchemaMessage) {
      schema = message
      dictionaries.clear()
      yield { table: Arrow.tableFromIPC([schema]), checksum }
    } else if (schema === undefined) throw new Error("it does not start with a schema")
    else if (type === Frames.DictionaryMessage) {
      const { delta, id } = Frames.describeDictionary(message)
      dictionaries.set(id, [...delta ? dictionaries.get(id) ?? [] : [], message])
    } else if (type === Frames.RecordsMessage) {
      yield { table: Arrow.tableFromIPC([schema, ...[...dictionaries.values()].flat(), message]), checksum }
    } else throw new Error(`it has a message of the unknown type ${type}`)
  }
  if (schema === undefined) throw new Error("it does not start with a schema")
}

export async function* readArrow<A>(
  path: string,
  schema: Schema.Codec<A, unknown>,
  options: SpellingOptions,
  { feed, fieldsRead, from, signal }: Reading<ArrowPosition>
): AsyncGenerator<Chunk<A, ArrowPosition>> {
  const decoder = new PageDecoder(schema, spellingOf(options, path), path, fieldsRead)
  const resumed = from?.row ?? 0
  let first = 0
  const messages = feed === undefined ? messagesOf(path, signal) : streamMessages(feed.bytes, path)
  for await (const { checksum, table } of tablesOf(messages)) {
    const { children, numRows, schema: { fields } } = table
    const columns = matchColumns(decoder.fields, fields.map((field) => field.name), path)
    if (first < resumed && resumed <= first + numRows && checksum !== from?.checksum) throw changed(path)
    if (numRows > 0 && first + numRows > resumed) {
      const pages = columns.map((column) => children[column]?.data.map((batch) => pageOf(batch, fields[column])))
      for (const { end, ...slice } of decoder.decode(pages, first, numRows, Math.max(0, resumed - first))) {
        yield { ...slice, position: { version: 1, row: end, checksum } }
      }
    }
    first += numRows
  }
  if (first < resumed) throw changed(path, "has been shortened")
}
