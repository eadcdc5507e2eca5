/**
 * Parquet's mix of runs and packed bits, in which dictionary indices and null flags are stored. hyparquet's reader
 * fills plain arrays a bit at a time and checks no bounds, and most of a typical file is in this encoding.
 */

export const truncated = (): Error => new Error("a page ends before its last value")

export const pastDictionary = (): Error => new Error("an index is past its dictionary")

/** Fills `output` from `from` to `to` with the values packed from byte `start` on, and gives the largest. */
export const unpack = (
  view: DataView,
  start: number,
  width: number,
  output: Uint32Array,
  from: number,
  to: number
): number => {
  // A value of up to 25 bits lies within the four bytes from its first, as long as the page has them.
  const quick = width > 25 ? from : Math.min(to, from + Math.floor((view.byteLength - start - 4) * 8 / width))
  const mask = (1 << width) - 1
  let largest = 0
  let bit = 0
  let i = from
  // Two narrow values come from one load.
  for (const step = 2 * width; step <= 25 && i + 1 < quick; i += 2, bit += step) {
    const word = view.getInt32(start + (bit >>> 3), true) >>> (bit & 7)
    const first = output[i] = word & mask
    const second = output[i + 1] = (word >>> width) & mask
    largest = Math.max(largest, first, second)
  }
  for (; i < quick; i++, bit += width) {
    const value = output[i] = (view.getInt32(start + (bit >>> 3), true) >>> (bit & 7)) & mask
    if (value > largest) largest = value
  }
  return quick >= to
    ? largest
    : Math.max(largest, unpackSlowly(view, 8 * start + bit, width, output.subarray(Math.max(from, quick), to)))
}

const unpackSlowly = (view: DataView, bit: number, width: number, output: Uint32Array): number => {
  let largest = 0
  for (let i = 0; i < output.length; i++) {
    for (let place = 0; place < width; place++, bit++) {
      output[i] |= ((view.getUint8(bit >>> 3) >> (bit & 7)) & 1) << place
    }
    largest = Math.max(largest, output[i])
  }
  return largest
}

/** The first `count` values of `bytes`, each `width` bits wide and less than `limit`. */
export const readHybrid = (bytes: Uint8Array, width: number, count: number, limit: number): Uint32Array => {
  if (width > 32) throw new Error(`a page has values of ${width} bits`)
  const output = new Uint32Array(count)
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  const position = { at: 0, done: width === 0 ? count : 0 }
  // V8 optimizes a function that is called often much sooner than one long loop.
  while (position.done < count) readRun(bytes, view, width, limit, output, position)
  if (count > 0 && limit === 0) throw pastDictionary()
  return output
}

/** Reads a run's header, and moves `position` past it. Its lowest bit says whether the run is packed, and the rest how long. */
export const readHeader = (bytes: Uint8Array, position: { at: number }): number => {
  let header = 0
  for (let shift = 0, more = true; more; shift += 7) {
    if (position.at >= bytes.length || shift > 28) throw truncated()
    header |= (bytes[position.at] & 0x7f) << shift
    more = bytes[position.at++] >= 0x80
  }
  return header
}

/** Reads one run of a repeated value or of packed ones, and moves `position` past it. */
const readRun = (
  bytes: Uint8Array,
  view: DataView,
  width: number,
  limit: number,
  output: Uint32Array,
  position: { at: number; done: number }
): void => {
  const header = readHeader(bytes, position)
  const { at, done } = position
  const packed = (header & 1) === 1
  const end = Math.min(output.length, done + (header >>> 1) * (packed ? 8 : 1))
  const size = (packed ? (end - done) * width + 7 : width + 7) >>> 3
  if (at + size > bytes.length) throw truncated()
  let largest = 0
  if (packed) largest = unpack(view, at, width, output, done, end)
  else {
    for (let i = 0; i < size; i++) largest |= bytes[at + i] << (8 * i)
    for (let i = done; i < end; i++) output[i] = largest
  }
  if (largest >>> 0 >= limit && end > done) throw pastDictionary()
  position.at = at + size
  position.done = end
}

/** Whether one-bit values begin with a run of at least `count` ones, as the flags of a page without nulls do. */
export const isAllOnes = (bytes: Uint8Array, count: number): boolean => {
  let header = 0
  let at = 0
  do header |= (bytes[at] & 0x7f) << (7 * at)
  while (bytes[at++] >= 0x80 && at < 5)
  return (header & 1) === 0 && header >>> 1 >= count && bytes[at] === 1
}
