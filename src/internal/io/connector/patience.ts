import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { ConnectorError, inTime } from "./error.ts"

/** Repeats a step while the server is away, so that one which restarts in time goes unnoticed. */
export const patiently =
  (target: string, timeout: Duration.Duration, mayReturn: () => boolean = () => true) =>
  <A>(step: Effect.Effect<A, ConnectorError>): Effect.Effect<A, ConnectorError> =>
    Effect.suspend(() => {
      let last: ConnectorError | undefined = undefined
      const isAway = (error: ConnectorError): boolean => (last = error).kind === "Unreachable" && mayReturn()
      return Effect.retry(step, { while: isAway, schedule: Schedule.spaced("100 millis") }).pipe(
        inTime(target, timeout),
        Effect.mapError((error) =>
          last === undefined || error === last
            ? error
            : new ConnectorError({ target, kind: error.kind, reason: `${error.reason} (${last.reason})` })
        )
      )
    })
