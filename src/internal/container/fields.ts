/** Batches of structs, taken apart and put together a field at a time. */
import { ValueError } from "../../DataflowError.ts"
import { misfit, refuse, within } from "../value/plain.ts"
import type { Field } from "../value/shapeTypes.ts"
import { arrayOfLength } from "./arrays.ts"
import { firstNonInteger } from "./codec.ts"
import { batchOfRecords } from "./columnar.ts"
import { fieldNode, type Layout, layoutOf, type Leaf } from "./layout.ts"
import { readNode } from "./plainRows.ts"
import { type Column, ColumnBatch } from "./table.ts"

/** Row `i` holds `dictionary[codes[i]]`. Entries may repeat or go unused. */
export interface Coded<out A> {
  readonly codes: Uint32Array
  readonly dictionary: ReadonlyArray<A>
}

export type Cells = ArrayLike<unknown> | Coded<unknown>

const isCoded = (cells: Cells): cells is Coded<unknown> => "codes" in cells

const lengthOf = (cells: Cells): number => isCoded(cells) ? cells.codes.length : cells.length

/** A batch of `length` structs from each field's cells. It shares them where it can, and is never recycled. */
export const batchOfFields = (
  layout: Layout,
  cellsOf: (field: Field) => Cells | undefined,
  length?: number
): ColumnBatch => {
  if (layout.shape._tag !== "Struct") throw refuse("only a Struct can be built from columns")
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

/** The column for cells that are already in its form, or nearly. */
const share = ({ name, shape }: Field, cells: Cells): Column | undefined => {
  if (isCoded(cells)) {
    if (shape._tag !== "String" || !cells.dictionary.every((entry) => typeof entry === "string")) return undefined
    return { _tag: "Coded", codes: cells.codes, dictionary: cells.dictionary }
  }
  if (shape._tag !== "Number" && shape._tag !== "Date") return undefined
  if (!ArrayBuffer.isView(cells) || typeof cells[0] !== "number") return undefined
  const values = cells instanceof Float64Array ? cells : new Float64Array(cells as ArrayLike<number>)
  const bad = shape._tag !== "Number" || shape.integer ? firstNonInteger(values, values.length) : -1
  if (bad >= 0) throw within(misfit("an integer of at most 53 bits", values[bad]), name)
  return { _tag: "Numbers", values }
}

const copy = (field: Field, cells: Cells, length: number): ReadonlyArray<Column> => {
  const values = Array.from({ length }, (_, i) => isCoded(cells) ? cells.dictionary[cells.codes[i]] : cells[i])
  try {
    if (!field.optional) return batchOfRecords(layoutOf(field.shape), values).columns
  } catch (error) {
    throw within(error, field.name)
  }
  const alone = values.map((value) => value === undefined ? {} : { [field.name]: value })
  return batchOfRecords(layoutOf({ ...field.shape, _tag: "Struct", fields: [field] }), alone).columns
}

/** The column of a required field, if its leaf is of one of these kinds. */
export const columnOf = (batch: ColumnBatch, name: string, kinds: ReadonlyArray<Leaf["_tag"]>): Column => {
  const node = fieldNode(batch.layout.root, name)
  if (node === undefined || !("index" in node) || !kinds.includes(node._tag)) {
    throw new ValueError({
      path: name,
      reason: `there is no such column of ${kinds.join(" or ")}; use Columnar.values`
    })
  }
  return batch.columns[node.index]
}

/** A field of each record; `undefined` where it is absent. */
export const valuesOf = (batch: ColumnBatch, name: string): Array<unknown> => {
  const root = batch.layout.root
  const field = root._tag === "Struct" ? root.fields.find((field) => field.name === name) : undefined
  if (field === undefined) throw new ValueError({ path: name, reason: "there is no such column" })
  const values = arrayOfLength<unknown>(batch.length)
  const column = "index" in field.node ? batch.columns[field.node.index] : undefined
  if (column?._tag === "Coded") {
    for (let row = 0; row < values.length; row++) values[row] = column.dictionary[column.codes[row]]
  } else for (let row = 0; row < values.length; row++) values[row] = readNode(field.node, batch, row)
  return values
}
