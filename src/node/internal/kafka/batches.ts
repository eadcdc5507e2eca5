/** From the bytes of a fetch to its committed messages. */
import {
  BATCH_HEAD,
  compressionsAlgorithms,
  compressionsAlgorithmsByBitmask,
  crc32c,
  IS_COMPRESSED,
  IS_CONTROL,
  IS_TRANSACTIONAL,
  Reader,
  readRecord,
  readRecordsBatch,
  type RecordsBatch
} from "@platformatic/kafka"
import * as zlib from "node:zlib"
import type { Aborted } from "./requests.ts"

export interface RawMessage {
  readonly offset: number
  readonly timestamp: number
  readonly key: Buffer | null
  readonly value: Buffer | null
  readonly headers: ReadonlyArray<readonly [name: Buffer | null, value: Buffer | null]>
}

/** Places in a batch. */
const [LENGTH_AT, MAGIC_AT, CHECKSUM_AT, ATTRIBUTES_AT, COUNT_AT, RECORDS_AT] = [8, 16, 17, 21, 57, 61]
const LOG_APPEND_TIME = 1 << 3
/** A marker's key is a version and then its kind. */
const [MARKER_BYTES, ABORT] = [4, 0]

/** Of records once they are decompressed: the most in one batch, and so many that a fetch's other batches can wait. */
const [MAX_BATCH_BYTES, ENOUGH_BYTES] = [1 << 28, 1 << 24]

const FRAMED = Buffer.from("\x82SNAPPY\0", "latin1")
const FRAME_HEAD = 16

/** The most that a byte of Snappy can stand for. */
const SNAPPY_RATIO = 22

/** The client would allocate whatever length the block starts with. */
const fromSnappy = (block: Buffer): Buffer => {
  const claimed = Reader.from(block).readUnsignedVarInt64()
  if (claimed > SNAPPY_RATIO * block.length) {
    throw new Error(`${block.length} bytes of Snappy cannot hold the ${claimed} that are claimed`)
  }
  return compressionsAlgorithms.snappy.decompressSync(block)
}

/** Java's producers write Snappy as a header and then blocks, each after its length. Others write one bare block. */
const fromSnappyFrames = (stored: Buffer): Buffer => {
  if (!stored.subarray(0, FRAMED.length).equals(FRAMED)) return fromSnappy(stored)
  const parts: Array<Buffer> = []
  for (let at = FRAME_HEAD; at < stored.length;) {
    const end = at + 4 + stored.readUInt32BE(at)
    if (end > stored.length) throw new Error("a block of Snappy overruns its batch")
    parts.push(fromSnappy(stored.subarray(at + 4, end)))
    at = end
  }
  return Buffer.concat(parts)
}

type Decompress = (stored: Buffer, options: { readonly maxOutputLength: number }) => Buffer

const { gzip, snappy, zstd } = compressionsAlgorithms

/** In place of the client's, which let gzip and zstd expand without bound. A byte of LZ4 stands for 255 at most. */
const DECOMPRESSORS: Readonly<Record<number, Decompress | undefined>> = {
  [gzip.bitmask]: zlib.gunzipSync,
  [snappy.bitmask]: fromSnappyFrames,
  [zstd.bitmask]: (zlib as { readonly zstdDecompressSync?: Decompress }).zstdDecompressSync
}

const tooLarge = (): Error => new Error(`a batch's records are past the limit of ${MAX_BATCH_BYTES} bytes`)

const decompressed = (codec: number, stored: Buffer): Buffer => {
  const decompress = DECOMPRESSORS[codec] ?? compressionsAlgorithmsByBitmask[codec]?.decompressSync
  if (decompress === undefined) throw new Error(`a batch has the unknown compression ${codec}`)
  try {
    const plain = decompress(stored, { maxOutputLength: MAX_BATCH_BYTES })
    if (plain.length > MAX_BATCH_BYTES) throw tooLarge()
    return plain
  } catch (cause) {
    throw (cause as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE" ? tooLarge() : cause
  }
}

/** The client's own reader goes back on a negative length, and so can read the same few bytes 2^31 times. */
class RecordReader extends Reader {
  override readVarIntBytes(): Buffer {
    const start = this.position
    const bytes = super.readVarIntBytes()
    if (this.position <= start || (bytes?.length === 0 && this.peekVarInt(start) !== 0)) {
      throw new Error("a record has a part of negative length")
    }
    return bytes!
  }
}

const recordsOf = (bytes: Buffer, count: number, lastDelta: number): RecordsBatch["records"] => {
  const reader = new RecordReader(Reader.from(bytes).buffer)
  const records: RecordsBatch["records"] = []
  for (let least = 0; reader.remaining > 0;) {
    const start = reader.position
    const end = reader.readVarInt() + reader.position
    reader.position = start
    const record = readRecord(reader)
    if (reader.position !== end) throw new Error("a record is not of its stated length")
    if (record.offsetDelta < least || record.offsetDelta > lastDelta) {
      throw new Error("a record's offset is out of order")
    }
    least = record.offsetDelta + 1
    records.push(record)
  }
  if (records.length !== count) throw new Error(`a batch has ${records.length} of its ${count} records`)
  return records
}

/** The client checks no checksum and no length, so it is given only the head, as that of a batch without records. */
const batchOf = (bytes: Buffer): { readonly batch: RecordsBatch; readonly size: number } => {
  if (bytes.length < RECORDS_AT) throw new Error("a batch is shorter than its head")
  if (bytes.readUInt32BE(CHECKSUM_AT) !== crc32c(bytes.subarray(ATTRIBUTES_AT))) {
    throw new Error("a batch fails its checksum")
  }
  const attributes = bytes.readUInt16BE(ATTRIBUTES_AT)
  const head = Buffer.from(bytes.subarray(0, RECORDS_AT)).fill(0, COUNT_AT)
  head.writeUInt16BE(attributes & ~IS_COMPRESSED, ATTRIBUTES_AT)
  const batch = readRecordsBatch(Reader.from(head))
  // Compaction may leave a batch without records.
  const stored = bytes.subarray(RECORDS_AT)
  const plain = stored.length === 0 ? stored : decompressed(attributes & IS_COMPRESSED, stored)
  batch.records = recordsOf(plain, bytes.readInt32BE(COUNT_AT), batch.lastOffsetDelta)
  if ((attributes & IS_CONTROL) !== 0 && batch.records.some(({ key }) => (key?.length ?? 0) < MARKER_BYTES)) {
    throw new Error("a marker does not say of what kind it is")
  }
  return { batch, size: plain.length }
}

/** A last batch that is cut short is left out, as are any that come after enough records. They are fetched again. */
export const batchesOf = (bytes: Buffer): Array<RecordsBatch> => {
  const batches: Array<RecordsBatch> = []
  for (let at = 0, least = 0, held = 0; at + MAGIC_AT < bytes.length && held < ENOUGH_BYTES;) {
    if (bytes[at + MAGIC_AT] !== 2) throw new Error("they have a format from before Kafka 0.11")
    const end = at + BATCH_HEAD + bytes.readUInt32BE(at + LENGTH_AT)
    if (end > bytes.length) break
    const { batch, size } = batchOf(bytes.subarray(at, end))
    // The checksum does not cover the first offset.
    if (batch.firstOffset < least || batch.lastOffsetDelta < 0 || !Number.isSafeInteger(least = endOf(batch))) {
      throw new Error("a batch's offsets are out of order or out of range")
    }
    batches.push(batch)
    held += size
    at = end
  }
  return batches
}

/** The offset after a batch. Compaction may have removed its last records, or all of them. */
export const endOf = (batch: RecordsBatch): number => Number(batch.firstOffset) + batch.lastOffsetDelta + 1

/**
 * Leaves out markers, and what a producer sent from the start of an aborted transaction until its marker. A broker sends
 * those too, and only lists the starts. The marker may come in a later fetch.
 */
const committed = (batches: ReadonlyArray<RecordsBatch>, aborted: ReadonlyArray<Aborted>): Array<RecordsBatch> => {
  const ahead = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset))
  const aborting = new Set<bigint>()
  return batches.filter((batch) => {
    while (ahead.length > 0 && ahead.at(-1)!.firstOffset < endOf(batch)) aborting.add(ahead.pop()!.producerId)
    if ((batch.attributes & IS_CONTROL) === 0) {
      return (batch.attributes & IS_TRANSACTIONAL) === 0 || !aborting.has(batch.producerId)
    }
    if (batch.records[0]?.key?.readInt16BE(2) === ABORT) aborting.delete(batch.producerId)
    return false
  })
}

/** Those from one offset and before another. A fetch starts with the whole batch that holds its offset. */
export const messagesOf = (
  batches: ReadonlyArray<RecordsBatch>,
  aborted: ReadonlyArray<Aborted>,
  from: number,
  to: number
): Array<RawMessage> => {
  const messages: Array<RawMessage> = []
  for (const { attributes, firstOffset, firstTimestamp, maxTimestamp, records } of committed(batches, aborted)) {
    for (const { headers, key, offsetDelta, timestampDelta, value } of records) {
      const offset = Number(firstOffset) + offsetDelta
      const timestamp = Number((attributes & LOG_APPEND_TIME) === 0 ? firstTimestamp + timestampDelta : maxTimestamp)
      if (offset >= from && offset < to) messages.push({ offset, timestamp, key, value, headers })
    }
  }
  return messages
}
