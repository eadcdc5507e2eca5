/** Event times and durations, both as milliseconds. Within these limits, sums of whole ones are exact. */
import type * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import { describeValue } from "../../value/index.ts"

export { millisOf } from "../../container/index.ts"

/** The range of `Date`, either side of the epoch. */
export const maxTime = 8.64e15

/** About 3,000 years. */
const maxDuration = 1e14

/** False for `NaN` too. */
export const isTime = (time: number): boolean => time >= -maxTime && time <= maxTime

export const expectedTime = "a valid Date or DateTime, or a number of milliseconds within the range of Date"

/** A moment of event time. A number is milliseconds since the epoch. */
export type Instant = number | Date | DateTime.DateTime

/** The milliseconds of an option. Throws unless they are whole and at least `least`. */
export const durationOf = (option: string, input: Duration.Input, least: number = -maxDuration): number => {
  // Duration reads NaN as zero.
  const millis = Number.isNaN(input) ? NaN : Option.match(Duration.fromInput(input), {
    onNone: () => NaN,
    onSome: Duration.toMillis
  })
  if (Number.isInteger(millis) && millis >= least && millis <= maxDuration) return millis
  const given = typeof input === "string" || Number.isNaN(millis) ? describeValue(input) : `${millis} ms`
  throw new Error(
    `${option} must be a duration of whole milliseconds from ${least} to ${maxDuration}, such as "10 seconds", `
      + `not ${given}`
  )
}

/** The milliseconds of an option that may be infinite. */
export const reachOf = (option: string, input: Duration.Input, least?: number): number =>
  Option.exists(Duration.fromInput(input), (duration) => Duration.toMillis(duration) === Infinity)
    ? Infinity
    : durationOf(option, input, least)

/** The fields of `A` that can hold an event time: milliseconds since the epoch, a Date or a DateTime. */
export type TimeField<A> = {
  [K in keyof A & string]: NonNullable<A[K]> extends Instant ? K : never
}[keyof A & string]
