/** A value as the JSON from which PostgreSQL reads a column of some type. Most are spelled as in a JSON file. */
import * as BigDecimal from "effect/BigDecimal"
import type * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import { type Field, memberOf, nanosOf, printDecimal, type Shape, significantOf } from "../../value/index.ts"
import { expected, Fields, Problem, show, type Store, toJsonText } from "../formats/index.ts"
import { isStorable } from "./database.ts"
import { isJson, type Type } from "./types.ts"

/** JSON would hold bytes as base64, and `bytea` would keep those letters. */
const printBytes: Store = (value) =>
  value instanceof Uint8Array
    ? `"\\\\x${Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("")}"`
    : expected("bytes, for a bytea column", value)

/** Of a type such as `interval day to minute`, by its last word. Days are never written, so only zero fits the rest. */
const SECONDS_IN: Readonly<Record<string, bigint>> = { minute: 60n, hour: 3600n }

/** The server would round what is finer than its column. */
const printInterval = (type: string): Store => {
  const unit = / (year|month|day|hour|minute)$/.exec(type)?.[1]
  const step = unit === undefined
    ? 10n ** BigInt(9 - Number(/\((\d)\)/.exec(type)?.[1] ?? 6))
    : (SECONDS_IN[unit] ?? 2n ** 64n) * 1_000_000_000n
  return (value) => {
    const duration = value as Duration.Duration
    const nanos = nanosOf(duration)
    if (nanos === undefined) return Duration.isNegative(duration) ? `"-infinity"` : `"infinity"`
    return nanos % step === 0n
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

type Items = (value: unknown) => ReadonlyArray<unknown>

const printArray = (printerAt: (index: number) => Store, toItems: Items): Store => (value) => {
  const texts = toItems(value).map((element, i) => printerAt(i)(element))
  const bad = texts.findIndex((text) => text instanceof Problem)
  return bad < 0 ? `[${texts.join(",")}]` : (texts[bad] as Problem).within(bad)
}

const arrayPrinter = (shape: Shape, type: Type & { readonly _tag: "Array" }): Store | undefined => {
  // An array of arrays is one array of more dimensions, but in an array of JSON the inner ones are JSON.
  const inner = (item: Shape): Store =>
    printerOf(item, isJson(type.item) || !Fields.contentsOf(item).some(isSequence) ? type.item : type)
  if (shape._tag === "Tuple") {
    const prints = shape.elements.map(inner)
    return printArray((i) => prints[i], (tuple) => tuple as Array<unknown>)
  }
  if (shape._tag !== "List" && shape._tag !== "Collection") return undefined
  const print = inner(shape.item)
  return printArray(() => print, shape._tag === "List" ? (list) => list as Array<unknown> : shape.toItems)
}

const isSequence = (shape: Shape): boolean =>
  shape._tag === "List" || shape._tag === "Tuple" || (shape._tag === "Collection" && shape.type !== "Record")

/** A row of a table or of a composite type, which has each of these fields. */
export const rowPrinter = (fields: ReadonlyArray<Field>, types: ReadonlyMap<string, Type>): Store => {
  const printers = fields.map(({ name, shape }) => printerOf(shape, types.get(name)!))
  const keys = fields.map(({ name }) => JSON.stringify(name))
  return (value) => {
    const record = value as Record<string, unknown>
    const texts = fields.map(({ name }, i) => printers[i](Object.hasOwn(record, name) ? record[name] : undefined))
    const bad = texts.findIndex((text) => text instanceof Problem)
    if (bad >= 0) return (texts[bad] as Problem).within(fields[bad].name)
    return `{${texts.map((text, i) => `${keys[i]}:${text as string}`).join(",")}}`
  }
}

/** The server would leave out a field that the type lacks. */
const compositePrinter = (fields: ReadonlyArray<Field>, type: Type & { readonly _tag: "Composite" }): Store => {
  const lacking = fields.find(({ name }) => !type.fields.has(name))
  return lacking === undefined
    ? rowPrinter(fields, type.fields)
    : () => new Problem(`the type ${type.name} has no field ${show(lacking.name)}`)
}

const isJsonText = (text: string): boolean => {
  try {
    JSON.parse(text)
    return true
  } catch {
    return false
  }
}

const printText: Store = (text) =>
  isStorable(text as string) ? JSON.stringify(text) : expected("text without a NUL or a lone surrogate", text)

/** Text is the document, as it is for any other type. What is not JSON can only have been meant as a JSON string. */
const printDocument: Store = (text) => isStorable(text as string) && isJsonText(text as string) ? text : printText(text)

const scalarPrinter = (shape: Shape, { name }: Type): Store | undefined => {
  if (name === "bytea") return printBytes
  if (shape._tag === "Duration" && /^interval\b/.test(name)) return printInterval(name)
  if (shape._tag === "Decimal" && /^numeric\b/.test(name)) return printNumeric(name)
  if (Fields.spelledBy(shape) === "Decimal" && /^numeric\b/.test(name)) {
    const print = printNumeric(name)
    return (text) => print(BigDecimal.fromStringUnsafe(text as string))
  }
  if (shape._tag === "DateTimeZoned" && /^timestamp\b/.test(name)) {
    return (value) => JSON.stringify(new Date((value as DateTime.Zoned).epochMilliseconds))
  }
  return undefined
}

/** With `alone`, the column's values are all of this shape, or absent. */
const presentPrinter = (shape: Shape, type: Type, alone: boolean): Store => {
  if (shape._tag === "Union") {
    const choose = memberOf(shape)
    const members = shape.members.map((member) => printerOf(member, type, alone && Fields.valuesOf(shape).length === 1))
    return (value) => members[choose(value)](value)
  }
  if (shape._tag === "Suspend" && !isJson(type)) {
    let print: Store | undefined
    return (value) => (print ??= printerOf(shape.target(), type))(value)
  }
  if (shape._tag === "Option" && (!isJson(type) || (alone && shape.value._tag === "String"))) {
    const print = printerOf(shape.value, type)
    return (value) => print(Option.getOrNull(value as Option.Option<unknown>))
  }
  if (shape._tag === "String" && isJson(type) && alone && Fields.spelledBy(shape) === undefined) return printDocument
  const special = type._tag === "Array"
    ? arrayPrinter(shape, type)
    : type._tag === "Scalar"
    ? scalarPrinter(shape, type)
    : shape._tag === "Struct" || shape._tag === "Class"
    ? compositePrinter(shape.fields, type)
    : undefined
  if (special !== undefined) return special
  const print = toJsonText(shape)
  return (value) => typeof value !== "string" || isStorable(value) ? print(value) : printText(value)
}

/** Gives JSON text or a `Problem`. Whatever is absent is null. */
const printerOf = (shape: Shape, type: Type, alone: boolean = true): Store => {
  const print = presentPrinter(shape, type, alone)
  return (value) => value === null || value === undefined ? "null" : print(value) ?? "null"
}
