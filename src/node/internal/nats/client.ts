/** Requests to JetStream, with typed errors and a deadline. */
import {
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamClient,
  type JetStreamManager,
  jetstreamManager,
  type StoredMsg,
  type StreamInfo
} from "@nats-io/jetstream"
import { errors, type NatsConnection } from "@nats-io/transport-node"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { ConnectorError, patiently, timeoutOf } from "../../../internal/io/connector/index.ts"
import { reasonOf } from "../../../internal/io/formats/index.ts"

/** A request that was lost in a reconnection is sent again after this long, or a quarter of the timeout. */
const REQUEST_MILLIS = 5_000

export const codeOf = (cause: unknown): number | undefined =>
  cause instanceof JetStreamApiError ? cause.code : undefined

const kindOf = (cause: unknown): ConnectorError["kind"] => {
  if (codeOf(cause) === JetStreamApiCodes.StreamNotFound) return "NotFound"
  if (cause instanceof JetStreamApiError) {
    return /temporarily unavailable/.test(cause.message) ? "Unreachable" : "Refused"
  }
  const root = cause instanceof errors.RequestError ? cause.cause : cause
  if (root instanceof errors.AuthorizationError || root instanceof errors.PermissionViolationError) return "Refused"
  return cause instanceof errors.InvalidArgumentError || cause instanceof errors.InvalidSubjectError
    ? "Invalid"
    : "Unreachable"
}

export const errorOf = (target: string) => (cause: unknown): ConnectorError => {
  const kind = kindOf(cause)
  const reason = `${kind === "Unreachable" ? "NATS cannot be reached: " : ""}${reasonOf(cause)}`
  return new ConnectorError({ target, kind, reason, cause })
}

/** Whether this is a subject, or with `wildcards` a filter. */
export const isSubject = (subject: string, wildcards: boolean): boolean =>
  subject.split(".").every((token, i, tokens) =>
    token === "*"
      ? wildcards
      : token === ">"
      ? wildcards && i === tokens.length - 1
      : /^[^\s\p{Cc}\p{Surrogate}]+$/u.test(token)
  )

/** Whether some subject matches both. */
export const overlap = (a: string, b: string): boolean => {
  const [left, right] = [a.split("."), b.split(".")]
  for (let i = 0; i < Math.min(left.length, right.length); i++) {
    if (left[i] === ">" || right[i] === ">") return true
    if (left[i] !== right[i] && left[i] !== "*" && right[i] !== "*") return false
  }
  return left.length === right.length
}

/** Whether a filter matches every subject that another does. */
export const covers = (filter: string, other: string): boolean => {
  const [outer, inner] = [filter.split("."), other.split(".")]
  for (let i = 0; i < Math.min(outer.length, inner.length); i++) {
    if (outer[i] === ">") return true
    if (inner[i] === ">" || (outer[i] !== inner[i] && outer[i] !== "*")) return false
  }
  return outer.length === inner.length
}

export class Client {
  /** What errors name. */
  readonly target: string
  readonly connection: NatsConnection
  readonly manager: JetStreamManager
  readonly jetstream: JetStreamClient
  private readonly timeout: Duration.Duration

  constructor(target: string, connection: NatsConnection, manager: JetStreamManager, timeout: Duration.Duration) {
    this.target = target
    this.connection = connection
    this.manager = manager
    this.jetstream = manager.jetstream()
    this.timeout = timeout
  }

  /** For a request that must not be repeated. */
  once<A>(request: () => Promise<A>): Effect.Effect<A, ConnectorError> {
    return Effect.tryPromise({ try: request, catch: errorOf(this.target) })
  }

  /** Repeats a step while the server is away, so that one which restarts in time goes unnoticed. */
  patiently<A>(step: Effect.Effect<A, ConnectorError>): Effect.Effect<A, ConnectorError> {
    return patiently(this.target, this.timeout, () => !this.connection.isClosed())(step)
  }

  ask<A>(request: () => Promise<A>): Effect.Effect<A, ConnectorError> {
    return this.patiently(this.once(request))
  }

  info(stream: string): Effect.Effect<StreamInfo, ConnectorError> {
    return this.ask(() => this.manager.streams.info(stream))
  }

  last(stream: string, filter: string): Effect.Effect<StoredMsg | null, ConnectorError> {
    return this.ask(() => this.manager.streams.getMessage(stream, { last_by_subj: filter }))
  }

  /** The first message that matches and comes after `sequence`. */
  after(stream: string, filter: string, sequence: number): Effect.Effect<StoredMsg | null, ConnectorError> {
    const query = { seq: sequence + 1, next_by_subj: filter }
    return this.ask(() => this.manager.streams.getMessage(stream, query))
  }
}

export const open = Effect.fnUntraced(function*(
  target: string,
  connection: NatsConnection,
  timeout: Duration.Input = "30 seconds"
): Effect.fn.Return<Client, ConnectorError> {
  const limit = yield* timeoutOf(target, timeout)
  const options = { checkAPI: false, timeout: Math.ceil(Math.min(REQUEST_MILLIS, Duration.toMillis(limit) / 4)) }
  const manager = yield* Effect.tryPromise({ try: () => jetstreamManager(connection, options), catch: errorOf(target) })
  return new Client(target, connection, manager, limit)
})
