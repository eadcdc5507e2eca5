/** What aggregates and joins take for no value, as SQL takes null. */
import * as Option from "effect/Option"

/** The value inside any `Option`s. `Option.none` gives `null`. */
export const unwrap = (value: unknown): unknown => {
  let inner = value
  while (typeof inner === "object" && Option.isOption(inner)) inner = Option.getOrNull(inner)
  return inner
}

/** Whether it is `null`, `undefined`, `Option.none`, or an `Option` of one of these. */
export const isAbsent = (value: unknown): boolean => {
  const inner = typeof value === "object" && value !== null ? unwrap(value) : value
  return inner === null || inner === undefined
}
