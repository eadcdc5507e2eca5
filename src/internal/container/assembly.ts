/** How quantities and collections are taken apart into values that have columns, and built again. */
import * as BigDecimal from "effect/BigDecimal"
import type * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Result from "effect/Result"
import { type Collection, makeUtc, makeZoned, type Quantity, type Shape, zoneName, zoneNamed } from "../value/index.ts"

export interface Assembly {
  /** The leaf of each part, which for a collection is the list of its items. */
  readonly parts: ReadonlyArray<"Number" | "Int" | "String" | "Overflow" | { readonly item: Shape }>
  /** For each part, what takes it from a value. */
  readonly split: ReadonlyArray<(value: never) => unknown>
  readonly build: (...parts: Array<never>) => unknown
  /** Whether `build` takes these parts, where it does not take all that their columns can hold. */
  readonly accepts?: (...parts: Array<never>) => boolean
}

const largest = BigInt(Number.MAX_SAFE_INTEGER)
const smallest = -largest

const overflowOf = (integer: bigint): bigint | undefined =>
  integer > largest || integer < smallest ? integer : undefined

const unscaledOf = (integer: bigint): number => integer > largest || integer < smallest ? NaN : Number(integer)

const integerOf = (unscaled: number, overflow: bigint | undefined): bigint =>
  unscaled === unscaled ? BigInt(unscaled) : overflow!

const isInteger = (unscaled: number, overflow: bigint | undefined): boolean =>
  unscaled === unscaled ? Number.isSafeInteger(unscaled) : overflow !== undefined

/** The unscaled integer is a number, or `NaN` and then a bigint beside it. */
const decimal: Assembly = {
  parts: ["Number", "Overflow", "Int"],
  split: [
    ({ value }: BigDecimal.BigDecimal) => unscaledOf(value),
    ({ value }: BigDecimal.BigDecimal) => overflowOf(value),
    ({ scale }: BigDecimal.BigDecimal) => scale
  ],
  build: (unscaled: number, overflow: bigint | undefined, scale: number) =>
    BigDecimal.make(integerOf(unscaled, overflow), scale),
  accepts: isInteger
}

const nanosScale = 6

/** A decimal of milliseconds. Its scale says which unit the Duration holds, and at scale 0 it may be infinite. */
const duration: Assembly = {
  parts: ["Number", "Overflow", "Int"],
  split: [
    (span: Duration.Duration) => span.value._tag === "Nanos" ? unscaledOf(span.value.nanos) : Duration.toMillis(span),
    ({ value }: Duration.Duration) => value._tag === "Nanos" ? overflowOf(value.nanos) : undefined,
    ({ value }: Duration.Duration) => value._tag === "Nanos" ? nanosScale : 0
  ],
  build: (unscaled: number, overflow: bigint | undefined, scale: number) =>
    scale === 0
      ? Duration.millis(unscaled === unscaled ? unscaled : Number(overflow))
      : Duration.nanos(integerOf(unscaled, overflow)),
  accepts: (unscaled: number, overflow: bigint | undefined, scale: number) =>
    scale === 0
      ? Math.trunc(unscaled) === unscaled || isInteger(unscaled, overflow)
      : scale === nanosScale && isInteger(unscaled, overflow)
}

const millisOf = ({ epochMilliseconds }: DateTime.DateTime): number => epochMilliseconds

const utc: Assembly = { parts: ["Number"], split: [millisOf], build: makeUtc }

const zones = new Map<string, DateTime.TimeZone>()
const mostZones = 1024

const zoneOf = (name: string): DateTime.TimeZone => {
  if (zones.size > mostZones) zones.clear()
  return zones.get(name) ?? zones.set(name, zoneNamed(name)).get(name)!
}

const zoned: Assembly = {
  parts: ["Number", "String"],
  split: [millisOf, ({ zone }: DateTime.Zoned) => zoneName(zone)],
  build: (millis: number, zone: string) => makeZoned(millis, zoneOf(zone)),
  accepts: (_: number, zone: string) => zones.has(zone) || Result.isSuccess(Result.try(() => zoneOf(zone)))
}

export const assemblyOf = (shape: Quantity | Collection): Assembly =>
  shape._tag === "Collection"
    ? { parts: [{ item: shape.item }], split: [shape.toItems], build: shape.fromItems }
    : shape._tag === "Decimal"
    ? decimal
    : shape._tag === "Duration"
    ? duration
    : shape._tag === "DateTimeZoned"
    ? zoned
    : utc
