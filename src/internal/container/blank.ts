/** Columns with blank cells, for rows whose value is absent or is never read. */
import type { Lease } from "./allocator.ts"
import { arrayOfLength } from "./arrays.ts"
import type { Layout, Leaf, UnionLeaf } from "./layout.ts"
import * as Table from "./table.ts"
import { blankCell } from "./tableWriter.ts"

let zeros = new ArrayBuffer(0)

/** The columns of `length` blank rows. They share their memory, so nothing may write to them. */
export const blankColumns = (layout: Layout, length: number): Array<Table.Column> =>
  layout.leaves.map((leaf): Table.Column => {
    if (zeros.byteLength < 8 * length) zeros = new ArrayBuffer(16 * length)
    switch (leaf._tag) {
      case "Number":
      case "Int":
      case "Date":
        return { _tag: "Numbers", values: new Float64Array(zeros, 0, length) }
      case "Boolean":
        return { _tag: "Flags", values: new Uint8Array(zeros, 0, length) }
      case "String":
      case "Literals":
        return { _tag: "Coded", codes: new Uint32Array(zeros, 0, length), dictionary: blankDictionary(leaf) }
      case "Overflow":
        return { _tag: "Values", values: [] }
      case "BigInt":
      case "Opaque":
        return { _tag: "Values", values: arrayOfLength(length).fill(blankCell(leaf)) }
      case "List":
        return { _tag: "List", ends: new Uint32Array(zeros, 0, length), items: blankTable(leaf.items, 0) }
      case "Union": {
        const [tags, positions] = [new Uint32Array(zeros, 0, length), new Uint32Array(length).map((_, row) => row)]
        const members = leaf.members.map((member, tag) => blankTable(member, tag === 0 ? length : 0))
        return { _tag: "Union", tags, positions, members }
      }
    }
  })

const blankTable = (layout: Layout, length: number): Table.Table => ({ length, columns: blankColumns(layout, length) })

const onlyEmpty: ReadonlyArray<string> = [""]

const blankDictionary = (leaf: Leaf): ReadonlyArray<unknown> => leaf._tag === "Literals" ? leaf.values : onlyEmpty

/** Where buffers come from: a lease, or the garbage collector. */
type Buffers = Pick<Lease, "take">

const collected: Buffers = { take: (type, length) => new type(length) }

/** The columns of `length` rows: those of `dense`, in order, where `valid` is 1, and blank ones where it is 0. */
export const spread = (
  layout: Layout,
  dense: Table.Table,
  valid: Uint8Array,
  length: number,
  buffers: Buffers = collected
): Array<Table.Column> =>
  layout.leaves.map((leaf) => spreadColumn(leaf, dense.columns[leaf.index], valid, length, buffers))

export const spreadColumn = (
  leaf: Leaf,
  column: Table.Column,
  valid: Uint8Array,
  length: number,
  buffers: Buffers
): Table.Column => {
  let next = 0
  switch (column._tag) {
    case "Numbers": {
      const values = buffers.take(Float64Array, length)
      for (let i = 0; i < length; i++) values[i] = valid[i] === 1 ? column.values[next++] : 0
      return { _tag: "Numbers", values }
    }
    case "Flags": {
      const values = buffers.take(Uint8Array, length)
      for (let i = 0; i < length; i++) values[i] = valid[i] === 1 ? column.values[next++] : 0
      return { _tag: "Flags", values }
    }
    case "Coded": {
      const dictionary = column.dictionary.length > 0 ? column.dictionary : blankDictionary(leaf)
      return { _tag: "Coded", codes: spreadCodes(column.codes, valid, length, buffers), dictionary }
    }
    case "Values": {
      if (leaf._tag === "Overflow" && column.values.length === 0) return column
      const [values, blank] = [arrayOfLength<unknown>(length), blankCell(leaf)]
      for (let i = 0; i < length; i++) values[i] = valid[i] === 1 ? column.values[next++] : blank
      return { _tag: "Values", values }
    }
    case "List": {
      const ends = buffers.take(Uint32Array, length)
      for (let i = 0; i < length; i++) ends[i] = Table.startOf(column.ends, next += valid[i])
      return { _tag: "List", ends, items: column.items }
    }
    case "Union":
      return spreadUnion(leaf as UnionLeaf, column, valid, length, buffers)
  }
}

const spreadCodes = (dense: Uint32Array, valid: Uint8Array, length: number, buffers: Buffers): Uint32Array => {
  const codes = buffers.take(Uint32Array, length)
  for (let i = 0, next = 0; i < length; i++) codes[i] = valid[i] === 1 ? dense[next++] : 0
  return codes
}

/** A blank row of a union is a blank row of its first member. */
const spreadUnion = (
  leaf: UnionLeaf,
  union: Table.Union,
  valid: Uint8Array,
  length: number,
  buffers: Buffers
): Table.Union => {
  const tags = spreadCodes(union.tags, valid, length, buffers)
  const positions = buffers.take(Uint32Array, length)
  const [rows] = Table.fillPositions(tags, length, leaf.members.length, positions)
  const real = buffers.take(Uint8Array, rows)
  for (let i = 0; i < length; i++) if (tags[i] === 0) real[positions[i]] = valid[i]
  const first = { length: rows, columns: spread(leaf.members[0], union.members[0], real, rows, buffers) }
  return { _tag: "Union", tags, positions, members: union.members.with(0, first) }
}
