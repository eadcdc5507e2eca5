import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import { durationOf } from "../time/millis.ts"

/** The milliseconds of an option that may be infinite. */
export const reachOf = (option: string, input: Duration.Input, least?: number): number =>
  Option.exists(Duration.fromInput(input), (duration) => Duration.toMillis(duration) === Infinity)
    ? Infinity
    : durationOf(option, input, least)
