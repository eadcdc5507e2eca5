/** Partitioned sources that can resume where they stopped. `Stream.fromSource` reads one. */
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as EffectStream from "effect/Stream"
import type { Columns } from "./Columnar.ts"

/** A row that could not be decoded. It fails the run, or is diverted. */
export class RowError extends Schema.TaggedError<RowError>()("RowError", {
  /** The file, subject or other origin. */
  source: Schema.String,
  /** The line, row or sequence number, from 1. */
  line: Schema.Int,
  field: Schema.UndefinedOr(Schema.String),
  reason: Schema.String,
  /** The row as it was read. */
  text: Schema.String
}) {
  override get message(): string {
    return `${this.source}:${this.line}: ${this.field === undefined ? "" : `${this.field}: `}${this.reason}`
  }
}

/** Some records of a partition, as rows or as columns. The engine owns them once they are emitted. */
export type Chunk<A, P> = ({ readonly records: ReadonlyArray<A> } | { readonly columns: Columns<A> }) & {
  /** Reading from here gives what follows this chunk. */
  readonly position: P
  readonly rejected?: ReadonlyArray<RowError> | undefined
}

/** Records in partitions, which are dealt to the workers in turn. */
export interface Source<A, E = never, R = never, P = unknown> {
  readonly name: string
  readonly schema: Schema.Schema<A>
  /** The Schema of positions. A source without one cannot resume, so a checkpointed run refuses it. */
  readonly position: Schema.Schema<P> | undefined
  /** Distinct names, the same list on every worker. */
  readonly partitions: Effect.Effect<ReadonlyArray<string>, E, R>
  /** Each partition follows the one before it in time, so a worker reads its own one at a time. */
  readonly sequential?: boolean | undefined
  read(partition: string, options: { readonly from: P | undefined }): EffectStream.Stream<Chunk<A, P>, E, R>
}

/** Infers a source's types from its parts. */
export const make = <A, P, E = never, R = never>(source: Source<A, E, R, P>): Source<A, E, R, P> => source
