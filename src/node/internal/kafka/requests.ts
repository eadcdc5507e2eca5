/**
 * The requests that the client has only in newer versions. These versions are spoken by every broker since Kafka 2.3, and
 * by librdkafka's mock.
 */
import { createAPI, ProtocolError, type Reader, Writer } from "@platformatic/kafka"

/** The client's reader goes back on a negative length, and could read the same item 2^31 times. */
const list = <A>(reader: Reader, item: (reader: Reader) => A): Array<A> =>
  reader.readArray(
    (reader) => {
      const start = reader.position
      const value = item(reader)
      if (reader.position <= start) throw new Error("a broker's answer has a part of negative length")
      return value
    },
    false,
    false
  )

const check = (code: number): void => {
  if (code !== 0) throw new ProtocolError(code)
}

const request = <Args extends Array<unknown>, A>(
  key: number,
  version: number,
  write: (...args: Args) => Writer,
  read: (reader: Reader) => A
) => createAPI<Args, A>(key, version, write, (_id, _key, _version, reader) => read(reader), false, false).async

/** The newest version that a broker has of each request, by its key. */
export const apiVersions = request(18, 0, () => Writer.create(), (reader) => {
  check(reader.readInt16())
  return new Map(list(reader, (r) => {
    const key = r.readInt16()
    r.readInt16()
    return [key, r.readInt16()] as const
  }))
})

/** What is read of any version of the answer to `Metadata`. */
export interface Metadata {
  readonly brokers: ReadonlyArray<{ readonly nodeId: number; readonly host: string; readonly port: number }>
  readonly topics: ReadonlyArray<{
    readonly errorCode: number
    readonly name: string | null
    readonly topicId?: string
    readonly isInternal: boolean
    readonly partitions: ReadonlyArray<{ readonly partitionIndex: number; readonly leaderId: number }>
  }>
}

/** It asks for all topics, because in this version naming one may create it. */
export const oldMetadata = request(3, 2, () => Writer.create().appendInt32(-1), (reader): Metadata => {
  const brokers = list(reader, (r) => ({
    nodeId: r.readInt32(),
    host: r.readString(false),
    port: r.readInt32(),
    rack: r.readNullableString(false)
  }))
  return {
    brokers,
    ...{ clusterId: reader.readNullableString(false), controllerId: reader.readInt32() },
    topics: list(reader, (r) => ({
      errorCode: r.readInt16(),
      name: r.readString(false),
      isInternal: r.readBoolean(),
      partitions: list(r, (r) => ({
        errorCode: r.readInt16(),
        partitionIndex: r.readInt32(),
        leaderId: r.readInt32(),
        replicas: list(r, (r) => r.readInt32()),
        inSync: list(r, (r) => r.readInt32())
      }))
    }))
  }
})

/** A transaction that was aborted, some of whose batches are among those fetched. */
export interface Aborted {
  readonly producerId: bigint
  readonly firstOffset: bigint
}

export interface Fetched {
  /** Every transaction before this offset has ended. */
  readonly stable: number
  readonly aborted: ReadonlyArray<Aborted>
  /** Record batches, of which the last may be cut short. */
  readonly bytes: Buffer
}

export const READ_COMMITTED = 1

/** A broker sends a batch that is larger all the same, if it is the first. */
const FETCH_BYTES = 1 << 20
const WAIT_MILLIS = 500

/** Committed records of one partition. It waits a moment if there are none. */
export const fetch = request(
  1,
  11,
  (topic: string, partition: number, offset: number) =>
    Writer.create()
      .appendInt32(-1) // not a replica
      .appendInt32(WAIT_MILLIS).appendInt32(1).appendInt32(FETCH_BYTES).appendInt8(READ_COMMITTED)
      .appendInt32(0).appendInt32(-1) // no session
      .appendInt32(1).appendString(topic, false)
      .appendInt32(1).appendInt32(partition)
      .appendInt32(-1) // any leader epoch
      .appendInt64(BigInt(offset)).appendInt64(-1n).appendInt32(FETCH_BYTES)
      .appendInt32(0) // no topics to forget
      .appendString("", false), // no rack
  (reader): Fetched => {
    reader.readInt32() // the throttle time
    check(reader.readInt16())
    reader.readInt32() // the session
    const answers = list(reader, (r) => {
      r.readString(false)
      return list(r, (r): Fetched => {
        r.readInt32() // the partition
        check(r.readInt16())
        const [, stable] = [r.readInt64(), r.readInt64(), r.readInt64()] // between the high watermark and the start
        const aborted = list(r, (r) => ({ producerId: r.readInt64(), firstOffset: r.readInt64() }))
        r.readInt32() // the preferred replica
        return { stable: Number(stable), aborted, bytes: r.readBytes(false) }
      })
    })
    // A broker that is throttling its client answers with nothing.
    return answers[0]?.[0] ?? { stable: -1, aborted: [], bytes: Buffer.alloc(0) }
  }
)
