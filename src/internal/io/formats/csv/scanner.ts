/** Finds the cells of a CSV row without copying them. */
import { CR, endsLine, LF, nextLine, QUOTE } from "../text.ts"
import { lenient } from "../utf8.ts"

const SPACE = 0x20
const TAB = 0x09

/** How a cell is written. `Escaped` is quoted with doubled quotes inside. */
export const Bare = 0
const Quoted = 1
export const Escaped = 2

/** Holds the row that it scanned last. */
export class Scanner {
  readonly delimiter: number
  private readonly trim: boolean
  /** Start, end and style of each cell, without its quotes and padding. */
  cells: Int32Array = new Int32Array(3 * 16)
  count: number = 0
  /** Where the row's text ends, and where the next row starts. */
  end: number = 0
  next: number = 0
  lines: number = 0
  /** A cell with text after its closing quote, or -1. */
  stray: number = -1

  constructor(delimiter: number, trim: boolean) {
    this.delimiter = delimiter
    this.trim = trim
  }

  /** Scans the row at `start`. False if it is not all there, which with `final` means an unclosed quote. */
  scan(bytes: Uint8Array, start: number, final: boolean): boolean {
    const { delimiter } = this
    const length = bytes.length
    this.count = 0
    this.lines = 1
    this.stray = -1
    for (let at = start;; at++) {
      const first = at
      at = this.skipPadding(bytes, at)
      const quoted = at < length && bytes[at] === QUOTE
      if (quoted && (at = this.scanQuoted(bytes, at + 1)) < 0) return false
      const from = at
      for (; at < length; at++) {
        const byte = bytes[at]
        if (byte === delimiter || (byte <= CR && (byte === LF || byte === CR))) break
      }
      if (quoted) {
        if (at > from) this.stray = this.count - 1
      } else if (this.trim) {
        let to = at
        while (to > from && (bytes[to - 1] === SPACE || bytes[to - 1] === TAB)) to--
        this.push(from, to, Bare)
      } else this.push(first, at, Bare)
      if (at === length || bytes[at] !== delimiter) {
        this.end = at
        this.next = nextLine(bytes, at, final)
        return this.next >= 0
      }
    }
  }

  private skipPadding(bytes: Uint8Array, at: number): number {
    while (at < bytes.length && (bytes[at] === SPACE || bytes[at] === TAB) && bytes[at] !== this.delimiter) at++
    return at
  }

  /** Gives where the cell's padding ends, or -1 without a closing quote. */
  private scanQuoted(bytes: Uint8Array, start: number): number {
    let style = Quoted
    for (let at = start; at < bytes.length; at++) {
      if (bytes[at] !== QUOTE) {
        if (bytes[at] <= CR && endsLine(bytes, at)) this.lines++
      } else if (at + 1 < bytes.length && bytes[at + 1] === QUOTE) {
        style = Escaped
        at++
      } else {
        this.push(start, at, style)
        return this.skipPadding(bytes, at + 1)
      }
    }
    return -1
  }

  private push(start: number, end: number, style: number): void {
    const at = 3 * this.count++
    if (at === this.cells.length) {
      const grown = new Int32Array(2 * at)
      grown.set(this.cells)
      this.cells = grown
    }
    this.cells[at] = start
    this.cells[at + 1] = end
    this.cells[at + 2] = style
  }

  /** Whether the cells from `first` on are all empty. */
  isEmptyFrom(first: number): boolean {
    for (let cell = first; cell < this.count; cell++) if (this.cells[3 * cell] < this.cells[3 * cell + 1]) return false
    return true
  }

  isAllQuoted(): boolean {
    for (let cell = 0; cell < this.count; cell++) if (this.cells[3 * cell + 2] === Bare) return false
    return true
  }

  /** The cells, for recognizing headers and spellings. Invalid bytes are replaced, so they are never data. */
  texts(bytes: Uint8Array): Array<string> {
    return Array.from({ length: this.count }, (_, cell) => {
      const text = lenient.decode(bytes.subarray(this.cells[3 * cell], this.cells[3 * cell + 1]))
      return this.cells[3 * cell + 2] === Escaped ? text.replaceAll(`""`, `"`) : text
    })
  }
}
