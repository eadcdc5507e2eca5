/**
 * Parquet files, in and out. Needs the optional peers `hyparquet` and `hyparquet-compressors`, and to write, `hyparquet-writer`.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Parquet from "effect-dataflow/node/Parquet"
 *
 * const User = Schema.Struct({ id: Schema.Int })
 * await Effect.runPromise(Stream.runInto(Stream.fromIterable([{ id: 1 }]), Parquet.sink("users.parquet", User)))
 * const users = Stream.fromSource(Parquet.source("users.parquet", User))
 * console.log(await Effect.runPromise(Stream.runCollect(users))) // => [ { id: 1 } ]
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type ColumnOptions, FileError, type SpellingOptions } from "../internal/io/formats/index.ts"
import { readingFields } from "../internal/io/source/index.ts"
import type * as Sink from "../Sink.ts"
import * as Source from "../Source.ts"
import { folderSink as sinkOfFolder, type RollOptions } from "./internal/files/folder.ts"
import { ParquetPosition, readParquet, rowGroupsOf, statisticsOf } from "./internal/files/parquetReader.ts"
import { expand, isPattern, listOf, type Paths } from "./internal/files/paths.ts"
import { unlessDoomed } from "./internal/files/replace.ts"
import { checkCount, fileSink, type FileSinkOptions, type MakeEncoder } from "./internal/files/sink.ts"
import { fileSource, hasChanged, readOnce, type WatchOptions } from "./internal/files/source.ts"
import { errorOf, streamOf } from "./internal/files/system.ts"

export { FileError }

/** How to read Parquet files. The spellings apply to columns of text. */
export interface SourceOptions extends SpellingOptions, WatchOptions {
  /**
   * The files follow each other in time, so each row group is a partition and all workers share every file. Otherwise
   * each file is one, and all are read at once. By default true for one path that is not a pattern.
   */
  readonly sequential?: boolean | undefined
}

/** How to write a Parquet file. */
export interface SinkOptions extends FileSinkOptions, ColumnOptions {
  /** The most rows in a row group. 100,000 by default. */
  readonly rowGroupRows?: number | undefined
}

/** How to write a folder of Parquet files. */
export interface FolderSinkOptions extends Omit<SinkOptions, "atomic">, RollOptions {}

const NOT_PARQUET = "not valid Parquet"

const rowGroups = (path: string, schema?: Schema.Codec<unknown, unknown>): Effect.Effect<Array<number>, FileError> =>
  Effect.tryPromise({ try: () => rowGroupsOf(path, schema), catch: errorOf(path, NOT_PARQUET) })

/** Reads the columns that `schema` names. Timestamps can be read as Dates, or as numbers of milliseconds. */
export const source = <A>(
  paths: Paths,
  schema: Schema.Codec<A, unknown>,
  options: SourceOptions = {}
): Source.Source<A, FileError> => {
  const position = Schema.Struct({ ...ParquetPosition.fields, stamp: Schema.optionalKey(Schema.String) })
  if (options.watch === true) {
    const { sequential, settle } = options
    return fileSource(
      paths,
      { watch: true, sequential, settle },
      {
        failure: NOT_PARQUET,
        schema,
        position,
        unit: "file",
        read: (path, reading) => readParquet(path, undefined, schema, options, reading)
      }
    )
  }
  const sequential = options.sequential ?? (listOf(paths).length === 1 && !isPattern(listOf(paths)[0]))
  const partitionsOf = (path: string): Effect.Effect<Array<string>, FileError> =>
    Effect.map(rowGroups(path, schema), (groups) => sequential ? groups.map((_, group) => `${path}#${group}`) : [path])
  const pathOf = (partition: string): string => sequential ? partition.slice(0, partition.lastIndexOf("#")) : partition
  const statistics = statisticsOf(schema)
  const files: Source.Source<A, FileError, never, typeof position.Type> = Source.make({
    name: listOf(paths).join(", "),
    schema,
    position,
    sequential,
    endless: false,
    partitions: expand(paths).pipe(
      Effect.flatMap((files) => Effect.forEach(files, partitionsOf, { concurrency: 8 })),
      Effect.map((lists) => lists.flat())
    ),
    hasMore: (partition, position) => hasChanged(pathOf(partition), position),
    earliest(partition, eventTime) {
      // A source that wraps `read` may have changed the names and the times.
      if (this.read !== files.read) return Effect.undefined
      const path = pathOf(partition)
      const group = sequential ? Number(partition.slice(path.length + 1)) : undefined
      return Effect.tryPromise({ try: () => statistics(path, eventTime, group), catch: errorOf(path, NOT_PARQUET) })
    },
    read: readingFields((partition, reading) => {
      const path = pathOf(partition)
      const group = sequential ? Number(partition.slice(path.length + 1)) : undefined
      const chunks = () => readOnce(path, reading, readParquet(path, group, schema, options, reading))
      return unlessDoomed(path, streamOf(chunks, errorOf(path, NOT_PARQUET)))
    })
  })
  return files
}

/** The number of rows in the files, from their footers alone. */
export const rowCount = (paths: Paths): Effect.Effect<number, FileError> =>
  expand(paths).pipe(
    Effect.flatMap(Effect.forEach((path) => rowGroups(path))),
    Effect.map((files) => files.flat().reduce((sum, rows) => sum + rows, 0))
  )

const encodingOf =
  <A>(schema: Schema.Codec<A, unknown>, options: SinkOptions): MakeEncoder<A> => async (path, state) => {
    const { parquetEncoding } = await import("../internal/io/formats/parquet/encode.ts")
    const { rowGroupRows = 100_000 } = options
    return parquetEncoding(schema, checkCount("rowGroupRows", rowGroupRows, path), options)(path, state)
  }

/** Writes a column for each field of `schema`, compressed with Snappy. The file can be read when the run has ended. */
export const sink = <A>(
  path: string,
  schema: Schema.Codec<A, unknown>,
  options: SinkOptions = {}
): Sink.Sink<A, FileError> =>
  fileSink(path, encodingOf(schema, options), { atomic: options.atomic, compresses: false, completeAtEnd: true })

/**
 * Writes a folder of files named `part-WORKER-NUMBER.parquet`, each of which appears once it is complete. Under
 * `Stream.writeTo` every worker writes its own. The folder must have no such files from another run.
 */
export const folderSink = <A>(
  path: string,
  schema: Schema.Codec<A, unknown>,
  options: FolderSinkOptions = {}
): Sink.Sink<A, FileError> =>
  sinkOfFolder({ ...options, path, extension: "parquet", encoding: encodingOf(schema, options) })
