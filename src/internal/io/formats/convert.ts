/**
 * Turns what a file holds (text, JSON or typed values) into the encoded side of a Schema, which then decodes it. It is a
 * fold over that side's shape. A conversion never guesses: what it cannot read exactly is a `Problem`.
 */
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import {
  type Collection,
  encodedShapeOf,
  type Field,
  type List,
  membersOf,
  type Optional,
  type Shape,
  shapeOfAst,
  somePart,
  type Tuple
} from "../../value/index.ts"
import { ABSENT, NULLS, taggedOption } from "./absence.ts"
import { expected, Problem, show } from "./errors.ts"
import { contentsOf, readsText, scalarOf, spelledBy, valuesOf } from "./fields.ts"
import { toJsonText } from "./jsonPrint.ts"
import { assign, isObject, Numeral, parseExactly, parseJson, settled } from "./jsonValue.ts"
import { KeyFinder } from "./names.ts"
import { andThen, toScalar, toSpelled } from "./scalars.ts"
import type { Spelling } from "./spelling.ts"
import { acceptorOf, type Convert, decoderOf, jsonCodecOf } from "./validate.ts"

/** Where a value stands. */
export interface Place {
  readonly spelling: Spelling
  /** A `"cell"` is text whatever it and a `"row"` is an object of cells. */
  readonly untyped?: "cell" | "row" | undefined
  /** Keys that are fields of their own, though the struct at hand lacks them. */
  readonly siblings?: ReadonlyArray<string> | undefined
}

/** The place of a value's parts. In a cell they are JSON, whose numbers have points whatever the file's have. */
const inside = ({ spelling, untyped }: Place): Place =>
  untyped === "cell"
    ? {
      spelling: {
        ...spelling,
        decimal: undefined,
        likelyDecimal: spelling.decimal ?? spelling.likelyDecimal,
        presumePoint: true
      }
    }
    : { spelling, untyped: untyped && "cell" }

/** Parses JSON for a shape, so that no digit that the shape has a use for is lost. */
export const jsonParserOf = (shape: Shape): (text: string) => unknown => {
  const scaled = somePart(shape, (part) => part._tag === "Decimal" || spelledBy(part) === "Decimal")
  return (text) => parseExactly(text, scaled)
}

/** A cell holds a struct or an array as JSON text. */
const unpacking = (shape: Shape, convert: Convert): Convert => {
  const parse = jsonParserOf(shape)
  return andThen((raw) => typeof raw === "string" && /^\s*[[{]/.test(raw) ? parse(raw) : raw, convert)
}

const toStruct = (fields: ReadonlyArray<Field>, rest: Shape | undefined, place: Place): Convert => {
  const inner = inside(place)
  const converts = fields.map(({ optional, shape }) => converterOf(shape, inner, optional))
  const names = fields.map(({ name }) => name)
  const named = new Set(names)
  const finder = new KeyFinder(names, place.siblings)
  const other = rest && converterOf(rest, inner)
  return (cell) => {
    const raw: unknown = cell instanceof Map ? Object.fromEntries(cell) : cell
    if (!isObject(raw)) return expected("an object", raw)
    const struct: Record<string, unknown> = {}
    const keys = other === undefined ? names : [...names, ...Object.keys(raw).filter((key) => !named.has(key))]
    for (let i = 0; i < keys.length; i++) {
      // In a record every key is a field of its own.
      const found = other === undefined ? finder.find(raw, i) : Object.hasOwn(raw, keys[i]) ? raw[keys[i]] : undefined
      const value = (converts[i] ?? other)(found)
      if (value instanceof Problem) return value.within(keys[i])
      if (value !== ABSENT) assign(struct, keys[i], value)
    }
    return struct
  }
}

const toArray = ({ head, rest, tail }: Omit<NonNullable<List["positions"]>, "least">, place: Place): Convert => {
  const [heads, tails] = [head, tail].map((shapes) => shapes.map((shape) => converterOf(shape, inside(place))))
  const middle = rest && converterOf(rest, inside(place))
  return (raw) => {
    if (!Array.isArray(raw) && !ArrayBuffer.isView(raw)) return expected("an array", raw)
    const items = Array.from(raw as ArrayLike<unknown>)
    for (let i = 0; i < items.length; i++) {
      const convert: Convert | undefined = heads[i] ?? tails[i - items.length + tails.length] ?? middle
      const item = convert === undefined ? items[i] : convert(items[i] ?? null)
      if (item instanceof Problem) return item.within(i)
      items[i] = item
    }
    return items
  }
}

const toCollection = (shape: Collection, place: Place): Convert => {
  const { fromItems, is, item, named, toItems, type } = shape
  if (type === "Record") return toStruct(named?.fields ?? [], named?.rest ?? (item as Tuple).elements[1], place)
  const items = toArray({ head: [], rest: item, tail: [] }, place)
  const listed = (raw: unknown): unknown =>
    is(raw) ? toItems(raw) : raw instanceof Map || raw instanceof Set ? [...raw] : raw
  const paired = (all: Array<unknown>): unknown => {
    const odd = type.endsWith("Map") ? all.findIndex((entry) => (entry as Array<unknown>).length !== 2) : -1
    return odd < 0 ? fromItems(all) : expected("a key and its value", all[odd]).within(odd)
  }
  return andThen((raw) => items(listed(raw)), paired)
}

const toOption = (shape: Optional, place: Place): Convert => {
  const bare = converterOf(shape.value, place)
  const wrapped = converterOf(shape.value, inside(place))
  const parse = jsonParserOf(shape)
  return (raw) => {
    const tagged = Option.isOption(raw) ? raw : taggedOption(raw, parse)
    if (tagged?._tag === "None") return Option.none()
    const value = tagged === undefined ? bare(raw) : wrapped(tagged.value ?? null)
    return value instanceof Problem ? value : Option.some(value)
  }
}

/** A tag names its member. Otherwise a value that some member takes as it is stays so, or else is read by spelling. */
const toMember = (members: ReadonlyArray<Shape>, discriminant: string | undefined, place: Place): Convert => {
  const fields = members.flatMap((member) => member._tag === "Struct" ? member.fields : [])
  const inner: Place = { ...place, siblings: [...place.siblings ?? [], ...fields.map(({ name }) => name)] }
  // An `Option` would take the bare values of the others.
  const options = members.toSorted((a, b) => Number(a._tag === "Option") - Number(b._tag === "Option")).map((
    shape
  ) => ({
    shape,
    convert: toValue(shape, inner),
    accepts: acceptorOf(shape.ast),
    print: toJsonText(shape)
  }))
  const byTag = new Map(options.flatMap(({ convert, shape }) => {
    const tag = shape._tag === "Struct" ? shape.fields.find(({ name }) => name === discriminant)?.shape : undefined
    return tag?._tag === "Constant" ? [[tag.value as unknown, convert] as const] : []
  }))
  return (raw) => {
    const tagged = byTag.size > 0 && isObject(raw) ? byTag.get(raw[discriminant!]) : undefined
    if (tagged !== undefined) return tagged(raw)
    const plain = raw instanceof Numeral ? Number(raw.text) : raw
    const exact = options.find(({ accepts }) => accepts(plain))?.convert(raw)
    if (exact !== undefined && !(exact instanceof Problem && raw instanceof Numeral)) return exact
    const values: Array<unknown> = []
    const fitting: Array<number> = []
    for (const [i, { accepts, convert }] of options.entries()) {
      values.push(convert(raw))
      if (values[i] instanceof Problem || !accepts(values[i])) continue
      if (typeof plain === "object") return values[i]
      fitting.push(i)
    }
    // Of several readings, the one that a sink would have written in just this way.
    const written = fitting.length < 2 ? undefined : fitting.find((i) => {
      const text = options[i].print(values[i])
      return text === JSON.stringify(raw, withoutBigInts) || (place.untyped === "cell" && text === raw)
    })
    const nearest = written ?? fitting[0] ?? values.findIndex((value) => !(value instanceof Problem))
    return nearest < 0 ? new Problem(`${show(raw)} fits no member of the union`) : values[nearest]
  }
}

const withoutBigInts = (_: string, value: unknown): unknown => typeof value === "bigint" ? undefined : value

/** Bytes, durations and users' own types are spelled as Effect spells them in JSON. */
const toDeclared = (shape: Shape): Convert => {
  const is = acceptorOf(shape.ast)
  const decode = andThen(settled, decoderOf(jsonCodecOf(shape.ast).ast))
  return (raw) => {
    if (is(raw)) return settled(raw)
    const value = decode(raw)
    const parsed = value instanceof Problem && typeof raw === "string" ? parseExactly(raw, false) : value
    return parsed === value || parsed instanceof Problem ? value : decode(parsed)
  }
}

const toDuration = (shape: Shape): Convert => {
  const declared = toDeclared(shape)
  const iso = decoderOf(Schema.DurationFromIsoString.ast)
  return (raw) => {
    const text = typeof raw === "string" ? raw.trim() : ""
    if (typeof raw === "number" || raw instanceof Numeral || /^-?[\d.]+$/.test(text)) {
      return new Problem(`${show(raw)} is a duration of unknown unit; use Schema.DurationFromMillis or its like`)
    }
    if (/^[-+]?P/.test(text)) return iso(text)
    return Option.getOrElse(Duration.fromInput(text as Duration.Input), () => declared(raw))
  }
}

const JSON_STRING = encodedShapeOf(Schema.fromJsonString(Schema.Unknown).ast).node

/** Text that Effect would hand to `JSON.parse`, and from there to `Schema.Unknown`. */
const toJsonString = (text: Convert): Convert =>
  andThen(text, (json: string) => {
    const exact = /\d{16}/.test(json) ? settled(parseExactly(json, false)) : undefined
    const rounds = exact !== undefined && !(parseJson(json) instanceof Problem) &&
      JSON.stringify(exact, withoutBigInts) !== JSON.stringify(parseJson(json))
    return rounds ? new Problem("Schema.fromJsonString would round an integer here; use Schema.Unknown itself") : json
  })

const toString = (shape: Shape, { spelling }: Place): Convert => {
  const spelled = spelledBy(shape)
  if (spelled !== undefined) return toSpelled(spelled, spelling)
  const text = toScalar("String", spelling)
  const isJson = shape.node.annotations?.expected === JSON_STRING.annotations?.expected
  return isJson && somePart(shapeOfAst(shape.ast), ({ _tag }) => _tag === "Data") ? toJsonString(text) : text
}

const toValue = (shape: Shape, place: Place): Convert => {
  switch (shape._tag) {
    case "String":
      return toString(shape, place)
    case "Number":
    case "BigInt":
    case "Decimal":
    case "Boolean":
    case "Date":
    case "DateTimeUtc":
    case "DateTimeZoned":
    case "Constant":
    case "Union": {
      const [scalar, values] = [scalarOf(shape), valuesOf(shape)]
      if (shape._tag === "Union" && values.length === 1) return toValue(values[0], place)
      if (scalar !== undefined && !values.some(spelledBy)) return toScalar(scalar, place.spelling)
      return toMember(values, shape._tag === "Union" ? shape.discriminant : undefined, place)
    }
    case "Duration":
      return toDuration(shape)
    case "Bytes":
    case "Opaque":
      return toDeclared(shape)
    case "Option":
      return toOption(shape, place)
    case "Struct":
    case "Class":
      return unpacking(shape, toStruct(shape.fields, undefined, place))
    case "Tuple":
      return unpacking(shape, toArray({ head: shape.elements, rest: undefined, tail: [] }, place))
    case "List":
      return unpacking(shape, toArray(shape.positions ?? { head: [], rest: shape.item, tail: [] }, place))
    case "Collection":
      return unpacking(shape, toCollection(shape, place))
    case "Suspend": {
      let convert: Convert | undefined
      return (raw) => (convert ??= converterOf(shape.target(), place))(raw)
    }
    case "Data":
      return settled
  }
}

const missing = new Problem("missing")

/** The conversion for a shape. A raw `undefined` is a key that the file lacks, and `null` is an empty value. */
export const converterOf = (shape: Shape, place: Place, optional: boolean = false): Convert => {
  const convert = toValue(shape, place)
  const members = membersOf(shape)
  const has = (value: null | undefined): boolean =>
    members.some((one) => one._tag === "Constant" && one.value === value)
  const none = members.some(({ _tag }) => _tag === "Option") ? Option.none() : missing
  const whenMissing = optional ? ABSENT : has(undefined) ? undefined : none
  const whenEmpty = has(null) ? null : whenMissing
  const contents = contentsOf(shape).map(({ _tag }) => _tag)
  const textual = readsText(shape) || contents.includes("Data")
  const takesNull = !has(null) && members.some(({ _tag }) => _tag === "Data" || _tag === "Suspend")
  const takesWords = contents.includes("Opaque") || contents.includes("Suspend")
  const takesEmptyText = takesWords || contents.includes("Bytes")
  const orEmpty = (value: unknown): unknown => value instanceof Problem ? whenEmpty : value
  return (raw) => {
    if (raw === undefined) return whenMissing
    if (raw instanceof Problem) return raw
    if (whenEmpty === missing) return convert(raw)
    if (raw === null) return takesNull ? orEmpty(convert(raw)) : whenEmpty
    if (textual || typeof raw !== "string" || !NULLS.test(raw.trim())) return convert(raw)
    return takesWords || (takesEmptyText && raw === "") ? orEmpty(convert(raw)) : whenEmpty
  }
}
