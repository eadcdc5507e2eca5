/**
 * An idempotent producer. Each partition has one batch in flight, numbered after those before it, and a batch that goes
 * unanswered is sent again as it was. The broker then stores it once, and in order.
 */
import {
  compatibilityPartitioner,
  type CompressionAlgorithmValue,
  initProducerIdV3,
  type MessageRecord,
  NumericMap,
  produceV7
} from "@platformatic/kafka"
import * as Effect from "effect/Effect"
import type { ConnectorError } from "../../../internal/io/connector/index.ts"
import { type Client, Leader, objectionOf, type Topic } from "./client.ts"

export interface Outgoing {
  readonly key: Buffer | undefined
  readonly value: Buffer | undefined
  readonly headers: Map<Buffer, Buffer>
  readonly timestamp: bigint
}

interface Identity {
  readonly producerId: bigint
  readonly producerEpoch: number
}

interface Lane {
  readonly partition: number
  readonly leader: Leader
  identity: Identity
  sequence: number
}

const ALL_REPLICAS = -1
const REPLICATION_MILLIS = 5_000
/** Half of the largest batch that a broker takes by default. A message that is larger goes alone. */
const BATCH_BYTES = 1 << 19
/** A message's time is stored as its distance from the batch's first, and the client garbles one of 25 days or more. */
const BATCH_MILLIS = 2 ** 31

const sizeOf = ({ headers, key, value }: Outgoing): number => {
  let size = 32 + (key?.length ?? 0) + (value?.length ?? 0)
  for (const [name, header] of headers) size += 8 + name.length + header.length
  return size
}

const inBatches = (messages: ReadonlyArray<Outgoing>): Array<Array<Outgoing>> => {
  const batches: Array<Array<Outgoing>> = []
  let room = 0
  for (const message of messages) {
    const size = sizeOf(message)
    if (size > room || Math.abs(Number(message.timestamp - batches.at(-1)![0].timestamp)) >= BATCH_MILLIS) {
      batches.push([])
      room = BATCH_BYTES
    }
    batches.at(-1)!.push(message)
    room -= size
  }
  return batches
}

const newIdentity = (client: Client): Effect.Effect<Identity, ConnectorError> =>
  client.patiently(client.send((connection) => initProducerIdV3.api.async(connection, null, 60_000, -1n, -1)))

export class Producer {
  private readonly client: Client
  private readonly topic: string
  private readonly compression: CompressionAlgorithmValue
  private readonly lanes: ReadonlyArray<Lane>
  /** Where messages without a key went last. */
  private turn: number = 0

  private constructor(client: Client, topic: Topic, compression: CompressionAlgorithmValue, identity: Identity) {
    this.client = client
    this.topic = topic.name
    this.compression = compression
    this.lanes = topic.leaders.map((broker, partition) => {
      const leader = new Leader(client, topic.name, partition, broker)
      leader.topicId = topic.id
      return { partition, leader, identity, sequence: 0 }
    })
  }

  static make(
    client: Client,
    name: string,
    compression: CompressionAlgorithmValue
  ): Effect.Effect<Producer, ConnectorError> {
    return Effect.map(
      Effect.all([client.patiently(client.topic(name)), newIdentity(client)]),
      ([topic, identity]) => new Producer(client, topic, compression, identity)
    )
  }

  /** Ends when every replica that is in sync has the messages. A key's partition is the one that Java's client picks. */
  send(messages: ReadonlyArray<Outgoing>): Effect.Effect<void, ConnectorError> {
    const { lanes, topic } = this
    const shares = lanes.map((): Array<Outgoing> => [])
    const turn = this.turn = (this.turn + 1) % lanes.length
    for (const message of messages) {
      const { key } = message
      shares[key === undefined ? turn : compatibilityPartitioner({ topic }, key) % lanes.length].push(message)
    }
    return Effect.forEach(
      lanes,
      (lane) => Effect.forEach(inBatches(shares[lane.partition]), (batch) => this.deliver(lane, batch)),
      { concurrency: 16, discard: true }
    )
  }

  private deliver(lane: Lane, batch: ReadonlyArray<Outgoing>): Effect.Effect<void, ConnectorError> {
    const { client, compression, topic } = this
    const { leader, partition } = lane
    const records = batch.map((message) => ({ ...message, topic, partition }) as MessageRecord)
    const attempt = Effect.suspend(() => {
      const { producerEpoch, producerId } = lane.identity
      const sequences = new NumericMap([[`${topic}:${partition}`, lane.sequence]])
      const options = { compression, producerId, producerEpoch, sequences }
      return leader.ask((connection) =>
        produceV7.api.async(connection, ALL_REPLICAS, REPLICATION_MILLIS, records, options)
      )
    })
    const afresh = Effect.map(newIdentity(client), (identity) => Object.assign(lane, { identity, sequence: 0 }))
    return attempt.pipe(
      // A broker forgets a producer that has been quiet for long, or all of whose messages it has removed.
      Effect.catchIf(
        ({ cause }) => ["UNKNOWN_PRODUCER_ID", "OUT_OF_ORDER_SEQUENCE_NUMBER"].includes(objectionOf(cause)!),
        () => Effect.andThen(afresh, attempt)
      ),
      Effect.catchIf(({ cause }) => objectionOf(cause) === "DUPLICATE_SEQUENCE_NUMBER", () => Effect.void),
      Effect.map(() => void (lane.sequence = (lane.sequence + batch.length) % 2 ** 31))
    )
  }
}
