/** Finds the records of NDJSON and of a JSON array, without parsing them. */
import { CR, endsLine, LF, nextLine, type Progress, type Quick, QUOTE } from "./text.ts"

/** Moves `progress` past every whole record, calling `found` with its end while `progress` stands at its start. */
export type Split = (
  bytes: Uint8Array,
  final: boolean,
  progress: Progress<unknown>,
  found: (end: number) => void,
  quick?: Quick
) => void

const COMMA = 0x2c
const BACKSLASH = 0x5c
const OPEN = 0x5b
const CLOSE = 0x5d

export const splitLines: Split = (bytes, final, progress, found, quick) => {
  for (quick?.(bytes); progress.at < bytes.length; quick?.(bytes)) {
    let end = progress.at
    while (end < bytes.length && (bytes[end] > CR || (bytes[end] !== LF && bytes[end] !== CR))) end++
    progress.checkLength(end)
    const next = nextLine(bytes, end, final)
    if (next < 0) return
    found(end)
    progress.at = next
    progress.line++
  }
}

/** What `Progress.state` means in an array. */
const Before = 0
const Inside = 1
const After = 2

/** Passes white space, and says whether anything is known to follow it. */
const skipSpace = (bytes: Uint8Array, final: boolean, progress: Progress<unknown>): boolean => {
  for (; progress.at < bytes.length; progress.at++) {
    const byte = bytes[progress.at]
    if (byte !== 0x20 && byte !== 0x09 && byte !== LF && byte !== CR) return true
    if (byte === CR && progress.at + 1 === bytes.length && !final) return false
    if (endsLine(bytes, progress.at)) progress.line++
  }
  return false
}

/** Passes one element and the comma after it, if they are all there. */
const passElement = (bytes: Uint8Array, progress: Progress<unknown>, found: (end: number) => void): boolean => {
  let depth = 0
  let lines = 0
  for (let at = progress.at; at < bytes.length; at++) {
    const byte = bytes[at]
    if (byte === QUOTE) {
      for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) {
        if (bytes[at] === BACKSLASH) at++
        else if (bytes[at] === LF) {
          // Read in pieces, its length would have been refused first.
          progress.checkLength(at)
          throw progress.malformed("a string in this element is not closed on its line")
        }
      }
    } else if (depth === 0 && (byte === COMMA || byte === CLOSE)) {
      progress.checkLength(at)
      found(at)
      progress.at = byte === COMMA ? at + 1 : at
      progress.line += lines
      return true
    } else if ((byte | 0x20) === 0x7b) depth++
    else if ((byte | 0x20) === 0x7d) depth = Math.max(0, depth - 1)
    else if (byte <= CR && endsLine(bytes, at)) lines++
  }
  progress.checkLength(bytes.length)
  return false
}

export const splitArray: Split = (bytes, final, progress, found) => {
  while (skipSpace(bytes, final, progress)) {
    const byte = bytes[progress.at]
    if (progress.state === After) throw progress.malformed("there is more after the end of the array")
    if (progress.state === Before && byte !== OPEN) {
      throw progress.malformed("expected a JSON array; read one value per line with Files.ndjson")
    }
    if (progress.state === Before || byte === CLOSE) {
      progress.state++
      progress.at++
    } else if (!passElement(bytes, progress, found)) break
  }
  if (final && progress.state === Before) throw progress.malformed("expected a JSON array, but the file is empty")
  if (final && progress.state === Inside) throw progress.malformed("the file ends before its array does")
}
