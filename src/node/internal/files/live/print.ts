/** Knows a file by how it starts, which outlasts renaming, copying and compressing. */
import * as Schema from "effect/Schema"
import { closeSync, fstatSync, openSync, readSync } from "node:fs"
import { constants, gunzipSync } from "node:zlib"
import { LF } from "../../../../internal/io/formats/index.ts"
import { isGzipped } from "../bytes.ts"
import { checksumAfter, codeOf } from "../system.ts"
import { type Entry, entryOf, unlessAbsent } from "./entries.ts"

/** Files that agree in this much are taken for copies, where their names or a rotation suggest it. */
export const START_BYTES = 1 << 16

/** Checksums of a file's first `length` bytes, and of its first 1, 2, 4, 8 and 16 lines among them. */
export const Print = Schema.Struct({ length: Schema.Int, checksum: Schema.Int, lines: Schema.Array(Schema.Int) })
export type Print = typeof Print.Type

export const printOf = (start: Uint8Array): Print => {
  const lines: Array<number> = []
  for (let line = 1, end = start.indexOf(LF) + 1; end > 0 && line <= 16; line++, end = start.indexOf(LF, end) + 1) {
    if ((line & line - 1) === 0) lines.push(checksumAfter(0, start.subarray(0, end)))
  }
  return { length: start.length, checksum: checksumAfter(0, start), lines }
}

/** Whether a file that starts so has all that a print was taken of. */
export const continues = (start: Uint8Array, { checksum, length }: Print): boolean =>
  start.length >= length && checksumAfter(0, start.subarray(0, length)) === checksum

/** Whether it looks like only the first part of that. One line may be a header, and shows nothing. */
export const fallsShortOf = (start: Uint8Array, print: Print): boolean => {
  const { lines } = printOf(start)
  return start.length < print.length && lines.length > 1 && lines.every((line, i) => line === print.lines[i])
}

/** A file as it is at one moment. */
export interface Sight extends Entry {
  /** Its first bytes, decompressed. */
  readonly start: Uint8Array
  /** How many zero bytes come before those. A writer that does not append leaves them when its file is truncated. */
  readonly hole: number
  readonly isGzip: boolean
}

/** A little more than a start, since gzip may make its input longer. */
const scratch = (): Buffer => kept ??= Buffer.allocUnsafeSlow(START_BYTES + (START_BYTES >> 2))
let kept: Buffer | undefined

const bytesAt = (fd: number, offset: number): Buffer =>
  scratch().subarray(0, readSync(fd, scratch(), 0, scratch().length, offset))

const holeOf = (fd: number, known: number): number => {
  for (let offset = known > 0 && bytesAt(fd, known - 1)[0] === 0 ? known : 0;;) {
    const bytes = bytesAt(fd, offset)
    const first = bytes.findIndex((byte) => byte !== 0)
    if (first >= 0 || bytes.length === 0) return offset + Math.max(0, first)
    offset += bytes.length
  }
}

const inflated = (bytes: Uint8Array): Uint8Array => {
  try {
    return gunzipSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH })
  } catch {
    // Reading it meets the same fault, and names it.
    return new Uint8Array(0)
  }
}

/** `undefined` if there is no such file. `knownHole` saves searching through that again. */
export const look = (path: string, knownHole: number = 0): Sight | undefined =>
  unlessAbsent(path, () => {
    const fd = openSync(path, "r")
    try {
      // The stamp comes first, so that whatever is written after the reading changes it.
      const entry = entryOf(path, fstatSync(fd))
      const first = bytesAt(fd, 0)
      const isGzip = isGzipped(first)
      // No encoding starts a text with four zeros.
      const hole = first.length >= 4 && first.readInt32LE(0) === 0 ? holeOf(fd, knownHole) : 0
      const content = isGzip ? inflated(first) : hole > 0 ? bytesAt(fd, hole) : first
      return { ...entry, start: new Uint8Array(content.subarray(0, START_BYTES)), hole, isGzip }
    } finally {
      closeSync(fd)
    }
  })

/** For a file that need not be read, or whose owner may not have been set yet. */
export const lookIfAllowed = (path: string): Sight | undefined => {
  try {
    return look(path)
  } catch (error) {
    if (codeOf((error as Error).cause) === "EACCES") return undefined
    throw error
  }
}
