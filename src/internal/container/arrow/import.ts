/** Arrow record batches as columns. Doubles and dictionary indices are shared; the rest is copied a column at a time. */
import * as Flechette from "@uwdata/flechette"
import { ValueError } from "../../../DataflowError.ts"
import { type Field, isProduct, refuse, setField, within } from "../../value/index.ts"
import { batchOfRecords } from "../columnar.ts"
import { type Layout, layoutOf } from "../layout.ts"
import { ColumnBatch } from "../table.ts"
import { type Page, tabulate } from "./cells.ts"
import { ColumnReader, REFUSED, Selection } from "./columns.ts"
import { recordMapping, soleField, tableDialect, version1Dialect } from "./dialect.ts"
import { fieldMapping, LEFT_OUT } from "./mapping.ts"
import { pageOf } from "./page.ts"
import { type Dialect, readerOf } from "./types.ts"

/** Gives rows `start` up to `end` of the record batch at `index`. */
export type Importer = (index: number, start: number, end: number) => ColumnBatch

const hasLargeBinary = (type: Flechette.DataType): boolean =>
  type.typeId === Flechette.Type.LargeBinary ||
  ("children" in type && type.children.some((child) => hasLargeBinary(child.type)))

const dialectOf = (column: Flechette.Column<unknown> | undefined): Dialect =>
  column !== undefined && hasLargeBinary(column.type) ? version1Dialect : tableDialect()

/** Whatever a column throws, even for a corrupt buffer, is a `ValueError` that names it. */
const named = <A>(name: string, read: () => A): A => {
  try {
    return read()
  } catch (error) {
    throw within(error instanceof ValueError ? error : refuse((error as Error).message), name)
  }
}

const pageAt = (table: Flechette.Table, column: number, index: number): Page =>
  pageOf(table.children[column].data[index], table.schema.fields[column])

const fieldImporter = (field: Field, table: Flechette.Table) => {
  const column = table.names.indexOf(field.name)
  const dialect = dialectOf(table.children[column])
  const read = column < 0 ? () => LEFT_OUT : readerOf(fieldMapping(field, dialect), dialect)
  const attempt = (cell: unknown): unknown => {
    try {
      return read(cell)
    } catch {
      return REFUSED
    }
  }
  const reader = new ColumnReader(field, { read: attempt, plain: true, millis: "never" })
  const select = (index: number, start: number, length: number): Selection => {
    if (column >= 0) return named(field.name, () => new Selection(pageAt(table, column, index), start, length))
    if (field.optional) return new Selection({ length, cells: { length, at: () => null } }, 0, length)
    throw new ValueError({ path: field.name, reason: "the column is missing" })
  }
  return { name: field.name, read, reader, select }
}

/** Records that have a column for each of `fields`. A row that does not fit is made, for the layout to refuse it. */
const byField = (layout: Layout, fields: ReadonlyArray<Field>, table: Flechette.Table, sole: boolean): Importer => {
  const importers = fields.map((field) => fieldImporter(field, table))
  return (index, start, end) => {
    const length = end - start
    const columns = importers.flatMap(({ name, read, reader, select }, at) => {
      const rows = select(index, start, length)
      const found = named(name, () => reader.columns(rows))
      if (found !== undefined) return found
      const values = named(name, () => tabulate(length, (row) => read(rows.cell(row))))
      if (sole) return batchOfRecords(layout, values).columns
      const { ast, node } = layout.shape
      const alone = layoutOf({ _tag: "Struct", ast, node, fields: [fields[at]] })
      return batchOfRecords(alone, values.map((value) => value === LEFT_OUT ? {} : { [name]: value })).columns
    })
    return new ColumnBatch(layout, { length, columns }, undefined)
  }
}

export const importerOf = (layout: Layout, table: Flechette.Table): Importer => {
  const { shape } = layout
  const dialect = tableDialect()
  const mapping = recordMapping(shape, dialect)
  const sole = soleField(shape)
  // Version 0.1 encoded whole records of classes and of unions.
  const encoded = shape._tag !== "Struct" && table.names.join() === sole.name &&
    table.children[0].type.typeId === Flechette.Type.LargeBinary
  if (mapping?.type.kind !== "Struct" || encoded) return byField(layout, [sole], table, true)
  if (isProduct(shape)) return byField(layout, shape.fields, table, false)
  const names = mapping.type.fields.map(([name]) => name).filter((name) => table.names.includes(name))
  const read = readerOf(mapping, dialect)
  return (index, start, end) => {
    const columns = names.map((name) =>
      named(name, () => new Selection(pageAt(table, table.names.indexOf(name), index), start, end - start))
    )
    return batchOfRecords(
      layout,
      tabulate(end - start, (row) => {
        const cell = {}
        names.forEach((name, at) => setField(cell, name, named(name, () => columns[at].cell(row))))
        return read(cell)
      })
    )
  }
}
