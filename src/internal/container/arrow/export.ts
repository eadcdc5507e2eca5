/** Columns as an Arrow table, a column at a time. The table owns its memory, so it outlives the batches. */
import * as Flechette from "@uwdata/flechette"
import * as Wire from "../../../Wire.ts"
import { codecOfShape } from "../../value/codec.ts"
import { misfit, refuse, setField, within } from "../../value/plain.ts"
import type { Field, Shape } from "../../value/shapeTypes.ts"
import { toRecords } from "../columnar.ts"
import { columnOf, valuesOf } from "../fields.ts"
import { hasField, type Layout } from "../layout.ts"
import type { Coded, ColumnBatch, Numbers } from "../table.ts"
import { fieldsOf, type Form, formOf, hasColumns, soleColumn } from "./forms.ts"

type Column = Flechette.Column<unknown>

/** An Arrow type, and how a value becomes what its builder takes. */
interface Mapping {
  readonly type: Flechette.DataType
  readonly toCell: (value: unknown) => unknown
}

export const exportTable = (layout: Layout, batches: ReadonlyArray<ColumnBatch>): Flechette.Table => {
  const columns = hasColumns(layout.shape)
    ? fieldsOf(layout.shape).map((field): [string, Column] => {
      try {
        return [field.name, exportField(field, batches)]
      } catch (error) {
        throw within(error, field.name)
      }
    })
    : [[soleColumn, build(mappingOf(layout.shape, false), batches.flatMap(toRecords))] satisfies [string, Column]]
  return Flechette.tableFromColumns(columns)
}

const build = ({ toCell, type }: Mapping, values: ReadonlyArray<unknown>): Column =>
  Flechette.columnFromArray(values.map(toCell), type)

const exportField = ({ name, optional, shape }: Field, batches: ReadonlyArray<ColumnBatch>): Column => {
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
  return build(mappingOf(shape, optional), batches.flatMap((batch) => valuesOf(batch, name)))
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
  const type = Flechette.dictionary(Flechette.utf8(), Flechette.int32())
  const Chunk = Flechette.batchType(type) as unknown as new(parts: object) => {
    setDictionary(dictionary: Column): Flechette.Batch<unknown>
  }
  const chunk = new Chunk({ length, nullCount: 0, type, validity: new Uint8Array(0), values: indices })
  return new Flechette.Column([
    chunk.setDictionary(build({ type: type.dictionary, toCell: toText }, [...merged.keys()]))
  ])
}

const mappingOf = (shape: Shape, optional: boolean): Mapping => {
  const form = formOf(shape)
  const { toCell, type } = presentMapping(form.kind, form.shape)
  const isNull = (value: unknown): boolean =>
    form.kind === "Encoded" ? optional && value === undefined : value === null || value === undefined
  return { type, toCell: (value) => isNull(value) ? null : toCell(value) }
}

const same = (value: unknown): unknown => value

const presentMapping = (kind: Form["kind"], shape: Shape): Mapping => {
  switch (kind) {
    case "Null":
      return { type: Flechette.nullType(), toCell: same }
    case "Number":
      return { type: Flechette.float64(), toCell: same }
    case "Int":
      return { type: Flechette.int64(), toCell: same }
    case "Boolean":
      return { type: Flechette.bool(), toCell: same }
    case "BigInt":
      return { type: Flechette.int64(), toCell: toInt64 }
    case "Date":
      return { type: Flechette.timestamp(Flechette.TimeUnit.MILLISECOND, "UTC"), toCell: toMillis }
    case "Text":
      return { type: Flechette.utf8(), toCell: toText }
    case "List": {
      const item = mappingOf((shape as Extract<Shape, { _tag: "List" }>).item, false)
      return { type: Flechette.list(item.type), toCell: (value) => (value as ReadonlyArray<unknown>).map(item.toCell) }
    }
    case "Fields":
      return structMapping(fieldsOf(shape))
    case "Encoded": {
      const [codec, writer] = [codecOfShape(shape), new Wire.Writer()]
      const toCell = (value: unknown): Uint8Array => {
        writer.reset()
        codec.write(writer, value)
        return writer.written().slice()
      }
      return { type: Flechette.largeBinary(), toCell }
    }
  }
}

const structMapping = (shapes: ReadonlyArray<Field>): Mapping => {
  const fields = shapes.map(({ name, optional, shape }) => ({ name, ...mappingOf(shape, optional) }))
  return {
    type: Flechette.struct(fields.map(({ name, type }) => Flechette.field(name, type))),
    toCell: (value) => {
      const [record, cell] = [value as Record<string, unknown>, {}]
      for (const { name, toCell } of fields) {
        setField(cell, name, toCell(hasField(record, name) ? record[name] : undefined))
      }
      return cell
    }
  }
}

const toInt64 = (value: unknown): unknown => {
  if (BigInt.asIntN(64, value as bigint) !== value) throw misfit("a bigint that fits Arrow's 64 bits", value)
  return value
}

const toMillis = (value: unknown): number => {
  const millis = (value as Date).getTime()
  if (Number.isNaN(millis)) throw refuse("Arrow cannot hold an invalid Date")
  return millis
}

const toText = (value: unknown): unknown => {
  if (/\p{Surrogate}/u.test(value as string)) {
    throw misfit("text without a lone surrogate, which Arrow cannot hold", value)
  }
  return value
}
