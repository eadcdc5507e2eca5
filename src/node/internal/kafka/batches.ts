/** From the bytes of a fetch to its committed messages. */
import {
  BATCH_HEAD,
  compressionsAlgorithms,
  IS_COMPRESSED,
  IS_CONTROL,
  IS_TRANSACTIONAL,
  Reader,
  readRecordsBatch,
  type RecordsBatch
} from "@platformatic/kafka"
import type { Aborted } from "./requests.ts"

export interface RawMessage {
  readonly offset: number
  readonly timestamp: number
  readonly key: Buffer | null
  readonly value: Buffer | null
  readonly headers: ReadonlyArray<readonly [name: Buffer | null, value: Buffer | null]>
}

/** Places in a batch. */
const [LENGTH_AT, MAGIC_AT, ATTRIBUTES_AT, RECORDS_AT] = [8, 16, 21, 61]
const LOG_APPEND_TIME = 1 << 3
const ABORT = 0

const FRAMED = Buffer.from("\x82SNAPPY\0", "latin1")
const FRAME_HEAD = 16

/**
 * Java's producers write Snappy as a header and then blocks, each after its length. The client reads only one bare block,
 * so it is given such a batch uncompressed.
 */
const unframed = (batch: Buffer): Buffer => {
  const { snappy } = compressionsAlgorithms
  const attributes = batch.readUInt16BE(ATTRIBUTES_AT)
  const start = batch.subarray(RECORDS_AT, RECORDS_AT + FRAMED.length)
  if ((attributes & IS_COMPRESSED) !== snappy.bitmask || !start.equals(FRAMED)) return batch
  const parts = [batch.subarray(0, RECORDS_AT)]
  for (let at = RECORDS_AT + FRAME_HEAD; at < batch.length;) {
    const end = at + 4 + batch.readUInt32BE(at)
    parts.push(snappy.decompressSync(batch.subarray(at + 4, end)))
    at = end
  }
  const plain = Buffer.concat(parts)
  plain.writeUInt16BE(attributes & ~IS_COMPRESSED, ATTRIBUTES_AT)
  return plain
}

/** A last batch that is cut short is left out. */
export const batchesOf = (bytes: Buffer): Array<RecordsBatch> => {
  const batches: Array<RecordsBatch> = []
  for (let at = 0; at + MAGIC_AT < bytes.length;) {
    if (bytes[at + MAGIC_AT] !== 2) throw new Error("they have a format from before Kafka 0.11")
    const end = at + BATCH_HEAD + bytes.readUInt32BE(at + LENGTH_AT)
    if (end <= bytes.length) batches.push(readRecordsBatch(Reader.from(unframed(bytes.subarray(at, end)))))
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
