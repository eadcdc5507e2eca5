/**
 * Little-endian writing and bounds-checked reading of bytes, for container codecs. A `Reader` never trusts a length:
 * it compares it with what is left before anything is allocated, and throws `DecodeError`.
 *
 * @example
 * ```ts
 * import { Wire } from "effect-dataflow"
 *
 * const writer = new Wire.Writer()
 * writer.u32(7)
 * writer.string("seven")
 * const reader = new Wire.Reader(writer.written())
 * console.log(reader.u32(), reader.string(), reader.remaining) // => 7 seven 0
 * ```
 *
 * @module
 */
import { DecodeError } from "./DataflowError.ts"
import { decodeTextAt, encodeText } from "./internal/value/text.ts"

/** A growable buffer, meant to be reset and reused. */
export class Writer {
  private buffer: Uint8Array = new Uint8Array(256)
  private view: DataView = new DataView(this.buffer.buffer)
  private position: number = 0

  get length(): number {
    return this.position
  }

  reset(): void {
    this.position = 0
  }

  /** What was written, as a view that the next write or reset invalidates. */
  written(): Uint8Array {
    return this.buffer.subarray(0, this.position)
  }

  u8(value: number): void {
    const at = this.claim(1)
    this.buffer[at] = value
  }

  u32(value: number): void {
    const at = this.claim(4)
    this.view.setUint32(at, value, true)
  }

  f64(value: number): void {
    const at = this.claim(8)
    this.view.setFloat64(at, value, true)
  }

  /** The bytes alone, without their length. */
  bytes(source: ArrayBufferView): void {
    const at = this.claim(source.byteLength)
    this.buffer.set(new Uint8Array(source.buffer, source.byteOffset, source.byteLength), at)
  }

  /** A byte length, then WTF-8, in which lone surrogates survive. */
  string(value: string): void {
    const at = this.claim(4 + 3 * value.length)
    const length = encodeText(value, this.buffer, at + 4)
    this.view.setUint32(at, length, true)
    this.position = at + 4 + length
  }

  private claim(size: number): number {
    const at = this.position
    if (at + size > this.buffer.length) {
      const grown = new Uint8Array(Math.max(2 * this.buffer.length, at + size))
      grown.set(this.buffer.subarray(0, at))
      this.buffer = grown
      this.view = new DataView(grown.buffer)
    }
    this.position = at + size
    return at
  }
}

/** Reads what a `Writer` wrote. The bytes are borrowed: copy whatever must outlive the call. */
export class Reader {
  private readonly buffer: Uint8Array
  private readonly view: DataView
  private position: number = 0

  constructor(bytes: Uint8Array) {
    this.buffer = bytes
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength)
  }

  get remaining(): number {
    return this.buffer.length - this.position
  }

  /** An error that points at the current position, for the caller to throw. */
  error(reason: string): DecodeError {
    return new DecodeError({ reason, offset: this.position })
  }

  u8(): number {
    return this.buffer[this.skip(1)]
  }

  u32(): number {
    return this.view.getUint32(this.skip(4), true)
  }

  f64(): number {
    return this.view.getFloat64(this.skip(8), true)
  }

  /** A `u32` count of items that take at least `itemBytes` each, refused if so many cannot follow. */
  count(itemBytes: number): number {
    const count = this.u32()
    if (count * itemBytes > this.remaining) {
      throw this.error(`${count} items cannot fit in the ${this.remaining} bytes that are left`)
    }
    return count
  }

  /** A view of the next `length` bytes. */
  bytes(length: number): Uint8Array {
    const at = this.skip(length)
    return this.buffer.subarray(at, at + length)
  }

  string(): string {
    const at = this.skip(this.u32())
    const text = decodeTextAt(this.buffer, at, this.position)
    if (text === undefined) throw this.error("a string is not valid WTF-8")
    return text
  }

  private skip(size: number): number {
    if (!(size >= 0 && size <= this.remaining)) {
      throw this.error(`${size} bytes are needed but ${this.remaining} are left`)
    }
    const at = this.position
    this.position = at + size
    return at
  }
}
