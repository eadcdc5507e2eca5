/**
 * Turns what a file holds (text, JSON or typed values) into the encoded side of a Schema, which then decodes it. A
 * conversion never guesses: what it cannot read exactly is a `Problem`.
 */
import * as DateTime from "effect/DateTime"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import * as SchemaTransformation from "effect/SchemaTransformation"
import { encodedNode, idOf, isBlank, membersOf, type Scalar, scalarOf } from "./dataType.ts"
import { dateOfNumber, type DateSpelling, parseDate } from "./dates.ts"
import { expected, Problem, reasonOf, show } from "./errors.ts"
import { parseJson } from "./jsonValue.ts"
import { Decimal, type NumberSpelling, parseBigInt, parseNumber } from "./numbers.ts"
import { decodeUtf8 } from "./utf8.ts"

/** How one file spells its values. */
export interface Spelling extends NumberSpelling, DateSpelling {}

/** Gives a value, or a `Problem`. */
export type Convert = (raw: unknown) => unknown

/** Stands for an optional key that is left out. */
export const ABSENT: unique symbol = Symbol("absent")

const NULLS = /^(?:|null|none|nil|na|n\/a|#n\/a|\\n|-|–|—)$/i
const BOOLEANS: ReadonlyMap<string, boolean> = new Map([
  ..."true t yes y on 1".split(" ").map((word) => [word, true] as const),
  ..."false f no n off 0".split(" ").map((word) => [word, false] as const)
])

/** A name without its case, accents' composition, spaces and punctuation: `Flight No.` is `flight_no`. */
export const looseName = (name: string): string => name.normalize("NFKC").toLowerCase().replace(/[\s_.\-'"\u200b]/g, "")

/** Sets an own property, even `__proto__`. */
export const assign = (target: Record<string, unknown>, name: string, value: unknown): void => {
  if (name !== "__proto__") target[name] = value
  else Object.defineProperty(target, name, { value, enumerable: true, writable: true, configurable: true })
}

const formatIssue = SchemaIssue.makeFormatterStandardSchemaV1()

/** The first thing that a Schema objected to. */
export const problemOf = (issue: SchemaIssue.Issue, value: unknown): Problem => {
  const { message, path = [] } = formatIssue(issue).issues[0]
  const keys = path.map((step) => typeof step === "object" ? step.key : step)
  const found = keys.reduce((parent, key) => (parent as Record<PropertyKey, unknown> | undefined)?.[key], value)
  const reason = reasonOf(message).replace(/^[A-Z](?=[a-z])/, (letter) => letter.toLowerCase())
  const shown = found === undefined ? reason : `${reason}, found ${show(found)}`
  return keys.reduceRight((problem, key) => problem.within(key), new Problem(shown))
}

/** Runs a Schema's checks and transformations. */
export const decoderOf = (ast: SchemaAST.AST): Convert => {
  const decode = SchemaParser.decodeUnknownResult(Schema.make<Schema.Codec<unknown, unknown>>(ast))
  return (value) => {
    const result = decode(value)
    return result._tag === "Success" ? result.success : problemOf(result.failure, value)
  }
}

const toNumber = (spelling: Spelling, integer: boolean): Convert => (raw) => {
  if (typeof raw === "number") return raw
  if (typeof raw === "string") return parseNumber(raw.trim(), spelling, integer)
  if (raw instanceof Date) return Number.isNaN(raw.getTime()) ? expected("a date", raw) : raw.getTime()
  if (raw instanceof Decimal) return Number(raw.toJSON())
  if (typeof raw !== "bigint") return expected(integer ? "an integer" : "a number", raw)
  return Number.isSafeInteger(Number(raw))
    ? Number(raw)
    : new Problem(`${raw} does not fit a number; use Schema.BigInt`)
}

const toBigInt = (spelling: Spelling): Convert => (raw) => {
  if (typeof raw === "bigint") return raw
  if (typeof raw === "string") return parseBigInt(raw.trim(), spelling)
  if (raw instanceof Decimal) return parseBigInt(raw.toJSON(), { decimal: ".", presumePoint: true })
  return Number.isSafeInteger(raw) ? BigInt(raw as number) : expected("an integer with all its digits", raw)
}

const toBoolean: Convert = (raw) =>
  typeof raw === "boolean"
    ? raw
    : (typeof raw === "object" ? undefined : BOOLEANS.get(String(raw as string).trim().toLowerCase())) ??
      expected("true or false", raw)

const toText: Convert = (raw) => {
  if (typeof raw === "string") return raw
  if (typeof raw === "bigint" || Number.isSafeInteger(raw)) return String(raw)
  if (raw instanceof Date || raw instanceof Decimal) return raw.toJSON() ?? expected("a date", raw)
  return (raw instanceof Uint8Array ? decodeUtf8(raw) : undefined) ?? expected("text", raw)
}

const toMillis = (spelling: Spelling): Convert => (raw) => {
  if (typeof raw === "string") {
    const text = raw.trim()
    if (!/^\d+,\d+$/.test(text)) return parseDate(text, spelling)
    const count = parseNumber(text, spelling, false)
    return count instanceof Problem ? count : dateOfNumber(count, spelling)
  }
  if (typeof raw === "number" || typeof raw === "bigint") return dateOfNumber(Number(raw), spelling)
  return raw instanceof Date && !Number.isNaN(raw.getTime()) ? raw.getTime() : expected("a date", raw)
}

const toDate = (spelling: Spelling, make: (millis: number) => unknown): Convert => {
  const convert = toMillis(spelling)
  return (raw) => {
    const millis = convert(raw)
    return typeof millis === "number" ? make(millis) : millis
  }
}

const toScalar = (scalar: Scalar, spelling: Spelling): Convert => {
  switch (scalar) {
    case "Number":
    case "Int":
      return toNumber(spelling, scalar === "Int")
    case "BigInt":
      return toBigInt(spelling)
    case "Boolean":
      return toBoolean
    case "String":
      return toText
    case "Millis":
      return toMillis(spelling)
    case "Date":
      return toDate(spelling, (millis) => new Date(millis))
  }
}

/** A cell holds a struct or an array as JSON text. */
const unpack = (raw: unknown): unknown => typeof raw === "string" && /^\s*[[{]/.test(raw) ? parseJson(raw) : raw

/** The value under `name`, or else under the one key that differs from it only in case and spacing. */
export const lookUp = (object: Record<string, unknown>, name: string, taken: ReadonlySet<string>): unknown => {
  if (Object.hasOwn(object, name)) return object[name]
  const keys = Object.keys(object).filter((key) => !taken.has(key) && looseName(key) === looseName(name))
  if (keys.length > 1) return new Problem(`both ${show(keys[0])} and ${show(keys[1])} could be this field`)
  return keys.length === 0 ? undefined : object[keys[0]]
}

/** Whether a value is what JSON calls an object. */
export const isObject = (raw: unknown): raw is Record<string, unknown> =>
  typeof raw === "object" && raw !== null && !Array.isArray(raw) && !(raw instanceof Date) && !ArrayBuffer.isView(raw)

const toStruct = (node: SchemaAST.Objects, spelling: Spelling): Convert => {
  const fields = node.propertySignatures.map(({ name, type }) => [String(name), converterOf(type, spelling)] as const)
  const names = new Set(fields.map(([name]) => name))
  const rest = node.indexSignatures.length === 0 ? undefined : converterOf(node.indexSignatures[0].type, spelling)
  return (cell) => {
    const raw = cell instanceof Map ? Object.fromEntries(cell) : unpack(cell)
    if (raw instanceof Problem) return raw
    if (!isObject(raw)) return expected("an object", raw)
    const struct: Record<string, unknown> = {}
    const others = rest === undefined ? [] : Object.keys(raw).filter((key) => !names.has(key))
    for (const [name, convert] of [...fields, ...others.map((key) => [key, rest as Convert] as const)]) {
      const value = convert(
        rest === undefined ? lookUp(raw, name, names) : Object.hasOwn(raw, name) ? raw[name] : undefined
      )
      if (value instanceof Problem) return value.within(name)
      if (value !== ABSENT) assign(struct, name, value)
    }
    return struct
  }
}

const toArray = (node: SchemaAST.Arrays, spelling: Spelling): Convert => {
  const heads = node.elements.map((element) => converterOf(element, spelling))
  const [rest, ...tails] = node.rest.map((element) => converterOf(element, spelling))
  return (cell) => {
    const raw = unpack(cell)
    if (raw instanceof Problem) return raw
    if (!Array.isArray(raw) && !ArrayBuffer.isView(raw)) return expected("an array", raw)
    const items = Array.from(raw as ArrayLike<unknown>)
    for (let i = 0; i < items.length; i++) {
      const convert: Convert | undefined = heads[i] ?? tails[i - items.length + tails.length] ?? rest
      const item = convert === undefined ? items[i] : convert(items[i] ?? null)
      if (item instanceof Problem) return item.within(i)
      items[i] = item === ABSENT ? undefined : item
    }
    return items
  }
}

const accepts = (ast: SchemaAST.AST): (value: unknown) => boolean =>
  SchemaParser.is(Schema.make<Schema.Top>(SchemaAST.toEncoded(ast)))

/** A value that some member takes as it is stays as it is. Otherwise it is the first that it can be read as. */
const toMember = (members: ReadonlyArray<SchemaAST.AST>, spelling: Spelling): Convert => {
  const options = members.map((member) => ({ convert: toValue(member, spelling), accepts: accepts(member) }))
  return (raw) => {
    const exact = options.find((option) => option.accepts(raw))
    if (exact !== undefined) return exact.convert(raw)
    let nearest: unknown
    for (const option of options) {
      const value = option.convert(raw)
      if (!(value instanceof Problem) && option.accepts(value)) return value
      if (nearest === undefined || nearest instanceof Problem) nearest = value
    }
    return nearest instanceof Problem ? new Problem(`${show(raw)} fits no member of the union`) : nearest
  }
}

/** Options, durations, bytes and the like are spelled as Effect spells them in JSON. */
const toDeclared = (node: SchemaAST.AST): Convert => {
  const is = accepts(node)
  const decode = decoderOf(Schema.toCodecJson(Schema.make<Schema.Top>(SchemaAST.toEncoded(node))).ast)
  return (raw) => {
    if (is(raw)) return raw
    const value = decode(raw instanceof Decimal ? raw.toJSON() : raw)
    return value instanceof Problem && typeof raw === "string" && !(parseJson(raw) instanceof Problem)
      ? decode(parseJson(raw))
      : value
  }
}

const DATE_TEXTS = [Schema.DateFromString, Schema.DateTimeUtcFromString].map(({ ast }) =>
  ast.encoding?.[0].transformation
)

/** Whether Effect would hand the text to `new Date`, which guesses, and in the machine's time zone. */
const isDateText = (ast: SchemaAST.AST): boolean =>
  DATE_TEXTS.includes(ast.encoding?.at(-1)?.transformation ?? null as never)

/** Whether Effect would hand the text to `Number`, for which an empty cell is 0 and `1,5` is NaN. */
const isNumberText = (ast: SchemaAST.AST): boolean =>
  ast.encoding?.at(-1)?.transformation === SchemaTransformation.numberFromString

const isBigIntText = (ast: SchemaAST.AST): boolean =>
  ast.encoding?.at(-1)?.transformation === SchemaTransformation.bigintFromString

/** Whether a node's text only spells a date or a number. */
const isSpelled = (ast: SchemaAST.AST): boolean => isDateText(ast) || isNumberText(ast) || isBigIntText(ast)

/** Gives a number in JavaScript's spelling. */
const respelled = (convert: Convert): Convert => (raw) => {
  const value = convert(raw)
  return value instanceof Problem ? value : Object.is(value, -0) ? "-0" : String(value)
}

/** Whether a node is read from the spellings of numbers. */
export const readsNumbers = (ast: SchemaAST.AST): boolean =>
  /Number|Int/.test(scalarOf(ast) ?? "") ||
  membersOf(ast).some((member) => isNumberText(member) || isBigIntText(member))

/** Whether a node is read from the spellings of dates. */
export const readsDates = (ast: SchemaAST.AST): boolean =>
  membersOf(ast).some((member) =>
    isDateText(member) || idOf(member) === "effect/schema/DateTimeUtc" || /Date|Millis/.test(scalarOf(member) ?? "")
  )

const toValue = (ast: SchemaAST.AST, spelling: Spelling): Convert => {
  if (isDateText(ast)) return toDate(spelling, (millis) => new Date(millis).toISOString())
  if (isNumberText(ast)) return respelled(toNumber(spelling, false))
  if (isBigIntText(ast)) return respelled(toBigInt(spelling))
  const scalar = scalarOf(ast)
  if (scalar !== undefined) return toScalar(scalar, spelling)
  const node = encodedNode(ast)
  switch (node._tag) {
    case "Objects":
      return toStruct(node, spelling)
    case "Arrays":
      return toArray(node, spelling)
    case "Suspend": {
      let convert: Convert | undefined
      return (raw) => (convert ??= converterOf(node.thunk(), spelling))(raw)
    }
    case "Declaration":
      return idOf(node) === "effect/schema/DateTimeUtc" ? toDate(spelling, DateTime.makeUnsafe) : toDeclared(node)
    default:
      return (raw) => raw
  }
}

const missing = new Problem("missing")

/** The conversion for a node. A raw `undefined` is a key that the file lacks, and `null` is an empty value. */
export const converterOf = (ast: SchemaAST.AST, spelling: Spelling): Convert => {
  const members = membersOf(ast)
  const values = members.filter((member) => !isBlank(member))
  const has = (tag: string): boolean => members.some((member) => encodedNode(member)._tag === tag)
  const scalar = scalarOf(ast)
  const convert = values.length === 1 || (scalar !== undefined && !values.some(isSpelled))
    ? toValue(values.length === 1 ? values[0] : ast, spelling)
    : toMember(values, spelling)
  const whenMissing = SchemaAST.isOptional(encodedNode(ast))
    ? ABSENT
    : has("Undefined") || has("Void")
    ? undefined
    : missing
  const whenEmpty = has("Null") ? null : whenMissing
  const textual = values.some((member) => scalarOf(member) === "String" && !isSpelled(member)) || has("Unknown")
  const opaque = has("Unknown") || has("Any") || has("Suspend")
  return (raw) => {
    if (raw === undefined) return whenMissing
    if (raw === null) return opaque || whenEmpty === missing ? convert(raw) : whenEmpty
    if (raw instanceof Problem) return raw
    return whenEmpty !== missing && !textual && typeof raw === "string" && NULLS.test(raw.trim())
      ? whenEmpty
      : convert(raw)
  }
}
