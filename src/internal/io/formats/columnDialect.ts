/** The mapping of shapes to column types as Parquet and Arrow files have it. A file holds a Schema's encoded side. */
import * as BigDecimal from "effect/BigDecimal"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import {
  BadCell,
  bigIntMapping,
  bytesMapping,
  type Dialect,
  digitsMapping,
  Instant,
  instantMapping,
  JsonText,
  type Mapping,
  MISFIT,
  numberOrDigits,
  Span,
  untyped
} from "../../container/arrow/index.ts"
import { misfit, printDecimal, refuse, type Shape, within } from "../../value/index.ts"
import { converterOf } from "./convert.ts"
import type { Store } from "./encoding.ts"
import { Problem } from "./errors.ts"
import { isMicros, isMillis, scalarOf, valuesOf } from "./fields.ts"
import { toJsonText } from "./jsonPrint.ts"
import { Numeral, parseExactly, settled } from "./jsonValue.ts"
import type { Spelling } from "./spelling.ts"
import { type Convert, encoderOf } from "./validate.ts"

/** Which column types a sink gives the values that have more than one. */
export interface ColumnOptions {
  /** `"binary"` writes a `Uint8Array` as a binary column. By default it is `"base64"`, as JSON text. */
  readonly bytesAs?: "base64" | "binary" | undefined
  /**
   * Writes each `BigDecimal` as a decimal column of 38 digits, this many of them after the point. One that would be
   * rounded fails the run. By default it is text, which holds any.
   */
  readonly decimalScale?: number | undefined
}

const plainOf = (cell: unknown): unknown => {
  if (cell instanceof BadCell) return new Problem(cell.reason)
  if (cell instanceof JsonText) return parseExactly(cell.text, false)
  return cell instanceof Instant ? new Date(cell.millis) : cell instanceof Span ? cell.count : cell
}

/** What `converterOf` takes. A `Problem` anywhere inside stands for the whole. */
const stray = (cell: unknown, ofDecimal?: (decimal: BigDecimal.BigDecimal) => unknown): unknown => {
  if (typeof cell !== "object" || cell === null) return cell
  let problem: Problem | undefined
  const value = untyped(cell, (inner) => {
    const scalar = ofDecimal !== undefined && BigDecimal.isBigDecimal(inner) ? ofDecimal(inner) : plainOf(inner)
    if (scalar instanceof Problem) problem ??= scalar
    return scalar
  })
  return problem ?? value
}

/** A whole one is read as JSON's integers are, which makes it a bigint if need be. */
const dataOfDecimal = (decimal: BigDecimal.BigDecimal): unknown =>
  BigDecimal.isInteger(decimal) ? new Numeral(printDecimal(decimal)) : numberOrDigits(decimal)

const jsonMapping = (shape: Shape, nullable: boolean, printer: (shape: Shape) => Store): Mapping => {
  let print: Store | undefined
  return {
    type: { kind: "Json", nullable },
    toCell: (value) => {
      const text = value === null || value === undefined ? null : (print ??= printer(shape))(value)
      if (!(text instanceof Problem)) return text
      throw text.path === "" ? refuse(text.reason) : within(refuse(text.reason), text.path)
    },
    fromCell: () => MISFIT
  }
}

/** It is read as a `Date`, since a bare number in a date's field could count anything. */
const millisMapping = instantMapping<unknown>(Number, (millis) => new Date(millis))

/** It is read as the cell itself, which has all the precision. */
const microsMapping: Mapping = {
  type: { kind: "Micros", nullable: false },
  toCell: (value) => {
    if (Number.isSafeInteger(value)) return BigInt(value as number)
    throw misfit("whole microseconds", value)
  },
  fromCell: (cell) => cell instanceof Instant ? cell : MISFIT
}

const VERSION_1_SCALARS: ReadonlyArray<unknown> = ["Number", "Int", "BigInt", "Boolean", "String", "Date", "Millis"]

/** Whether version 0.1 gave a shape a column type. It wrote all others as JSON. */
const hadColumnType = (shape: Shape): boolean => {
  const values = valuesOf(shape)
  if (shape._tag === "Union" && values.length === 1) return hadColumnType(values[0])
  if (shape._tag === "Struct") return shape.fields.length > 0
  return shape._tag === "List" ? shape.positions === undefined : VERSION_1_SCALARS.includes(scalarOf(shape))
}

/** `finish` has the last word on each mapping. */
const dialectOf = ({ bytesAs, decimalScale }: ColumnOptions, finish: Dialect["adjust"]): Dialect => {
  const adjust = (shape: Shape, usual: Mapping): Mapping => {
    if (usual !== bytesMapping || bytesAs === "binary") {
      return finish(shape, isMillis(shape) ? millisMapping : isMicros(shape) ? microsMapping : usual)
    }
    const { toCell, type } = jsonMapping(shape, false, toJsonText)
    return finish(shape, { type: { ...type, spells: "Bytes" }, toCell, fromCell: usual.fromCell })
  }
  const serialized = (shape: Shape): Mapping =>
    jsonMapping(shape, shape._tag === "Data" || shape._tag === "Suspend", toJsonText)
  const base: Dialect = { decimalScale, file: true, serialized, adjust, stray }
  // Where files once had JSON, programs may count on writing bigints of any size.
  const unbounded: Dialect = {
    ...base,
    adjust: (shape, usual) => adjust(shape, usual === bigIntMapping ? digitsMapping : usual)
  }
  return { ...base, inside: (shape) => hadColumnType(shape) ? undefined : unbounded }
}

export const fileDialect = (options: ColumnOptions): Dialect => dialectOf(options, (_, mapping) => mapping)

/**
 * Reads what any `fileDialect` writes. JSON and the text of a decimal are converted where they stand, while their shape
 * is known: a union would otherwise have to tell its member from the text.
 */
export const readingDialect = (spelling: Spelling): Dialect =>
  dialectOf({}, (shape, mapping) => {
    if (shape._tag === "DateTimeZoned" && spelling.zone !== undefined) {
      // The conversion has the zone for a timestamp that names none.
      const zoneless = (cell: unknown): boolean => cell instanceof Instant && cell.zone === undefined
      return { ...mapping, fromCell: (cell) => zoneless(cell) ? MISFIT : mapping.fromCell(cell) }
    }
    if (shape._tag === "Data") {
      return { ...mapping, fromCell: (cell) => settled(stray(cell, dataOfDecimal)) }
    }
    if (mapping.type.kind !== "Json" && shape._tag !== "Decimal") return mapping
    let convert: Convert | undefined
    const fromCell = (cell: unknown): unknown => {
      const text = cell instanceof JsonText ? cell.text : shape._tag === "Decimal" ? cell : undefined
      if (typeof text !== "string") return mapping.fromCell(cell)
      convert ??= converterOf(shape, { spelling })
      const value = convert(cell instanceof JsonText ? parseExactly(text, true) : text)
      return value instanceof Problem ? MISFIT : value
    }
    return { ...mapping, fromCell }
  })

/** The JSON of Effect's own codecs. */
const effectJson = ({ ast }: Shape): Store => {
  const encode = encoderOf(Schema.toCodecJson(Schema.make<Schema.Codec<unknown>>(SchemaAST.toEncoded(ast))))
  return (value) => {
    const json = encode(value)
    return json instanceof Problem ? json : JSON.stringify(json)
  }
}

/** Goes on with a file that version 0.1 began. */
export const version1Dialect: Dialect = dialectOf(
  {},
  (shape, mapping) => hadColumnType(shape) ? mapping : jsonMapping(shape, true, effectJson)
)
