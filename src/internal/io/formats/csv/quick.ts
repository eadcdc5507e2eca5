/** The generated reader of CSV. Whatever it is not sure of, it leaves to the general one. */
import type * as SchemaAST from "effect/SchemaAST"
import {
  ColumnCollector,
  constantsOf,
  emitPresent,
  emitRead,
  emitScan,
  hasQuickReader,
  quickReader,
  type Slot
} from "../columns/collector.ts"
import type { Parse } from "../columns/stores.ts"
import type { Rows } from "../rows.ts"
import type { Spelling } from "../spelling.ts"
import { CR, endsLine, LF, type Progress, type Quick, QUOTE } from "../text.ts"
import { bytesBelow, bytesEqual, emitBelow, emitEqual, emitFirstByte, firstByte, HIGH_BITS } from "../words.ts"
import type { CellReader } from "./cells.ts"
import type { Header } from "./header.ts"
import { Bare, Escaped, Scanner } from "./scanner.ts"

const SPACE = 0x20
const TAB = 0x09

/** Passes bytes that are neither `stop` nor a line end, four at a time. It may end early. */
const skipText = (view: DataView, at: number, limit: number, stop: number): number => {
  for (; at + 4 <= limit; at += 4) {
    const word = view.getInt32(at, true)
    const stops = (bytesBelow(word, CR + 1) | bytesEqual(word, stop)) & HIGH_BITS
    if (stops !== 0) return at + firstByte(stops)
  }
  return at
}

/**
 * Source for `plainEnd`, which gives the end of the usual cell: ASCII with no padding, no quote at its start and no
 * control character. It gives -1 for any other. The delimiter is a constant in it, which halves its work.
 */
const emitPlainEnd = (delimiter: number): string => `const plainEnd = (bytes, view, at, limit) => {
    if (bytes[at] <= ${QUOTE}) return -1;
    for (; at + 4 <= limit; at = at + 4 | 0) {
      const word = view.getInt32(at, true);
      const stops = (${emitBelow("word", CR + 1)} | ${emitEqual("word", delimiter)} | word) & ${HIGH_BITS};
      if (stops === 0) continue;
      at = at + ${emitFirstByte("stops")} | 0;
      const byte = bytes[at];
      return (byte === ${delimiter} || byte === ${LF} || byte === ${CR}) && bytes[at - 1] > ${SPACE} ? at : -1;
    }
    return -1;
  };`

/** Source that finds the `end` of the cell at `at`, and says whether it has one. */
const FIND_END =
  "((isPlain = (end = plainEnd(bytes, view, at, limit)) >= 0) || (end = cursor.cellEnd(bytes, view, at, limit)) >= 0)"

/** Finds cells as the `Scanner` does, one at a time. */
class CellCursor {
  /** The line ends inside the row's cells so far. */
  breaks: number = 0
  /** Where the row starts. */
  start: number = 0
  private readonly delimiter: number
  private readonly scanner: Scanner

  constructor(delimiter: number) {
    this.delimiter = delimiter
    this.scanner = new Scanner(delimiter, true)
  }

  /** Where the cell at `at` ends, padding and quotes included, or -1 if it does not end well before `limit`. */
  cellEnd(bytes: Uint8Array, view: DataView, at: number, limit: number): number {
    const { delimiter } = this
    if (bytes[at] <= QUOTE) {
      at = this.skipPadding(bytes, at)
      if (bytes[at] === QUOTE) return this.quotedEnd(bytes, view, at + 1, limit)
    }
    at = skipText(view, at, limit, delimiter)
    for (let byte = bytes[at]; byte !== delimiter && (byte > CR || (byte !== LF && byte !== CR));) byte = bytes[++at]
    return at
  }

  /** Whether the first line of the row at `at` has nothing but padding, quotes and delimiters. */
  mayBeBlank(bytes: Uint8Array, at: number): boolean {
    while (bytes[at] === this.delimiter || bytes[at] === SPACE || bytes[at] === TAB || bytes[at] === QUOTE) at++
    return bytes[at] === LF || bytes[at] === CR
  }

  /** Reads a field from the bounds that `cellEnd` gave. */
  parserOf(reader: CellReader): Parse {
    return (bytes, start, end) => {
      const from = this.skipPadding(bytes, start)
      let to = end
      while (to > from && (bytes[to - 1] === SPACE || bytes[to - 1] === TAB)) to--
      if (from === to || bytes[from] !== QUOTE) {
        return reader.trims ? reader.readCell(bytes, from, to, Bare) : reader.readCell(bytes, start, end, Bare)
      }
      if (to - from > 2 || !reader.goesByRow) return reader.readCell(bytes, from + 1, to - 1, Escaped)
      this.scanner.scan(bytes, this.start, true)
      return reader.readCell(bytes, from, from, this.scanner.isAllQuoted() ? Bare : Escaped)
    }
  }

  private skipPadding(bytes: Uint8Array, at: number): number {
    while ((bytes[at] === SPACE || bytes[at] === TAB) && bytes[at] !== this.delimiter) at++
    return at
  }

  private quotedEnd(bytes: Uint8Array, view: DataView, at: number, limit: number): number {
    for (; (at = skipText(view, at, limit, QUOTE)) < limit; at++) {
      const byte = bytes[at]
      if (byte > QUOTE) continue
      if (byte === QUOTE && bytes[++at] !== QUOTE) return this.skipPadding(bytes, at)
      if (byte <= CR && endsLine(bytes, at)) this.breaks++
    }
    return -1
  }
}

/** Source that reads the cell at `at` into a slot, and leaves `at` at its end. `ends` tests the byte at `end`. */
const emitCell = (slot: Slot, i: number, ends: string, delimiter: number, spelling: Spelling): string => {
  const { epochs, mark } = constantsOf(spelling)
  const isTrimmed = `bytes[at] > ${SPACE} && bytes[end - 1] > ${SPACE}`
  const read = emitRead(slot, i, `end - at > 2 && (isPlain || ${isTrimmed} && isUtf8(bytes, at, end))`)
  const any = `if (!${FIND_END} || !(${ends}) || !${read}) break;`
  const scan = emitScan(slot, i, "at + quoted", mark === delimiter ? `quoted === 1 ? ${mark} : -1` : String(mark))
  if (scan === undefined) return `${any} at = end;`
  return `{
    const quoted = bytes[at] === ${QUOTE} ? 1 : 0;
    end = ${scan};
    ${slot.method === "Time" && epochs ? `if (end < 0) end = scanEpoch(bytes, at + quoted, values${i}, row);` : ""}
    if (end >= 0 && (quoted === 0 || bytes[end++] === ${QUOTE}) && (${ends})) { ${emitPresent(slot, i)} } else ${any}
    at = end;
  }`
}

const emitRow = (
  slots: ReadonlyArray<Slot>,
  readers: ReadonlyArray<CellReader>,
  { columns, delimiter }: Header,
  spelling: Spelling
): string => {
  const last = columns.length - 1
  const lines = [
    `if ((bytes[at] <= ${SPACE} || bytes[at] === ${delimiter}) && cursor.mayBeBlank(bytes, at)) break;`,
    "let isPlain = false; cursor.start = at;"
  ]
  const skip = (count: number): void => {
    const one = `if (!${FIND_END} || bytes[end] !== ${delimiter}) break rows; at = end + 1;`
    if (count > 0) lines.push(count === 1 ? one : `for (let left = ${count}; left > 0; left--) { ${one} }`)
  }
  let next = 0
  for (const [i, { column }] of [...readers.entries()].sort(([, a], [, b]) => a.column - b.column)) {
    if (column < 0) {
      lines.push(`if (!store${i}.offer(row, fields[${i}].read(undefined))) break;`)
      continue
    }
    skip(column - next)
    const ends = column === last ? `bytes[end] === ${LF} || bytes[end] === ${CR}` : `bytes[end] === ${delimiter}`
    lines.push(emitCell(slots[i], i, ends, delimiter, spelling), column === last ? "" : "at++;")
    next = column + 1
  }
  skip(last - next)
  if (next <= last) lines.push(`if (!${FIND_END}) break; at = end;`)
  return lines.join("\n")
}

/** The reader of a file's usual rows, if its Schema can have one. */
export const quickCsv = <A>(
  ast: SchemaAST.AST,
  rows: Rows<A>,
  readers: ReadonlyArray<CellReader>,
  header: Header,
  spelling: Spelling,
  progress: Progress<A>
): Quick | undefined => {
  // These may be part of a number or a time.
  if (!hasQuickReader(rows, progress.options) || "+-./: ".includes(String.fromCharCode(header.delimiter))) {
    return undefined
  }
  const cursor = new CellCursor(header.delimiter)
  const collector = new ColumnCollector(ast, rows, (i) => cursor.parserOf(readers[i]), progress.options)
  const source = emitRow(collector.slots, readers, header, spelling)
  return quickReader(collector, rows, { cursor, helpers: emitPlainEnd(header.delimiter), source }, spelling, progress)
}
