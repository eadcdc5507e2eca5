/**
 * CSV, NDJSON, JSON and log files. Parquet and Arrow have modules of their own, which need optional peers.
 *
 * @module
 */
import type * as Schema from "effect/Schema"
import {
  type CsvDecodeOptions,
  type CsvEncodeOptions,
  csvEncoding,
  csvFormat
} from "../internal/io/formats/csv/index.ts"
import {
  checkChoice,
  type DecodeOptions,
  Fields,
  FileError,
  jsonEncoding,
  jsonFormat,
  type LineDecodeOptions,
  linesFormat,
  ndjsonEncoding,
  ndjsonFormat,
  type SpellingOptions
} from "../internal/io/formats/index.ts"
import type * as Sink from "../Sink.ts"
import type * as Source from "../Source.ts"
import { folderSink, type RollOptions } from "./internal/files/folder.ts"
import type { Paths } from "./internal/files/paths.ts"
import { fileSink, type FileSinkOptions as SinkOptions, isGzip, type MakeEncoder } from "./internal/files/sink.ts"
import type { FileSourceOptions } from "./internal/files/source.ts"
import { textSource } from "./internal/files/textSource.ts"

export { FileError, type Paths, type SinkOptions, type SpellingOptions }

/** How to read text files. */
export interface SourceOptions extends FileSourceOptions, DecodeOptions {
  /** Such as `windows-1252` or `shift_jis`. UTF-8, UTF-16 and UTF-32 are recognized without it. */
  readonly encoding?: string | undefined
  /**
   * Whether the workers share the reading of a large file, where there are fewer files than workers. True by default.
   * With `false`, one worker has all of a file's records, in their order.
   */
  readonly split?: boolean | undefined
}

/** How to read CSV files. */
export interface CsvOptions extends SourceOptions, CsvDecodeOptions {}

/** How to read lines by a pattern. */
export interface LinesOptions extends SourceOptions, LineDecodeOptions {}

/** How to write a CSV file. */
export interface CsvSinkOptions extends SinkOptions, CsvEncodeOptions {}

/** A date in the file, and milliseconds since the epoch in the record. It costs less than a `Date` object. */
export const EpochMillis: Schema.Number = Fields.EpochMillis

/**
 * A date in the file, and microseconds since the epoch in the record. As a field that holds event time, it orders records
 * to the microsecond. The times of windows, joins and timers are still milliseconds, with a fraction.
 */
export const EpochMicros: Schema.Number = Fields.EpochMicros

/**
 * Reads CSV, finding each field of `schema` by the name of its column.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Files from "effect-dataflow/node/Files"
 * import { writeFileSync } from "node:fs"
 *
 * writeFileSync("sales.csv", "shop,cents,note\na,5,unread\n")
 * const sales = Stream.fromSource(Files.csv("sales.csv", Schema.Struct({ shop: Schema.String, cents: Schema.Int })))
 * console.log(await Effect.runPromise(Stream.runCollect(sales))) // => [ { shop: 'a', cents: 5 } ]
 * ```
 */
export const csv = <A>(
  paths: Paths,
  schema: Schema.Codec<A, unknown>,
  options: CsvOptions = {}
): Source.Source<A, FileError> => textSource(paths, schema, options, csvFormat(schema.ast, options))

/**
 * Reads one JSON value from each line.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Files from "effect-dataflow/node/Files"
 * import { writeFileSync } from "node:fs"
 *
 * writeFileSync("events.ndjson", `{"at":"2026-01-01T00:00:00Z"}\n`)
 * const events = Stream.fromSource(Files.ndjson("events.ndjson", Schema.Struct({ at: Schema.Date })))
 * console.log(await Effect.runPromise(Stream.runCollect(events))) // => [ { at: 2026-01-01T00:00:00.000Z } ]
 * ```
 */
export const ndjson = <A>(
  paths: Paths,
  schema: Schema.Codec<A, unknown>,
  options: SourceOptions = {}
): Source.Source<A, FileError> => textSource(paths, schema, options, ndjsonFormat(schema.ast, options))

/** Reads the elements of a JSON array, one at a time. */
export const json = <A>(
  paths: Paths,
  schema: Schema.Codec<A, unknown>,
  options: SourceOptions = {}
): Source.Source<A, FileError> => textSource(paths, schema, options, jsonFormat(schema.ast, options))

/**
 * Reads a record from each line, finding each field of `schema` by the name of a group in the pattern.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Files from "effect-dataflow/node/Files"
 * import { writeFileSync } from "node:fs"
 *
 * writeFileSync("access.log", "GET /home 200\n")
 * const Hit = Schema.Struct({ path: Schema.String, status: Schema.Int })
 * const hits = Stream.fromSource(Files.lines("access.log", Hit, { pattern: /^\w+ (?<path>\S+) (?<status>\d+)$/ }))
 * console.log(await Effect.runPromise(Stream.runCollect(hits))) // => [ { path: '/home', status: 200 } ]
 * ```
 */
export const lines = <A>(
  paths: Paths,
  schema: Schema.Codec<A, unknown>,
  options: LinesOptions
): Source.Source<A, FileError> => textSource(paths, schema, options, linesFormat(schema.ast, options))

/**
 * Writes CSV with a header. For every sink of one file, `"-"` is standard output and a path that ends in `.gz` is
 * compressed.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Files from "effect-dataflow/node/Files"
 * import { readFileSync } from "node:fs"
 *
 * const User = Schema.Struct({ id: Schema.Int, name: Schema.String })
 * await Effect.runPromise(Stream.runInto(Stream.fromIterable([{ id: 1, name: "Ada" }]), Files.csvSink("out.csv", User)))
 * console.log(readFileSync("out.csv", "utf8"))
 * // => id,name
 * // => 1,Ada
 * ```
 */
export const csvSink = <A>(
  path: string,
  schema: Schema.Codec<A, unknown>,
  options: CsvSinkOptions = {}
): Sink.Sink<A, FileError> =>
  fileSink(path, csvEncoding(schema, options), {
    atomic: options.atomic,
    compresses: isGzip(path),
    completeAtEnd: false
  })

/** Writes one JSON value on each line. */
export const ndjsonSink = <A>(
  path: string,
  schema: Schema.Codec<A, unknown>,
  { atomic }: SinkOptions = {}
): Sink.Sink<A, FileError> =>
  fileSink(path, ndjsonEncoding(schema), { atomic, compresses: isGzip(path), completeAtEnd: false })

/** Writes a JSON array, which is closed when the run ends. */
export const jsonSink = <A>(
  path: string,
  schema: Schema.Codec<A, unknown>,
  { atomic }: SinkOptions = {}
): Sink.Sink<A, FileError> =>
  fileSink(path, jsonEncoding(schema), { atomic, compresses: isGzip(path), completeAtEnd: true })

/** How to write a folder of text files. */
export interface FolderSinkOptions extends RollOptions {
  /** Compresses each file, and adds `.gz` to its name. */
  readonly compression?: "gzip" | undefined
}

const textFolderSink = <A>(
  path: string,
  extension: string,
  encoding: MakeEncoder<A>,
  { compression, rollBytes, rollEvery }: FolderSinkOptions
): Sink.Sink<A, FileError> =>
  folderSink({
    path,
    rollBytes,
    rollEvery,
    extension: compression === "gzip" ? `${extension}.gz` : extension,
    encoding: (file, state) => {
      checkChoice("compression", compression, ["gzip"], path)
      return encoding(file, state)
    }
  })

/**
 * Writes a folder of files named `part-WORKER-NUMBER.csv`, each with a header, which appear once they are complete. Under
 * `Stream.writeTo` every worker writes its own. The folder must have no such files from another run.
 */
export const csvFolderSink = <A>(
  path: string,
  schema: Schema.Codec<A, unknown>,
  options: FolderSinkOptions & Omit<CsvSinkOptions, "atomic"> = {}
): Sink.Sink<A, FileError> => textFolderSink(path, "csv", csvEncoding(schema, options), options)

/** As `csvFolderSink`, with one JSON value on each line of files named `part-WORKER-NUMBER.ndjson`. */
export const ndjsonFolderSink = <A>(
  path: string,
  schema: Schema.Codec<A, unknown>,
  options: FolderSinkOptions = {}
): Sink.Sink<A, FileError> => textFolderSink(path, "ndjson", ndjsonEncoding(schema), options)
