/** What a run needs of a source, such as which fields anything reads. The gate knows, and the reader tells the source. */
import type * as Schema from "effect/Schema"
import type { Output } from "../../../Operator.ts"
import type { ReadOptions as PublicOptions, Source } from "../../../Source.ts"
import { type Allocator, fieldNode, hasColumns, layoutOfSchema } from "../../container/index.ts"
import type { Timing } from "./delivery.ts"

type Read<A, E, R, P> = Source<A, E, R, P>["read"]

/** What the built-in sources are told of a run, so that they can do less. It is known once every operator is built. */
export interface Needs {
  /**
   * In chunks of columns, any other field may be left blank. It must still be checked, so that which rows are bad does not
   * depend on the dataflow.
   */
  readonly fieldsRead?: ReadonlySet<string> | undefined
  /** No position outlasts the run, so none needs what would show that the input has changed. */
  readonly forgets?: boolean | undefined
  /** A chunk of columns may be leased from this, and is then released once it has been sent. */
  readonly allocator?: Allocator | undefined
}

export interface ReadOptions<P> extends PublicOptions<P>, Needs {}

const informed = new WeakSet<object>()

/**
 * A source's `read` that is told the `Needs`. The mark is on the function, because a user's source that wraps
 * it may pass its options on and then read other fields itself.
 */
export const readingFields = <A, E, R, P>(
  read: (partition: string, options: ReadOptions<P>) => ReturnType<Read<A, E, R, P>>
): Read<A, E, R, P> => {
  informed.add(read)
  return read
}

export const readPartition = <A, E, R, P>(
  source: Source<A, E, R, P>,
  partition: string,
  options: ReadOptions<P>
): ReturnType<Read<A, E, R, P>> => {
  const { allocator: _a, fieldsRead: _f, forgets: _p, ...rest } = options
  return source.read(
    partition,
    informed.has((source as { read: object }).read) ? options : rest
  )
}

type Outputs = Readonly<
  Record<"records" | "late" | "ahead" | "rejected", Output<unknown>>
>

/** `undefined` for all. */
export const fieldsReadBy = <A>(
  schema: Schema.Schema<A>,
  timing: Timing,
  { ahead, late, records, rejected }: Outputs
): ReadonlySet<string> | undefined => {
  if (records.fieldsRead === undefined || late.hasReaders || ahead.hasReaders) return undefined
  if (timing._tag !== "Event") return records.fieldsRead
  const { root } = layoutOfSchema(schema)
  // A record without a valid time is rejected with all its fields, and only an instant is sure to have one.
  const isInstant = fieldNode(root, timing.field)?._tag === "Built"
  if (!hasColumns(root, timing.field) || (rejected.hasReaders && !isInstant)) return undefined
  return new Set([...records.fieldsRead, timing.field])
}
