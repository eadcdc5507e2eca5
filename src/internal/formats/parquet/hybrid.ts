/**
 * Parquet's mix of runs and packed bits, in which dictionary indices and null flags are stored. hyparquet's reader
 * fills plain arrays a bit at a time and checks no bounds, and most of a typical file is in this encoding.
 */

const truncated = (): Error => new Error("a page ends before its last value")

const unpack = (
  bytes: Uint8Array,
  start: number,
  width: number,
  output: Uint32Array,
  from: number,
  to: number
): void => {
  if (width === 8) return output.set(bytes.subarray(start, start + to - from), from)
  const view = new DataView(bytes.buffer, bytes.byteOffset + start, bytes.length - start)
  // A value of up to 25 bits lies within the four bytes from its first, as long as the page has them.
  const quick = width > 25 ? from : Math.min(to, from + Math.floor((view.byteLength - 4) * 8 / width))
  const mask = (1 << width) - 1
  let i = from
  let bit = 0
  for (; i < quick; i++, bit += width) output[i] = (view.getInt32(bit >>> 3, true) >>> (bit & 7)) & mask
  for (; i < to; i++) {
    let value = 0
    for (let place = 0; place < width; place++, bit++) value |= ((bytes[start + (bit >>> 3)] >> (bit & 7)) & 1) << place
    output[i] = value
  }
}

/** The first `count` values of `bytes`, each `width` bits wide. */
export const readHybrid = (bytes: Uint8Array, width: number, count: number): Uint32Array => {
  const output = new Uint32Array(count)
  if (width > 32) throw new Error(`a page has values of ${width} bits`)
  for (let at = 0, done = 0; done < count && width > 0;) {
    let header = 0
    for (let shift = 0, more = true; more; shift += 7) {
      if (at >= bytes.length || shift > 28) throw truncated()
      header |= (bytes[at] & 0x7f) << shift
      more = bytes[at++] >= 0x80
    }
    const packed = (header & 1) === 1
    const end = Math.min(count, done + (header >>> 1) * (packed ? 8 : 1))
    const size = (packed ? (end - done) * width + 7 : width + 7) >>> 3
    if (at + size > bytes.length) throw truncated()
    if (packed) unpack(bytes, at, width, output, done, end)
    else {
      let value = 0
      for (let i = 0; i < size; i++) value |= bytes[at + i] << (8 * i)
      for (let i = done; i < end; i++) output[i] = value
    }
    at += size
    done = end
  }
  return output
}

/** Whether one-bit values begin with a run of at least `count` ones, as the flags of a page without nulls do. */
export const isAllOnes = (bytes: Uint8Array, count: number): boolean => {
  let header = 0
  let at = 0
  do header |= (bytes[at] & 0x7f) << (7 * at)
  while (bytes[at++] >= 0x80 && at < 5)
  return (header & 1) === 0 && header >>> 1 >= count && bytes[at] === 1
}

/** Whether every index is below `limit`. */
export const allBelow = (indices: Uint32Array, limit: number): boolean => {
  for (let i = 0; i < indices.length; i++) if (indices[i] >= limit) return false
  return true
}
