/** A source for a file of any supported format. */
import type { Source } from "effect-dataflow"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import * as Schema from "effect/Schema"

export const Format = Schema.Literals(["parquet", "arrow", "ndjson", "json", "csv"])
export type Format = typeof Format.Type

const extensions: ReadonlyArray<readonly [Format, RegExp]> = [
  ["parquet", /\.(parquet|pq)$/i],
  ["arrow", /\.(arrows?|feather|ipc)(\.gz)?$/i],
  ["ndjson", /\.(ndjson|jsonl)(\.gz)?$/i],
  ["json", /\.json(\.gz)?$/i]
]

/** By the file's name. Anything else, standard input included, is taken for CSV. */
export const formatOf = (file: string): Format => extensions.find(([, pattern]) => pattern.test(file))?.[0] ?? "csv"

/** What settles a file that is ambiguous. */
export const Spelling = Schema.Struct({
  dateOrder: Schema.UndefinedOr(Schema.Literals(["DMY", "MDY", "YMD"])),
  decimal: Schema.UndefinedOr(Schema.Literals([".", ","])),
  numericDates: Schema.UndefinedOr(Schema.Literals(["seconds", "milliseconds", "spreadsheet"])),
  encoding: Schema.UndefinedOr(Schema.String)
})

export const open = <A>(
  file: string,
  format: Format,
  schema: Schema.Codec<A, unknown>,
  spelling?: typeof Spelling.Type
): Source.Source<A, Files.FileError> =>
  ({ parquet: Parquet.source, arrow: ArrowFiles.source, ndjson: Files.ndjson, json: Files.json, csv: Files.csv })
    [format](file, schema, spelling)
