/** What passes from the operator that reads a source to the one that gives its records their timestamps. */
import * as Schema from "effect/Schema"
import type { Chunk } from "../../../Source.ts"
import type { Minimal } from "../../container/index.ts"
import type { ChunkTimes } from "./times.ts"

/** Where a source's time comes from. */
export type Timing = { readonly _tag: "None" } | { readonly _tag: "Processing"; readonly tick: number } | EventTiming

export interface EventTiming {
  readonly _tag: "Event"
  readonly field: string
  readonly isMicros: boolean
  readonly disorder: number
  readonly idle: number | undefined
  /** How far behind the Clock time is while all partitions are idle. */
  readonly followClock: number | undefined
  readonly maxAhead: number
}

/** What the watermarks of a source's states mean. They still hold with another `disorder`. */
export const meaningOf = (timing: Timing): Record<string, string> => ({
  time: timing._tag === "Event"
    ? `the field ${timing.field}${timing.isMicros ? " in microseconds" : ""}`
    : timing._tag === "Processing"
    ? "processing time"
    : "none"
})

/** How far one worker's partitions have got. */
export const Mark = Schema.Struct({
  /** The least watermark of those that are neither idle nor finished, or `Infinity` if there are none. */
  least: Schema.Number,
  /** The greatest watermark that any has had. */
  greatest: Schema.Number,
  /** Where the Clock puts time, if the worker has been idle for long enough to follow it. */
  clock: Schema.Number,
  /** The least watermark of those that have something to give, and how far other workers may go meanwhile. */
  pace: Schema.Number,
  reach: Schema.Number,
  /** How many deals of partitions it has taken up. */
  rounds: Schema.Int,
  finished: Schema.Boolean
})

export type Mark = typeof Mark.Type

/** A chunk on its way, and what is needed to tell which of its records are late. */
export interface Portion<A> {
  readonly chunk: Chunk<A, unknown>
  readonly partition: string
  /** How many records the partition had before these. */
  readonly offset: number
  /** The partition's watermark before them. */
  readonly watermark: number
  /** With event time. */
  readonly times: ChunkTimes | undefined
}

/** The mark holds for everything after this delivery. */
export interface Delivery<A> {
  readonly portion: Portion<A> | undefined
  readonly mark: Mark
}

export const sizeOf = (chunk: Chunk<unknown, unknown>): number =>
  "records" in chunk ? chunk.records.length : chunk.columns.length

/** What a chunk counts for in backpressure. It is never zero, as even an empty one has a position. */
export const weightOf = (chunk: Chunk<unknown, unknown>): number => sizeOf(chunk) + (chunk.rejected?.length ?? 0) + 1

/** Each delivery is a container of its own, which weighs as much as its records. */
export const deliveries = <A>(): Minimal<never, Delivery<A>> => ({
  name: "chunks",
  count: ({ portion }) => portion === undefined ? 1 : weightOf(portion.chunk)
})
