/** From the bytes of a fetch to its committed messages. */
import { IS_CONTROL, IS_TRANSACTIONAL, Reader, readRecordsBatches, type RecordsBatch } from "@platformatic/kafka"
import type { Aborted } from "./requests.ts"

export interface RawMessage {
  readonly offset: number
  readonly timestamp: number
  readonly key: Buffer | null
  readonly value: Buffer | null
  readonly headers: ReadonlyArray<readonly [name: Buffer | null, value: Buffer | null]>
}

const MAGIC_AT = 16
const LOG_APPEND_TIME = 1 << 3
const ABORT = 0

export const batchesOf = (bytes: Buffer): Array<RecordsBatch> => {
  if (bytes.length > MAGIC_AT && bytes[MAGIC_AT] !== 2) throw new Error("they have a format from before Kafka 0.11")
  return readRecordsBatches(Reader.from(bytes))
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
