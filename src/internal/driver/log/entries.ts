/** The entries of a log as bytes, and how a torn end is told from damage. docs/log-format.md has the layout. */
import * as Wire from "../../../Wire.ts"
import { checksum } from "../../value/index.ts"

export const version = 1

/** "EDLG" */
const magic = 0x474c4445
const headBytes = 28

/** What one sync made durable. Entries are numbered from 0, without gaps, over all runs. */
export interface Entry {
  readonly number: number
  readonly body: Uint8Array
}

export const encodeEntry = ({ body, number }: Entry): Uint8Array => {
  const head = new Wire.Writer()
  head.u32(magic)
  head.u32(version)
  head.f64(number)
  head.u32(body.length)
  head.u32(checksum(body))
  head.u32(checksum(head.written()))
  const bytes = new Uint8Array(headBytes + body.length)
  bytes.set(head.written())
  bytes.set(body, headBytes)
  return bytes
}

interface Head {
  readonly version: number
  readonly number: number
  readonly length: number
  readonly checksum: number
}

const headAt = (bytes: Uint8Array, at: number): Head | undefined => {
  if (bytes[at] !== (magic & 255) || at + headBytes > bytes.length) return undefined
  const reader = new Wire.Reader(bytes.subarray(at, at + headBytes))
  if (reader.u32() !== magic) return undefined
  const head = { version: reader.u32(), number: reader.f64(), length: reader.u32(), checksum: reader.u32() }
  return reader.u32() === checksum(bytes.subarray(at, at + headBytes - 4)) ? head : undefined
}

export type Contents =
  /** With `torn`, the start of one more entry follows them. */
  | { readonly _tag: "Entries"; readonly entries: ReadonlyArray<Entry>; readonly torn: boolean }
  | { readonly _tag: "Damaged"; readonly offset: number }
  | { readonly _tag: "OtherVersion"; readonly version: number }

/**
 * An entry is synced before the next is begun, so a crash can spoil only the last. If another follows one that is
 * spoilt, that one had been acknowledged. The entries borrow the bytes.
 */
export const decodePart = (bytes: Uint8Array): Contents => {
  const entries: Array<Entry> = []
  let at = 0
  let spoiltUntil = at
  for (let head = headAt(bytes, at); head !== undefined; head = headAt(bytes, at)) {
    if (head.version !== version) return { _tag: "OtherVersion", version: head.version }
    const body = bytes.subarray(at + headBytes, at + headBytes + head.length)
    // Records are not searched for entries if that can be helped, since they may hold any bytes.
    spoiltUntil = at + headBytes + head.length
    if (body.length < head.length || checksum(body) !== head.checksum) break
    entries.push({ number: head.number, body })
    at = spoiltUntil
  }
  for (let later = spoiltUntil; later < bytes.length; later++) {
    if (headAt(bytes, later) !== undefined) return { _tag: "Damaged", offset: at }
  }
  return { _tag: "Entries", entries, torn: bytes.subarray(at).some((byte) => byte !== 0) }
}
