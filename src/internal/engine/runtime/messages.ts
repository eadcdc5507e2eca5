/** What workers say to each other within a dataflow. Between two workers, messages keep their order. */
import type { Update } from "../progress/index.ts"

/** One batch on its way to an input. It owns one reference to the container. */
export interface Data {
  readonly _tag: "Data"
  readonly channel: number
  readonly time: unknown
  readonly sequence: number
  readonly container: unknown
}

/** A worker's changes, which must be applied together. */
export interface Progress {
  readonly _tag: "Progress"
  readonly updates: ReadonlyArray<Update>
}

/** The reader has made room for this much more on a channel. */
export interface Credit {
  readonly _tag: "Credit"
  readonly channel: number
  readonly amount: number
}

/** A source has sent so much more, to any worker. A negative amount lets go of earlier charges. */
export interface Charge {
  readonly _tag: "Charge"
  /** The number of its operator. */
  readonly source: number
  readonly amount: number
}

/** A message within one dataflow. */
export type Traffic = Data | Progress | Credit | Charge
