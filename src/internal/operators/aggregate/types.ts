/** How operators drive aggregates. `Aggregate` exports these. */
import type * as Schema from "effect/Schema"

/** What is known about the records. A stream is one of these. */
export interface Records<A> {
  readonly schema?: Schema.Schema<A> | undefined
  readonly eventTime?: string | undefined
  /**
   * Results will be asked of groups that have no records, so their Schemas must allow for that.
   *
   * @internal
   */
  readonly mayBeEmpty?: boolean | undefined
}

/** A value that an aggregate reads from each record. */
export interface Column<A> {
  /** The field that holds it, if it is simply a field. */
  readonly field: string | undefined
  readonly get: (record: A) => unknown
  readonly schema: Schema.Schema<unknown>
  /** As a `Vectors.Selector` has it. Tables are fastest when such a column is a `Float64Array`. */
  readonly numeric: boolean | "usually"
  /**
   * Its tables also take it as a `Vectors.Selector` with `packed` gives it.
   *
   * @internal
   */
  readonly packed?: boolean | undefined
}

/** A batch: for each of a plan's columns, the values of the batch's records. */
export type Batch = ReadonlyArray<ArrayLike<unknown>>

/** An aggregate, made ready for records of one Schema. */
export interface Plan<A, B, P = unknown> {
  readonly columns: ReadonlyArray<Column<A>>
  /** The Schema of results. */
  readonly schema: Schema.Schema<B>
  /** The Schema of a group's state, as it is exchanged and checkpointed. */
  readonly partial: Schema.Schema<P>
  /** Whether its tables take negative weights. */
  readonly invertible: boolean
  /**
   * What it computes, in words such as `min("price")`, for a state's `aggregates`. The plan of `Aggregate.all` has an
   * entry for each name, and any other has one entry, named `""`.
   */
  readonly aggregates?: Readonly<Record<string, string>> | undefined
  table(): Table<B, P>
}

/**
 * One accumulator for each group, numbered from 0 as `Key.Index` numbers keys. Results depend only on which records
 * were added: not on their order, their batches, or how they were spread over tables that were then merged.
 */
export interface Table<B, P = unknown> {
  /** Makes room for the groups below `limit`, before they are used. New ones are empty. */
  reserve(limit: number): void
  /** Adds record `i` of the batch to group `groups[i]`. */
  add(groups: Int32Array, batch: Batch, length: number): void
  /** Adds the whole batch to one group. */
  addTo(group: number, batch: Batch, length: number): void
  /** Adds record `i` `weights[i]` times. A negative weight takes it away, if the plan is invertible. */
  addWeighted(groups: Int32Array, batch: Batch, weights: ArrayLike<number>, length: number): void
  /** Adds all that a group holds in this or another table of the same plan, which is left as it is. */
  merge(group: number, source: Table<B, P>, sourceGroup: number): void
  /** A group's state, which later changes do not affect. */
  partial(group: number): P
  /** Adds all that a state from `partial` holds. */
  mergePartial(group: number, partial: P): void
  result(group: number): B
  /** An estimate of one group's memory, which takes about constant time. */
  bytesAt?(group: number): number
  /** Empties one group. */
  reset(group: number): void
  /** `reset` of each. */
  resetAll?(groups: Int32Array): void
  /** Empties every group and keeps the memory. Groups must be reserved again. */
  clear(): void
}
