/**
 * The rule that makes a record the same everywhere: it is what its Schema describes, and so what the wire would give
 * back. This file defines it. Generated code only notices a value that breaks it, and comes here to have that explained.
 */
import * as Option from "effect/Option"
import { ValueError } from "../../DataflowError.ts"
import {
  cached,
  type Collection,
  deferred,
  describeValue,
  type Fields,
  fitsOf,
  isObject,
  type List,
  memberOf,
  misfit,
  type Opaque,
  setField,
  type Shape,
  type Tuple,
  unchanged,
  unfit,
  within
} from "../value/index.ts"
import { hasField, type Layout, layoutOf, type Node, type OptionalNode, type StructNode } from "./layout.ts"

/** Gives the value itself if it is as its Schema describes it, and else a copy that is. Throws `ValueError`. */
export type Conformer = (value: unknown) => unknown

/** Throws the error for a record that generated code has refused. */
export const failMisfit = (layout: Layout, record: unknown): never => {
  conformerOf(layout.root)(record)
  throw new ValueError({ path: "", reason: "the record changed while it was being written" })
}

export const conformerOf: (node: Node) => Conformer = cached((node: Node): Conformer => {
  switch (node._tag) {
    case "Constant":
      return checked(describeValue(node.value), (value) => value === node.value)
    case "Int":
      return checked("an integer of at most 53 bits", Number.isSafeInteger)
    case "Number":
    case "Boolean":
    case "BigInt":
    case "String": {
      const type = node._tag.toLowerCase()
      return checked(`a ${type}`, (value) => typeof value === type)
    }
    case "Overflow":
      return unchanged
    case "Literals": {
      const shown = node.values.slice(0, 8).map(describeValue).join(", ")
      return checked(`one of ${shown}${node.values.length > 8 ? ", …" : ""}`, (value) => node.codes.has(value))
    }
    case "Date":
      return date
    case "Struct":
      return struct(node)
    case "Tuple": {
      const elements = node.elements.map(conformerOf)
      const isTuple = checked(`a tuple of ${elements.length}`, (v) => Array.isArray(v) && v.length === elements.length)
      return (value) => items(isTuple(value), (at) => elements[at])
    }
    case "List": {
      const item = conformerOf(node.items.root)
      return (value) => items(value, () => item)
    }
    case "Optional":
      return optional(node)
    case "Union": {
      const [members, select] = [node.members.map(({ root }) => conformerOf(root)), memberOf(node.shape)]
      return (value) => members[select(value)](value)
    }
    case "Built":
      return node.shape._tag === "Collection" ? collection(node.shape) : fitting(node.shape)
    case "Opaque":
      return unlaid(node.shape)
  }
})

const ofShape = (shape: Shape): Conformer => conformerOf(layoutOf(shape).root)

const checked = (expected: string, fits: (value: unknown) => boolean): Conformer => (value) => {
  if (fits(value)) return value
  throw misfit(expected, value)
}

const fitting = (shape: Shape): Conformer => {
  const fits = fitsOf(shape)
  return (value) => {
    if (fits(value)) return value
    throw unfit(shape, value)
  }
}

const date: Conformer = (value) => {
  if (!(value instanceof Date)) throw misfit("a Date", value)
  return Object.getPrototypeOf(value) === Date.prototype ? value : new Date(value.getTime())
}

const bytes: Conformer = (value) => {
  if (!(value instanceof Uint8Array)) throw misfit("a Uint8Array", value)
  return Object.getPrototypeOf(value) === Uint8Array.prototype ? value : new Uint8Array(value)
}

const at = (step: string | number, conform: Conformer, value: unknown): unknown => {
  try {
    return conform(value)
  } catch (error) {
    throw within(error, step)
  }
}

const items = (value: unknown, conformerAt: (index: number, length: number) => Conformer): ReadonlyArray<unknown> => {
  if (!Array.isArray(value)) throw misfit("an array", value)
  const copy: Array<unknown> = []
  let same = Object.getPrototypeOf(value) === Array.prototype
  for (let index = 0; index < value.length; index++) {
    copy.push(at(index, conformerAt(index, value.length), value[index]))
    same &&= Object.is(copy[index], value[index]) && index in value
  }
  return same ? value : copy
}

const struct = (node: StructNode): Conformer => {
  const fields = node.fields.map((field) => ({
    ...field,
    conform: conformerOf(field.optional ? field.node.inner : field.node)
  }))
  const isOuter = node.class === undefined ? checked("an object", isObject) : fitting(node.class)
  const isExact = node.class?.isExact ?? ((value) => Object.getPrototypeOf(value) === Object.prototype)
  return (value) => {
    const record = isOuter(value) as Fields
    const copy: Fields = {}
    let same = isExact(record)
    for (const { conform, name, optional } of fields) {
      if (hasField(record, name)) {
        const field = at(name, conform, record[name])
        same &&= Object.is(field, record[name])
        setField(copy, name, field)
      } else if (!optional) throw new ValueError({ path: name, reason: "the field is missing" })
    }
    if (same && sameKeys(record, copy)) return record
    return node.class === undefined ? copy : node.class.make(copy)
  }
}

const sameKeys = (a: Fields, b: Fields): boolean => {
  const [found, expected] = [Object.keys(a), Object.keys(b)]
  return found.length === expected.length && found.every((name, index) => name === expected[index])
}

const optional = ({ absent, inner }: OptionalNode): Conformer => {
  const conform = conformerOf(inner)
  if (absent !== "none") {
    const empty = absent === "null" ? null : undefined
    return (value) => value === empty ? value : conform(value)
  }
  return (value) => {
    if (!Option.isOption(value)) throw misfit("an Option", value)
    if (Option.isNone(value)) return value
    const some = at("value", conform, value.value)
    return Object.is(some, value.value) ? value : Option.some(some)
  }
}

const collection = (shape: Collection): Conformer => {
  const isOuter = fitting(shape)
  const prototype: unknown = Object.getPrototypeOf(shape.fromItems([]))
  const item = ofShape(shape.item)
  const conformItems = shape.type === "Record" ? entries(shape) : (given: unknown) => items(given, () => item)
  return (value) => {
    const given = shape.toItems(isOuter(value))
    const conformed = conformItems(given)
    return conformed === given && Object.getPrototypeOf(value) === prototype ? value : shape.fromItems([...conformed])
  }
}

/** The entries of a record, whose misfits are placed by name. */
const entries = ({ item, named }: Collection): (given: unknown) => ReadonlyArray<unknown> => {
  const rest = ofShape(named?.rest ?? (item as Tuple).elements[1])
  const fields = new Map(named?.fields.map(({ name, shape }) => [name, ofShape(shape)]))
  const required = named?.fields.filter(({ optional }) => !optional) ?? []
  return (given) => {
    const found = given as ReadonlyArray<readonly [string, unknown]>
    const missing = required.find(({ name }) => !found.some(([key]) => key === name))
    if (missing !== undefined) throw new ValueError({ path: missing.name, reason: "the field is missing" })
    const copy = found.map(([name, value]) => [name, at(name, fields.get(name) ?? rest, value)])
    return copy.every(([, value], index) => Object.is(value, found[index][1])) ? found : copy
  }
}

const positional = (shape: List, { head, least, rest, tail }: NonNullable<List["positions"]>): Conformer => {
  const shapeAt = (index: number, length: number): Shape =>
    index >= length - tail.length ? tail[index - length + tail.length] : head[index] ?? rest
  return (value) => {
    const fits = Array.isArray(value) && value.length >= least && (rest !== undefined || value.length <= head.length)
    if (!fits) throw unfit(shape, value)
    return items(value, (index, length) => ofShape(shapeAt(index, length)))
  }
}

/** A declared type passes through its codec, once: what the codec gave is remembered. */
const throughCodec = (shape: Opaque): Conformer => {
  const made = new WeakSet<object>()
  return (value) => {
    if (isObject(value) && made.has(value)) return value
    const copy = shape.fromData(ofShape(shape.data)(shape.toData(value)))
    if (isObject(copy)) made.add(copy)
    return copy
  }
}

/** For the shapes whose values a column keeps whole. */
const unlaid = (shape: Shape): Conformer => {
  switch (shape._tag) {
    case "Bytes":
      return bytes
    case "Suspend":
      return deferred(shape, ofShape)
    case "List":
      return positional(shape, shape.positions!)
    case "Collection":
      return collection(shape)
    case "Opaque":
      return shape.refusal === undefined ? throughCodec(shape) : unchanged
    default:
      return unchanged
  }
}
