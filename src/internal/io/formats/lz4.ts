/**
 * LZ4 in the three wrappings that Parquet and Arrow use. lz4js is not used, because it trusts every length and distance,
 * and fills what is missing with zeros.
 */
import { viewOf } from "./arrow/frames.ts"

const corrupt = (): Error => new Error("its LZ4 data is corrupt")

/** Below this, a loop copies faster than a call does. */
const SHORT = 32

/**
 * Decodes a block onto `output` from `out`, and gives where it ends. A block is literals and matches in turn, and a match
 * may reach into earlier blocks. A length that runs off the block's end is `NaN`, which fails its check.
 */
const append = (block: Uint8Array, output: Uint8Array, out: number): number => {
  for (let at = 0; at < block.length;) {
    const token = block[at++]
    let literals = token >> 4
    for (let more = literals === 15 ? 255 : 0; more === 255; literals += more) more = block[at++]
    if (!(at + literals <= block.length && out + literals <= output.length)) throw corrupt()
    if (literals < SHORT) { for (let i = 0; i < literals; i++) output[out + i] = block[at + i] }
    else output.set(block.subarray(at, at + literals), out)
    at += literals
    out += literals
    if (at === block.length) break

    const distance = block[at++] + 256 * block[at++]
    let length = 4 + (token & 15)
    for (let more = length === 19 ? 255 : 0; more === 255; length += more) more = block[at++]
    if (!(distance > 0 && distance <= out && out + length <= output.length)) throw corrupt()
    if (length < SHORT || distance < length) {
      for (let i = out; i < out + length; i++) output[i] = output[i - distance]
    } else output.copyWithin(out, out - distance, out - distance + length)
    out += length
  }
  return out
}

/** One bare block: Parquet's `LZ4_RAW`. */
export const decodeBlock = (block: Uint8Array, length: number): Uint8Array => {
  const output = new Uint8Array(length)
  if (append(block, output, 0) !== length) throw corrupt()
  return output
}

/** Parquet's older `LZ4`. Hadoop puts both lengths before each block, and early writers of Arrow put nothing. */
export const decodeHadoop = (input: Uint8Array, length: number): Uint8Array => {
  const view = viewOf(input)
  const blocks: Array<Uint8Array> = []
  let [at, total] = [0, 0]
  while (at + 8 <= input.length) {
    total += view.getUint32(at)
    blocks.push(input.subarray(at + 8, at += 8 + view.getUint32(at + 4)))
  }
  if (at !== input.length || total !== length) return decodeBlock(input, length)
  const output = new Uint8Array(length)
  if (blocks.reduce((start, block) => append(block, output, start), 0) !== length) throw corrupt()
  return output
}

/** A frame, as Arrow has. */
export const decodeFrame = (frame: Uint8Array, length: number): Uint8Array => {
  const view = viewOf(frame)
  if (view.getUint32(0, true) !== 0x184d2204) throw corrupt()
  const flags = frame[4]
  const output = new Uint8Array(length)
  let out = 0
  // The flags say whether a content size, a dictionary's id and each block's checksum are there.
  for (let at = 7 + (flags & 8 ? 8 : 0) + (flags & 1 ? 4 : 0), size: number; (size = view.getInt32(at, true)) !== 0;) {
    const block = frame.subarray(at + 4, at + 4 + (size & 0x7fffffff))
    if (size < 0) output.set(block, out)
    out = size < 0 ? out + block.length : append(block, output, out)
    at += 4 + block.length + (flags & 16 ? 4 : 0)
  }
  if (out !== length) throw corrupt()
  return output
}
