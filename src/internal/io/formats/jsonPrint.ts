/** Prints the encoded side of a Schema as JSON text. It is a fold over that side's shape. */
import type * as BigDecimal from "effect/BigDecimal"
import type * as DateTime from "effect/DateTime"
import type * as Option from "effect/Option"
import {
  type Collection,
  type Field,
  isNullish,
  type List,
  memberOf,
  type Optional,
  printDecimal,
  type Shape,
  type Tuple,
  type Union
} from "../../value/index.ts"
import { NULLS, taggedOption } from "./absence.ts"
import { MAX_MILLIS, printMicros, printZoned } from "./dates.ts"
import { expected, Problem } from "./errors.ts"
import { isMicros, isMillis, readsText, valuesOf } from "./fields.ts"
import { isPlainObject, MAX_DEPTH, parseJson } from "./jsonValue.ts"
import { printNumber } from "./numbers.ts"
import { encoderOf, jsonCodecOf } from "./validate.ts"

/** Gives JSON text, or `undefined` for a value that an object leaves out. */
export type Print = (value: unknown) => string | undefined | Problem

/** What else the place of a value may hold. */
export interface Company {
  /** No value: `null`, `undefined` or a missing key. */
  readonly blank: boolean
  /** Values of other members of a union. */
  readonly others: boolean
}

/** The company of a field's value. */
export const companyOf = (optional: boolean): Company => ({ blank: optional, others: false })

/** The company of a member of a union. */
export const companyIn = (union: Union, { blank, others }: Company): Company => ({
  blank: blank || union.members.some(isNullish),
  others: others || valuesOf(union).length > 1
})

const printInstant = (millis: unknown): string | Problem =>
  Number.isInteger(millis) && Math.abs(millis as number) <= MAX_MILLIS
    ? `"${new Date(millis as number).toISOString()}"`
    : expected("whole milliseconds that a Date can hold", millis)

const printPrecise: Print = (micros) =>
  Number.isSafeInteger(micros) ? `"${printMicros(micros as number)}"` : expected("whole microseconds", micros)

const printNumeric: Print = (value) => Number.isFinite(value) ? printNumber(value) : `"${printNumber(value)}"`

const printItems = (items: ReadonlyArray<unknown>, printerAt: (index: number) => Print): string | Problem => {
  let text = ""
  for (let i = 0; i < items.length; i++) {
    const item = printerAt(i)(items[i]) ?? "null"
    if (item instanceof Problem) return item.within(i)
    text += i === 0 ? item : `,${item}`
  }
  return `[${text}]`
}

const printMembers = (object: object, keys: ReadonlyArray<string>, printerAt: (index: number) => Print) => {
  let text = ""
  for (let i = 0; i < keys.length; i++) {
    const member = Object.hasOwn(object, keys[i]) ? printerAt(i)(object[keys[i] as never]) : undefined
    if (member instanceof Problem) return member.within(keys[i])
    if (member !== undefined) text += `${text === "" ? "" : ","}${JSON.stringify(keys[i])}:${member}`
  }
  return `{${text}}`
}

/** JSON's own values, and the bigints that stand for its long integers. */
const printData = (value: unknown, depth: number): string | Problem => {
  if (typeof value === "bigint" || Number.isFinite(value)) return printNumber(value)
  if (value === null || typeof value === "string" || typeof value === "boolean") return JSON.stringify(value)
  if (depth === MAX_DEPTH) return new Problem(`nested more than ${MAX_DEPTH} deep`)
  const inner = (): Print => (part) => printData(part, depth + 1)
  if (Array.isArray(value)) return printItems(value, inner)
  return isPlainObject(value) ? printMembers(value, Object.keys(value), inner) : expected("JSON value", value)
}

const structPrinter = (fields: ReadonlyArray<Field>, rest: Shape | undefined): Print => {
  const prints = fields.map(({ optional, shape }) => toJsonText(shape, companyOf(optional)))
  const names = fields.map(({ name }) => name)
  if (rest === undefined) return (struct) => printMembers(struct as object, names, (i) => prints[i])
  const other = toJsonText(rest)
  const kept: Print = (value) => other(value) ?? "null"
  return (record) => {
    const keys = [...new Set([...names, ...Object.keys(record as object)])]
    return printMembers(record as object, keys, (i) => prints[i] ?? kept)
  }
}

const arrayPrinter = ({ head, rest, tail }: Omit<NonNullable<List["positions"]>, "least">): Print => {
  const [heads, tails] = [head, tail].map((shapes) => shapes.map((shape) => toJsonText(shape)))
  const middle = rest && toJsonText(rest)
  return (value) => {
    const items = value as ReadonlyArray<unknown>
    return printItems(items, (i) => heads[i] ?? tails[i - items.length + tails.length] ?? middle)
  }
}

const collectionPrinter = ({ item, named, toItems, type }: Collection): Print => {
  if (type === "Record") return structPrinter(named?.fields ?? [], named?.rest ?? (item as Tuple).elements[1])
  const print = arrayPrinter({ head: [], rest: item, tail: [] })
  return (value) => print(toItems(value))
}

/** Whether the bare value of a `Some`, which is printed as `text`, would be read as another `Option`. */
export const needsTag = (text: string): boolean =>
  text === "null" || (text.includes("_tag") && taggedOption(parseJson(text)) !== undefined)

/** `None` is `null` and `Some` its bare value, unless its company could be spelled so too. */
const optionPrinter = (shape: Optional, { blank, others }: Company): Print => {
  const print = toJsonText(shape.value, companyOf(shape.value._tag !== "Option"))
  return (value) => {
    const option = value as Option.Option<unknown>
    if (option._tag === "None") return blank || others ? `{"_tag":"None"}` : "null"
    const text = print(option.value) ?? "null"
    return text instanceof Problem || !(others || needsTag(text)) ? text : `{"_tag":"Some","value":${text}}`
  }
}

const unionPrinter = (union: Union, company: Company): Print => {
  const member = memberOf(union)
  const prints = union.members.map((shape) =>
    // As text, a date would be read as the union's text.
    (isMillis(shape) || isMicros(shape)) && readsText(union)
      ? printNumeric
      : toJsonText(shape, companyIn(union, company))
  )
  return (value) => prints[member(value)](value)
}

const declaredPrinter = (shape: Shape, { blank }: Company): Print => {
  const encode = encoderOf(jsonCodecOf(shape.ast))
  return (value) => {
    const json = encode(value)
    if (json instanceof Problem) return json
    // The base64 of some bytes is a word for no value, such as `null`.
    const mistakable = blank && shape._tag === "Bytes" && json !== "" && NULLS.test(json as string)
    return JSON.stringify(mistakable ? JSON.stringify(json) : json)
  }
}

/** The printer of the valid values of an encoded shape. */
export const toJsonText = (shape: Shape, company: Company = companyOf(false)): Print => {
  switch (shape._tag) {
    case "Number":
      return isMillis(shape) ? printInstant : isMicros(shape) ? printPrecise : printNumeric
    case "Boolean":
    case "String":
    case "BigInt":
    case "Constant":
      return (value) => typeof value === "bigint" ? `"${value}"` : JSON.stringify(value)
    case "Date":
      return (value) => printInstant((value as Date).getTime())
    case "DateTimeUtc":
      return (value) => printInstant((value as DateTime.Utc).epochMilliseconds)
    case "DateTimeZoned":
      return (value) => {
        const text = printZoned(value as DateTime.Zoned)
        return text instanceof Problem ? text : JSON.stringify(text)
      }
    case "Decimal":
      return (value) => `"${printDecimal(value as BigDecimal.BigDecimal)}"`
    case "Bytes":
    case "Duration":
    case "Opaque":
      return declaredPrinter(shape, company)
    case "Option":
      return optionPrinter(shape, company)
    case "Struct":
    case "Class":
      return structPrinter(shape.fields, undefined)
    case "Tuple":
      return arrayPrinter({ head: shape.elements, rest: undefined, tail: [] })
    case "List":
      return arrayPrinter(shape.positions ?? { head: [], rest: shape.item, tail: [] })
    case "Collection":
      return collectionPrinter(shape)
    case "Union":
      return unionPrinter(shape, company)
    case "Suspend": {
      let print: Print | undefined
      return (value) => (print ??= toJsonText(shape.target(), company))(value)
    }
    case "Data":
      return (value) => value === undefined ? undefined : printData(value, 0)
  }
}
