/**
 * Guards for Effect's types. Its own all share one property lookup, which sees so many kinds of object that V8 cannot
 * make it fast, so these look at the prototype first. A value from another copy of Effect takes the slow way.
 */
import * as BigDecimal from "effect/BigDecimal"
import * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"

/** A constructor for `instanceof`, whose instances are the objects with the prototype of this one. */
const classOf = (sample: object): new() => object =>
  Object.assign(function() {}, { prototype: Object.getPrototypeOf(sample) as object }) as unknown as new() => object

const Utc = classOf(DateTime.makeUnsafe(0))
const Zoned = classOf(DateTime.setZoneOffset(DateTime.makeUnsafe(0), 0))
const Span = classOf(Duration.zero)
const Decimal = classOf(BigDecimal.make(0n, 0))
const Some = classOf(Option.some(0))
const none = Option.none()

export const isUtc = (value: unknown): value is DateTime.Utc =>
  value instanceof Utc || (DateTime.isDateTime(value) && value._tag === "Utc")

export const isZoned = (value: unknown): value is DateTime.Zoned =>
  value instanceof Zoned || (DateTime.isDateTime(value) && value._tag === "Zoned")

export const isDuration = (value: unknown): value is Duration.Duration =>
  value instanceof Span || Duration.isDuration(value)

export const isDecimal = (value: unknown): value is BigDecimal.BigDecimal =>
  value instanceof Decimal || BigDecimal.isBigDecimal(value)

export const isOption = (value: unknown): value is Option.Option<unknown> =>
  value instanceof Some || value === none || Option.isOption(value)
