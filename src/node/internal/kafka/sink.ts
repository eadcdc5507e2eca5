/** Writes to a topic as records come. A write ends when the brokers have it, so a checkpoint has nothing left to do. */
import { compressionsAlgorithms } from "@platformatic/kafka"
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { ConnectorError, fail } from "../../../internal/io/connector/index.ts"
import { expected, Problem, reasonOf } from "../../../internal/io/formats/index.ts"
import { type Instant, isTime, millisOf } from "../../../internal/operators/record/index.ts"
import * as Key from "../../../Key.ts"
import * as Sink from "../../../Sink.ts"
import { checkTopic, open } from "./client.ts"
import { type AnyCodec, fieldsReader, partWriter } from "./parts.ts"
import { type Outgoing, Producer } from "./producer.ts"
import { type Cluster, clusterOptions } from "./source.ts"

/** What a sink's messages have besides their values. */
export interface SinkOptions<A> {
  /** A field, several or a function. Messages of one key go to one partition, in order. */
  readonly key?: Key.Key<A> | undefined
  readonly headers?: ((record: A) => Readonly<Record<string, string | Uint8Array>>) | undefined
  /** By default the time at which it is sent. */
  readonly timestamp?: ((record: A) => Instant) | undefined
  /** None by default. `"zstd"` needs Node 22.15. */
  readonly compression?: "gzip" | "snappy" | "lz4" | "zstd" | undefined
  /** How long the brokers may be away before the run fails. 30 seconds by default. */
  readonly timeout?: Duration.Input | undefined
}

const State = Schema.Struct({ version: Schema.Literal(1) })

const timestampOf = (time: Instant): bigint | Problem => {
  const millis = Math.floor(millisOf(time))
  return isTime(millis) && millis >= 0 ? BigInt(millis) : expected("a time from 1970 on", time)
}

/** Gives a message or a `Problem`. Throws `ValueError` for a key that the records do not have. */
const encoderOf = <A>(
  schema: Schema.Codec<A, unknown>,
  { headers, key, timestamp }: SinkOptions<A>,
  now: () => number
): (record: A) => unknown => {
  const resolved = key === undefined ? undefined : Key.resolve(key, schema)
  const [writeKey, writeValue] = [resolved && partWriter(resolved.schema as AnyCodec), partWriter(schema)]
  return fieldsReader<A>({
    value: writeValue,
    key: (record) => writeKey?.(resolved!.get(record)),
    headers: (record) =>
      new Map(Object.entries(headers?.(record) ?? {}).map(([name, value]) => [Buffer.from(name), Buffer.from(value)])),
    timestamp: (record) => timestampOf(timestamp === undefined ? now() : timestamp(record))
  })
}

export const topicSink = <A>(
  topic: string,
  schema: Schema.Codec<A, unknown>,
  options: SinkOptions<A>
): Sink.Sink<A, ConnectorError, Cluster> => {
  const name = `topic ${topic}`
  const { compression = "none", timeout } = options
  const invalid = (cause: unknown) =>
    new ConnectorError({ target: name, kind: "Invalid", reason: reasonOf(cause), cause })
  return Sink.make<A, typeof State.Type, ConnectorError, Cluster>({
    name,
    state: State,
    // Going back to an earlier checkpoint only repeats more.
    rewinds: true,
    open: Effect.fnUntraced(function*() {
      yield* checkTopic(name, topic)
      if (compressionsAlgorithms[compression]?.available !== true) {
        return yield* fail(name, "Invalid", `compression must be gzip, snappy, lz4 or, from Node 22.15, zstd`)
      }
      const clock = yield* Clock.Clock
      const encode = yield* Effect.try({
        try: () => encoderOf(schema, options, () => clock.currentTimeMillisUnsafe()),
        catch: invalid
      })
      const producer = yield* Producer.make(yield* open(name, yield* clusterOptions, timeout), topic, compression)
      return {
        write: (records) =>
          Effect.flatMap(Effect.try({ try: () => records.map(encode), catch: invalid }), (messages) => {
            const problem = messages.find((message) => message instanceof Problem)
            return problem === undefined
              ? producer.send(messages as Array<Outgoing>)
              : fail(name, "Invalid", `cannot write ${problem.path}: ${problem.reason}`)
          }),
        prepare: Effect.succeed({ version: 1 } as const),
        commit: () => Effect.void,
        finish: Effect.void
      }
    })
  })
}
