/**
 * The frames of Arrow IPC: where a message ends, and the footer of a file. flechette decodes and encodes what is inside
 * them, but only ever a whole table at once, which would need the whole file in memory.
 *
 * Frames are FlatBuffers. Their offsets are relative, so one can be made to point into a copy of another.
 */
import { concat } from "../../../value/index.ts"

export const MAGIC: Uint8Array = Uint8Array.from("ARROW1", (letter) => letter.charCodeAt(0))
export const END_OF_STREAM: Uint8Array = Uint8Array.of(255, 255, 255, 255, 0, 0, 0, 0)

export const SchemaMessage = 1
export const DictionaryMessage = 2
export const RecordsMessage = 3

/** Where a message is in a file. */
export interface Block {
  readonly offset: number
  /** With its prefix. */
  readonly metadataLength: number
  readonly bodyLength: number
}

export const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length)

export const int64 = (view: DataView, at: number): number => Number(view.getBigInt64(at, true))

/** Where the offset at `at` points. */
export const follow = (view: DataView, at: number): number => at + view.getUint32(at, true)

/** Where a field of a table is, or 0. */
export const fieldOf = (view: DataView, table: number, field: number): number => {
  const vtable = table - view.getInt32(table, true)
  const offset = 4 + 2 * field < view.getUint16(vtable, true) ? view.getUint16(vtable + 4 + 2 * field, true) : 0
  return offset === 0 ? 0 : table + offset
}

/** Where the items of a table's vector are, each `stride` bytes long. */
export const vectorOf = (view: DataView, table: number, field: number, stride: number): Array<number> => {
  const at = fieldOf(view, table, field)
  if (at === 0) return []
  const start = follow(view, at) + 4
  const length = view.getUint32(start - 4, true)
  if (start + length * stride > view.byteLength) throw new Error("its metadata is corrupt")
  return Array.from({ length }, (_, i) => start + i * stride)
}

const rootField = (view: DataView, field: number): number => fieldOf(view, follow(view, 0), field)

/** The length of a message's prefix and of the metadata after it. Before Arrow 0.15 the prefix was 4 bytes, not 8. */
export const prefixOf = (bytes: Uint8Array): { readonly prefix: number; readonly length: number } => {
  const prefix = viewOf(bytes).getInt32(0, true) === -1 ? 8 : 4
  return { prefix, length: viewOf(bytes).getUint32(prefix - 4, true) }
}

/** What a message is, from its prefix and metadata. */
export const describe = (message: Uint8Array): { readonly type: number; readonly bodyLength: number } => {
  const view = viewOf(message.subarray(prefixOf(message).prefix))
  const [type, body] = [rootField(view, 1), rootField(view, 3)]
  return { type: type === 0 ? 0 : view.getUint8(type), bodyLength: body === 0 ? 0 : int64(view, body) }
}

/** Which dictionary a message is for, and whether it adds to that or replaces it. */
export const describeDictionary = (message: Uint8Array): { readonly id: number; readonly delta: boolean } => {
  const view = viewOf(message.subarray(prefixOf(message).prefix))
  const table = follow(view, rootField(view, 2))
  const [id, delta] = [fieldOf(view, table, 0), fieldOf(view, table, 2)]
  return { id: id === 0 ? 0 : int64(view, id), delta: delta !== 0 && view.getUint8(delta) !== 0 }
}

/** The codec of a message's buffers, as Arrow numbers them, if they are compressed. */
export const compressionOf = (message: Uint8Array): number | undefined => {
  const { type } = describe(message)
  if (type !== DictionaryMessage && type !== RecordsMessage) return undefined
  const view = viewOf(message.subarray(prefixOf(message).prefix))
  const header = follow(view, rootField(view, 2))
  const compression = fieldOf(view, type === RecordsMessage ? header : follow(view, fieldOf(view, header, 1)), 3)
  if (compression === 0) return undefined
  const codec = fieldOf(view, follow(view, compression), 0)
  return codec === 0 ? 0 : view.getUint8(codec)
}

const padded = (bytes: Uint8Array): Uint8Array => concat([bytes, new Uint8Array(-bytes.length & 7)])

const shorts = (view: DataView, at: number, values: ReadonlyArray<number>): void =>
  values.forEach((value, i) => view.setUint16(at + 2 * i, value, true))

/** A file's footer as a message of its schema, and the blocks of its dictionaries and then of its records. */
export const readFooter = (footer: Uint8Array): { readonly schema: Uint8Array; readonly blocks: Array<Block> } => {
  const view = viewOf(footer)
  const blocksOf = (field: number): Array<Block> =>
    vectorOf(view, follow(view, 0), field, 24).map((at) => ({
      offset: int64(view, at),
      metadataLength: view.getInt32(at + 8, true),
      bodyLength: int64(view, at + 16)
    }))
  // After the prefix: the root's offset, a vtable at 4, a table at 16 (header at 20, version at 24, type at 26).
  const schema = concat([END_OF_STREAM, new Uint8Array(32), padded(footer)])
  const message = viewOf(schema.subarray(8))
  viewOf(schema).setInt32(4, message.byteLength, true)
  message.setUint32(0, 16, true)
  shorts(message, 4, [10, 12, 8, 10, 4])
  message.setInt32(16, 12, true)
  message.setUint32(20, 12 + follow(view, rootField(view, 1)), true)
  shorts(message, 24, [rootField(view, 0) === 0 ? 0 : view.getUint16(rootField(view, 0), true), SchemaMessage])
  return { schema, blocks: [...blocksOf(2), ...blocksOf(3)] }
}

const VERSION_5 = 4

/** All that follows the end of the stream in a file that has the given schema message and record batches. */
export const writeFooter = (schema: Uint8Array, blocks: ReadonlyArray<Block>): Uint8Array => {
  const metadata = schema.subarray(8)
  // The root's offset, a vtable at 4, a table at 16 (schema at 20, batches at 24, version at 28), a vector at 36.
  const own = 40 + 24 * blocks.length
  const footer = concat([new Uint8Array(own), metadata, new Uint8Array(4), MAGIC])
  const view = viewOf(footer)
  view.setUint32(0, 16, true)
  shorts(view, 4, [12, 16, 12, 4, 0, 8])
  view.setInt32(16, 12, true)
  view.setUint32(20, own - 20 + follow(viewOf(metadata), rootField(viewOf(metadata), 2)), true)
  view.setUint32(24, 12, true)
  view.setUint16(28, VERSION_5, true)
  view.setUint32(36, blocks.length, true)
  blocks.forEach((block, i) => {
    view.setBigInt64(40 + 24 * i, BigInt(block.offset), true)
    view.setInt32(48 + 24 * i, block.metadataLength, true)
    view.setBigInt64(56 + 24 * i, BigInt(block.bodyLength), true)
  })
  view.setInt32(own + metadata.length, own + metadata.length, true)
  return footer
}
