/** Reads event times out of chunks, and judges records by them. */
import type * as Schema from "effect/Schema"
import * as Columnar from "../../../Columnar.ts"
import { ValueError } from "../../../DataflowError.ts"
import type { Chunk } from "../../../Source.ts"
import { fieldNode, type Flags, millisLeaf, type Node, type Numbers, open, type Table } from "../../container/index.ts"
import { isTime, millisOf, millisOfField, survey, type Times } from "../../operators/record/index.ts"

/** The milliseconds of a field that may lack a value, which then is NaN. */
const optionalMillis = (node: Node | undefined, table: Table): Float64Array | undefined => {
  if (node?._tag !== "Optional") {
    const leaf = millisLeaf(node)
    return leaf && (table.columns[leaf.index] as Numbers).values.slice(0, table.length)
  }
  const millis = node.absent === "none" ? undefined : optionalMillis(node.inner, table)
  const valid = (table.columns[node.valid.index] as Flags).values
  for (let row = 0; millis !== undefined && row < millis.length; row++) if (valid[row] === 0) millis[row] = NaN
  return millis
}

const columnOf = (columns: Columnar.Columns<unknown>, field: string): Float64Array => {
  const table = open(columns)
  const node = fieldNode(table.layout.root, field)
  const optional = node?._tag === "Optional" ? optionalMillis(node, table) : undefined
  if (optional !== undefined) return optional
  const batch = columns as Columnar.Columns<Record<string, number>>
  try {
    return Columnar.numbers(batch, field)
  } catch (error) {
    // A union of several kinds of time has no one column.
    if (!(error instanceof ValueError)) throw error
    return Float64Array.from(Columnar.values(batch, field), millisOf)
  }
}

/** Columns are read in place. */
export const timesReader = (
  schema: Schema.Schema<unknown>,
  field: string,
  disorder: number
): (chunk: Chunk<unknown, unknown>) => Times => {
  const ofRecords = millisOfField(schema, field)
  return (chunk) => survey("columns" in chunk ? columnOf(chunk.columns, field) : ofRecords(chunk.records), disorder)
}

export const Verdict = { onTime: 0, late: 1, invalid: 2 } as const

/**
 * A verdict for each record, or `undefined` if all are on time. The watermark moves with every record, so where a chunk
 * ends makes no difference.
 */
export const judge = (times: Times, watermark: number, disorder: number): Uint16Array | undefined => {
  if (times.orderly && times.least >= watermark) return undefined
  let current = watermark
  return Uint16Array.from(times.values, (time) => {
    if (!isTime(time)) return Verdict.invalid
    current = Math.max(current, time - disorder)
    return time < current ? Verdict.late : Verdict.onTime
  })
}
