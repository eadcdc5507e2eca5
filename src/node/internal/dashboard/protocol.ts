/** What the server tells the page. Both come from one build, so this has no version. */
import type { Snapshot } from "../../../Diagnostics.ts"

/** How many samples of a run are kept for its charts. One is taken each second. */
export const HISTORY = 300

/** The figures of an operator that are charted, in their order in a `Point`. */
export const CHARTED = ["rateIn", "rateOut", "busy", "blocked", "queued", "stateBytes"] as const

export interface Point {
  readonly at: number
  /** By operator. */
  readonly operators: ReadonlyArray<ReadonlyArray<number>>
}

/** The answer to `state?server=…&after=…`: what has changed since that sample of that server. */
export interface Update {
  /** Differs after a restart. */
  readonly server: string
  readonly sample: number
  /** The program is ending, and this is its last sample. */
  readonly closed: boolean
  readonly rowText: boolean
  /** Every run that is still kept. A snapshot that has not changed is left out. */
  readonly runs: ReadonlyArray<{
    readonly id: number
    readonly snapshot?: Snapshot
    readonly points: ReadonlyArray<Point>
  }>
}
