/** The workers' statistics of each source, put together. */
import type { SourceStatistics, Statistics } from "../../engine/runtime/index.ts"

const either = (a: number | undefined, b: number | undefined, join: (a: number, b: number) => number) =>
  a === undefined || b === undefined ? a ?? b : join(a, b)

const summed = ["records", "late", "ahead", "rejected", "gaps", "waiting", "open", "idle", "finished"] as const

const together = (a: SourceStatistics, b: SourceStatistics): SourceStatistics => ({
  ...a,
  ...Object.fromEntries(summed.map((field) => [field, a[field] + b[field]])),
  watermark: either(a.watermark, b.watermark, Math.min),
  backlog: either(a.backlog, b.backlog, (a, b) => a + b),
  idleMillis: either(a.idleMillis, b.idleMillis, Math.min),
  overdue: (a.overdue?.millis ?? 0) >= (b.overdue?.millis ?? 0) ? a.overdue : b.overdue
})

export const sourceTotals = (statistics: ReadonlyArray<Statistics | undefined>): Array<SourceStatistics> => {
  const answers = statistics.filter((answer) => answer !== undefined)
  return answers[0]?.sources.map((_, at) => answers.map(({ sources }) => sources[at]).reduce(together)) ?? []
}

/** The first and the last of all times stand for "not yet" and "no more". */
export const isMoment = (watermark: number | undefined): watermark is number =>
  watermark !== undefined && Math.abs(watermark) < Number.MAX_SAFE_INTEGER
