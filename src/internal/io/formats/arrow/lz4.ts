/** Decompresses an LZ4 frame, as Feather files have by default. flechette leaves codecs to its user. */
import { viewOf } from "./frames.ts"

const corrupt = (): Error => new Error("its LZ4 data is corrupt")

/** Decodes one block onto `output` from `start`, and gives where it ends. A match may reach into earlier blocks. */
const decodeBlock = (block: Uint8Array, output: Uint8Array, start: number): number => {
  let at = 0
  let out = start
  const lengthOf = (nibble: number): number => {
    let length = nibble
    for (let more = nibble === 15; more && at < block.length; more = block[at++] === 255) length += block[at]
    return length
  }
  while (at < block.length) {
    const token = block[at++]
    const literals = lengthOf(token >> 4)
    if (at + literals > block.length || out + literals > output.length) throw corrupt()
    for (const end = at + literals; at < end;) output[out++] = block[at++]
    if (at === block.length) break
    const distance = block[at++] | block[at++] << 8
    const end = out + lengthOf(token & 15) + 4
    if (distance === 0 || distance > out || end > output.length) throw corrupt()
    for (; out < end; out++) output[out] = output[out - distance]
  }
  return out
}

export const decodeLz4Frame = (frame: Uint8Array, length: number): Uint8Array => {
  const view = viewOf(frame)
  if (view.getUint32(0, true) !== 0x184d2204) throw corrupt()
  const flags = frame[4]
  const output = new Uint8Array(length)
  let out = 0
  // The flags say whether a content size, a dictionary's id and each block's checksum are there.
  for (let at = 7 + (flags & 8 ? 8 : 0) + (flags & 1 ? 4 : 0), size: number; (size = view.getInt32(at, true)) !== 0;) {
    const block = frame.subarray(at + 4, at + 4 + (size & 0x7fffffff))
    if (size < 0) output.set(block, out)
    out = size < 0 ? out + block.length : decodeBlock(block, output, out)
    at += 4 + block.length + (flags & 16 ? 4 : 0)
  }
  if (out !== length) throw corrupt()
  return output
}
