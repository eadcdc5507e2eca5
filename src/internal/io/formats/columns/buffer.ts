/** UTF-8 being written. */
const utf8 = new TextEncoder()

export class TextBuffer {
  length: number = 0
  bytes: Uint8Array = new Uint8Array(1 << 12)
  view: DataView = new DataView(this.bytes.buffer)

  /** A copy of what has been written, which is then forgotten. */
  take(): Uint8Array {
    const bytes = this.bytes.slice(0, this.length)
    this.length = 0
    return bytes
  }

  /** Any well-formed text. */
  text(text: string): void {
    this.reserve(this.length + 3 * text.length)
    this.length = writeText(this.bytes, this.length, text)
  }

  /** Makes room for so many bytes in all. */
  reserve(length: number): void {
    if (length <= this.bytes.length) return
    const larger = new Uint8Array(Math.max(length, 2 * this.bytes.length))
    larger.set(this.bytes.subarray(0, this.length))
    this.bytes = larger
    this.view = new DataView(larger.buffer)
  }
}

/** Writes well-formed text, for which there is room, and gives where it ends. */
export const writeText = (bytes: Uint8Array, at: number, text: string): number => {
  let i = 0
  if (text.length < 32) { for (; i < text.length && text.charCodeAt(i) < 0x80; i++) bytes[at + i] = text.charCodeAt(i) }
  return at + (i === text.length ? i : utf8.encodeInto(text, bytes.subarray(at)).written)
}

/** The longest text that `writePlain` takes. */
export const LONGEST_PLAIN = 1 << 10

/** Writes ASCII whose codes have a `safety` of 2, or within it of 1, and gives where it ends. -1 for any other value. */
export const writePlain = (bytes: Uint8Array, at: number, text: unknown, safety: Uint8Array): number => {
  if (typeof text !== "string" || text.length === 0 || text.length > LONGEST_PLAIN) return -1
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i)
    if (code >= 0x80 || safety[code] === 0) return -1
    bytes[at + i] = code
  }
  return safety[bytes[at]] + safety[bytes[at + text.length - 1]] === 4 ? at + text.length : -1
}
