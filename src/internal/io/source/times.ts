/** Reads event times out of chunks, and judges records by them. */
import type * as Schema from "effect/Schema"
import * as Columnar from "../../../Columnar.ts"
import { ValueError } from "../../../DataflowError.ts"
import type { Context } from "../../../Operator.ts"
import type { Chunk } from "../../../Source.ts"
import { fieldNode, type Flags, millisLeaf, type Node, type Numbers, open, type Table } from "../../container/index.ts"
import { isTime, microsToMillis, millisOf, millisOfField, survey, type Times } from "../../operators/record/index.ts"
import type { EventTiming } from "./delivery.ts"

export interface ChunkTimes extends Times {
  /** Some times are past this. They are too far ahead of the Clock, and count for nothing in the other fields. */
  readonly horizon?: number
}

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
  { disorder, field, isMicros, maxAhead }: EventTiming,
  context: Pick<Context<number>, "now">
): (chunk: Chunk<unknown, unknown>) => ChunkTimes => {
  const ofRecords = millisOfField(schema, field)
  return (chunk) => {
    const counts = "columns" in chunk ? columnOf(chunk.columns, field) : ofRecords(chunk.records)
    const times = survey(isMicros ? microsToMillis(counts) : counts, disorder)
    const horizon = maxAhead === Infinity ? Infinity : context.now() + maxAhead
    if (times.greatest <= horizon) return times
    const { values } = times
    return { ...survey(values.filter((time) => time <= horizon), disorder), values, orderly: false, horizon }
  }
}

export const Verdict = { onTime: 0, late: 1, invalid: 2, ahead: 3 } as const

/**
 * A verdict for each record, or `undefined` if all are on time. The watermark moves with every record, so where a chunk
 * ends makes no difference.
 */
export const judge = (times: ChunkTimes, watermark: number, disorder: number): Uint16Array | undefined => {
  if (times.orderly && times.least >= watermark) return undefined
  const { horizon = Infinity, values } = times
  const verdicts = new Uint16Array(values.length)
  for (let row = 0, current = watermark; row < values.length; row++) {
    const time = values[row]
    if (!isTime(time)) verdicts[row] = Verdict.invalid
    else if (time > horizon) verdicts[row] = Verdict.ahead
    else if (time < current) verdicts[row] = Verdict.late
    else current = Math.max(current, time - disorder)
  }
  return verdicts
}
