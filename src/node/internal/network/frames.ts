/**
 * Cuts a stream of bytes into frames. A frame is its payload's length (u32), the sending and the receiving worker
 * (u16 each), and the payload.
 */
import { DecodeError } from "../../../DataflowError.ts"
import { copy } from "../../../internal/driver/thread/index.ts"

const HEADER_BYTES = 8
const SLAB_BYTES = 2 ** 18

/** In place of the sender: the frame is about the connection, and its kind stands in place of the receiver. */
export const CONTROL = 0xffff
export const Kind = { hello: 0, refusal: 1, heartbeat: 2, farewell: 3 } as const

const writeFrame = (target: Buffer, at: number, from: number, to: number, payload: Uint8Array): void => {
  target.writeUInt32LE(payload.length, at)
  target.writeUInt16LE(from, at + 4)
  target.writeUInt16LE(to, at + 6)
  copy(payload, target, at + HEADER_BYTES)
}

/** Gathers frames in slabs, so that many small ones make one write. */
export class FrameWriter {
  private slab: Buffer = Buffer.alloc(0)
  private start: number = 0
  private end: number = 0
  private chunks: Array<Uint8Array> = []

  write(from: number, to: number, payload: Uint8Array): void {
    const size = HEADER_BYTES + payload.length
    if (this.end + size > this.slab.length) {
      this.seal()
      this.slab = Buffer.allocUnsafeSlow(Math.max(size, SLAB_BYTES))
      this.start = this.end = 0
    }
    writeFrame(this.slab, this.end, from, to, payload)
    this.end += size
  }

  /** The bytes written since the last call. They are never overwritten. */
  take(): Array<Uint8Array> {
    this.seal()
    return this.chunks.splice(0)
  }

  private seal(): void {
    if (this.end > this.start) this.chunks.push(this.slab.subarray(this.start, this.end))
    this.start = this.end
  }
}

export const controlFrame = (kind: number, payload: Uint8Array): Uint8Array => {
  const frame = Buffer.alloc(HEADER_BYTES + payload.length)
  writeFrame(frame, 0, CONTROL, kind, payload)
  return frame
}

export interface Frame {
  readonly from: number
  readonly to: number
  readonly payload: Uint8Array
}

/** Holds only the bytes that have arrived: a length is never trusted with an allocation. */
export class FrameReader {
  private readonly chunks: Array<Uint8Array> = []
  private buffered: number = 0
  private consumed: number = 0
  private header: DataView | undefined = undefined

  push(chunk: Uint8Array): void {
    this.chunks.push(chunk)
    this.buffered += chunk.length
  }

  /** The next frame, if all of it is here. Throws `DecodeError` as soon as a header announces too much. */
  next(maxPayloadBytes: number): Frame | undefined {
    if (this.header === undefined) {
      const bytes = this.take(HEADER_BYTES)
      if (bytes === undefined) return undefined
      this.header = new DataView(bytes.buffer, bytes.byteOffset, HEADER_BYTES)
    }
    const header = this.header
    const length = header.getUint32(0, true)
    if (length > maxPayloadBytes) {
      const reason = `a frame of ${length} bytes is over the limit of ${maxPayloadBytes}`
      throw new DecodeError({ reason, offset: this.consumed - HEADER_BYTES })
    }
    const payload = this.take(length)
    if (payload === undefined) return undefined
    this.header = undefined
    return { from: header.getUint16(4, true), to: header.getUint16(6, true), payload }
  }

  /** The next `length` bytes, if they are here; in place, if they came in one chunk. */
  take(length: number): Uint8Array | undefined {
    if (length > this.buffered) return undefined
    this.buffered -= length
    this.consumed += length
    const parts: Array<Uint8Array> = []
    let used = 0
    for (let missing = length; missing > 0;) {
      const chunk = this.chunks[used]
      const part = chunk.subarray(0, missing)
      parts.push(part)
      missing -= part.length
      if (part.length === chunk.length) used++
      else this.chunks[used] = chunk.subarray(part.length)
    }
    if (used > 0) this.chunks.splice(0, used)
    return parts.length === 1 ? parts[0] : Buffer.concat(parts, length)
  }
}
