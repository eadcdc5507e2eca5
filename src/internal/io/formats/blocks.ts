/** What the Parquet and Arrow sinks share: records become columns of cells, a block at a time. */
import * as Schema from "effect/Schema"
import { ValueError } from "../../../DataflowError.ts"
import {
  type Dialect,
  flattenedOf,
  type Mapping,
  type NamedType,
  productOf,
  whyNotScale
} from "../../container/arrow/index.ts"
import { encodedShapeOf } from "../../value/index.ts"
import { type ColumnOptions, fileDialect, version1Dialect } from "./columnDialect.ts"
import { NO_BYTES, recordEncoder } from "./encoding.ts"
import { checkChoice, FileError, Problem } from "./errors.ts"
import { columnsOf } from "./rows.ts"

/** A record as a struct of its columns. */
export const rowMapping = (schema: Schema.Top, dialect: Dialect, path: string): Mapping => {
  const [fields, shape] = [columnsOf(schema.ast, path), encodedShapeOf(schema.ast)]
  return shape._tag === "Union" && dialect !== version1Dialect
    ? flattenedOf(shape, dialect)
    : productOf({ fields }, dialect)
}

const columnTypesOf = ({ type }: Mapping): ReadonlyArray<NamedType> => type.kind === "Struct" ? type.fields : []

/** What a sink stores at a checkpoint. Version 1 is `progress` alone, and its file has that version's column types. */
const State = Schema.fromJsonString(Schema.Union([
  Schema.Struct({ version: Schema.Literal(2), columns: Schema.String, progress: Schema.String }),
  Schema.Array(Schema.Unknown)
]))

/** Turns a block of rows, given as one array of cells for each column, into bytes. */
type WriteBlock = (columns: Array<Array<unknown>>) => Uint8Array

export interface BlockWriter<A> {
  readonly columns: ReadonlyArray<NamedType>
  /** What the format had last given to `state`, if this goes on with a file. */
  readonly progress: string | undefined
  state(progress: string): string
  write(records: ReadonlyArray<A>, block: WriteBlock): Iterable<Uint8Array>
  flush(block: WriteBlock): Uint8Array
}

/** A block ends with the first row that takes it past this, since formats and their readers hold a block whole. */
const BLOCK_BYTES = 1 << 25

/** About how many bytes a cell takes. Text may take three times as many. */
const sizeOf = (cell: unknown): number => {
  if (typeof cell === "string" || cell instanceof Uint8Array) return cell.length + 4
  if (typeof cell !== "object" || cell === null) return 8
  let size = 0
  for (const part of Array.isArray(cell) ? cell : Object.values(cell)) size += sizeOf(part)
  return size
}

const resume = (state: string | undefined, path: string): typeof State.Type | undefined => {
  const stored = state === undefined ? undefined : Schema.decodeUnknownOption(State)(state)
  if (stored?._tag !== "None") return stored?.value
  throw new FileError({ path, kind: "Changed", reason: "the checkpoint was taken by a sink of another format" })
}

export const blockWriter = <A>(
  schema: Schema.Codec<A, unknown>,
  options: ColumnOptions,
  blockRows: number,
  path: string,
  state: string | undefined
): BlockWriter<A> => {
  checkChoice("bytesAs", options.bytesAs, ["base64", "binary"], path)
  const reason = whyNotScale(options.decimalScale)
  if (reason !== undefined) throw new FileError({ path, kind: "Invalid", reason })
  const stored = resume(state, path)
  const version1 = stored !== undefined && !("version" in stored)
  const mapping = rowMapping(schema, version1 ? version1Dialect : fileDialect(options), path)
  const columns = columnTypesOf(mapping)
  const signature = JSON.stringify(columns)
  if (stored !== undefined && "version" in stored && stored.columns !== signature) {
    const reason = "the file was begun with other columns; resume with the Schema and the options that it had"
    throw new FileError({ path, kind: "Changed", reason })
  }
  const toRow = recordEncoder<Record<string, unknown>>(schema, (encoded) => {
    try {
      return mapping.toCell(encoded)
    } catch (error) {
      if (error instanceof ValueError) return new Problem(error.reason, error.path)
      throw error
    }
  }, path)
  let held: Array<Record<string, unknown>> = []
  let heldBytes = 0
  const flush = (block: WriteBlock): Uint8Array => {
    const rows = held
    held = []
    heldBytes = 0
    return rows.length === 0 ? NO_BYTES : block(columns.map(([name]) => rows.map((row) => row[name])))
  }
  return {
    columns,
    progress: stored !== undefined && "version" in stored ? stored.progress : state,
    state: (progress) => version1 ? progress : JSON.stringify({ version: 2, columns: signature, progress }),
    *write(records, block) {
      for (const record of records) {
        const row = toRow(record)
        heldBytes += sizeOf(row)
        if (held.push(row) >= blockRows || heldBytes >= BLOCK_BYTES) yield flush(block)
      }
    },
    flush
  }
}
