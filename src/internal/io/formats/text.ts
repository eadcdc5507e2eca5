/**
 * What the text formats share: bytes go in as they come, and whole records come out with a position to resume from.
 *
 * Effect's CSV, NDJSON and JSON array decoders are not used. They give no byte offset to resume from, and their first
 * bad record ends the stream, where ours must be diverted and the rest read.
 */
import type { RowError } from "../../../Source.ts"
import type { Allocator, Columns } from "../../container/index.ts"
import { FileError, Problem } from "./errors.ts"
import type { SpellingOptions } from "./spelling.ts"
import { lenient } from "./utf8.ts"

/** How much of a file's start is searched for its header and for proof of its spellings. */
export const HEAD_BYTES = 1 << 18

/** How many records of it are. */
export const HEAD_RECORDS = 1000

export interface DecodeOptions extends SpellingOptions {
  /** The longest line, row or array element. A longer one fails the run. 4 MiB by default. */
  readonly maxRecordBytes?: number | undefined
}

/** What a reader is told besides its user's options. */
export interface ReadOptions extends DecodeOptions {
  /** The fields that anything reads. The others are checked, but may be left blank. */
  readonly fieldsRead?: ReadonlySet<string> | undefined
  /** Columns are leased from this, for their reader to release. */
  readonly allocator?: Allocator | undefined
  /** How many readers share the memory for remembering strings. */
  readonly sharers?: (() => number) | undefined
  /** Uses no generated reader, as where code generation is forbidden. */
  readonly generalOnly?: boolean | undefined
}

/** Some records, as rows or as columns. */
export type Content<A> = { readonly records: ReadonlyArray<A> } | { readonly columns: Columns<A> }

/** Some records, and the line of each. */
export type Collected<A> = Content<A> & { readonly lines: ArrayLike<number> }

/** Holds records until they are taken. */
export interface Collector<A> {
  readonly length: number
  push(record: A, line: number): void
  take(): Collected<A>
}

class RowCollector<A> implements Collector<A> {
  private records: Array<A> = []
  private lines: Array<number> = []

  get length(): number {
    return this.records.length
  }

  push(record: A, line: number): void {
    this.records.push(record)
    this.lines.push(line)
  }

  take(): Collected<A> {
    const { lines, records } = this
    this.records = []
    this.lines = []
    return { records, lines }
  }
}

/** A guess is given up at this many bad rows, if they outnumber its records. Errors cost far more than records do. */
const DOUBTFUL_ROWS = 32

/** A place between two records, and the records passed on the way there. */
export class Progress<A> {
  readonly path: string
  readonly options: ReadOptions
  readonly limit: number
  /** In the bytes being decoded. */
  at: number = 0
  line: number = 1
  /** Whatever else the format must know to go on from here. */
  state: number = 0
  records: Collector<A> = new RowCollector()
  rejected: Array<RowError> = []
  /** Decoding may have started inside a quoted cell, whose lines then look like bad rows. */
  isGuess: boolean = false

  constructor(path: string, options: ReadOptions) {
    this.path = path
    this.options = options
    this.limit = options.maxRecordBytes ?? 1 << 22
    if (this.limit >= 1) return
    throw new FileError({
      path,
      kind: "Invalid",
      reason: `the maxRecordBytes option must be positive, not ${this.limit}`
    })
  }

  /** Takes the record, or the problem, of the bytes from `at` to `end`. */
  add(record: A | Problem, bytes: Uint8Array, end: number): void {
    if (record instanceof Problem) {
      if (this.isGuess && this.rejected.length >= Math.max(DOUBTFUL_ROWS, this.records.length)) {
        throw this.malformed("no row starts where one was guessed to")
      }
      this.rejected.push(record.at(this.path, this.line, lenient.decode(bytes.subarray(this.at, end))))
    } else this.records.push(record, this.line)
  }

  /** Refuses a record that runs from `at` to `end` or further, if that is too long. */
  checkLength(end: number): void {
    if (end - this.at <= this.limit) return
    const reason = `a record is longer than ${this.limit} bytes; close its quote, or raise the maxRecordBytes option`
    throw new FileError({ path: this.path, line: this.line, kind: "TooLarge", reason })
  }

  /** The error for a fault after which no record can be found. */
  malformed(reason: string): FileError {
    return new FileError({ path: this.path, line: this.line, kind: "Malformed", reason })
  }
}

/** Moves `progress` past every whole record of `bytes`. With `final`, no more bytes will come. */
export type Decode<A> = (bytes: Uint8Array, final: boolean, progress: Progress<A>) => void

/** Moves the progress that it was made for past the usual records that come next, and stops before any other. */
export type Quick = (bytes: Uint8Array) => void

/** Whether a head is all of its file, all that there is for now, or only the start. */
export type HeadEnd = "final" | "idle" | "cut"

export interface TextFormat<A> {
  readonly name: string
  /** Records end with their lines. */
  readonly lines: boolean
  /**
   * Learns how to decode a file from its start, and moves `progress` to its first record. Gives `undefined` to wait for
   * more of an idle file.
   */
  open(head: Uint8Array, end: HeadEnd, progress: Progress<A>): Decode<A> | undefined
}

export const LF = 0x0a
export const CR = 0x0d
export const QUOTE = 0x22

/** Where the next line starts, given where this one ends. -1 if that depends on bytes still to come. */
export const nextLine = (bytes: Uint8Array, end: number, final: boolean): number => {
  if (end === bytes.length) return final ? end : -1
  if (bytes[end] === LF) return end + 1
  return end + 1 === bytes.length ? (final ? end + 1 : -1) : bytes[end + 1] === LF ? end + 2 : end + 1
}

/** Whether a line ends at `at`. Of CR LF, only the LF counts. */
export const endsLine = (bytes: Uint8Array, at: number): boolean =>
  bytes[at] === LF || (bytes[at] === CR && bytes[at + 1] !== LF)
