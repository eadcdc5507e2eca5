/** CRC-32, as in gzip. Node has one, but the core loads nothing of Node. */

/** Table `k` is for a byte that has `k` more after it, so that eight bytes are taken at a time. */
const makeTables = (): Int32Array => {
  const tables = new Int32Array(8 * 256)
  for (let byte = 0; byte < 256; byte++) {
    let crc = byte
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0)
    tables[byte] = crc
  }
  for (let at = 256; at < tables.length; at++) tables[at] = tables[tables[at - 256] & 255] ^ tables[at - 256] >>> 8
  return tables
}

let made: Int32Array | undefined = undefined

/** Unsigned. */
export const checksum = (bytes: Uint8Array): number => {
  const t = made ??= makeTables()
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  let crc = -1
  let i = 0
  for (; i + 8 <= bytes.length; i += 8) {
    const a = crc ^ view.getInt32(i, true)
    const b = view.getInt32(i + 4, true)
    crc = t[1792 + (a & 255)] ^ t[1536 + (a >>> 8 & 255)] ^ t[1280 + (a >>> 16 & 255)] ^ t[1024 + (a >>> 24)]
      ^ t[768 + (b & 255)] ^ t[512 + (b >>> 8 & 255)] ^ t[256 + (b >>> 16 & 255)] ^ t[b >>> 24]
  }
  for (; i < bytes.length; i++) crc = t[(crc ^ bytes[i]) & 255] ^ (crc >>> 8)
  return ~crc >>> 0
}
