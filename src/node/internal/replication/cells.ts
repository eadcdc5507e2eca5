/**
 * Turns the text in which the server prints a value into a typed one, which the conversions of files then fit to the
 * Schema. It relies on the settings of the replication connection.
 */
import * as BigDecimal from "effect/BigDecimal"
import * as Duration from "effect/Duration"
import { Fields, jsonParserOf, Problem, show } from "../../../internal/io/formats/index.ts"
import { isJson, type Type } from "../../../internal/io/sql/index.ts"
import { setField, type Shape, shapeOf } from "../../../internal/value/index.ts"

/** A value's text, or the number that it spells if it is a small integer's, which saves making a string. */
export type Cell = string | number

const [MINUS, POINT, ZERO] = [45, 46, 48]

export const cellAt = (bytes: Buffer, from: number, to: number): Cell => {
  const first = bytes[from] === MINUS ? from + 1 : from
  let [value, at] = [0, first]
  // Only the one spelling that a number is printed in, so that the text can be had back.
  if (to > first && to - first < 10 && (bytes[first] !== ZERO || to - from === 1)) {
    for (; at < to && bytes[at] >= ZERO && bytes[at] <= ZERO + 9; at++) value = 10 * value + bytes[at] - ZERO
    if (at === to) return first === from ? value : -value
  }
  return bytes.toString("utf8", from, to)
}

/** Gives a value or a `Problem`. */
type Parse = (text: string) => unknown

const asText: Parse = (text) => text

const garbled = (text: string, what: string): Problem => new Problem(`${show(text)} is not ${what}`)

const parseInteger: Parse = (text) =>
  !/^-?\d+$/.test(text) ? garbled(text, "an integer") : text.length < 16 ? Number(text) : BigInt(text)

const parseNumeric: Parse = (text) => {
  if (!/^-?\d+(?:\.\d+)?$/.test(text)) {
    return /^(?:NaN|-?Infinity)$/.test(text) ? Number(text) : garbled(text, "a number")
  }
  const point = text.indexOf(".")
  if (point < 0) return BigDecimal.make(BigInt(text), 0)
  const scale = text.length - point - 1
  if (text.length > 10) return BigDecimal.make(BigInt(text.slice(0, point) + text.slice(point + 1)), scale)
  let digits = 0
  for (let at = 0; at < text.length; at++) {
    if (text.charCodeAt(at) > POINT) digits = 10 * digits + text.charCodeAt(at) - ZERO
  }
  return BigDecimal.make(BigInt(text.charCodeAt(0) === MINUS ? -digits : digits), scale)
}

const INSTANT = /^(\d+)-(\d\d)-(\d\d)(?: (\d\d):(\d\d):(\d\d)(?:\.(\d+))?(?:\+00)?)?( BC)?$/

/** `finish` takes the whole milliseconds, and the microseconds after them. */
const instantParser = (finish: (date: Date, micros: number) => unknown): Parse => (text) => {
  const [, year, month, day, hour = 0, minute = 0, second = 0, fraction = "", era] = INSTANT.exec(text) ?? []
  const micros = Number(fraction.padEnd(6, "0"))
  const date = new Date(0)
  date.setUTCFullYear(era === undefined ? Number(year) : 1 - Number(year), Number(month) - 1, Number(day))
  date.setUTCHours(Number(hour), Number(minute), Number(second), Math.floor(micros / 1000))
  return Number.isNaN(date.getTime())
    ? new Problem(`${show(text)} is not a time that a Date can hold; use Schema.String`)
    : finish(date, micros % 1000)
}

const parseDate = instantParser((date) => date)
const parseMicros = instantParser((date, micros) => BigInt(date.getTime()) * 1000n + BigInt(micros))

const SPAN = /^P(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?\d+)(?:\.(\d+))?S)?)?$/

const parseInterval: Parse = (text) => {
  if (text.endsWith("infinity")) return text[0] === "-" ? Duration.negativeInfinity : Duration.infinity
  const parts = SPAN.exec(text)
  if (parts === null) return new Problem(`${show(text)} has months, which have no fixed length; use Schema.String`)
  const [, days = 0, hours = 0, minutes = 0, seconds = "0", fraction = ""] = parts
  const whole = ((BigInt(days) * 24n + BigInt(hours)) * 60n + BigInt(minutes)) * 60_000_000_000n
  return Duration.nanos(whole + BigInt(seconds + fraction.padEnd(9, "0")))
}

const parseBytes: Parse = (text) => new Uint8Array(Buffer.from(text.slice(2), "hex"))

/** Where the quoted text that starts at `from` ends. Within it a quote follows a backslash, or is doubled. */
const closingQuote = (text: string, from: number): number => {
  for (let at = from + 1; at < text.length; at++) {
    if (text[at] === "\\" || (text[at] === "\"" && text[at + 1] === "\"")) at++
    else if (text[at] === "\"") return at
  }
  return text.length
}

const unquote = (quoted: string): string => quoted.slice(1, -1).replace(/[\\"](.)/gs, "$1")

/** The server's own limit. */
const MAX_DIMENSIONS = 6

/** Bounds other than the usual, as in `[0:1]={a,b}`, are left out. */
const arrayParser = (parseItem: Parse, delimiter: string): Parse => (text) => {
  const open: Array<Array<unknown>> = [[]]
  for (let at = text.indexOf("{"), end = at; at >= 0 && at < text.length; end = at = end + 1) {
    if (open.length > MAX_DIMENSIONS + 1) break
    const items = open[open.length - 1]
    if (text[at] === "{") items.push(open[open.length] = [])
    else if (text[at] === "}") {
      open.pop()
      if (open.length === 1) return at === text.length - 1 ? items : garbled(text, "an array")
    } else if (text[at] === "\"") items.push(parseItem(unquote(text.slice(at, (end = closingQuote(text, at)) + 1))))
    else if (text[at] !== delimiter) {
      while (end + 1 < text.length && text[end + 1] !== delimiter && text[end + 1] !== "}") end++
      const word = text.slice(at, end + 1)
      items.push(word === "NULL" ? null : parseItem(word))
    }
    const item = items[items.length - 1]
    if (item instanceof Problem) return item.within(items.length - 1)
  }
  return garbled(text, "an array")
}

const compositeParser = (name: string, fields: ReadonlyArray<readonly [string, Parse]>): Parse => (text) => {
  const record: Record<string, unknown> = {}
  let at = 1
  for (const [field, parse] of fields) {
    let end = text[at] === "\"" ? closingQuote(text, at) + 1 : at
    while (end < text.length && text[end] !== "," && text[end] !== ")") end++
    const cell = text.slice(at, end)
    const value = cell === "" ? null : parse(cell[0] === "\"" ? unquote(cell) : cell)
    if (value instanceof Problem) return value.within(field)
    setField(record, field, value)
    at = end + 1
  }
  return at === text.length ? record : new Problem(`${show(text)} does not have the fields of the type ${name}`)
}

/** The one kind of value that a shape holds, if it has just one. */
const contentOf = (shape: Shape | undefined): Shape | undefined => {
  const contents = shape === undefined ? [] : Fields.contentsOf(shape)
  return contents.length === 1 ? contents[0] : undefined
}

/** An array may have several dimensions, unless its items can be arrays themselves. */
const itemOf = (shape: Shape | undefined, item: Type): Shape | undefined => {
  if (shape?._tag === "Data") return shape
  if (shape?._tag !== "List" && shape?._tag !== "Collection") return undefined
  const inner = contentOf(shape.item)
  return inner?._tag === "List" && item._tag !== "Array" && !isJson(item) ? itemOf(inner, item) : shape.item
}

const fieldOf = (shape: Shape | undefined, name: string): Shape | undefined =>
  shape?._tag === "Struct" ? shape.fields.find((field) => field.name === name)?.shape : undefined

/** A field of text gets the text as it is. */
const parserOf = (type: Type, field: Shape | undefined): Parse => {
  const shape = contentOf(field)
  if (shape?._tag === "String" && Fields.spelledBy(shape) === undefined) return asText
  if (type._tag === "Array") return arrayParser(parserOf(type.item, itemOf(shape, type.item)), type.delimiter)
  if (type._tag === "Composite") {
    const parsers = Array.from(type.fields, ([name, part]) => {
      const wanted = fieldOf(shape, name)
      return [name, wanted === undefined ? asText : parserOf(part, wanted)] as const
    })
    return compositeParser(type.name, parsers)
  }
  const { name } = type
  if (isJson(type)) return jsonParserOf(field ?? shapeOf(undefined))
  if (name === "boolean") return (text) => text === "t"
  if (/^(smallint|integer|bigint|oid)$/.test(name)) return parseInteger
  if (name === "real" || name === "double precision") return Number
  if (shape?._tag === "Data" || (shape !== undefined && Fields.isMicros(shape))) return asText
  if (/^numeric\b/.test(name)) return parseNumeric
  if (/^(timestamp\b|date$)/.test(name)) return shape?._tag === "BigInt" ? parseMicros : parseDate
  if (/^interval\b/.test(name)) return parseInterval
  return name === "bytea" ? parseBytes : asText
}

/** Reads the cells of a column of this type, whose field has this encoded shape. */
export const readerOf = (type: Type, field: Shape): (cell: Cell) => unknown => {
  const parse = parserOf(type, field)
  return parse === parseInteger
    ? (cell) => typeof cell === "number" ? cell : parseInteger(cell)
    : (cell) => parse(typeof cell === "number" ? String(cell) : cell)
}
