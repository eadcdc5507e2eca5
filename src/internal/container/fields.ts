/** Batches of structs, taken apart and put together a field at a time. */
import { ValueError } from "../../DataflowError.ts"
import { type Field, misfit, refuse, within } from "../value/index.ts"
import { isRecycled } from "./allocator.ts"
import { arrayOfLength } from "./arrays.ts"
import { spread } from "./blank.ts"
import { batchOfRecords } from "./columnar.ts"
import { firstNonInteger } from "./columnCodec.ts"
import { fixed } from "./dictionary.ts"
import { hasColumns } from "./emitRead.ts"
import { fieldNode, type Layout, layoutOf, type Leaf, millisLeaf, type Node } from "./layout.ts"
import { readNode } from "./plainRows.ts"
import type * as Table from "./table.ts"
import { type Column, ColumnBatch } from "./table.ts"
import type { Coded } from "./vectors.ts"

export type { Coded }

export type Cells = ArrayLike<unknown> | Coded<unknown>

const isCoded = (cells: Cells): cells is Coded<unknown> => "codes" in cells

const lengthOf = (cells: Cells): number => isCoded(cells) ? cells.codes.length : cells.length

/** A batch of `length` structs from each field's cells. It shares them where it can, and is never recycled. */
export const batchOfFields = (
  layout: Layout,
  cellsOf: (field: Field) => Cells | undefined,
  length?: number
): ColumnBatch => {
  if (layout.shape._tag !== "Struct" && layout.shape._tag !== "Class") {
    throw refuse("only a Struct or a Class can be built from columns")
  }
  const given = layout.shape.fields.map(cellsOf)
  const rows = length ?? lengthOf(given.find((cells) => cells !== undefined) ?? [])
  const columns = layout.shape.fields.flatMap((field, at) => {
    const cells = given[at] ?? (field.optional ? { length: rows } : undefined)
    if (cells === undefined) throw new ValueError({ path: field.name, reason: "the column is missing" })
    if (lengthOf(cells) !== rows) {
      throw new ValueError({ path: field.name, reason: `the column has ${lengthOf(cells)} rows, not ${rows}` })
    }
    if (isCoded(cells)) checkCodes(field, cells)
    const shared = field.optional ? undefined : share(field, cells)
    return shared === undefined ? copy(field, cells, rows) : [shared]
  })
  return new ColumnBatch(layout, { length: rows, columns }, undefined)
}

const checkCodes = (field: Field, { codes, dictionary }: Coded<unknown>): void => {
  for (let i = 0; i < codes.length; i++) {
    if (!(codes[i] < dictionary.length)) throw within(misfit(`a code below ${dictionary.length}`, codes[i]), field.name)
  }
}

/** A column of a lent batch is copied, since the new batch may outlast the loan. */
const lasting = <B extends Float64Array | Uint32Array>(array: B): B => isRecycled(array) ? array.slice() as B : array

/** The column for cells that are already in its form, or nearly. */
const share = ({ name, shape }: Field, cells: Cells): Column | undefined => {
  if (isCoded(cells)) {
    if (shape._tag !== "String" || !cells.dictionary.every((entry) => typeof entry === "string")) return undefined
    return { _tag: "Coded", codes: lasting(cells.codes), dictionary: cells.dictionary }
  }
  if (shape._tag !== "Number" && shape._tag !== "Date" && shape._tag !== "DateTimeUtc") return undefined
  if (!ArrayBuffer.isView(cells) || typeof cells[0] !== "number") return undefined
  const values = cells instanceof Float64Array ? lasting(cells) : new Float64Array(cells as ArrayLike<number>)
  const bad = shape._tag !== "Number" || shape.integer ? firstNonInteger(values, values.length) : -1
  if (bad >= 0) throw within(misfit("an integer of at most 53 bits", values[bad]), name)
  return { _tag: "Numbers", values }
}

const copy = (field: Field, cells: Cells, length: number): ReadonlyArray<Column> => {
  const values = Array.from({ length }, (_, i) => isCoded(cells) ? cells.dictionary[cells.codes[i]] : cells[i])
  const layout = layoutOf(field.shape)
  try {
    if (!field.optional) return batchOfRecords(layout, values).columns
    const valid = Uint8Array.from(values, (value) => value === undefined ? 0 : 1)
    const dense = batchOfRecords(layout, values.filter((value) => value !== undefined))
    return [{ _tag: "Flags", values: valid }, ...spread(layout, dense, valid, length)]
  } catch (error) {
    throw within(error, field.name)
  }
}

const noColumn = (name: string, kinds: string): ValueError =>
  new ValueError({ path: name, reason: `there is no such column of ${kinds}; use Columnar.values` })

/** A required field of numbers or of instants. It is in place, unless it has to be gathered from a union's members. */
export const numbersOf = (node: Node, table: Table.Table, name: string): Float64Array => {
  if (node._tag === "Union") {
    const { members, positions, tags } = table.columns[node.index] as Table.Union
    const parts = node.members.map(({ root }, tag) => numbersOf(root, members[tag], name))
    const values = new Float64Array(table.length)
    for (let row = 0; row < values.length; row++) values[row] = parts[tags[row]][positions[row]]
    return values
  }
  const leaf = millisLeaf(fieldNode(node, name))
  if (leaf === undefined) throw noColumn(name, "Number or Int or Date")
  return (table.columns[leaf.index] as Table.Numbers).values.subarray(0, table.length)
}

/** The column of a required field, if its leaf is of one of these kinds. */
export const columnOf = (batch: ColumnBatch, name: string, kinds: ReadonlyArray<Leaf["_tag"]>): Column => {
  const node = fieldNode(batch.layout.root, name)
  if (node === undefined || !("index" in node) || !kinds.includes(node._tag)) throw noColumn(name, kinds.join(" or "))
  return batch.columns[node.index]
}

/** A required field of strings or of literals, in place. */
export const codedOf = (batch: ColumnBatch, name: string): Coded<unknown> => {
  const { codes, dictionary } = columnOf(batch, name, ["String", "Literals"]) as Table.Coded
  return { codes: codes.subarray(0, batch.length), dictionary: fixed(dictionary) }
}

/** A field of each record; `undefined` where it is absent. */
export const valuesOf = (batch: ColumnBatch, name: string): Array<unknown> => {
  if (!hasColumns(batch.layout.root, name)) throw new ValueError({ path: name, reason: "there is no such column" })
  return valuesIn(batch.layout.root, batch, name)
}

const valuesIn = (root: Node, table: Table.Table, name: string): Array<unknown> => {
  const values = arrayOfLength<unknown>(table.length)
  if (root._tag === "Union") {
    const { members, positions, tags } = table.columns[root.index] as Table.Union
    const parts = root.members.map((member, tag) => valuesIn(member.root, members[tag], name))
    for (let row = 0; row < values.length; row++) values[row] = parts[tags[row]][positions[row]]
    return values
  }
  const node = fieldNode(root, name)
  const column = node !== undefined && "index" in node ? table.columns[node.index] : undefined
  if (column?._tag === "Coded") {
    for (let row = 0; row < values.length; row++) values[row] = column.dictionary[column.codes[row]]
  } else for (let row = 0; row < values.length; row++) values[row] = node && readNode(node, table, row)
  return values
}
