/** The logic that keyed operators and joins share: read, do what the frontiers allow, and then let time go on. */
import { youngArray } from "../../container/index.ts"
import type { Context, Logic, Output, Session } from "../../engine/graph/index.ts"
import { advance } from "./frontiers.ts"
import { pausable, type Work } from "./work.ts"

/** Sends a result whose event time is given. */
export type Emit = (time: number, record: unknown) => void

export interface Results {
  /** A result's timestamp is its event time, and not just a lower bound. */
  readonly exact: boolean
  /** They have values of the user's making. Others fit their Schema already, and go as whole arrays. */
  readonly checked: boolean
}

/**
 * `start` reads the inputs and gives the work that follows, which returns the earliest event time of any result that is
 * still to come. The output must be of arrays.
 */
export const drive = (
  context: Context<number>,
  output: Output<unknown, number, unknown>,
  { checked, exact }: Results,
  start: (emit: Emit) => Work<number>
): Logic => {
  const capability = output.initial(context.timestamp.minimum)
  let session: Session<unknown, unknown> | undefined
  let sessionTime = NaN
  let records: Array<unknown> = youngArray()
  const flush = (): void => {
    if (records.length === 0) return
    if (checked) session!.giveAll(records)
    else session!.giveContainer(records)
    records = youngArray()
  }
  const emit: Emit = (time, record) => {
    if (session === undefined || (exact && time !== sessionTime)) {
      flush()
      session = output.session(capability, sessionTime = exact ? time : capability.time)
    }
    if (records.push(record) >= context.batchSize) flush()
  }
  const logic = pausable(context, function*() {
    const next = yield* start(emit)
    flush()
    session = undefined
    advance(capability, next)
  })
  return () => {
    logic()
    flush()
  }
}
