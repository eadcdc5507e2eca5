/** The bytes of single columns, which both versions of the encoded table share. */
import type * as Wire from "../../Wire.ts"
import { readBigInt, writeBigInt } from "../value/index.ts"
import type { Buffer, Lease } from "./allocator.ts"
import { arrayOfLength } from "./arrays.ts"
import { readDictionary, readStrings, writeDictionary, writeStrings } from "./stringCodec.ts"
import type * as Table from "./table.ts"

export const readNumbers = (length: number, integers: boolean, reader: Wire.Reader, lease: Lease): Float64Array => {
  const bytes = reader.bytes(8 * length)
  const values = lease.take(Float64Array, length)
  if (bytes.buffer instanceof ArrayBuffer || bytes.byteOffset % 8 === 0) copyInto(bytes, values)
  else copyUnaligned(new DataView(bytes.buffer, bytes.byteOffset, bytes.length), values, length)
  if (integers && firstNonInteger(values, length) >= 0) throw reader.error("an Int is not an integer")
  return values
}

/** `set` copies unaligned shared memory a byte at a time. The odd values come first, as in `gatherF64`. */
const copyUnaligned = (view: DataView, values: Float64Array, length: number): void => {
  let i = 0
  for (; i < length % 4; i++) values[i] = view.getFloat64(i << 3, true)
  for (; i < length; i += 4) {
    values[i] = view.getFloat64(i << 3, true)
    values[i + 1] = view.getFloat64(i + 1 << 3, true)
    values[i + 2] = view.getFloat64(i + 2 << 3, true)
    values[i + 3] = view.getFloat64(i + 3 << 3, true)
  }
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

export const readFlags = (length: number, reader: Wire.Reader, lease: Lease): Uint8Array => {
  const values = copyInto(reader.bytes(length), lease.take(Uint8Array, length))
  for (let i = 0; i < length; i++) if (values[i] > 1) throw reader.error("a boolean is neither 0 nor 1")
  return values
}

export const readEnds = (length: number, reader: Wire.Reader, lease: Lease): Uint32Array => {
  const ends = copyInto(reader.bytes(4 * length), lease.take(Uint32Array, length))
  for (let i = 1; i < length; i++) if (ends[i] < ends[i - 1]) throw reader.error("a list ends before it starts")
  return ends
}

/** Checks a number of rows against the bytes that are left, and passes over the padding of rows that have no columns. */
export const readPadding = (length: number, hasColumns: boolean, reader: Wire.Reader): void => {
  if (length > reader.remaining) throw reader.error(`${length} rows cannot fit in the ${reader.remaining} bytes left`)
  if (!hasColumns) reader.bytes(length)
}

let narrowed: Uint8Array = new Uint8Array(0)

export const writeCodes = (codes: Uint32Array, length: number, choices: number, writer: Wire.Writer): void => {
  if (choices > 256) return writer.bytes(codes.subarray(0, length))
  if (narrowed.length < length) narrowed = new Uint8Array(2 * length)
  narrowed.set(codes.subarray(0, length))
  writer.bytes(narrowed.subarray(0, length))
}

export const readCodes = (length: number, choices: number, reader: Wire.Reader, lease: Lease): Uint32Array => {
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

export const writeStringColumn = ({ codes, dictionary }: Table.Coded, length: number, writer: Wire.Writer): void => {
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

/** `column` is any object that stands for this column of its Schema, under which recent dictionaries are remembered. */
export const readStringColumn = (column: object, length: number, reader: Wire.Reader, lease: Lease): Table.Coded => {
  if (readCompact(reader)) {
    const dictionary = readDictionary(reader, column)
    return { _tag: "Coded", codes: readCodes(length, dictionary.length, reader, lease), dictionary }
  }
  const dictionary = readStrings(reader, length)
  const codes = lease.take(Uint32Array, length)
  for (let i = 0; i < length; i++) codes[i] = i
  return { _tag: "Coded", codes, dictionary }
}

export const writeBigInts = (values: ReadonlyArray<bigint>, writer: Wire.Writer): void => {
  const compact = values.every((value) => BigInt.asIntN(64, value) === value)
  writer.u8(compact ? 1 : 0)
  if (compact) writer.bytes(new BigInt64Array(values))
  else for (const value of values) writeBigInt(writer, value)
}

export const readBigInts = (length: number, reader: Wire.Reader): Array<bigint> => {
  if (readCompact(reader)) return Array.from(new BigInt64Array(new Uint8Array(reader.bytes(8 * length)).buffer))
  return readEach(length, () => readBigInt(reader))
}

export const writeOverflow = (values: ReadonlyArray<unknown>, length: number, writer: Wire.Writer): void => {
  const rows: Array<number> = []
  for (let row = 0; row < Math.min(length, values.length); row++) if (values[row] !== undefined) rows.push(row)
  writer.u32(rows.length)
  for (const row of rows) {
    writer.u32(row)
    writeBigInt(writer, values[row] as bigint)
  }
}

export const readOverflow = (length: number, reader: Wire.Reader): Array<bigint> => {
  const count = reader.count(5)
  const values = arrayOfLength<bigint>(count === 0 ? 0 : length)
  for (let left = count; left > 0; left--) {
    const row = reader.u32()
    if (row >= length) throw reader.error(`a column of ${length} rows has no row ${row}`)
    values[row] = readBigInt(reader)
  }
  return values
}
