/** What the shape of a Schema's encoded side, which is the side that files hold, asks of a file. */
import * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"
import { isMicros } from "../../operators/record/index.ts"
import { encodedShapeOf, type Field, isNullish, membersOf, type Shape } from "../../value/index.ts"

/** What is spelled as one word or number. `Millis` and `Micros` are dates held as numbers. */
export type Scalar =
  | "Number"
  | "Int"
  | "BigInt"
  | "Decimal"
  | "Boolean"
  | "String"
  | "Millis"
  | "Micros"
  | "Date"
  | "DateTimeUtc"
  | "DateTimeZoned"

export { EpochMicros, isMicros } from "../../operators/record/index.ts"

const MILLIS = "effect-dataflow/EpochMillis"

/** A number that files hold as a date. */
export const EpochMillis: Schema.Number = Schema.Number.annotate({ [MILLIS]: true })

/** Whether a shape is that of `EpochMillis`. */
export const isMillis = (shape: Shape): boolean => shape._tag === "Number" && shape.node.annotations?.[MILLIS] === true

/** The members of a union, or the shape alone, without `null` and `undefined`. */
export const valuesOf = (shape: Shape): ReadonlyArray<Shape> => membersOf(shape).filter((one) => !isNullish(one))

/** The same, with each `Option` opened. */
export const contentsOf = (shape: Shape): ReadonlyArray<Shape> =>
  valuesOf(shape).flatMap((one) => one._tag === "Option" ? contentsOf(one.value) : [one])

const LITERALS: Readonly<Record<string, Scalar>> = {
  string: "String",
  number: "Number",
  bigint: "BigInt",
  boolean: "Boolean"
}

/** The one scalar that a shape holds, leaving aside `null` and `undefined`. */
export const scalarOf = (shape: Shape): Scalar | undefined => {
  switch (shape._tag) {
    case "Number":
      return isMillis(shape) ? "Millis" : isMicros(shape) ? "Micros" : shape.integer ? "Int" : "Number"
    case "BigInt":
    case "Decimal":
    case "Boolean":
    case "String":
    case "Date":
    case "DateTimeUtc":
    case "DateTimeZoned":
      return shape._tag
    case "Constant":
      return LITERALS[typeof shape.value]
    case "Union": {
      const scalars = new Set(valuesOf(shape).map(scalarOf))
      return scalars.size === 1 ? [...scalars][0] : undefined
    }
    default:
      return undefined
  }
}

const lastStep = (ast: SchemaAST.AST): unknown => ast.encoding?.at(-1)?.transformation

const SPELLED = new Map<unknown, Scalar>([
  [lastStep(Schema.NumberFromString.ast), "Number"],
  [lastStep(Schema.BigIntFromString.ast), "BigInt"],
  [lastStep(Schema.BigDecimalFromString.ast), "Decimal"],
  [lastStep(Schema.DateFromString.ast), "Date"],
  [lastStep(Schema.DateTimeUtcFromString.ast), "DateTimeUtc"],
  [lastStep(Schema.DateTimeZonedFromString.ast), "DateTimeZoned"]
])

/**
 * The scalar that a text only spells. Effect would hand such text to `Number`, for which an empty cell is 0, or to
 * `new Date`, which guesses, and in the machine's time zone.
 */
export const spelledBy = (shape: Shape): Scalar | undefined =>
  shape._tag === "String" ? SPELLED.get(lastStep(shape.ast)) : undefined

const spells = (scalars: ReadonlyArray<Scalar>) => (shape: Shape): boolean =>
  contentsOf(shape).some((one) => scalars.includes((spelledBy(one) ?? scalarOf(one))!))

/** Whether a field is read from the spellings of numbers; of dates; or takes any text as it is. */
export const readsNumbers = spells(["Number", "Int", "BigInt", "Decimal"])
export const readsDates = spells(["Millis", "Micros", "Date", "DateTimeUtc", "DateTimeZoned"])
export const readsText = spells(["String"])

/** The columns of a struct or class, or all those of a union of them. `undefined` for any other Schema. */
export const columnsOfSchema = (ast: SchemaAST.AST): ReadonlyArray<Field> | undefined => {
  const structs = membersOf(encodedShapeOf(ast))
  const named = new Map<string, Array<Field>>()
  for (const struct of structs) {
    if (struct._tag !== "Struct") return undefined
    for (const field of struct.fields) named.set(field.name, [...named.get(field.name) ?? [], field])
  }
  if (named.size === 0) return undefined
  return Array.from(named, ([name, fields]) => ({
    name,
    shape: fields.length === 1
      ? fields[0].shape
      : encodedShapeOf(Schema.Union(fields.map(({ shape }) => Schema.make<Schema.Top>(shape.ast))).ast),
    optional: fields.length < structs.length || fields.some(({ optional }) => optional)
  }))
}
