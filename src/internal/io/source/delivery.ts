/** What passes from the operator that reads a source to the one that gives its records their timestamps. */
import * as Schema from "effect/Schema"
import type { Chunk } from "../../../Source.ts"
import type { Minimal } from "../../container/index.ts"
import type { Times } from "../../operators/record/index.ts"

/** Where a source's time comes from. */
export type Timing =
  | { readonly _tag: "None" }
  | { readonly _tag: "Processing"; readonly tick: number }
  | { readonly _tag: "Event"; readonly field: string; readonly disorder: number; readonly idle: number | undefined }

/** What the watermarks of a source's states mean. They still hold with another `disorder`. */
export const meaningOf = (timing: Timing): Record<string, string> => ({
  time: timing._tag === "Event"
    ? `the field ${timing.field}`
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
  readonly times: Times | undefined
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
