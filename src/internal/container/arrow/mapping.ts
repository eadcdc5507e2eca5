/**
 * The one mapping from shapes to column types, for Arrow's tables and files and for Parquet. docs/parquet-arrow.md has it
 * as a table. A column has one null: `null`, `undefined` and an absent key share it, and where an `Option` would too, the
 * inner value goes in a struct of one field.
 */
import * as Option from "effect/Option"
import {
  type Class,
  type Collection,
  type Constant,
  type Field,
  isNullish,
  isProduct,
  memberOf,
  setField,
  type Shape,
  type Struct,
  type Union,
  within
} from "../../value/index.ts"
import { isStructCell } from "./cells.ts"
import * as Scalars from "./scalars.ts"
import { type Dialect, type Mapping, MISFIT, readerOf, structType } from "./types.ts"
import { byMember, type Flattened, flattened, type Member } from "./unions.ts"

const mappingOf = (shape: Shape, dialect: Dialect): Mapping =>
  dialect.adjust(shape, usualOf(shape, dialect.inside?.(shape) ?? dialect))

const usualOf = (shape: Shape, dialect: Dialect): Mapping => {
  switch (shape._tag) {
    case "Number":
      return Scalars.numberMapping(shape.integer, dialect.file)
    case "BigInt":
      return Scalars.bigIntMapping
    case "Boolean":
      return Scalars.booleanMapping
    case "String":
      return Scalars.textMapping
    case "Bytes":
      return Scalars.bytesMapping
    case "Date":
      return Scalars.dateMapping
    case "DateTimeUtc":
      return Scalars.utcMapping
    case "DateTimeZoned":
      return Scalars.zonedMapping
    case "Duration":
      return Scalars.durationMapping
    case "Decimal":
      return Scalars.decimalMapping(dialect.decimalScale)
    case "Constant":
      return shape.value === null || shape.value === undefined
        ? orBlank(nothing, [shape.value])
        : primitiveMapping(typeof shape.value, dialect)
    case "Option":
      return optionMapping(mappingOf(shape.value, dialect))
    case "Struct":
    case "Class":
      return shape.fields.length === 0 ? dialect.serialized(shape) : productOf(shape, dialect)
    case "Tuple":
      return shape.elements.length === 0 ? dialect.serialized(shape) : tupleMapping(shape.elements, dialect)
    case "Union":
      return unionMapping(shape, dialect)
    case "List":
      return listMapping(mappingOf(shape.item, dialect), dialect)
    case "Collection":
      return collectionMapping(shape, dialect)
    case "Suspend":
    case "Data":
    case "Opaque":
      return dialect.serialized(shape)
  }
}

/** A column that is always null. flechette cannot write Arrow's own type for that inside another. */
const nothing: Mapping = { type: { kind: "Boolean", nullable: true }, toCell: () => null, fromCell: () => MISFIT }

const primitiveMapping = (type: string, dialect: Dialect): Mapping =>
  type === "number"
    ? Scalars.numberMapping(false, dialect.file)
    : type === "string"
    ? Scalars.textMapping
    : type === "bigint"
    ? Scalars.bigIntMapping
    : Scalars.booleanMapping

/** A mapping that is never null, for one that may be. A column that lacks the struct is read too. */
const boxed = (inner: Mapping): Mapping => ({
  type: structType([["value", inner.type]]),
  toCell: (value) => ({ value: inner.toCell(value) }),
  fromCell: (cell) =>
    inner.fromCell(isStructCell(cell) && "value" in cell && Object.keys(cell).length === 1 ? cell.value : cell)
})

const neverNull = (mapping: Mapping): Mapping => mapping.type.nullable ? boxed(mapping) : mapping

/** Each of `blanks` is stored as null, which is read as `null` if that is one of them. */
const orBlank = (mapping: Mapping, blanks: ReadonlyArray<unknown>): Mapping => {
  const { fromCell, toCell, type } = mapping.holdsNone ? boxed(mapping) : mapping
  const blank = blanks.includes(null) ? null : blanks[0]
  return {
    type: { ...type, nullable: true },
    toCell: (value) => blanks.includes(value) ? null : toCell(value),
    fromCell: (cell) => cell === null ? blank : fromCell(cell)
  }
}

const optionMapping = (inner: Mapping): Mapping => {
  const { fromCell, toCell, type } = neverNull(inner)
  return {
    type: { ...type, nullable: true },
    holdsNone: true,
    toCell: (value) => Option.match(value as Option.Option<unknown>, { onNone: () => null, onSome: toCell }),
    fromCell: (cell) => {
      if (cell === null) return Option.none()
      const value = fromCell(cell)
      return value === MISFIT ? MISFIT : Option.some(value)
    }
  }
}

/** What a field's mapping gives for a key that is left out. */
export const LEFT_OUT: unique symbol = Symbol("left out")

export const fieldMapping = ({ optional, shape }: Field, dialect: Dialect): Mapping => {
  const mapping = mappingOf(shape, dialect)
  return optional ? orBlank(mapping, mapping.fromCell(null) === null ? [LEFT_OUT, null] : [LEFT_OUT]) : mapping
}

const inside = (step: string | number, toCell: Mapping["toCell"], value: unknown): unknown => {
  try {
    return toCell(value)
  } catch (error) {
    throw within(error, step)
  }
}

/** A struct with a field for each of a record's. */
export const productOf = (
  shape: Pick<Struct, "fields"> & Partial<Pick<Class, "make">>,
  dialect: Dialect
): Mapping => {
  const fields = shape.fields.map((field) => {
    const mapping = fieldMapping(field, dialect)
    return { ...field, ...mapping, read: readerOf(mapping, dialect) }
  })
  const names = new Set(fields.map(({ name }) => name))
  const toCell = (value: unknown): unknown => {
    const [record, cell] = [value as Record<string, unknown>, {}]
    for (const { name, optional, toCell } of fields) {
      setField(cell, name, inside(name, toCell, optional && !Object.hasOwn(record, name) ? LEFT_OUT : record[name]))
    }
    return cell
  }
  const fromCell = (cell: unknown): unknown => {
    if (!isStructCell(cell)) return MISFIT
    const record = {}
    let lacks = false
    for (const { name, read } of fields) {
      const value = Object.hasOwn(cell, name) ? read(cell[name]) : (lacks = true, LEFT_OUT)
      if (value !== LEFT_OUT) setField(record, name, value)
    }
    // A file's reader looks among the others for names that differ only in spelling.
    const others = lacks && dialect.file ? Object.keys(cell).filter((name) => !names.has(name)) : []
    for (const name of others) setField(record, name, dialect.stray(cell[name]))
    return shape.make === undefined ? record : shape.make(record)
  }
  return { type: structType(fields.map(({ name, type }) => [name, type])), toCell, fromCell }
}

/** A struct with the fields "0", "1" and so on. It is read from a list too. */
const tupleMapping = (elements: ReadonlyArray<Shape>, dialect: Dialect): Mapping => {
  const mappings = elements.map((element) => mappingOf(element, dialect))
  const readers = mappings.map((mapping) => readerOf(mapping, dialect))
  return {
    type: structType(mappings.map(({ type }, at) => [String(at), type])),
    toCell: (value) => Object.assign({}, mappings.map(({ toCell }, at) => inside(at, toCell, (value as [])[at]))),
    fromCell: (cell) => {
      const fits = Array.isArray(cell)
        ? cell.length === readers.length
        : isStructCell(cell) && readers.every((_, at) => at in cell)
      return fits ? readers.map((read, at) => read((cell as Array<unknown>)[at])) : MISFIT
    }
  }
}

const listMapping = (item: Mapping, dialect: Dialect): Mapping => {
  const read = readerOf(item, dialect)
  return {
    type: { kind: "List", item: item.type, nullable: false },
    toCell: (value) => Array.from(value as Array<unknown>, (element, at) => inside(at, item.toCell, element)),
    fromCell: (cell) => Array.isArray(cell) || cell instanceof Map ? Array.from(cell, read) : MISFIT
  }
}

/** A map's keys may not be null, so one whose keys can be is a list of pairs. */
const collectionMapping = ({ fromItems, item, toItems, type }: Collection, dialect: Dialect): Mapping => {
  const list = listMapping(
    item._tag === "Tuple" ? tupleMapping(item.elements, dialect) : mappingOf(item, dialect),
    dialect
  )
  const keyed = type === "Record" || type === "Map" || type === "HashMap"
  const pair = list.type.kind === "List" && list.type.item.kind === "Struct" ? list.type.item.fields : []
  const isMap = keyed && !pair[0][1].nullable
  return {
    type: isMap ? { kind: "Map", key: pair[0][1], value: pair[1][1], nullable: false } : list.type,
    toCell: (value) => {
      const cells = list.toCell(toItems(value)) as Array<ReadonlyArray<unknown>>
      return isMap ? cells.map((cell) => [cell[0], cell[1]]) : cells
    },
    fromCell: (cell) => {
      const items = list.fromCell(keyed && isStructCell(cell) ? Object.entries(cell) : cell)
      return Array.isArray(items) && (!keyed || items.every(Array.isArray)) ? fromItems(items) : MISFIT
    }
  }
}

const PRIMITIVES: Partial<Record<Shape["_tag"], string>> = {
  Number: "number",
  String: "string",
  Boolean: "boolean",
  BigInt: "bigint"
}

const primitiveOf = (shape: Shape): string | undefined =>
  shape._tag === "Constant" ? typeof shape.value : PRIMITIVES[shape._tag]

/** The constant by which a union tells this member from the others, if it has one. */
export const tagOf = (member: Shape, discriminant: string | undefined): Constant["value"] => {
  const tag = isProduct(member) ? member.fields.find(({ name }) => name === discriminant)?.shape : undefined
  return tag?._tag === "Constant" ? tag.value : undefined
}

/** The members that are not blank, under distinct names. Those of one primitive type are one member. */
const membersOf = (union: Union, mapping: (shape: Shape) => Mapping, dialect: Dialect): Array<Member> => {
  const groups = new Map<unknown, Array<number>>()
  union.members.forEach((shape, at) => {
    const key = primitiveOf(shape) ?? at
    if (!isNullish(shape)) groups.set(key, [...groups.get(key) ?? [], at])
  })
  const names = new Set<string>()
  return Array.from(groups, ([key, indices]) => {
    const shape = union.members[indices[0]]
    let name = String(tagOf(shape, union.discriminant) ?? primitiveOf(shape) ?? shape._tag.toLowerCase())
    while (names.has(name)) name += `_${indices[0]}`
    names.add(name)
    const mappings = indices.map((at) => mapping(union.members[at]))
    const alike = mappings.every(({ type }) => type.kind === mappings[0].type.kind)
    return { name, shape, indices, mapping: alike ? mappings[0] : primitiveMapping(key as string, dialect) }
  })
}

/** A union of structs as one struct with all their fields. */
export const flattenedOf = (union: Union, dialect: Dialect): Flattened => {
  const members = membersOf(union, (shape) => productOf(shape as Struct, dialect), dialect)
  return flattened(members, memberOf(union), union.discriminant)
}

const unionMapping = (union: Union, dialect: Dialect): Mapping => {
  const blanks = union.members.filter(isNullish).map(({ value }) => value)
  const present = union.members.filter((member) => !isNullish(member))
  const mapping = present.length > 1 && union.discriminant !== undefined && present.every(isProduct)
    ? flattenedOf(union, dialect)
    : presentMapping(union, membersOf(union, (shape) => mappingOf(shape, dialect), dialect))
  return blanks.length === 0 ? mapping : orBlank(mapping, blanks)
}

const presentMapping = (union: Union, members: ReadonlyArray<Member>): Mapping =>
  members.length <= 1
    ? members[0]?.mapping ?? nothing
    : byMember(members.map((member) => ({ ...member, mapping: neverNull(member.mapping) })), memberOf(union))
