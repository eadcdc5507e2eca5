/**
 * LZ4 in the three wrappings that Parquet and Arrow use. lz4js decodes the blocks. Its own reader of frames is not
 * used, because it looks for a block's checksum before the block, and trusts every length.
 */
import lz4 from "lz4js"
import { viewOf } from "./arrow/frames.ts"

const corrupt = (): Error => new Error("its LZ4 data is corrupt")

/** Decodes a block onto `output` from `start`, and gives where it ends. A match may reach into earlier blocks. */
const append = (block: Uint8Array, output: Uint8Array, start: number): number => {
  const end = lz4.decompressBlock(block, output, 0, block.length, start)
  if (!(end <= output.length)) throw corrupt()
  return end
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
