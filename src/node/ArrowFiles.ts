/**
 * Arrow IPC files (Feather) and streams, in and out. Needs the optional peer `@uwdata/flechette`.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
 *
 * const User = Schema.Struct({ id: Schema.Int })
 * await Effect.runPromise(Stream.runInto(Stream.fromIterable([{ id: 1 }]), ArrowFiles.sink("users.arrow", User)))
 * const users = Stream.fromSource(ArrowFiles.source("users.arrow", User))
 * console.log(await Effect.runPromise(Stream.runCollect(users))) // => [ { id: 1 } ]
 * ```
 *
 * @module
 */
import type * as Schema from "effect/Schema"
import { checkChoice, type ColumnOptions, FileError, type SpellingOptions } from "../internal/io/formats/index.ts"
import type * as Sink from "../Sink.ts"
import type * as Source from "../Source.ts"
import { ArrowPosition } from "./internal/files/arrowPosition.ts"
import type { Paths } from "./internal/files/paths.ts"
import { checkCount, fileSink, type FileSinkOptions, isGzip } from "./internal/files/sink.ts"
import { fileSource, type FileSourceOptions } from "./internal/files/source.ts"

export { FileError }

/** How to read Arrow files. The spellings apply to columns of text. */
export interface SourceOptions extends FileSourceOptions, SpellingOptions {}

/** How to write an Arrow file. */
export interface SinkOptions extends FileSinkOptions, ColumnOptions {
  /** A stream can be read while it is written, and a file only when the run has ended. A file by default. */
  readonly format?: "file" | "stream" | undefined
  /** The most rows in a record batch. 65,536 by default. */
  readonly batchRows?: number | undefined
}

/** Reads the columns that `schema` names, from either IPC format. */
export const source = <A>(
  paths: Paths,
  schema: Schema.Codec<A, unknown>,
  options: SourceOptions = {}
): Source.Source<A, FileError> =>
  fileSource(paths, options, {
    failure: "not valid Arrow",
    schema,
    position: ArrowPosition,
    unit: "element",
    async *read(path, reading) {
      const { readArrow } = await import("./internal/files/arrowReader.ts")
      yield* readArrow(path, schema, options, reading)
    }
  })

/** Writes a column for each field of `schema`. */
export const sink = <A>(
  path: string,
  schema: Schema.Codec<A, unknown>,
  options: SinkOptions = {}
): Sink.Sink<A, FileError> => {
  const { batchRows = 65_536, format = "file" } = options
  return fileSink(
    path,
    async (path, state) => {
      checkChoice("format", format, ["file", "stream"], path)
      const { arrowEncoding } = await import("../internal/io/formats/arrow/encode.ts")
      return arrowEncoding(schema, format, checkCount("batchRows", batchRows, path), options)(path, state)
    },
    { atomic: options.atomic, compresses: isGzip(path), completeAtEnd: format === "file" }
  )
}
