/** What workers say to each other. Between two workers, messages keep their order. */
import * as Schema from "effect/Schema"
import type { Update } from "../progress/changes.ts"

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

/** A message within one dataflow. */
export type Traffic = Data | Progress | Credit

/** Messages about dataflows and workers. `Unknown` stands for plain data. */
export const Control = Schema.Union([
  Schema.TaggedStruct("Start", {
    dataflow: Schema.Int,
    job: Schema.String,
    args: Schema.Uint8Array,
    terminal: Schema.String,
    container: Schema.String,
    batchSize: Schema.Int,
    suspended: Schema.Boolean,
    fingerprint: Schema.Array(Schema.String)
  }),
  Schema.TaggedStruct("Ended", { dataflow: Schema.Int, failure: Schema.Unknown, statistics: Schema.Unknown }),
  Schema.TaggedStruct("Drop", { dataflow: Schema.Int }),
  Schema.TaggedStruct("Ask", { dataflow: Schema.Int, id: Schema.Int, topic: Schema.String, payload: Schema.Unknown }),
  Schema.TaggedStruct("Answer", { dataflow: Schema.Int, id: Schema.Int, payload: Schema.Unknown }),
  /** The sender has lost a peer, and is about to leave. */
  Schema.TaggedStruct("Abort", { worker: Schema.Int, reason: Schema.String }),
  /** The sender is leaving on purpose, so the end of its link is no failure. */
  Schema.TaggedStruct("Goodbye", {})
])

export type Control = typeof Control.Type
