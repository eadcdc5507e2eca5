/** Rows into and out of tables, compiled once per layout. */
import { canGenerate } from "../value/index.ts"
import { arrayOfLength } from "./arrays.ts"
import { emitRead } from "./emitRead.ts"
import { emitWrite } from "./emitWrite.ts"
import type { Layout } from "./layout.ts"
import { appendRow, readNode } from "./plainRows.ts"
import { Program } from "./program.ts"
import { perLayout } from "./reuse.ts"
import type { Table } from "./table.ts"
import type { TableWriter } from "./tableWriter.ts"

type ReadRows = (table: Table) => Array<unknown>
type ReadRow = (table: Table, row: number) => unknown
type WriteRow = (writer: TableWriter, record: unknown) => void
type WriteRows = (writer: TableWriter, records: ReadonlyArray<unknown>) => void

/** Every row of a table, as fresh values. */
export const readRows = <A>(layout: Layout, table: Table): Array<A> => readerOf(layout)(table) as Array<A>

const readerOf = perLayout((layout: Layout): ReadRows => {
  if (!canGenerate) {
    return (table) => Array.from({ length: table.length }, (_, row) => readNode(layout.root, table, row))
  }
  const program = new Program({ returnsRecords: true })
  program.line(`const count = table.length, rows = ${program.bind(arrayOfLength)}(count);`)
  program.line("for (let i = 0; i < count; i++) {")
  program.line(`rows[i] = ${emitRead(program, layout.root, "table", "i")}; } return rows;`)
  return program.compileLoop("readRows", "table")
})

/** Reads one row of a table, as a fresh value. */
export const rowReaderOf: (layout: Layout) => ReadRow = perLayout((layout): ReadRow => {
  if (!canGenerate) return (table, row) => readNode(layout.root, table, row)
  const program = new Program({ returnsRecords: true })
  program.line(`return ${emitRead(program, layout.root, "table", "row")};`)
  return program.compile("readRow", "table, row")
})

/** Appends one record to a writer that has room for it. If it throws, the writer must be rewound. */
export const rowWriterOf: (layout: Layout) => WriteRow = perLayout((layout): WriteRow => {
  if (!canGenerate) return appendRow
  const program = new Program()
  program.line("const n = writer.length;")
  emitWrite(program, layout, "record", "writer", "n")
  program.line("writer.length = n + 1;")
  return program.compile("writeRow", "writer, record")
})

/** Fills an empty writer, which is left empty if a record does not fit. */
export const writeRows = (writer: TableWriter, records: ReadonlyArray<unknown>): void => {
  try {
    writer.reserve(records.length)
    rowsWriterOf(writer.layout)(writer, records)
  } catch (error) {
    writer.release()
    throw error
  }
}

const rowsWriterOf = perLayout((layout: Layout): WriteRows => {
  if (!canGenerate) {
    return (writer, records) => {
      for (const record of records) appendRow(writer, record)
    }
  }
  const program = new Program()
  program.line("for (let i = 0; i < records.length; i++) { const record = records[i];")
  emitWrite(program, layout, "record", "writer", "i")
  program.line("} writer.length = records.length;")
  return program.compileLoop("writeRows", "writer, records")
})
