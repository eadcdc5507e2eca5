/**
 * Sources and a sink for Apache Kafka. Needs the optional peer `@platformatic/kafka`.
 *
 * A key, a value or a header is plain text if its Schema is of strings, bytes if it is of bytes, and otherwise JSON. One
 * that is missing is `null`.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Kafka from "effect-dataflow/node/Kafka"
 *
 * const Order = Schema.Struct({ id: Schema.Int, cents: Schema.Int })
 * export const program = Stream.fromSource(Kafka.source("orders", Order)).pipe(
 *   Stream.filter((order) => order.cents > 10_000),
 *   Stream.runInto(Kafka.sink("large-orders", Order, { key: "id" })),
 *   Effect.provide(Kafka.layer({ brokers: ["localhost:9092"] }))
 * )
 * ```
 *
 * @module
 */
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { type Upsert, upsertSchema } from "../Collection.ts"
import type { ConnectorError } from "../internal/io/connector/index.ts"
import { Problem } from "../internal/io/formats/index.ts"
import type * as Sink from "../Sink.ts"
import type * as Source from "../Source.ts"
import type { RawMessage } from "./internal/kafka/batches.ts"
import type { ClusterOptions } from "./internal/kafka/client.ts"
import { fieldsReader, headersReader, oneByOne, partReader, valueDecoder } from "./internal/kafka/parts.ts"
import { type SinkOptions, topicSink } from "./internal/kafka/sink.ts"
import { Cluster, type SourceOptions, type Topics, topicSource } from "./internal/kafka/source.ts"

export { ConnectorError } from "../internal/io/connector/index.ts"
export { Cluster, type ClusterOptions, type SinkOptions, type SourceOptions, type Topics }

/** Says where the cluster is. Each source and sink makes its own connections, and closes them when its run ends. */
export const layer = (options: ClusterOptions): Layer.Layer<Cluster> => Layer.succeed(Cluster, options)

/**
 * The committed values of some topics, from their earliest, or under checkpoints from the last that was read. One that does
 * not fit the Schema is a `RowError` with its partition and offset.
 */
export const source = <A>(
  topics: Topics,
  schema: Schema.Codec<A, unknown>,
  options: SourceOptions = {}
): Source.Source<A, ConnectorError, Cluster> =>
  topicSource(topics, schema, options, ({ fieldsRead, name }) => valueDecoder(name, schema, fieldsRead))

/** A message, with the headers that were asked for. */
export interface Message<K, V, H = {}> {
  readonly topic: string
  readonly partition: number
  readonly offset: number
  /** In milliseconds: its producer's, or the broker's if the topic is set so. */
  readonly timestamp: number
  readonly key: K
  readonly value: V
  readonly headers: H
}

/** The Schemas of a message's parts. */
export interface MessageSchemas<K, V, H> {
  /** Without it keys are not read, and are `null`. */
  readonly key?: Schema.Codec<K, unknown> | undefined
  readonly value: Schema.Codec<V, unknown>
  /** By name. Of several headers with one name, the last counts. */
  readonly headers?: { readonly [Name in keyof H]: Schema.Codec<H[Name], unknown> } | undefined
}

/** As `source`, with each message's key, headers, timestamp and place. */
export const messages = <V, K = null, H = {}>(
  topics: Topics,
  schemas: MessageSchemas<K, V, H>,
  options: SourceOptions = {}
): Source.Source<Message<K, V, H>, ConnectorError, Cluster> => {
  const { headers = {}, key, value } = schemas
  const schema: Schema.Top = Schema.Struct({
    topic: Schema.String,
    partition: Schema.Int,
    offset: Schema.Int,
    timestamp: Schema.Number,
    key: key ?? Schema.Null,
    value,
    headers: Schema.Struct(headers)
  })
  return topicSource(topics, schema as Schema.Schema<Message<K, V, H>>, options, ({ name, partition, topic }) => {
    const [readKey, readValue] = [key === undefined ? () => null : partReader(key), partReader(value)]
    return oneByOne(
      name,
      fieldsReader<RawMessage>({
        topic: () => topic,
        partition: () => partition,
        offset: (message) => message.offset,
        timestamp: (message) => message.timestamp,
        key: (message) => readKey(message.key),
        value: (message) => readValue(message.value),
        headers: headersReader(headers)
      })
    )
  })
}

/** A compacted topic, for `Collection.fromUpserts`: a message replaces its key's record, and a tombstone removes it. */
export const upserts = <K, A>(
  topics: Topics,
  { key, value }: { readonly key: Schema.Codec<K, unknown>; readonly value: Schema.Codec<A, unknown> },
  options: SourceOptions = {}
): Source.Source<Upsert<K, A>, ConnectorError, Cluster> =>
  topicSource(topics, upsertSchema<K, A>(key, value), options, ({ name }) => {
    const [readKey, readValue] = [partReader(key), partReader(value)]
    const read = fieldsReader<RawMessage>({
      key: (message) => readKey(message.key),
      value: (message) => message.value === null ? undefined : readValue(message.value)
    })
    return oneByOne(name, (message) => {
      const parts = read(message)
      return parts instanceof Problem ? parts : [parts.key, parts.value]
    })
  })

/**
 * Sends a message for each record to a topic that exists, at least once: a resumed run repeats those since its checkpoint.
 * Within a run it is idempotent, so a request that is sent again adds no copy and changes no order.
 */
export const sink = <A>(
  topic: string,
  schema: Schema.Codec<A, unknown>,
  options: SinkOptions<NoInfer<A>> = {}
): Sink.Sink<A, ConnectorError, Cluster> => topicSink(topic, schema, options)
