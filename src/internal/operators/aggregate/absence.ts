/** What aggregates and joins take for no value, as SQL takes null. */
import * as Option from "effect/Option"

const [some, none] = [Option.some(0), Option.none()].map((option): unknown => Object.getPrototypeOf(option))

/** Effect's own test is slow for a call on every record, and is needed only for another copy of Effect. */
export const isOption = (value: unknown): value is Option.Option<unknown> => {
  if (typeof value !== "object" || value === null) return false
  const prototype: unknown = Object.getPrototypeOf(value)
  return prototype === some || prototype === none || (prototype !== Object.prototype && Option.isOption(value))
}

/** The value inside any `Option`s. `Option.none` gives `null`. */
export const unwrap = (value: unknown): unknown => {
  let inner = value
  while (isOption(inner)) inner = inner._tag === "Some" ? inner.value : null
  return inner
}

/** Whether it is `null`, `undefined`, `Option.none`, or an `Option` of one of these. */
export const isAbsent = (value: unknown): boolean => {
  const inner = typeof value === "object" && value !== null ? unwrap(value) : value
  return inner === null || inner === undefined
}
