/** What the targets for Kafka share: batches, and a broker that answers with any bytes. */
import { type Connection, jsCRC32C, listOffsetsV5, Reader, Writer } from "@platformatic/kafka"
import { Cause, Effect, Stream } from "effect"
import type { RawMessage } from "effect-dataflow/node/internal/kafka/batches"
import type { Client } from "effect-dataflow/node/internal/kafka/client"
import { read } from "effect-dataflow/node/internal/kafka/partition"
import { varint } from "./mutate.ts"

export const signed = (value: number): Array<number> => varint(value < 0 ? -2 * value - 1 : 2 * value)

const sized = (text: string | null) => text === null ? signed(-1) : [...signed(text.length), ...Buffer.from(text)]

export const record = (delta: number, key: string | null, value: string | null, headers: Array<string> = []) => {
  const pairs = headers.flatMap((name) => [...sized(name), ...sized(name.toUpperCase())])
  const fields = [0, ...signed(delta), ...signed(delta), ...sized(key), ...sized(value), ...signed(headers.length)]
  return Buffer.of(...signed(fields.length + pairs.length), ...fields, ...pairs)
}

/** Mends a batch's length and checksum. */
export const sealed = (batch: Buffer): Buffer => {
  batch.writeInt32BE(batch.length - 12, 8)
  batch.writeUInt32BE(jsCRC32C(batch.subarray(21)), 17)
  return batch
}

/** A batch of producer 9 that spans ten offsets. */
export const batch = (offset: number, attributes: number, count: number, records: Uint8Array): Buffer =>
  sealed(Buffer.concat([
    Writer.create().appendInt64(BigInt(offset)).appendInt64(0n).appendInt8(2).appendInt32(0).appendInt16(attributes)
      .appendInt32(9).appendInt64(1000n).appendInt64(2000n).appendInt64(9n).appendInt16(0).appendInt32(0)
      .appendInt32(count).buffer,
    records
  ]))

/** The answer to a fetch, which lists a transaction of producer 9 from offset 20 as aborted. */
export const fetchAnswer = (batches: Buffer): Buffer =>
  Writer.create().appendInt32(0).appendInt16(0).appendInt32(0).appendInt32(1).appendString("t", false).appendInt32(1)
    .appendInt32(0).appendInt16(0).appendInt64(50n).appendInt64(50n).appendInt64(0n)
    .appendInt32(1).appendInt64(9n).appendInt64(20n).appendInt32(-1).appendBytes(batches, false).buffer

type Parse = (id: number, key: number, version: number, reader: Reader) => unknown

/** Its partitions start at offset 0, and it gives `answer` to any other request. */
export const answering = (answer: Buffer) =>
  ({
    send: (key: number, version: number, _: unknown, parse: Parse, ...rest: Array<unknown>) => {
      const offsets = { topics: [{ partitions: [{ offset: 0n }] }] }
      const done = rest.at(-1) as (error: null, value: unknown) => void
      done(null, key === listOffsetsV5.api.key ? offsets : parse(0, key, version, Reader.from(answer)))
    }
  }) as unknown as Connection

/** The chunks of a partition whose first fetch gives these batches. */
export const readFetch = (batches: Buffer) => {
  // Two requests find the partition's ends, and the third is the fetch.
  let requests = 3
  const client = {
    target: "t",
    patiently: (step: unknown) => step,
    topics: () => Effect.succeed([{ id: null, leaders: [{}] }]),
    send: (request: (connection: Connection) => Promise<unknown>) =>
      requests-- > 0 ? Effect.promise(() => request(answering(fetchAnswer(batches)))) : Cause.done()
  } as unknown as Client
  const decode = (records: ReadonlyArray<RawMessage>) => ({
    records,
    rejected: [],
    locate: () => ({ source: "t", line: 0 })
  })
  const reading = { client, topic: "t", partition: 0, follow: true, suspendsAtEnd: false, decode, backlog: () => {} }
  return Stream.runCollect(read<RawMessage>(reading, undefined))
}
