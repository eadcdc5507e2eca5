/** Requests to a cluster's brokers, with typed errors and a deadline. */
import {
  type Broker,
  type Connection,
  type ConnectionOptions,
  ConnectionPool,
  metadataV12,
  ProtocolError
} from "@platformatic/kafka"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { ConnectorError, fail, patiently, timeoutOf } from "../../../internal/io/connector/index.ts"
import { reasonOf } from "../../../internal/io/formats/index.ts"
import { apiVersions, type Metadata, oldMetadata } from "./requests.ts"

/** Where a cluster is, and how to connect to it. */
export interface ClusterOptions
  extends Pick<ConnectionOptions, "tls" | "tlsServerName" | "sasl" | "connectTimeout" | "requestTimeout">
{
  /** Some of its brokers, each as `host:port`. */
  readonly brokers: ReadonlyArray<string>
  /** What the brokers' logs and quotas know this program by. */
  readonly clientId?: string | undefined
}

interface Thrown {
  readonly code?: unknown
  readonly apiId?: string
  readonly canRetry?: boolean
  readonly cause?: unknown
  readonly errors?: ReadonlyArray<unknown>
  readonly response?: unknown
}

/** An error, and all that it wraps. */
const chainOf = (thrown: unknown): Array<Thrown> => {
  if (typeof thrown !== "object" || thrown === null) return []
  const { cause, errors = [] } = thrown as Thrown
  return [thrown, ...[cause, ...errors].flatMap(chainOf)]
}

/** The protocol's name for what a broker objected to, such as `OFFSET_OUT_OF_RANGE`. */
export const objectionOf = (thrown: unknown): string | undefined => chainOf(thrown).find(({ apiId }) => apiId)?.apiId

const errorOf = (target: string) => (cause: unknown): ConnectorError => {
  const chain = chainOf(cause)
  const objection = chain.find(({ apiId }) => apiId)
  const reasons = chain.filter(({ errors }) => errors === undefined).map(reasonOf)
  const reason = [...new Set(reasons)].join(" ") + (objection === undefined ? "" : ` (${objection.apiId})`)
  return objection?.canRetry === false || chain.some(({ code }) => code === "PLT_KFK_AUTHENTICATION")
    ? new ConnectorError({ target, kind: "Refused", reason, cause })
    : new ConnectorError({ target, kind: "Unreachable", reason: `Kafka cannot be reached: ${reason}`, cause })
}

const brokerOf = (address: string): Broker | undefined => {
  const [, bracketed, host = bracketed, port = "9092"] = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i.exec(address) ??
    []
  return host === undefined || Number(port) > 65_535 ? undefined : { host, port: Number(port) }
}

export const checkTopic = (target: string, topic: string): Effect.Effect<void, ConnectorError> =>
  /^[\w.-]{1,249}$/.test(topic)
    ? Effect.void
    : fail(target, "Invalid", "a topic's name has only letters, digits, dots, dashes and underscores")

export interface Topic {
  readonly name: string
  /** What tells it from an earlier topic of its name, if the brokers say. */
  readonly id: string | null
  /** By partition. One has none during an election. */
  readonly leaders: ReadonlyArray<Broker | undefined>
}

const METADATA = 3
const UNKNOWN_TOPIC = 3

/** It has connections of its own, since a broker answers each in order and a fetch may wait. */
export class Client {
  /** What errors name. */
  readonly target: string
  readonly patiently: <A>(step: Effect.Effect<A, ConnectorError>) => Effect.Effect<A, ConnectorError>
  private readonly pool: ConnectionPool
  private readonly seeds: ReadonlyArray<Broker>
  private brokers: ReadonlyArray<Broker> = []

  constructor(target: string, pool: ConnectionPool, seeds: ReadonlyArray<Broker>, timeout: Duration.Duration) {
    this.target = target
    this.pool = pool
    this.seeds = seeds
    this.patiently = patiently(target, timeout)
  }

  /** Sends a request once, to one broker or else to any. */
  send<A>(request: (connection: Connection) => Promise<A>, broker?: Broker): Effect.Effect<A, ConnectorError> {
    return Effect.tryPromise({
      try: async () => {
        const connection = await this.pool.getFirstAvailable(broker ? [broker] : [...this.seeds, ...this.brokers])
        return request(connection).catch((error: unknown) => {
          // Unless the broker has answered, the connection may be dead without our having been told.
          if (objectionOf(error) === undefined) connection.socket.destroy()
          throw error
        })
      },
      catch: errorOf(this.target)
    })
  }

  /** Those of the named topics that exist, or else all but Kafka's own. None is created. */
  topics(names: ReadonlyArray<string> | undefined): Effect.Effect<Array<Topic>, ConnectorError> {
    return this.send(async (connection) => {
      const metadata = (await apiVersions(connection)).get(METADATA)! < 12
        ? await oldMetadata(connection)
        // The client takes an error in any topic or partition for the failure of all.
        : await metadataV12.api.async(connection, names === undefined ? null : [...names], false, false)
          .catch((error: Thrown) => error.response as Metadata | undefined ?? Promise.reject(error))
      const brokers = new Map(metadata.brokers.map((broker) => [broker.nodeId, broker]))
      this.brokers = [...brokers.values()]
      return (metadata as Metadata).topics.flatMap(({ errorCode, isInternal, name, partitions, topicId }) => {
        if (errorCode === UNKNOWN_TOPIC || !(names?.includes(name!) ?? (!isInternal && errorCode === 0))) return []
        if (errorCode !== 0) throw new ProtocolError(errorCode)
        const inOrder = partitions.toSorted((a, b) => a.partitionIndex - b.partitionIndex)
        const id = topicId !== undefined && /[^0-]/.test(topicId) ? topicId : null
        return [{ name: name!, id, leaders: inOrder.map(({ leaderId }) => brokers.get(leaderId)) }]
      })
    })
  }

  topic(name: string): Effect.Effect<Topic, ConnectorError> {
    return Effect.flatMap(
      this.topics([name]),
      ([topic]) => topic === undefined ? fail(this.target, "NotFound", "there is no such topic") : Effect.succeed(topic)
    )
  }
}

export const open = Effect.fnUntraced(function*(
  target: string,
  { brokers, clientId = "effect-dataflow", ...options }: ClusterOptions,
  timeout: Duration.Input = "30 seconds"
): Effect.fn.Return<Client, ConnectorError, Scope.Scope> {
  const seeds = brokers.map(brokerOf).filter((broker) => broker !== undefined)
  if (seeds.length === 0 || seeds.length < brokers.length) {
    // What was given is not shown, as it may be a URL with a password.
    return yield* fail(target, "Invalid", `brokers must be a list of addresses such as "localhost:9092"`)
  }
  const pool = yield* Effect.acquireRelease(
    Effect.sync(() => new ConnectionPool(clientId, { requestTimeout: 10_000, ...options })),
    (pool) =>
      Effect.promise(() => {
        // Closing waits until all has been written, which to a dead broker is never.
        const sockets = [...pool].map(([, connection]) => connection.socket)
        const closed = pool.close()
        for (const socket of sockets) socket?.destroy()
        return closed
      })
  )
  return new Client(target, pool, seeds, yield* timeoutOf(target, timeout))
})

/** Requests to whichever broker leads a partition. */
export class Leader {
  /** As it was last seen. */
  topicId: string | null = null
  private readonly client: Client
  private readonly topic: string
  private readonly partition: number
  private broker: Broker | undefined

  constructor(client: Client, topic: string, partition: number, broker?: Broker) {
    this.client = client
    this.topic = topic
    this.partition = partition
    this.broker = broker
  }

  /** The request must be safe to repeat. After a failure the leader is looked up again. */
  ask<A>(request: (connection: Connection) => Promise<A>): Effect.Effect<A, ConnectorError> {
    return this.client.patiently(
      Effect.suspend(() => this.broker === undefined ? this.find() : Effect.succeed(this.broker)).pipe(
        Effect.flatMap((broker) => this.client.send(request, broker)),
        Effect.tapError(() => Effect.sync(() => this.broker = undefined))
      )
    )
  }

  private find(): Effect.Effect<Broker, ConnectorError> {
    const { client, partition } = this
    return Effect.flatMap(client.topics([this.topic]), ([topic]) => {
      if (topic !== undefined && this.topicId !== null && topic.id !== null && topic.id !== this.topicId) {
        return fail(client.target, "Changed", "the topic has been deleted and made again since it was last used")
      }
      this.topicId ??= topic?.id ?? null
      this.broker = topic?.leaders[partition]
      if (this.broker !== undefined) return Effect.succeed(this.broker)
      // A broker that has just started may not have heard of the topic yet.
      const reason = partition < (topic?.leaders.length ?? 0) ? "has no leader" : "is not known to the brokers"
      return fail(client.target, "Unreachable", `partition ${partition} ${reason}`)
    })
  }
}
