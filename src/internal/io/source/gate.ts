/** The operator that turns the workers' marks into a frontier, and passes their reader's records through a `Sorter`. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Context, Input, Logic } from "../../../Operator.ts"
import type { RowError, Source } from "../../../Source.ts"
import type { Deal } from "./dealer.ts"
import type { Delivery, Mark, Timing } from "./delivery.ts"
import { linkOf } from "./link.ts"
import { reportsOf } from "./reports.ts"
import { type SortedOutputs, Sorter } from "./sorter.ts"
import { relayOf, type Turn } from "./turns.ts"

export interface GatePorts<A> {
  readonly context: Context<number>
  readonly inputs: {
    readonly deliveries: Input<never, number, Delivery<A>>
    readonly marks?: Input<Mark, number, unknown>
    readonly turns?: Input<Turn, number, unknown>
    readonly deals?: Input<Deal, number, unknown>
  }
  readonly outputs: SortedOutputs<A>
}

/**
 * Whether a worker's time goes by all the workers' partitions. It must where one can turn up behind the others, being new
 * or back from idleness, so that its records are not late for the worker that it happens to be on.
 */
export const sharesTime = (
  source: Source<unknown, unknown, unknown>,
  timing: Timing,
  context: Context<number>
): boolean =>
  timing._tag === "Event" && (timing.idle !== undefined || source.watch !== undefined || context.suspendsAtEnd)

/**
 * The least watermark on any worker. With none, it is that of the furthest partition, or the Clock's. It waits until every
 * worker has taken up the same partitions.
 */
const commonTime = (marks: ReadonlyArray<Mark | undefined>, { rounds }: Mark): number => {
  let [least, greatest, clock] = [Infinity, -Infinity, Infinity]
  for (const mark of marks) {
    if (mark === undefined || (mark.rounds !== rounds && !mark.finished)) return -Infinity
    least = Math.min(least, mark.least)
    greatest = Math.max(greatest, mark.greatest)
    clock = Math.min(clock, mark.clock)
  }
  return least < Infinity ? least : Math.max(greatest, clock)
}

export const gate = <A>(
  source: Source<A, unknown, unknown>,
  timing: Timing,
  { context, inputs, outputs }: GatePorts<A>
): Effect.Effect<Logic, RowError, Scope.Scope> =>
  Effect.map(reportsOf(context, outputs), (reports) => {
    const sorter = new Sorter(source.schema, timing, context, outputs, reports)
    const link = linkOf(context, timing)
    const relay = Object.assign(relayOf(context, timing), { diverts: outputs.rejected.hasReaders })
    const advance = (): void => {
      const own = link.marks[context.worker]
      if (own === undefined) return
      if (own.finished) return sorter.close()
      sorter.advanceTo(sharesTime(source, timing, context) ? commonTime(link.marks, own) : own.least)
    }
    return () => {
      inputs.turns?.forEach(({ records }) => {
        for (const turn of records) relay.partitions.get(turn.progress.partition)?.hear(turn)
      })
      inputs.deals?.forEach(({ records }) => records.forEach((deal) => link.onDeal(deal)))
      inputs.marks?.forEach(({ records, sender }) => {
        // This worker's own mark counts only in its place among the deliveries.
        if (sender === context.worker) return
        link.marks[sender] = records[records.length - 1]
        link.onMark()
      })
      inputs.deliveries.forEach(({ container: { mark, portion } }) => {
        if (timing._tag === "Processing" && !mark.finished) sorter.advanceTo(mark.least)
        if (portion !== undefined) sorter.admit(portion)
        link.marks[context.worker] = mark
        advance()
      })
      advance()
      // Staying busy until the failure ends the run keeps a checkpoint from saving a position past the bad row.
      if (sorter.hasFailed) context.activate()
    }
  })
