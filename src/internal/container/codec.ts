/**
 * Tables on the wire, which is also how captures store them; docs/wire-format.md gives the layout.
 *
 * Every row of every table costs at least one byte, so a length is checked against the bytes that are left before
 * anything is allocated for it, and memory stays in proportion to the input.
 */
import { ValueError } from "../../DataflowError.ts"
import type * as Wire from "../../Wire.ts"
import { codecOfShape, describeShape } from "../value/index.ts"
import { type Allocator, Lease } from "./allocator.ts"
import { youngArray } from "./arrays.ts"
import { spreadColumn } from "./blank.ts"
import * as Bytes from "./columnCodec.ts"
import { gatherColumn } from "./gather.ts"
import type { BuiltNode, Layout, Leaf, Node, OptionalNode, UnionLeaf } from "./layout.ts"
import { readNode } from "./plainRows.ts"
import { writeRows } from "./rows.ts"
import * as Table from "./table.ts"
import { TableWriter } from "./tableWriter.ts"
import { readVersion1 } from "./version1.ts"

/** The first byte of an encoded batch. The first version of columns is only read. */
export const Format = { columnsVersion1: 1, data: 2, count: 3, columns: 4 } as const

/** The most rows that an encoded batch may have. */
const mostRows: number = 2 ** 24

export const writeHeader = (writer: Wire.Writer, format: number, rows: number): void => {
  if (rows > mostRows) throw new ValueError({ path: "", reason: `a batch has ${rows} rows; the limit is ${mostRows}` })
  writer.u8(format)
  writer.u32(rows)
}

/** The number of rows, each of which takes at least `rowBytes`. */
export const readHeader = (reader: Wire.Reader, format: number, rowBytes: number): number =>
  readRowCount(reader, reader.u8(), format, rowBytes)

const readRowCount = (reader: Wire.Reader, found: number, format: number, rowBytes: number): number => {
  if (found !== format) throw reader.error(`a batch has format ${found} where ${format} is expected`)
  const rows = reader.count(rowBytes)
  if (rows > mostRows) throw reader.error(`a batch has ${rows} rows; the limit is ${mostRows}`)
  return rows
}

export const encodeTable = (layout: Layout, table: Table.Table, writer: Wire.Writer, allocator: Allocator): void => {
  writeHeader(writer, Format.columns, table.length)
  writePadded(layout, table, { writer, allocator })
}

export const decodeTable = (layout: Layout, reader: Wire.Reader, lease: Lease): Table.Table => {
  const format = reader.u8()
  if (format !== Format.columnsVersion1) {
    return readPadded(layout, readRowCount(reader, format, Format.columns, 1), reader, lease)
  }
  const records = readVersion1(layout.shape, readRowCount(reader, format, format, 1), reader, lease.allocator)
  const staging = new TableWriter(layout, lease.allocator)
  try {
    writeRows(staging, records)
  } catch (error) {
    throw error instanceof ValueError ? reader.error(`a value does not fit its Schema: ${error.message}`) : error
  }
  return staging.seal(lease)
}

interface Output {
  readonly writer: Wire.Writer
  /** For the dense copies of optional columns. */
  readonly allocator: Allocator
}

/** Rows without columns are padded to a byte each. A union's members need none, because their tags pay for them. */
const writePadded = (layout: Layout, table: Table.Table, to: Output): void =>
  layout.leaves.length === 0 ? to.writer.bytes(new Uint8Array(table.length)) : writeNode(layout.root, table, to)

const readPadded = (layout: Layout, length: number, reader: Wire.Reader, lease: Lease): Table.Table => {
  Bytes.readPadding(length, layout.leaves.length > 0, reader)
  return readTable(layout, length, reader, lease)
}

const childrenOf = (node: Exclude<Node, Leaf | OptionalNode>): ReadonlyArray<Node> =>
  node._tag === "Struct"
    ? node.fields.map((field) => field.node)
    : node._tag === "Tuple"
    ? node.elements
    : node._tag === "Built"
    ? node.parts
    : []

const writeNode = (node: Node, table: Table.Table, to: Output): void => {
  if ("index" in node) writeColumn(node, table.columns[node.index], table.length, to)
  else if (node._tag === "Optional") writeOptional(node, table, to)
  else for (const child of childrenOf(node)) writeNode(child, table, to)
}

/** Only the rows that have a value are written, so no blank cell is ever on the wire. */
const writeOptional = (node: OptionalNode, table: Table.Table, to: Output): void => {
  const valid = (table.columns[node.valid.index] as Table.Flags).values.subarray(0, table.length)
  to.writer.bytes(valid)
  if (!valid.includes(0)) return writeNode(node.inner, table, to)
  const lease = new Lease(to.allocator)
  try {
    const rows = lease.take(Uint32Array, table.length)
    let length = 0
    for (let row = 0; row < table.length; length += valid[row++]) rows[length] = row
    const columns = table.columns.slice()
    for (const { index } of node.leaves) columns[index] = gatherColumn(columns[index], rows, 0, length, lease)
    writeNode(node.inner, { length, columns }, to)
  } finally {
    lease.release()
  }
}

const writeColumn = (leaf: Leaf, column: Table.Column, length: number, to: Output): void => {
  const { writer } = to
  switch (leaf._tag) {
    case "Number":
    case "Int":
    case "Date":
    case "Boolean":
      return writer.bytes((column as Table.Numbers | Table.Flags).values.subarray(0, length))
    case "String":
      return Bytes.writeStringColumn(column as Table.Coded, length, writer)
    case "Literals":
      return Bytes.writeCodes((column as Table.Coded).codes, length, leaf.values.length, writer)
    case "BigInt":
      return Bytes.writeBigInts((column as Table.Values).values as ReadonlyArray<bigint>, writer)
    case "Overflow":
      return Bytes.writeOverflow((column as Table.Values).values, length, writer)
    case "Opaque": {
      // A value may take no bytes of its own.
      writer.bytes(new Uint8Array(length))
      const codec = codecOfShape(leaf.shape)
      for (let row = 0; row < length; row++) codec.write(writer, (column as Table.Values).values[row])
      return
    }
    case "List":
      writer.bytes((column as Table.List).ends.subarray(0, length))
      return writePadded(leaf.items, (column as Table.List).items, to)
    case "Union":
      Bytes.writeCodes((column as Table.Union).tags, length, leaf.members.length, writer)
      return leaf.members.forEach((member, tag) => writeNode(member.root, (column as Table.Union).members[tag], to))
  }
}

const readTable = (layout: Layout, length: number, reader: Wire.Reader, lease: Lease): Table.Table => {
  const columns = youngArray<Table.Column>()
  readInto(columns, layout.root, length, reader, lease)
  return { length, columns }
}

/** Appends a node's columns, which come in the order of their leaves. */
const readInto = (
  columns: Array<Table.Column>,
  node: Node,
  length: number,
  reader: Wire.Reader,
  lease: Lease
): void => {
  if ("index" in node) return void columns.push(readColumn(node, length, reader, lease))
  if (node._tag !== "Optional") {
    for (const child of childrenOf(node)) readInto(columns, child, length, reader, lease)
    if (node._tag === "Built") checkParts(node, { length, columns }, reader)
    return
  }
  const valid = Bytes.readFlags(length, reader, lease)
  let present = 0
  for (let row = 0; row < length; row++) present += valid[row]
  columns.push({ _tag: "Flags", values: valid })
  readInto(columns, node.inner, present, reader, lease)
  if (present === length) return
  for (const leaf of node.leaves) columns[leaf.index] = spreadColumn(leaf, columns[leaf.index], valid, length, lease)
}

const checkParts = ({ accepts, parts, shape }: BuiltNode, table: Table.Table, reader: Wire.Reader): void => {
  const cells = parts.map(() => undefined as never)
  for (let row = 0; accepts !== undefined && row < table.length; row++) {
    for (let at = 0; at < parts.length; at++) cells[at] = readNode(parts[at], table, row) as never
    if (!accepts(...cells)) throw reader.error(`a value is not a ${describeShape(shape)}`)
  }
}

const readColumn = (leaf: Leaf, length: number, reader: Wire.Reader, lease: Lease): Table.Column => {
  switch (leaf._tag) {
    case "Number":
    case "Int":
    case "Date":
      return { _tag: "Numbers", values: Bytes.readNumbers(length, leaf._tag === "Int", reader, lease) }
    case "Boolean":
      return { _tag: "Flags", values: Bytes.readFlags(length, reader, lease) }
    case "String":
      return Bytes.readStringColumn(leaf, length, reader, lease)
    case "Literals": {
      const codes = Bytes.readCodes(length, leaf.values.length, reader, lease)
      return { _tag: "Coded", codes, dictionary: leaf.values }
    }
    case "BigInt":
      return { _tag: "Values", values: Bytes.readBigInts(length, reader) }
    case "Overflow":
      return { _tag: "Values", values: Bytes.readOverflow(length, reader) }
    case "Opaque": {
      reader.bytes(length)
      const codec = codecOfShape(leaf.shape)
      return { _tag: "Values", values: Bytes.readEach(length, () => codec.read(reader)) }
    }
    case "List": {
      const ends = Bytes.readEnds(length, reader, lease)
      return { _tag: "List", ends, items: readPadded(leaf.items, Table.startOf(ends, length), reader, lease) }
    }
    case "Union":
      return readUnion(leaf, length, reader, lease)
  }
}

const readUnion = (leaf: UnionLeaf, length: number, reader: Wire.Reader, lease: Lease): Table.Union => {
  const tags = Bytes.readCodes(length, leaf.members.length, reader, lease)
  const positions = lease.take(Uint32Array, length)
  const counts = Table.fillPositions(tags, length, leaf.members.length, positions)
  const members = leaf.members.map((member, tag) => readTable(member, counts[tag], reader, lease))
  return { _tag: "Union", tags, positions, members }
}
