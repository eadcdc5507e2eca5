/**
 * A queue of frames in shared memory, for one writer and one reader.
 *
 * `tail` and `head` count the bytes written and released, modulo 2³². The bytes between them are the reader's and the
 * rest the writer's; each side touches its bytes first and moves its counter afterwards. A record is the length of a
 * piece, the length of its frame, and the piece, padded to 8 bytes. It never wraps, so a frame of one piece is read in
 * place, aligned for any typed array. A record takes at most half of the ring, so it always fits into an empty one.
 */
import { Bell } from "./bell.ts"
import { copy } from "./copy.ts"

// What the two sides write lies on separate cache lines.
const LINE_BYTES = 128
const TAIL = 0
const HEAD = LINE_BYTES / 4
const DATA_BELL_OFFSET = 2 * LINE_BYTES
const ROOM_BELL_OFFSET = 3 * LINE_BYTES
const CONTROL_BYTES = 4 * LINE_BYTES

const HEADER_BYTES = 8
/** In place of a piece's length: the next record is at the start of the ring. */
const WRAP = -1

const recordBytes = (pieceBytes: number): number => (HEADER_BYTES + pieceBytes + 7) & ~7

/** The memory of an empty ring that holds at least `bytes`. */
export const allocateRing = (bytes: number): SharedArrayBuffer =>
  new SharedArrayBuffer(CONTROL_BYTES + 2 ** Math.ceil(Math.log2(Math.max(bytes, 4 * HEADER_BYTES))))

class RingEnd {
  /** Rung by the writer when there is something to read. */
  declare readonly data: Bell
  /** Rung by the reader when it has made room. */
  declare readonly room: Bell
  declare protected readonly memory: SharedArrayBuffer
  declare protected readonly capacity: number
  declare protected readonly counters: Int32Array
  declare protected readonly words: Int32Array

  constructor(memory: SharedArrayBuffer) {
    this.data = new Bell(memory, DATA_BELL_OFFSET)
    this.room = new Bell(memory, ROOM_BELL_OFFSET)
    this.memory = memory
    this.capacity = (memory.byteLength - CONTROL_BYTES) | 0
    this.counters = new Int32Array(memory, 0, CONTROL_BYTES / 4)
    this.words = new Int32Array(memory, CONTROL_BYTES)
  }
}

export class RingWriter extends RingEnd {
  private readonly bytes: Buffer = Buffer.from(this.memory, CONTROL_BYTES)
  private readonly maxPieceBytes: number = (this.capacity >> 1) - HEADER_BYTES
  private tail: number = 0
  /** The reader's counter as last seen. It is read again only when the ring looks full. */
  private head: number = 0

  /** Writes what fits of `frame` from `start` on. Returns where to go on from, or -1 when all is written. */
  write(frame: Uint8Array, start: number): number {
    const length = frame.length
    if (length <= this.maxPieceBytes) return this.writePiece(frame, length) ? -1 : 0
    for (let at = start; at < length; at += this.maxPieceBytes) {
      if (!this.writePiece(frame.subarray(at, at + this.maxPieceBytes), length)) return at
    }
    return -1
  }

  private writePiece(piece: Uint8Array, frameBytes: number): boolean {
    const size = recordBytes(piece.length)
    let at = this.tail & (this.capacity - 1)
    const skipped = at + size > this.capacity ? this.capacity - at : 0
    const tail = (this.tail + skipped + size) | 0
    if (((tail - this.head) | 0) > this.capacity) {
      this.head = Atomics.load(this.counters, HEAD)
      if (((tail - this.head) | 0) > this.capacity) return false
    }
    if (skipped > 0) {
      this.words[at >> 2] = WRAP
      at = 0
    }
    this.words[at >> 2] = piece.length
    this.words[(at >> 2) + 1] = frameBytes
    copy(piece, this.bytes, at + HEADER_BYTES)
    this.tail = tail
    Atomics.store(this.counters, TAIL, tail)
    this.data.ring()
    return true
  }
}

export class RingReader extends RingEnd {
  private head: number = 0
  /** The frame that is arriving in pieces, and how much of it has. */
  private partial: Buffer | undefined = undefined
  private partialBytes: number = 0

  get isEmpty(): boolean {
    return Atomics.load(this.counters, TAIL) === this.head
  }

  /** Lends out the frames that were complete when the call began. */
  read(receive: (frame: Uint8Array) => void): void {
    const tail = Atomics.load(this.counters, TAIL)
    while (this.head !== tail) {
      const at = this.head & (this.capacity - 1)
      const pieceBytes = this.words[at >> 2]
      if (pieceBytes === WRAP) {
        this.head = (this.head + this.capacity - at) | 0
        continue
      }
      const frameBytes = this.words[(at >> 2) + 1] >>> 0
      const piece = new Uint8Array(this.memory, CONTROL_BYTES + at + HEADER_BYTES, pieceBytes)
      this.head = (this.head + recordBytes(pieceBytes)) | 0
      try {
        if (pieceBytes === frameBytes) receive(piece)
        else this.assemble(piece, frameBytes, receive)
      } finally {
        Atomics.store(this.counters, HEAD, this.head)
        this.room.ring()
      }
    }
  }

  private assemble(piece: Uint8Array, frameBytes: number, receive: (frame: Uint8Array) => void): void {
    const frame = this.partial ??= Buffer.allocUnsafeSlow(frameBytes)
    copy(piece, frame, this.partialBytes)
    this.partialBytes += piece.length
    if (this.partialBytes < frameBytes) return
    this.partial = undefined
    this.partialBytes = 0
    receive(new Uint8Array(frame.buffer))
  }
}
