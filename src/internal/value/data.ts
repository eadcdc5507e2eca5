/** A self-describing binary encoding of plain data: a tag byte, then what that tag needs. It is a stored format. */
import type * as Wire from "../../Wire.ts"
import { Choice, type Fields, Kind, kindOf, maxDepth, refuse, setField, within } from "./plain.ts"

const Tag = {
  Undefined: 0,
  Null: 1,
  False: 2,
  True: 3,
  Int32: 4,
  Float64: 5,
  BigInt: 6,
  String: 7,
  Date: 8,
  Bytes: 9,
  Array: 10,
  Object: 11,
  Map: 12,
  Set: 13,
  Choice: 14
} as const

export const readFlag = (reader: Wire.Reader): boolean => {
  const byte = reader.u8()
  if (byte > 1) throw reader.error(`${byte} is not a boolean`)
  return byte === 1
}

/** The most hexadecimal digits in a bigint: a million bits. */
const maxBigIntDigits = 1 << 18

export const writeBigInt = (writer: Wire.Writer, value: bigint): void => {
  const digits = (value < 0n ? -value : value).toString(16)
  if (digits.length > maxBigIntDigits) throw refuse(`a bigint has more than ${4 * maxBigIntDigits} bits`)
  writer.u8(value < 0n ? 1 : 0)
  writer.string(digits)
}

export const readBigInt = (reader: Wire.Reader): bigint => {
  const sign = reader.u8()
  const digits = reader.string()
  if (sign > 1 || digits.length > maxBigIntDigits || !/^[0-9a-f]+$/.test(digits)) {
    throw reader.error("a bigint is malformed")
  }
  const magnitude = BigInt(`0x${digits}`)
  return sign === 1 ? -magnitude : magnitude
}

/** Throws `ValueError`, with the path, for anything but plain data. Entries keep their order. */
export const writeData = (writer: Wire.Writer, value: unknown): void => write(writer, value, 0)

const write = (writer: Wire.Writer, value: unknown, depth: number): void => {
  switch (kindOf(value, depth)) {
    case Kind.Undefined:
      return writer.u8(Tag.Undefined)
    case Kind.Null:
      return writer.u8(Tag.Null)
    case Kind.Boolean:
      return writer.u8(value === true ? Tag.True : Tag.False)
    case Kind.Number:
      return writeNumber(writer, value as number)
    case Kind.BigInt:
      writer.u8(Tag.BigInt)
      return writeBigInt(writer, value as bigint)
    case Kind.String:
      writer.u8(Tag.String)
      return writer.string(value as string)
    case Kind.Date:
      writer.u8(Tag.Date)
      return writer.f64((value as Date).getTime())
    case Kind.Bytes:
      writer.u8(Tag.Bytes)
      writer.u32((value as Uint8Array).length)
      return writer.bytes(value as Uint8Array)
    case Kind.Array:
      return writeItems(writer, Tag.Array, value as Array<unknown>, depth + 1)
    case Kind.Object:
      return writeFields(writer, value as Fields, depth + 1)
    case Kind.Map:
      return writeItems(writer, Tag.Map, [...value as Map<unknown, unknown>].flat(), depth + 1)
    case Kind.Set:
      return writeItems(writer, Tag.Set, [...value as Set<unknown>], depth + 1)
    case Kind.Choice:
      writer.u8(Tag.Choice)
      writer.u32((value as Choice).member)
      return write(writer, (value as Choice).data, depth + 1)
  }
}

const writeNumber = (writer: Wire.Writer, value: number): void => {
  if (Object.is(value | 0, value)) {
    writer.u8(Tag.Int32)
    writer.u32(value)
  } else {
    writer.u8(Tag.Float64)
    writer.f64(value)
  }
}

const writeItems = (writer: Wire.Writer, tag: number, items: ReadonlyArray<unknown>, depth: number): void => {
  writer.u8(tag)
  writer.u32(items.length)
  let i = 0
  try {
    for (; i < items.length; i++) write(writer, items[i], depth)
  } catch (error) {
    throw within(error, tag === Tag.Map ? i >> 1 : i)
  }
}

const writeFields = (writer: Wire.Writer, fields: Fields, depth: number): void => {
  const names = Object.keys(fields)
  writer.u8(Tag.Object)
  writer.u32(names.length)
  let i = 0
  try {
    for (; i < names.length; i++) {
      writer.string(names[i])
      write(writer, fields[names[i]], depth)
    }
  } catch (error) {
    throw within(error, names[i])
  }
}

/** Throws `DecodeError` on bad bytes. Arrays grow as their items are read, so a false count allocates nothing. */
export const readData = (reader: Wire.Reader): unknown => read(reader, 0)

const read = (reader: Wire.Reader, depth: number): unknown => {
  if (depth > maxDepth) throw reader.error(`a value is nested more than ${maxDepth} levels deep`)
  const tag = reader.u8()
  switch (tag) {
    case Tag.Undefined:
      return undefined
    case Tag.Null:
      return null
    case Tag.False:
      return false
    case Tag.True:
      return true
    case Tag.Int32:
      return reader.u32() | 0
    case Tag.Float64:
      return reader.f64()
    case Tag.BigInt:
      return readBigInt(reader)
    case Tag.String:
      return reader.string()
    case Tag.Date:
      return new Date(reader.f64())
    case Tag.Bytes:
      return new Uint8Array(reader.bytes(reader.u32()))
    case Tag.Array:
      return readItems(reader, depth + 1)
    case Tag.Object:
      return readFields(reader, depth + 1)
    case Tag.Map:
      return readMap(reader, depth + 1)
    case Tag.Set:
      return new Set(readItems(reader, depth + 1))
    case Tag.Choice:
      return new Choice(reader.u32(), read(reader, depth + 1))
    default:
      throw reader.error(`${tag} is not the tag of any value`)
  }
}

const readItems = (reader: Wire.Reader, depth: number): Array<unknown> => {
  const items: Array<unknown> = []
  for (let left = reader.count(1); left > 0; left--) items.push(read(reader, depth))
  return items
}

const readFields = (reader: Wire.Reader, depth: number): Fields => {
  const fields: Fields = {}
  for (let left = reader.count(5); left > 0; left--) setField(fields, reader.string(), read(reader, depth))
  return fields
}

const readMap = (reader: Wire.Reader, depth: number): Map<unknown, unknown> => {
  const items = readItems(reader, depth)
  if (items.length % 2 !== 0) throw reader.error("a map has a key without a value")
  const map = new Map<unknown, unknown>()
  for (let i = 0; i < items.length; i += 2) map.set(items[i], items[i + 1])
  return map
}
