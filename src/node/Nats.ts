/**
 * A source and a sink for NATS JetStream, whose messages are JSON. Needs `@nats-io/transport-node` and `@nats-io/jetstream`.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Nats from "effect-dataflow/node/Nats"
 *
 * const Order = Schema.Struct({ id: Schema.Int, cents: Schema.Int })
 * export const program = Stream.fromSource(Nats.source("ORDERS", Order)).pipe(
 *   Stream.filter((order) => order.cents > 10_000),
 *   Stream.runInto(Nats.sink("large.orders", Order)),
 *   Effect.provide(Nats.layer({ servers: "localhost:4222" }))
 * )
 * ```
 *
 * @module
 */
import { connect, type NatsConnection, type NodeConnectionOptions } from "@nats-io/transport-node"
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import * as EffectStream from "effect/Stream"
import { type ConnectorError, fail, parser } from "../internal/io/connector/index.ts"
import { readingFields } from "../internal/io/source/index.ts"
import * as Sink from "../Sink.ts"
import * as Source from "../Source.ts"
import { errorOf, isSubject, open, overlap } from "./internal/nats/client.ts"
import { openWriter, State } from "./internal/nats/sink.ts"
import { Position, read } from "./internal/nats/source.ts"

export { ConnectorError } from "../internal/io/connector/index.ts"

/** The official client's connection. `layer` makes one, or provide your own. */
export class Connection extends Context.Service<Connection, NatsConnection>()("effect-dataflow/Nats/Connection") {}

/** Connects with the official client's options, and closes the connection when released. */
export const layer = (options: NodeConnectionOptions): Layer.Layer<Connection, ConnectorError> => {
  const servers = [options.servers ?? []].flat().map((server) => server.replace(/[^/]*@/, ""))
  return Layer.effect(
    Connection,
    Effect.acquireRelease(
      Effect.tryPromise({ try: () => connect(options), catch: errorOf(servers.join(", ") || "the server") }),
      (connection) => Effect.promise(() => connection.close())
    )
  )
}

/** How long a sink waits for the server. */
export interface SinkOptions {
  /** How long the server may be away before the run fails. 30 seconds by default. */
  readonly timeout?: Duration.Input | undefined
}

/** Which messages of a stream to read. */
export interface SourceOptions {
  /** How long the server may be away before the run fails. 30 seconds by default. */
  readonly timeout?: Duration.Input | undefined
  /** Filters that do not overlap, such as `orders.eu.*`. Each is a partition. By default the stream is one partition. */
  readonly subjects?: ReadonlyArray<string> | undefined
  /** Whether to wait for new messages, as by default. If not, it ends with those that were there when it first started. */
  readonly follow?: boolean | undefined
}

const checkFilters = (target: string, filters: ReadonlyArray<string>): Effect.Effect<void, ConnectorError> => {
  if (filters.length === 0) return fail(target, "Invalid", "subjects must not be empty")
  for (const [i, filter] of filters.entries()) {
    if (!isSubject(filter, true)) return fail(target, "Invalid", `${JSON.stringify(filter)} is not a subject`)
    const other = filters.slice(0, i).find((other) => overlap(filter, other))
    if (other !== undefined) return fail(target, "Invalid", `the subjects ${other} and ${filter} overlap`)
  }
  return Effect.void
}

/**
 * The messages of a stream from its first, or under checkpoints from the last that was read. One that does not fit the
 * Schema is a `RowError` with its subject and sequence number.
 */
export const source = <A>(
  stream: string,
  schema: Schema.Codec<A, unknown>,
  { follow = true, subjects = [">"], timeout }: SourceOptions = {}
): Source.Source<A, ConnectorError, Connection> => {
  const name = `stream ${stream}`
  const named = /^[^\s\p{Cc}.*>/\\]+$/u.test(stream)
    ? Effect.void
    : fail(name, "Invalid", "no stream can have that name")
  return Source.make<A, Position, ConnectorError, Connection>({
    name,
    schema,
    position: Position,
    endless: follow,
    partitions: named.pipe(Effect.andThen(checkFilters(name, subjects)), Effect.as(subjects)),
    read: readingFields<A, ConnectorError, Connection, Position>((
      filter,
      { backlog = () => {}, fieldsRead, from, suspendsAtEnd = false }
    ) =>
      EffectStream.unwrap(Effect.gen(function*() {
        const client = yield* open(name, yield* Connection, timeout)
        return read(
          { backlog, client, stream, filter, follow, suspendsAtEnd, parse: parser(schema, { fieldsRead }) },
          from
        )
      }))
    )
  })
}

/**
 * Publishes a message for each record to a subject that a stream takes. Under checkpoints each is published once, after
 * the checkpoint that includes it, whatever the stream's duplicate window.
 */
export const sink = <A>(
  subject: string,
  schema: Schema.Codec<A, unknown>,
  { timeout }: SinkOptions = {}
): Sink.Sink<A, ConnectorError, Connection> => {
  const name = `subject ${subject}`
  return Sink.make<A, State, ConnectorError, Connection>({
    name,
    state: State,
    fences: true,
    open: Effect.fnUntraced(function*(options) {
      if (!isSubject(subject, false)) {
        return yield* fail(name, "Invalid", "a subject has no spaces, wildcards or empty parts")
      }
      return yield* openWriter(yield* open(name, yield* Connection, timeout), subject, schema, options)
    })
  })
}
