/** Records with a value at the edge of what some narrower representation could hold. */
import * as BigDecimal from "effect/BigDecimal"
import * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { type Field, type Fields, fitsOf, isObject, type Shape, shapeOf } from "../value/index.ts"

const around = (bits: ReadonlyArray<number>): Array<bigint> =>
  bits.map((bit) => 1n << BigInt(bit)).flatMap((power) => [power - 1n, power, power + 1n, -power, -power - 1n])

const integers = [0, 1, -1, ...around([7, 8, 15, 16, 24, 31, 32]).map(Number), 2 ** 53 - 1, 1 - 2 ** 53]
const floats = [0, -0, NaN, Infinity, -Infinity, 0.1, 2 ** 53, Number.MIN_VALUE, Number.MAX_VALUE]
const bigints = [0n, -1n, ...around([53, 63, 64]), 2n ** 200n]
const strings = [
  "",
  "\0",
  " ",
  "\n",
  ",\"",
  "é",
  "😀",
  "\ud800",
  "\ufeff",
  "__proto__",
  "x".repeat(256),
  "x".repeat(65_536)
]
const instants = [0, -1, 1, 2 ** 31 * 1000, 8.64e15, -8.64e15]

/** Copies of `sample`, each with one part replaced. Without a sample, only a shape that has no parts gives any. */
const variants = (shape: Shape, sample: unknown): ReadonlyArray<unknown> => {
  switch (shape._tag) {
    case "Number":
      return shape.integer ? integers : [...integers, ...floats]
    case "Boolean":
      return [false, true]
    case "BigInt":
      return bigints
    case "String":
      return strings
    case "Bytes":
      return [new Uint8Array(0), Uint8Array.of(0, 255), new Uint8Array(256)]
    case "Constant":
      return [shape.value]
    case "Date":
      return instants.map((millis) => new Date(millis))
    case "DateTimeUtc":
      return instants.map((millis) => DateTime.makeUnsafe(millis))
    case "DateTimeZoned":
      return ["UTC", "Asia/Kathmandu", -9_000_000].map((timeZone) => DateTime.makeZonedUnsafe(-1, { timeZone }))
    case "Duration":
      return [Duration.infinity, Duration.millis(2 ** 53), ...bigints.map(Duration.nanos)]
    case "Decimal":
      return [...bigints.map((n) => BigDecimal.make(n, 2)), ...[-3, 0, 1, 300].map((s) => BigDecimal.make(10n, s))]
    case "Option":
      return [Option.none(), ...variants(shape.value, isObject(sample) ? sample.value : undefined).map(Option.some)]
    case "Union":
      return shape.members.flatMap((member) => variants(member, fitsOf(member)(sample) ? sample : undefined))
    case "Struct":
    case "Class": {
      const records = isObject(sample) ? fieldVariants(shape.fields, sample) : []
      return shape._tag === "Class" ? records.map((fields) => shape.make(fields)) : records
    }
    case "Tuple":
      return Array.isArray(sample)
        ? shape.elements.flatMap((element, at) => variants(element, sample[at]).map((value) => sample.with(at, value)))
        : []
    case "List": {
      const items = variants(shape.item, Array.isArray(sample) ? sample[0] : undefined)
      return [[], ...items.map((item) => [item]), ...items.slice(0, 1).map((item) => new Array(256).fill(item))]
    }
    case "Collection": {
      const items = variants(shape.item, sample === undefined ? undefined : shape.toItems(sample)[0])
      return [shape.fromItems([]), ...items.map((item) => shape.fromItems([item]))]
    }
    case "Suspend":
    case "Data":
    case "Opaque":
      return []
  }
}

const fieldVariants = (fields: ReadonlyArray<Field>, sample: Fields): Array<Fields> => {
  const replacing = (name: string, ...value: Array<unknown>): Fields =>
    Object.fromEntries(fields.flatMap((field) =>
      field.name === name
        ? value.map((value) => [name, value])
        : Object.hasOwn(sample, field.name)
        ? [[field.name, sample[field.name]]]
        : []
    ))
  return fields.flatMap(({ name, optional, shape }) => [
    ...optional ? [replacing(name)] : [],
    ...variants(shape, sample[name]).map((value) => replacing(name, value))
  ])
}

/** The variants of these samples that the Schema allows. */
export const boundaryRecords = <A>(schema: Schema.Schema<A>, samples: ReadonlyArray<A>): Array<A> =>
  samples.flatMap((sample) => variants(shapeOf(schema), sample)).filter(Schema.is(schema))
