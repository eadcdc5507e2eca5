/** The logic that keyed operators and joins share: read, do what the frontiers allow, and then let time go on. */
import type { Context, Logic, Output, Session } from "../../../Operator.ts"
import { youngArray } from "../../container/arrays.ts"
import { advance } from "../record/frontiers.ts"
import { pausable } from "../record/work.ts"

/** Sends a result whose event time is given. */
export type Emit = (time: number, record: unknown) => void

/** Work that yields wherever it may pause. It returns the earliest event time of any result that is still to come. */
export type Work = Generator<void, number>

export interface Results {
  /** A result's timestamp is its event time, and not just a lower bound. */
  readonly exact: boolean
  /** They have values of the user's making. Others fit their Schema already, and go as whole arrays. */
  readonly checked: boolean
}

/**
 * `start` reads the inputs and gives the work that follows. No input is read while that is paused, and no checkpoint is
 * taken, as the operator stays active. The output must be of arrays.
 */
export const drive = (
  context: Context<number>,
  output: Output<unknown, number, unknown>,
  { checked, exact }: Results,
  start: (emit: Emit) => Work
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

/** Counts steps of work, to say when to offer a pause. */
export class Pace {
  private steps: number = 0

  isDue(steps: number = 1): boolean {
    if ((this.steps += steps) < 1024) return false
    this.steps = 0
    return true
  }
}
