/**
 * Tables on the wire, which is also how captures store them; docs/containers.md gives the layout.
 *
 * Every row of every table costs at least one byte, so a length is checked against the bytes that are left before
 * anything is allocated for it, and memory stays in proportion to the input.
 */
import { ValueError } from "../../DataflowError.ts"
import type * as Wire from "../../Wire.ts"
import { readBigInt, readData, writeBigInt, writeData } from "../value/data.ts"
import type { Opaque } from "../value/shapeTypes.ts"
import type { Buffer, Lease } from "./allocator.ts"
import { arrayOfLength, mapSteadily } from "./arrays.ts"
import type { Layout, Leaf, UnionLeaf } from "./layout.ts"
import { readDictionary, readStrings, writeDictionary, writeStrings } from "./stringCodec.ts"
import * as Table from "./table.ts"

/** The first byte of an encoded batch. */
export const Format = { columns: 1, data: 2, count: 3 } as const

/** The most rows that an encoded batch may have. */
const mostRows: number = 2 ** 24

export const writeHeader = (writer: Wire.Writer, format: number, rows: number): void => {
  if (rows > mostRows) throw new ValueError({ path: "", reason: `a batch has ${rows} rows; the limit is ${mostRows}` })
  writer.u8(format)
  writer.u32(rows)
}

/** The number of rows, each of which takes at least `rowBytes`. */
export const readHeader = (reader: Wire.Reader, format: number, rowBytes: number): number => {
  const found = reader.u8()
  if (found !== format) throw reader.error(`a batch has format ${found} where ${format} is expected`)
  const rows = reader.count(rowBytes)
  if (rows > mostRows) throw reader.error(`a batch has ${rows} rows; the limit is ${mostRows}`)
  return rows
}

export const encodeTable = (layout: Layout, table: Table.Table, writer: Wire.Writer): void => {
  writeHeader(writer, Format.columns, table.length)
  writePadded(layout, table, writer)
}

export const decodeTable = (layout: Layout, reader: Wire.Reader, lease: Lease): Table.Table =>
  readPadded(layout, readHeader(reader, Format.columns, 1), reader, lease)

/** Rows without columns are padded to a byte each. A union's members need none, because their tags pay for them. */
const writePadded = (layout: Layout, table: Table.Table, writer: Wire.Writer): void =>
  layout.leaves.length === 0 ? writer.bytes(new Uint8Array(table.length)) : writeColumns(layout, table, writer)

const readPadded = (layout: Layout, length: number, reader: Wire.Reader, lease: Lease): Table.Table => {
  if (length > reader.remaining) throw reader.error(`${length} rows cannot fit in the ${reader.remaining} bytes left`)
  if (layout.leaves.length === 0) reader.bytes(length)
  return readColumns(layout, length, reader, lease)
}

const writeColumns = (layout: Layout, table: Table.Table, writer: Wire.Writer): void => {
  for (const leaf of layout.leaves) writeColumn(leaf, table.columns[leaf.index], table.length, writer)
}

const readColumns = (layout: Layout, length: number, reader: Wire.Reader, lease: Lease): Table.Table => ({
  length,
  columns: mapSteadily(layout.leaves, (leaf) => readColumn(leaf, length, reader, lease))
})

const writeColumn = (leaf: Leaf, column: Table.Column, length: number, writer: Wire.Writer): void => {
  switch (leaf._tag) {
    case "String":
      return writeStringColumn(column as Table.Coded, length, writer)
    case "Literals":
      return writeCodes((column as Table.Coded).codes, length, leaf.values.length, writer)
    case "BigInt":
      return writeBigInts((column as Table.Values).values as ReadonlyArray<bigint>, writer)
    case "Opaque":
      for (const value of (column as Table.Values).values) writeData(writer, leaf.shape.toData(value))
      return
    case "List":
      writer.bytes((column as Table.List).ends.subarray(0, length))
      return writePadded(leaf.items, (column as Table.List).items, writer)
    case "Union":
      writeCodes((column as Table.Union).tags, length, leaf.members.length, writer)
      return leaf.members.forEach((member, tag) => writeColumns(member, (column as Table.Union).members[tag], writer))
    default:
      return writer.bytes((column as Table.Numbers | Table.Flags).values.subarray(0, length))
  }
}

const readColumn = (leaf: Leaf, length: number, reader: Wire.Reader, lease: Lease): Table.Column => {
  switch (leaf._tag) {
    case "Number":
    case "Int":
    case "Date":
      return { _tag: "Numbers", values: readNumbers(length, leaf._tag === "Int", reader, lease) }
    case "Boolean": {
      const values = copyInto(reader.bytes(length), lease.take(Uint8Array, length))
      for (let i = 0; i < length; i++) if (values[i] > 1) throw reader.error("a boolean is neither 0 nor 1")
      return { _tag: "Flags", values }
    }
    case "String":
      return readStringColumn(leaf, length, reader, lease)
    case "Literals":
      return { _tag: "Coded", codes: readCodes(length, leaf.values.length, reader, lease), dictionary: leaf.values }
    case "BigInt":
      return { _tag: "Values", values: readBigInts(length, reader) }
    case "Opaque":
      return { _tag: "Values", values: readEach(length, () => readOpaque(leaf.shape, reader)) }
    case "List": {
      const ends = copyInto(reader.bytes(4 * length), lease.take(Uint32Array, length))
      for (let i = 1; i < length; i++) if (ends[i] < ends[i - 1]) throw reader.error("a list ends before it starts")
      return { _tag: "List", ends, items: readPadded(leaf.items, Table.startOf(ends, length), reader, lease) }
    }
    case "Union":
      return readUnion(leaf, length, reader, lease)
  }
}

const readNumbers = (length: number, integers: boolean, reader: Wire.Reader, lease: Lease): Float64Array => {
  const bytes = reader.bytes(8 * length)
  const values = lease.take(Float64Array, length)
  if (bytes.buffer instanceof ArrayBuffer || bytes.byteOffset % 8 === 0) copyInto(bytes, values)
  else copyUnaligned(new DataView(bytes.buffer, bytes.byteOffset, bytes.length), values, length)
  if (integers && firstNonInteger(values, length) >= 0) throw reader.error("an Int is not an integer")
  return values
}

/** `set` copies unaligned shared memory a byte at a time. */
const copyUnaligned = (view: DataView, values: Float64Array, length: number): void => {
  let i = 0
  for (; i + 4 <= length; i += 4) {
    values[i] = view.getFloat64(i << 3, true)
    values[i + 1] = view.getFloat64(i + 1 << 3, true)
    values[i + 2] = view.getFloat64(i + 2 << 3, true)
    values[i + 3] = view.getFloat64(i + 3 << 3, true)
  }
  for (; i < length; i++) values[i] = view.getFloat64(i << 3, true)
}

const copyInto = <B extends Buffer>(bytes: Uint8Array, buffer: B): B => {
  new Uint8Array(buffer.buffer).set(bytes)
  return buffer
}

export const firstNonInteger = (values: Float64Array, length: number): number => {
  for (let i = 0; i < length; i++) {
    const value = values[i]
    if ((value | 0) !== value && !Number.isSafeInteger(value)) return i
  }
  return -1
}

export const readEach = <A>(length: number, read: () => A): Array<A> => {
  const values: Array<A> = []
  for (let i = 0; i < length; i++) values.push(read())
  return values
}

const readOpaque = (shape: Opaque, reader: Wire.Reader): unknown => {
  const data = readData(reader)
  try {
    return shape.fromData(data)
  } catch (error) {
    throw reader.error(`a value does not fit its Schema: ${error instanceof Error ? error.message : String(error)}`)
  }
}

const readUnion = (leaf: UnionLeaf, length: number, reader: Wire.Reader, lease: Lease): Table.Union => {
  const tags = readCodes(length, leaf.members.length, reader, lease)
  const positions = lease.take(Uint32Array, length)
  const counts = Table.fillPositions(tags, length, leaf.members.length, positions)
  const members = leaf.members.map((member, tag) => readColumns(member, counts[tag], reader, lease))
  return { _tag: "Union", tags, positions, members }
}

let narrowed: Uint8Array = new Uint8Array(0)

const writeCodes = (codes: Uint32Array, length: number, choices: number, writer: Wire.Writer): void => {
  if (choices > 256) return writer.bytes(codes.subarray(0, length))
  if (narrowed.length < length) narrowed = new Uint8Array(2 * length)
  narrowed.set(codes.subarray(0, length))
  writer.bytes(narrowed.subarray(0, length))
}

const readCodes = (length: number, choices: number, reader: Wire.Reader, lease: Lease): Uint32Array => {
  const bytes = reader.bytes(choices > 256 ? 4 * length : length)
  const codes = lease.take(Uint32Array, length)
  if (choices > 256) copyInto(bytes, codes)
  else for (let i = 0; i < length; i++) codes[i] = bytes[i]
  for (let i = 0; i < length; i++) {
    if (codes[i] >= choices) throw reader.error(`code ${codes[i]} is not below ${choices}`)
  }
  return codes
}

/** Whether a column takes its compact form: a dictionary for strings, 64 bits for bigints. */
const readCompact = (reader: Wire.Reader): boolean => {
  const form = reader.u8()
  if (form > 1) throw reader.error(`a column has the unknown form ${form}`)
  return form === 1
}

const writeStringColumn = ({ codes, dictionary }: Table.Coded, length: number, writer: Wire.Writer): void => {
  const entries = dictionary as ReadonlyArray<string>
  writer.u8(entries.length < length ? 1 : 0)
  if (entries.length < length) {
    writeDictionary(writer, entries)
    writeCodes(codes, length, entries.length, writer)
  } else {
    const strings = arrayOfLength<string>(length)
    for (let i = 0; i < length; i++) strings[i] = entries[codes[i]]
    writeStrings(writer, strings)
  }
}

const readStringColumn = (leaf: Leaf, length: number, reader: Wire.Reader, lease: Lease): Table.Coded => {
  if (readCompact(reader)) {
    const dictionary = readDictionary(reader, leaf)
    return { _tag: "Coded", codes: readCodes(length, dictionary.length, reader, lease), dictionary }
  }
  const dictionary = readStrings(reader, length)
  const codes = lease.take(Uint32Array, length)
  for (let i = 0; i < length; i++) codes[i] = i
  return { _tag: "Coded", codes, dictionary }
}

const writeBigInts = (values: ReadonlyArray<bigint>, writer: Wire.Writer): void => {
  const compact = values.every((value) => BigInt.asIntN(64, value) === value)
  writer.u8(compact ? 1 : 0)
  if (compact) writer.bytes(new BigInt64Array(values))
  else for (const value of values) writeBigInt(writer, value)
}

const readBigInts = (length: number, reader: Wire.Reader): Array<bigint> => {
  if (readCompact(reader)) return Array.from(new BigInt64Array(new Uint8Array(reader.bytes(8 * length)).buffer))
  return readEach(length, () => readBigInt(reader))
}
