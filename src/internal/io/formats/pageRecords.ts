/** Records from the same rows of several columns: as a table where the Schema allows it, and otherwise one by one. */
import type * as SchemaAST from "effect/SchemaAST"
import {
  type Dialect,
  fieldMapping,
  flattenedOf,
  LEFT_OUT,
  MISFIT,
  Read,
  readerOf,
  tagOf
} from "../../container/arrow/index.ts"
import { type Column, fillPositions, type Table } from "../../container/index.ts"
import { encodedShapeOf, isProduct, setField, type Shape, shapeOfAst, type Union } from "../../value/index.ts"
import { ABSENT } from "./absence.ts"
import { Problem } from "./errors.ts"
import { contentsOf, isMicros, isMillis } from "./fields.ts"
import { asksOnlyType, type Field, type Rows } from "./rows.ts"

/** The same rows of each column that the Schema names. The cells of one that the file lacks are `undefined`. */
export type Selections = ReadonlyArray<Read.Selection>

/** The fields that the dataflow reads, if not all. Others are checked, and may be left blank. */
export type FieldsRead = ReadonlySet<string> | undefined

/** Gives `undefined` if some row must be decoded alone. */
export type TableReader = (columns: Selections, fieldsRead: FieldsRead) => Table | undefined

/** It may be asked for only some of the rows. */
type ProductReader = (columns: Selections, fieldsRead: FieldsRead, rows?: Uint32Array) => Table | undefined

/** Gives the record of one row's cells. */
export type RowReader<A> = (cells: ReadonlyArray<unknown>) => A | Problem

/** Gives what `Rows.assemble` takes, or a `Problem`. */
const cellReader = (field: Field, dialect: Dialect): (cell: unknown) => unknown => {
  const read = readerOf(fieldMapping(field, dialect), dialect)
  return (cell) => {
    const raw = cell === undefined ? cell : read(cell)
    return field.read(raw === LEFT_OUT ? undefined : raw)
  }
}

/** Reads a struct or class that is nothing but its fields, given the names of the columns that it will be handed. */
const productReader = (
  shape: Shape,
  { fields }: Rows<unknown>,
  names: ReadonlyArray<string>,
  dialect: Dialect,
  member?: { readonly discriminant: string; ownCell(name: string): (cell: unknown) => unknown }
): ProductReader => {
  const readers = (isProduct(shape) ? shape.fields : []).filter(({ name }) => name !== member?.discriminant).map(
    (decoded) => {
      const field = fields.find(({ name }) => name === decoded.name)!
      const [readCell, ownCell] = [cellReader(field, dialect), member?.ownCell(field.name)]
      const read = (cell: unknown): unknown => {
        const own = ownCell === undefined ? cell : ownCell(cell)
        if (own === MISFIT) return Read.REFUSED
        const value = readCell(own)
        return value instanceof Problem ? Read.REFUSED : value === ABSENT ? LEFT_OUT : value
      }
      const contents = contentsOf(field.shape)
      const millis = contents.some(isMicros) ? "micros" : contents.some(isMillis) ? "only" : "also"
      const reader = new Read.ColumnReader(decoded, { read, plain: asksOnlyType(field.ast, false), millis })
      return { reader, name: field.name, at: names.indexOf(field.name) }
    }
  )
  return (selections, fieldsRead, rows) => {
    const columns: Array<Column> = []
    for (const { at, name, reader } of readers) {
      const found = reader.columns(
        rows === undefined ? selections[at] : selections[at].only(rows),
        fieldsRead?.has(name)
      )
      if (found === undefined) return undefined
      columns.push(...found)
    }
    return { length: (rows ?? selections[0]).length, columns }
  }
}

/** The member of each row, unless one has none. */
const tagsOf = (selection: Read.Selection, members: ReadonlyMap<unknown, number>): Uint32Array | undefined => {
  const { cells, coded, indices, length, valid } = selection
  const tags = new Uint32Array(length)
  const known = coded && valid === undefined && cells.length <= length
    ? new Int32Array(cells.length).fill(-1)
    : undefined
  for (let row = 0; row < length; row++) {
    let member = known === undefined ? -1 : known[indices![row]]
    if (member < 0) {
      member = members.get(selection.cell(row)) ?? -1
      if (member < 0) return undefined
      if (known !== undefined) known[indices![row]] = member
    }
    tags[row] = member
  }
  return tags
}

/** The rows of each member, as parts of one array. */
const rowsOfMembers = (
  tags: Uint32Array,
  positions: Uint32Array,
  counts: ReadonlyArray<number>
): Array<Uint32Array> => {
  const [rows, starts] = [new Uint32Array(tags.length), new Uint32Array(counts.length + 1)]
  counts.forEach((count, member) => starts[member + 1] = starts[member] + count)
  for (let row = 0; row < rows.length; row++) rows[starts[tags[row]] + positions[row]] = row
  return counts.map((_, member) => rows.subarray(starts[member], starts[member + 1]))
}

/** Reads each member of a tagged union from its own rows. */
const unionReader = (union: Union, members: ReadonlyArray<ProductReader>, tagColumn: number): TableReader => {
  const byTag = new Map(union.members.map((member, at) => [tagOf(member, union.discriminant), at]))
  return (selections, fieldsRead) => {
    const { length } = selections[tagColumn]
    const tags = tagsOf(selections[tagColumn], byTag)
    if (tags === undefined) return undefined
    const positions = new Uint32Array(length)
    const rows = rowsOfMembers(tags, positions, fillPositions(tags, length, members.length, positions))
    const tables = members.map((read, member) => read(selections, fieldsRead, rows[member]))
    return tables.includes(undefined)
      ? undefined
      : { length, columns: [{ _tag: "Union", tags, positions, members: tables as Array<Table> }] }
  }
}

/** `undefined` for a Schema that checks or transforms whole records, or whose union has no tag. */
export const tableReader = (
  ast: SchemaAST.AST,
  rowsOf: (ast: SchemaAST.AST) => Rows<unknown>,
  dialect: Dialect
): TableReader | undefined => {
  const [rows, decoded, encoded] = [rowsOf(ast), shapeOfAst(ast), encodedShapeOf(ast)]
  const names = rows.fields.map(({ name }) => name)
  if (rows.fieldwise && isProduct(decoded)) return productReader(decoded, rows, names, dialect)
  if (decoded._tag !== "Union" || encoded._tag !== "Union" || ast.checks !== undefined || ast.encoding !== undefined) {
    return undefined
  }
  const { discriminant } = decoded
  if (discriminant === undefined || decoded.members.length !== encoded.members.length) return undefined
  const flattened = flattenedOf(encoded, dialect)
  const members = decoded.members.flatMap((member, at) => {
    const [tag, written] = [tagOf(member, discriminant), encoded.members[at]]
    const own = tag !== undefined && tag === tagOf(written, discriminant) ? rowsOf(written.ast) : undefined
    const ownCell = (name: string) => flattened.ownCell(at, name)
    return own?.fieldwise ? [productReader(member, own, names, dialect, { discriminant, ownCell })] : []
  })
  return members.length === decoded.members.length
    ? unionReader(decoded, members, names.indexOf(discriminant))
    : undefined
}

export const structRowReader = <A>(rows: Rows<A>, dialect: Dialect): RowReader<A> => {
  const readers = rows.fields.map((field) => cellReader(field, dialect))
  return (cells) => {
    const values = readers.map((read, at) => read(cells[at]))
    const bad = values.findIndex((value) => value instanceof Problem)
    return bad < 0 ? rows.assemble(values) : (values[bad] as Problem).within(rows.fields[bad].name)
  }
}

/** Only the member that a row belongs to knows what its cells mean, so `read` takes them together. */
export const unionRowReader = <A>(rows: Rows<A>, read: (cell: unknown) => unknown): RowReader<A> => (cells) => {
  const row = {}
  rows.fields.forEach(({ name }, at) => cells[at] === undefined || setField(row, name, cells[at]))
  const raw = read(row) as Record<string, unknown> | Problem
  return raw instanceof Problem
    ? raw
    : rows.assemble(
      rows.fields.map((field) => field.read(Object.hasOwn(raw, field.name) ? raw[field.name] : undefined))
    )
}
