/** Arrow record batches as columns. Doubles and dictionary indices are shared; the rest is copied a column at a time. */
import * as Flechette from "@uwdata/flechette"
import { ValueError } from "../../../DataflowError.ts"
import * as Wire from "../../../Wire.ts"
import { cached } from "../../value/ast.ts"
import { codecOfShape } from "../../value/codec.ts"
import { misfit, refuse, setField, within } from "../../value/plain.ts"
import { dataShape } from "../../value/shape.ts"
import type { Field, Shape } from "../../value/shapeTypes.ts"
import { decodeText } from "../../value/text.ts"
import { batchOfRecords } from "../columnar.ts"
import { batchOfFields, type Cells } from "../fields.ts"
import type { Layout } from "../layout.ts"
import type { ColumnBatch } from "../table.ts"
import { admitsNull, fieldsOf, type Form, formOf, hasColumns, soleColumn } from "./forms.ts"

/** One column of one record batch, with the parts of it that are read here. */
interface Chunk {
  readonly type: Flechette.DataType
  readonly length: number
  readonly nullCount: number
  readonly values: ArrayLike<unknown>
  readonly offsets: ArrayLike<number | bigint>
  readonly children: ReadonlyArray<Chunk>
  readonly dictionary?: Dictionary
  at(row: number): unknown
  isValid(row: number): boolean
}

interface Dictionary {
  readonly data: ReadonlyArray<unknown>
}

type Read = (row: number) => unknown

const { Type } = Flechette

/** Rows `start` up to `end` of the record batch at `index`. */
export const importBatch = (
  layout: Layout,
  table: Flechette.Table,
  index: number,
  start: number,
  end: number
): ColumnBatch => {
  const cellsOf = (field: Field): Cells | undefined => {
    const chunk = table.children[table.names.indexOf(field.name)]?.data[index] as unknown as Chunk | undefined
    if (chunk === undefined) return undefined
    try {
      const cells = field.optional ? undefined : shared(field.shape, chunk, start, end)
      return cells ?? copied(fieldReader(field, chunk), start, end)
    } catch (error) {
      throw within(error instanceof ValueError ? error : refuse((error as Error).message), field.name)
    }
  }
  if (hasColumns(layout.shape)) return batchOfFields(layout, cellsOf, end - start)
  if (!table.names.includes(soleColumn)) throw new ValueError({ path: soleColumn, reason: "the column is missing" })
  const chunk = table.getChild(soleColumn).data[index] as unknown as Chunk
  return batchOfRecords(layout, copied(readerOf(layout.shape, chunk), start, end))
}

const copied = (read: Read, start: number, end: number): Array<unknown> =>
  Array.from({ length: end - start }, (_, row) => read(start + row))

const shared = (shape: Shape, chunk: Chunk, start: number, end: number): Cells | undefined => {
  const { dictionary, type, values } = chunk
  if (chunk.nullCount > 0) return undefined
  if (shape._tag === "String" && dictionary !== undefined && typeof values[0] === "number") {
    const indices = (values as Int32Array).subarray(start, end)
    const codes = indices.BYTES_PER_ELEMENT === 4
      ? new Uint32Array(indices.buffer, indices.byteOffset, indices.length)
      : new Uint32Array(indices)
    return { codes, dictionary: stringsOf(dictionary) }
  }
  const plain = (type.typeId === Type.Int && type.bitWidth < 64) || (type.typeId === Type.Float && type.precision > 0)
  return shape._tag === "Number" && plain ? (values as Float64Array).subarray(start, end) : undefined
}

const entriesOf = (shape: Shape, dictionary: Dictionary): Array<unknown> =>
  (dictionary.data as ReadonlyArray<Chunk>).flatMap((chunk) => copied(readerOf(shape, chunk), 0, chunk.length))

const stringsOf = cached((dictionary: Dictionary) => entriesOf({ ...dataShape, _tag: "String" }, dictionary))

const isNull = (chunk: Chunk, row: number): boolean =>
  chunk.type.typeId === Type.Null || (chunk.nullCount > 0 && !chunk.isValid(row))

/** Gives `undefined` for an optional field that is to be left out. */
const fieldReader = (field: Field, chunk: Chunk): Read => {
  const read = readerOf(field.shape, chunk)
  return field.optional && !admitsNull(field.shape) ? (row) => isNull(chunk, row) ? undefined : read(row) : read
}

/** What does not fit the shape is passed on as it is, for the column to refuse. */
const readerOf = (shape: Shape, chunk: Chunk): Read => {
  const form = formOf(shape)
  let read: Read
  if (chunk.dictionary === undefined) read = presentReader(form.kind, form.shape, chunk)
  else {
    const entries = form.kind === "Text" ? stringsOf(chunk.dictionary) : entriesOf(shape, chunk.dictionary)
    read = (row) => entries[Number(chunk.values[row])] ?? form.empty
  }
  return (row) => isNull(chunk, row) ? form.empty : read(row)
}

const presentReader = (kind: Form["kind"], shape: Shape, chunk: Chunk): Read => {
  const { offsets, type, values } = chunk
  const bytes = (row: number): Uint8Array =>
    (values as Uint8Array).subarray(Number(offsets[row]), Number(offsets[row + 1]))
  const temporal = type.typeId === Type.Timestamp || type.typeId === Type.Date
  if (type.typeId === Type.Utf8 || type.typeId === Type.LargeUtf8) {
    return (row) => decodeText(bytes(row)) ?? fail(refuse("the text is not valid UTF-8"))
  }
  if (kind === "BigInt" && type.typeId === Type.Int) return (row) => BigInt(values[row] as number | bigint)
  if (kind === "Date" && temporal) return (row) => new Date(Math.floor(toMillis(chunk.at(row))))
  if (kind === "Number" || kind === "Int") return (row) => temporal ? toMillis(chunk.at(row)) : toNumber(chunk.at(row))
  if (kind === "Fields" && type.typeId === Type.Struct) return structReader(shape, chunk, type.children)
  if (shape._tag === "List" && (type.typeId === Type.List || type.typeId === Type.LargeList)) {
    const item = readerOf(shape.item, chunk.children[0])
    return (row) => copied(item, Number(offsets[row]), Number(offsets[row + 1]))
  }
  if (shape._tag === "List" && type.typeId === Type.FixedSizeList) {
    const item = readerOf(shape.item, chunk.children[0])
    return (row) => copied(item, row * type.stride, (row + 1) * type.stride)
  }
  if (kind === "Encoded" && type.typeId === Type.LargeBinary) {
    const codec = codecOfShape(shape)
    return (row) => codec.read(new Wire.Reader(bytes(row)))
  }
  return (row) => chunk.at(row)
}

const structReader = (shape: Shape, chunk: Chunk, columns: ReadonlyArray<Flechette.Field>): Read => {
  const fields = fieldsOf(shape).flatMap((field) => {
    const child = chunk.children[columns.findIndex((column) => column.name === field.name)]
    return child === undefined ? [] : [{ ...field, read: fieldReader(field, child) }]
  })
  if (shape._tag === "Tuple") return (row) => fields.map((field) => field.read(row))
  return (row) => {
    const record = {}
    for (const { name, optional, read } of fields) {
      const value = read(row)
      if (!optional || value !== undefined) setField(record, name, value)
    }
    return record
  }
}

const fail = (error: Error): never => {
  throw error
}

const toMillis = (value: unknown): number =>
  typeof value === "bigint"
    ? fail(misfit("milliseconds (read the table without useBigIntTimestamp)", value))
    : Number(value)

const toNumber = (value: unknown): unknown =>
  typeof value === "bigint" && Number.isSafeInteger(Number(value)) ? Number(value) : value
