/** The fields of records, by name: their Schemas, and functions that read them. */
import * as Schema from "effect/Schema"
import { canGenerate, generate, isInherited, quote, quoteKey } from "./codegen.ts"
import { describeShape, identityOf } from "./describe.ts"
import { type Fields, refuse, setField } from "./plain.ts"
import { schemaOfShape, shapeOf } from "./shape.ts"
import type { Shape } from "./shapeTypes.ts"
import { isProduct } from "./union.ts"

/**
 * The Schema of `record[name]`. Throws `ValueError` if no record of this Schema has such a field. Members of a union
 * that lack it are left out: TypeScript accepts the name only where a guard has narrowed the records to the others.
 */
export const fieldSchema = (record: Schema.Top | undefined, name: string): Schema.Codec<unknown> => {
  const shape = shapeOf(record)
  const alternatives = alternativesOf(shape)
  const found = [...new Set(alternatives.flatMap((member) => fieldOf(member, name)))]
  if (found.length > 0) return found.length === 1 ? schemaOfShape(found[0]) : Schema.Union(found.map(schemaOfShape))
  const names = new Set(
    alternatives.filter(isProduct).flatMap(({ fields }) => fields.map(({ name }) => quote(name)))
  )
  throw refuse(
    names.size > 0
      ? `there is no field ${quote(name)}; the fields are ${[...names].join(", ")}`
      : `there is no field ${quote(name)} in records of type ${describeShape(shape)}`
  )
}

/** Whether some record of this Schema has such a field. */
export const hasField = (record: Schema.Top, name: string): boolean =>
  alternativesOf(shapeOf(record)).some((member) => fieldOf(member, name).length > 0)

const alternativesOf = (shape: Shape): Array<Shape> => {
  const alternatives = new Set([shape])
  for (const part of alternatives) {
    if (part._tag === "Suspend") alternatives.add(part.target())
    if (part._tag === "Union") part.members.forEach((member) => alternatives.add(member))
  }
  return [...alternatives]
}

/** What the field may be. An absent one reads as `undefined`. */
const fieldOf = (shape: Shape, name: string): ReadonlyArray<Shape> => {
  const absent = shapeOf(Schema.Undefined)
  if (shape._tag === "Data") return [shapeOf(Schema.Unknown)]
  if (name === "length" && ["String", "Tuple", "List"].includes(shape._tag)) return [shapeOf(Schema.Int)]
  if (shape._tag === "Constant" && name === "length" && typeof shape.value === "string") return [shapeOf(Schema.Int)]
  const at = /^(0|[1-9]\d*)$/.test(name) ? Number(name) : Infinity
  if (shape._tag === "Tuple") return shape.elements.slice(at, at + 1)
  if (shape._tag === "List" && at < Infinity) {
    const { head = [], least = 0, tail = [] } = shape.positions ?? {}
    if (at < head.length) return at < least - tail.length ? [head[at]] : [head[at], absent]
    return shape.node._tag === "Arrays" && at < shape.node.elements.length ? [shape.item] : [shape.item, absent]
  }
  const fields = isProduct(shape) ? shape.fields : shape._tag === "Collection" ? shape.named?.fields : undefined
  const field = fields?.find((field) => field.name === name)
  if (field !== undefined) return field.optional ? [field.shape, absent] : [field.shape]
  if (shape._tag !== "Collection" || shape.type !== "Record" || shape.item._tag !== "Tuple") return []
  return [shape.named?.rest ?? shape.item.elements[1], absent]
}

const read = (name: string): string =>
  isInherited(name)
    ? `(Object.hasOwn(record, ${quote(name)}) ? record[${quote(name)}] : undefined)`
    : `record[${quote(name)}]`

/** `(record) => record[name]` */
export const getterOf = (name: string): (record: unknown) => unknown => {
  if (canGenerate) return generate([], `return (record) => ${read(name)}`, [])
  const inherited = isInherited(name)
  return (record) => inherited && !Object.hasOwn(record as Fields, name) ? undefined : (record as Fields)[name]
}

/** `(record) => ({ a: record.a, b: record.b })` */
const pickerOf = (names: ReadonlyArray<string>): (record: unknown) => unknown => {
  if (canGenerate) {
    const properties = names.map((name) => `${quoteKey(name)}: ${read(name)}`)
    return generate([], `return (record) => ({ ${properties.join(", ")} })`, [])
  }
  const getters = names.map(getterOf)
  return (record) => {
    const picked: Fields = {}
    names.forEach((name, i) => setField(picked, name, getters[i](record)))
    return picked
  }
}

const readers = new Map<string, (record: unknown) => unknown>()
const mostReaders = 4096

/** A getter or a picker, shared by all records of the same shape, so that later runs find it optimized for them. */
export const readerOf = (
  record: Schema.Top | undefined,
  key: string | ReadonlyArray<string>
): (record: unknown) => unknown => {
  const make = (): (record: unknown) => unknown => typeof key === "string" ? getterOf(key) : pickerOf(key)
  if (record === undefined) return make()
  if (readers.size >= mostReaders) readers.clear()
  const name = `${JSON.stringify(key)} of ${identityOf(shapeOf(record))}`
  return readers.get(name) ?? readers.set(name, make()).get(name)!
}
