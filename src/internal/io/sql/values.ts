/** A value as the JSON from which PostgreSQL reads a column of some type. Most are spelled as in a JSON file. */
import type * as BigDecimal from "effect/BigDecimal"
import type * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import { memberOf, nanosOf, printDecimal, type Shape, significantOf } from "../../value/index.ts"
import { expected, Problem, type Store, toJsonText } from "../formats/index.ts"
import { isStorable } from "./database.ts"

/** JSON would hold bytes as base64, and `bytea` would keep those letters. */
const printBytes: Store = (value) =>
  value instanceof Uint8Array
    ? `"\\\\x${Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("")}"`
    : expected("bytes, for a bytea column", value)

/** The server would round what is finer than its column. */
const printInterval = (type: string): Store => {
  const places = Number(/\((\d)\)/.exec(type)?.[1] ?? 6)
  return (value) => {
    const duration = value as Duration.Duration
    const nanos = nanosOf(duration)
    if (nanos === undefined) return Duration.isNegative(duration) ? `"-infinity"` : `"infinity"`
    return nanos % 10n ** BigInt(9 - places) === 0n
      ? `"${nanos / 1_000_000_000n} seconds ${nanos % 1_000_000_000n / 1000n} microseconds"`
      : new Problem(`${type} would round ${nanos} nanoseconds`)
  }
}

const printNumeric = (type: string): Store => {
  const places = Number(/^numeric\(\d+,(-?\d+)\)$/.exec(type)?.[1] ?? Infinity)
  return (value) => {
    const decimal = value as BigDecimal.BigDecimal
    const exact = decimal.scale <= places || decimal.value === 0n || significantOf(decimal)[1] <= places
    return exact ? `"${printDecimal(decimal)}"` : new Problem(`${type} would round ${printDecimal(decimal)}`)
  }
}

const printArray = (item: Store, toItems: (value: unknown) => ReadonlyArray<unknown>): Store => (value) => {
  const texts = toItems(value).map((element) => item(element))
  const bad = texts.findIndex((text) => text instanceof Problem)
  return bad < 0 ? `[${texts.join(",")}]` : (texts[bad] as Problem).within(bad)
}

const presentPrinter = (shape: Shape, type: string): Store => {
  const [json, base] = [/^jsonb?$/.test(type), type.replace(/\[\]$/, "")]
  if (shape._tag === "Union") {
    const [members, choose] = [shape.members.map((member) => printerOf(member, type)), memberOf(shape)]
    return (value) => members[choose(value)](value)
  }
  if (shape._tag === "Option" && !json) {
    const print = printerOf(shape.value, type)
    return (value) => print(Option.getOrNull(value as Option.Option<unknown>))
  }
  // An array of arrays is one array of more dimensions, but in an array of JSON the inner ones are JSON.
  if (base !== type && shape._tag === "List") {
    return printArray(printerOf(shape.item, /^json/.test(base) ? base : type), (list) => list as Array<unknown>)
  }
  if (base !== type && shape._tag === "Collection") return printArray(printerOf(shape.item, type), shape.toItems)
  if (base === "bytea") return printBytes
  if (shape._tag === "Duration" && base.startsWith("interval")) return printInterval(base)
  if (shape._tag === "Decimal" && base.startsWith("numeric")) return printNumeric(base)
  if (shape._tag === "DateTimeZoned" && base.startsWith("timestamp")) {
    return (value) => JSON.stringify(new Date((value as DateTime.Zoned).epochMilliseconds))
  }
  const print = toJsonText(shape)
  return (value) =>
    typeof value !== "string" || isStorable(value)
      ? print(value)
      : expected("text without a NUL or a lone surrogate", value)
}

/** Gives JSON text or a `Problem`, for a column whose type the server spells as `type`. Whatever is absent is null. */
export const printerOf = (shape: Shape, type: string): Store => {
  const print = presentPrinter(shape, type)
  return (value) => value === null || value === undefined ? "null" : print(value) ?? "null"
}
