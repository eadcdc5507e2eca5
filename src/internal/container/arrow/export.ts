/** Columns as an Arrow table, a column at a time. The table owns its memory, so it outlives the batches. */
import * as Flechette from "@uwdata/flechette"
import { type Field, isProduct, within } from "../../value/index.ts"
import { toRecords } from "../columnar.ts"
import { columnOf, valuesOf } from "../fields.ts"
import type { Layout } from "../layout.ts"
import type { Coded, ColumnBatch, Numbers } from "../table.ts"
import { recordMapping, soleField, tableDialect } from "./dialect.ts"
import { fieldMapping, LEFT_OUT } from "./mapping.ts"
import { JSON_EXTENSION } from "./page.ts"
import { PRECISION, textMapping } from "./scalars.ts"
import type { ColumnType, Dialect, Mapping, NamedType } from "./types.ts"

type Column = Flechette.Column<unknown>

const typeOf = (type: ColumnType): Flechette.DataType => {
  switch (type.kind) {
    case "Float":
      return Flechette.float64()
    case "Integer":
      return Flechette.int64()
    case "Boolean":
      return Flechette.bool()
    case "Text":
    case "Json":
      return Flechette.utf8()
    case "Binary":
      return Flechette.binary()
    case "Timestamp":
      return Flechette.timestamp(Flechette.TimeUnit.MILLISECOND, "UTC")
    case "Micros":
      return Flechette.timestamp(Flechette.TimeUnit.MICROSECOND, "UTC")
    case "Decimal":
      return Flechette.decimal(PRECISION, type.scale, 128)
    case "List":
      return Flechette.list(arrowField(["item", type.item]))
    case "Map":
      return Flechette.map({ ...arrowField(["key", type.key]), nullable: false }, arrowField(["value", type.value]))
    case "Struct":
      return Flechette.struct(type.fields.map(arrowField))
  }
}

/** The children of a null struct are written as nulls, so every field is nullable. */
export const arrowField = ([name, type]: NamedType): Flechette.Field =>
  Flechette.field(name, typeOf(type), true, type.kind === "Json" ? new Map([JSON_EXTENSION]) : null)

const build = ({ toCell, type }: Mapping, values: ReadonlyArray<unknown>): Column =>
  Flechette.columnFromArray(values.map((value) => toCell(value)), typeOf(type))

export const exportTable = (
  layout: Layout,
  batches: ReadonlyArray<ColumnBatch>,
  decimalScale?: number
): Flechette.Table => {
  const { shape } = layout
  const dialect = tableDialect(decimalScale)
  const mapping = recordMapping(shape, dialect)
  if (mapping?.type.kind !== "Struct") {
    const sole = soleField(shape)
    return Flechette.tableFromColumns([[sole.name, build(fieldMapping(sole, dialect), batches.flatMap(toRecords))]])
  }
  if (isProduct(shape)) {
    return Flechette.tableFromColumns(shape.fields.map((field): [string, Column] => {
      try {
        return [field.name, exportField(field, batches, dialect)]
      } catch (error) {
        throw within(error, field.name)
      }
    }))
  }
  const cells = batches.flatMap(toRecords).map((record) => mapping.toCell(record) as Record<string, unknown>)
  return Flechette.tableFromColumns(mapping.type.fields.map(([name, type]): [string, Column] => [
    name,
    Flechette.columnFromArray(cells.map((cell) => cell[name]), typeOf(type))
  ]))
}

const exportField = (field: Field, batches: ReadonlyArray<ColumnBatch>, dialect: Dialect): Column => {
  const { name, optional, shape } = field
  const length = batches.reduce((sum, batch) => sum + batch.length, 0)
  if (length > 0 && !optional && shape._tag === "Number" && !shape.integer) {
    const values = new Float64Array(length)
    let at = 0
    for (const batch of batches) {
      values.set((columnOf(batch, name, ["Number"]) as Numbers).values.subarray(0, batch.length), at)
      at += batch.length
    }
    return Flechette.columnFromArray(values)
  }
  if (length > 0 && !optional && shape._tag === "String") return exportStrings(name, batches, length)
  const values = batches.flatMap((batch) => valuesOf(batch, name))
  return build(
    fieldMapping(field, dialect),
    optional ? values.map((value) => value === undefined ? LEFT_OUT : value) : values
  )
}

/** One dictionary for the whole column, looked up once for each entry that a batch uses. */
const exportStrings = (name: string, batches: ReadonlyArray<ColumnBatch>, length: number): Column => {
  const merged = new Map<unknown, number>()
  const indices = new Int32Array(length)
  let at = 0
  for (const batch of batches) {
    const { codes, dictionary } = columnOf(batch, name, ["String"]) as Coded
    const recoded: Array<number | undefined> = []
    for (let row = 0; row < batch.length; row++) {
      let index = recoded[codes[row]] ??= merged.get(dictionary[codes[row]])
      if (index === undefined) merged.set(dictionary[codes[row]], index = merged.size)
      indices[at++] = index
    }
  }
  const dictionary = build(textMapping, [...merged.keys()])
  const type = Flechette.dictionary(dictionary.type, Flechette.int32())
  const Chunk = Flechette.batchType(type) as unknown as new(parts: object) => {
    setDictionary(dictionary: Column): Flechette.Batch<unknown>
  }
  const chunk = new Chunk({ length, nullCount: 0, type, validity: new Uint8Array(0), values: indices })
  return new Flechette.Column([
    chunk.setDictionary(dictionary)
  ])
}
