/** Checks on the options of a deployment, made before anything is started. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { DeploymentError } from "../../../DataflowError.ts"
import { messageOf } from "../../../internal/driver/thread/index.ts"
import { isSubordinate } from "./bootstrap.ts"

export const integer = (name: string, value: number, min: number, max: number): number => {
  if (Number.isInteger(value) && value >= min && value <= max) return value
  throw new RangeError(`${name} must be a whole number from ${min} to ${max}, not ${value}`)
}

export const millis = (name: string, input: Duration.Input): number => {
  const value = Option.match(Duration.fromInput(input), { onNone: () => NaN, onSome: Duration.toMillis })
  if (value > 0) return value
  throw new RangeError(`${name} must be a positive duration`)
}

export const startMillis = (input: Duration.Input | undefined): number => millis("startTimeout", input ?? "1 minute")

export const ringBytes = (value: number | undefined): number | undefined =>
  value === undefined ? undefined : integer("ringBytes", value, 2 ** 6, 2 ** 30)

/** Runs `read`, which throws at a bad option. */
export const checked = <A>(read: () => A): Effect.Effect<A, DeploymentError> =>
  Effect.try({
    try: () => {
      // An entry module that also ran the program would start workers without end.
      if (!isSubordinate()) return read()
      throw new Error("a worker cannot start workers of its own: keep the program out of the entry module")
    },
    catch: (cause) => new DeploymentError({ reason: messageOf(cause) })
  })
