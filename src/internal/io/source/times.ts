/** Reads event times out of chunks, and judges records by them. */
import * as Columnar from "../../../Columnar.ts"
import { ValueError } from "../../../DataflowError.ts"
import type { Chunk } from "../../../Source.ts"
import { isTime, millisOf } from "../../operators/record/millis.ts"
import { survey, type Times } from "../../operators/record/survey.ts"
import { getterOf } from "../../value/field.ts"

const columnOf = (columns: Columnar.Columns<unknown>, field: string): Float64Array => {
  const batch = columns as Columnar.Columns<Record<string, number>>
  try {
    return Columnar.numbers(batch, field)
  } catch (error) {
    // A field that may be missing has no plain column.
    if (!(error instanceof ValueError)) throw error
    return Float64Array.from(Columnar.values(batch, field), millisOf)
  }
}

/** Columns are read in place. */
export const timesReader = (field: string, disorder: number): (chunk: Chunk<unknown, unknown>) => Times => {
  const get = getterOf(field)
  return (chunk) => {
    if ("columns" in chunk) return survey(columnOf(chunk.columns, field), disorder)
    const { records } = chunk
    const values = new Float64Array(records.length)
    for (let i = 0; i < records.length; i++) values[i] = millisOf(get(records[i]))
    return survey(values, disorder)
  }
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
