/**
 * Partitioned sources that can resume where they stopped. `Stream.fromSource` reads one.
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as EffectStream from "effect/Stream"
import type { Columns } from "./Columnar.ts"
import { merged } from "./internal/io/source/merge.ts"
import { fromTheStart } from "./internal/operators/record/index.ts"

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

/** Word of records that a source knows it has missed, such as those of a log that was truncated before it was read. */
export const Gap = Schema.Struct({
  /** The file, subject or other origin. */
  source: Schema.String,
  reason: Schema.String
})

/** Word of records that a source knows it has missed. */
export type Gap = typeof Gap.Type

/** Some records of a partition, as rows or as columns. They must not change once they are emitted. */
export type Chunk<A, P> = ({ readonly records: ReadonlyArray<A> } | { readonly columns: Columns<A> }) & {
  /** Reading from here gives what follows this chunk. */
  readonly position: P
  /**
   * The position after its first records, for a checkpoint that falls within it. Without this, the same records must
   * follow the position before it at a restart, as so many of them are then skipped.
   */
  readonly positionAt?: ((count: number) => P) | undefined
  readonly rejected?: ReadonlyArray<RowError> | undefined
  readonly missed?: ReadonlyArray<Gap> | undefined
  /** Where the record at an index came from, for errors. By default, its partition and its number there. */
  readonly locate?: ((index: number) => Pick<RowError, "source" | "line">) | undefined
}

/** What a source is told of the run that reads it. A run gives all of it, and a direct caller need not. */
export interface RunOptions {
  /** The same object in every call that one run makes on one worker, as a key for what those calls share. */
  readonly run?: object | undefined
  /** Whether the run takes checkpoints, so that `committed` will be called. */
  readonly checkpointed?: boolean | undefined
  /** The run stops at the end of what is there now, to go on next time. A read should end rather than wait for more. */
  readonly suspendsAtEnd?: boolean | undefined
}

/** How to read a partition. */
export interface ReadOptions<P> extends RunOptions {
  /** The position of the last chunk that the dataflow has had. */
  readonly from: P | undefined
  /**
   * Says how much is there to be read, in any unit, or 0 on catching up. While it is above 0 the partition is not idle,
   * however long its next chunk takes, and the others keep in step with it. Without it, silence is all there is to go by.
   */
  readonly backlog?: ((amount: number) => void) | undefined
}

/** How to watch for partitions. */
export interface WatchOptions<P> extends RunOptions {
  /** The partitions of the checkpoint that the run resumes from. */
  readonly known: ReadonlyMap<string, { readonly position: P | undefined; readonly finished: boolean }>
}

/** A change to the partitions of a source. */
export interface PartitionChanges {
  /** They start together, so none makes another's records late. Of a name that is known, only `hasMore` is asked. */
  readonly added?: ReadonlyArray<string> | undefined
  /** To be forgotten once they have ended, which keeps checkpoints small. If one is added after that, it is new. */
  readonly removed?: ReadonlyArray<string> | undefined
}

/** Records in partitions, which are dealt to the workers in turn. */
export interface Source<A, E = never, R = never, P = unknown> {
  /** Shown in errors, graphs and metrics. */
  readonly name: string
  /** The Schema of the records. */
  readonly schema: Schema.Schema<A>
  /** The Schema of positions. A source without one cannot resume, so a checkpointed run refuses it. */
  readonly position: Schema.Schema<P> | undefined
  /** Distinct names, the same list on every worker. With `watch`, only worker 0 asks. */
  readonly partitions: Effect.Effect<ReadonlyArray<string>, E, R>
  /** Each partition follows the one before it in time, so a worker sends its own one at a time. */
  readonly sequential?: boolean | undefined
  /** Its partitions do not end, so all are opened at once. `false` says that they all do. Sinks are told either. */
  readonly endless?: boolean | undefined
  /** Worker 0 reads all its partitions, so that they can share what `watch` knows. */
  readonly together?: boolean | undefined
  /** The chunks of one partition, in order: those after the position `from`, or else all. */
  read(partition: string, options: ReadOptions<P>): EffectStream.Stream<Chunk<A, P>, E, R>
  /**
   * The partitions that come and go while it runs. It is run once, on worker 0, and the source ends only after it. If
   * `partitions` gives none, or it is `together`, the run starts with its first element. A checkpoint's unfinished partitions are read on,
   * whether they are listed or not.
   */
  watch?(options: WatchOptions<P>): EffectStream.Stream<PartitionChanges, E, R>
  /** Whether to read on in a partition that has ended. It is asked when one is listed at a restart, or added again. */
  hasMore?(partition: string, position: P | undefined, options: RunOptions): Effect.Effect<boolean, E, R>
  /**
   * A time that no record of a partition is before, by this field, so that event time can go on while the partition waits
   * to be opened. With `undefined`, its first record is read to find out.
   */
  earliest?(partition: string, eventTime: string): Effect.Effect<number | undefined, E, R>
  /**
   * A stored checkpoint has this position, so what comes before it will not be read again. It is called on the worker that
   * reads the partition, or on worker 0 for a run's last checkpoint, and it may be repeated after a restart.
   */
  committed?(partition: string, position: P, options: RunOptions): Effect.Effect<void, E, R>
}

/**
 * A source of one's own. `partitions` names its parts, and the workers share them out. `read` gives one part's records in
 * chunks, and is pulled only as fast as the dataflow takes them. Its errors and services become the stream's.
 *
 * Each chunk says its `position`. A checkpoint stores the latest, by the Schema `position`, and a resumed run passes it
 * back as `from`: `read` must then give exactly the records that followed. If it cannot, give `position: undefined`. A row
 * that cannot be decoded goes under a chunk's `rejected`. `Source` lists the optional parts, such as `watch`.
 *
 * @example
 * ```ts
 * import { Effect, Schema, Stream as EffectStream } from "effect"
 * import { Source, Stream } from "effect-dataflow"
 *
 * const pages = [["a", "b"], ["c"]]
 * const source = Source.make({
 *   name: "pages",
 *   schema: Schema.String,
 *   position: Schema.Int,
 *   partitions: Effect.succeed(["all"]),
 *   read: (_partition, { from = 0 }) =>
 *     EffectStream.fromIterable(pages.map((records, page) => ({ records, position: page + 1 })).slice(from))
 * })
 * console.log(await Effect.runPromise(Stream.runCollect(Stream.fromSource(source)))) // => [ 'a', 'b', 'c' ]
 * ```
 */
export const make = <A, P, E = never, R = never>(source: Source<A, E, R, P>): Source<A, E, R, P> => source

/** For a source of what a program already has. */
export interface Options<A> {
  readonly schema: Schema.Schema<A>
  readonly name?: string | undefined
}

const chunkSize = 2048

/** One partition, whose position is a count. */
const single = <A, E, R>(
  name: string,
  schema: Schema.Schema<A>,
  read: (from: number) => EffectStream.Stream<Chunk<A, number>, E, R>
): Source<A, E, R, number> => ({
  name,
  schema,
  position: Schema.Int,
  partitions: Effect.succeed([name]),
  read: (_, { from }) => read(from ?? 0)
})

/** Makes each chunk only when it is wanted. */
const lazily = <A>(chunks: () => Iterable<A>): EffectStream.Stream<A> =>
  EffectStream.suspend(() => EffectStream.fromIterable(chunks(), { chunkSize: 1 }))

/** One partition of records. To resume, they are iterated again and must be the same. */
export const fromIterable = <A>(records: Iterable<NoInfer<A>>, options: Options<A>): Source<A, never, never, number> =>
  single(options.name ?? "records", options.schema, (from) =>
    lazily(function*(): Iterable<Chunk<A, number>> {
      if (Array.isArray(records)) {
        for (let start = from; start < records.length; start += chunkSize) {
          const position = Math.min(start + chunkSize, records.length)
          yield { records: records.slice(start, position), position }
        }
        return
      }
      let chunk: Array<A> = []
      let position = 0
      for (const record of fromTheStart(records)) {
        if (position++ < from || chunk.push(record) < chunkSize) continue
        yield { records: chunk, position }
        chunk = []
      }
      if (chunk.length > 0) yield { records: chunk, position }
    }))

/** One partition of batches, which enter a columnar dataflow as they are. To resume, they are iterated again. */
export const fromColumns = <A>(
  batches: Iterable<Columns<NoInfer<A>>>,
  options: Options<A>
): Source<A, never, never, number> =>
  single(options.name ?? "columns", options.schema, (from) =>
    lazily(function*(): Iterable<Chunk<A, number>> {
      let position = 0
      for (const columns of fromTheStart(batches)) if (position++ >= from) yield { columns, position }
    }))

/** One partition of an Effect stream's records, pulled only as fast as they are taken. It cannot resume. */
export const fromEffectStream = <A, E, R>(
  stream: EffectStream.Stream<NoInfer<A>, E, R>,
  options: Options<A>
): Source<A, E, R, number> => ({
  ...single(
    options.name ?? "stream",
    options.schema,
    () => EffectStream.map(EffectStream.chunks(stream), (records) => ({ records, position: 0 }))
  ),
  position: undefined
})

/** The partitions of several sources of one Schema, each read as it would be alone. It can resume if they all can. */
export const merge = <A, E, R>(
  sources: readonly [Source<A, E, R>, ...ReadonlyArray<Source<A, E, R>>]
): Source<A, E, R> => merged(sources)
