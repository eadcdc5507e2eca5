import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { revivable } from "../../engine/runtime/index.ts"

/** A database or a broker cannot be read or written. One bad message is a `RowError` instead. */
export class ConnectorError extends Schema.TaggedError<ConnectorError>()("ConnectorError", {
  /** The table, stream, subject or server. */
  target: Schema.String,
  /**
   * `Unreachable`: the server is not there, or did not answer in time. `NotFound`: a table, column or stream is missing.
   * `Invalid`: an option or a record cannot be used. `Refused`: the server said no. `Changed`: the server no longer has
   * what the checkpoint counts on. `Fenced`: a later attempt has taken over.
   */
  kind: Schema.Literals(["Unreachable", "NotFound", "Invalid", "Refused", "Changed", "Fenced"]),
  reason: Schema.String,
  cause: Schema.optional(Schema.Defect())
}) {
  override get message(): string {
    return `${this.target}: ${this.reason}`
  }
}

revivable.set("ConnectorError", ConnectorError)

export const fail = (
  target: string,
  kind: ConnectorError["kind"],
  reason: string
): Effect.Effect<never, ConnectorError> => Effect.fail(new ConnectorError({ target, kind, reason }))

export const fenced = (target: string): Effect.Effect<never, ConnectorError> =>
  fail(target, "Fenced", "another run has taken over")

/** Checks a `timeout` option. */
export const timeoutOf = (target: string, input: Duration.Input): Effect.Effect<Duration.Duration, ConnectorError> => {
  const duration = Option.getOrUndefined(Duration.fromInput(input))
  return duration !== undefined && Duration.toMillis(duration) > 0
    ? Effect.succeed(duration)
    : fail(target, "Invalid", "a timeout must be a positive duration")
}

/** Fails as `Unreachable` once the time is up. */
export const inTime =
  (target: string, timeout: Duration.Duration) =>
  <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E | ConnectorError, R> =>
    Effect.timeoutOrElse(Effect.interruptible(self), {
      duration: timeout,
      orElse: () => fail(target, "Unreachable", `the server did not answer within ${Duration.format(timeout)}`)
    })

/** A random id. It comes from the system, since two runs with a seeded `Random` must differ. */
export const uniqueId = (): string => crypto.randomUUID()
