/**
 * One worker's share of a large text file, whose stretches are blocks of equal size.
 *
 * A block's records are those that end in it. Where they start, and on which line, is known only when its turn comes,
 * so a block is decoded beforehand on the guess that they start after the last line end before it. That is wrong inside
 * a quoted cell, and the block is then decoded again.
 */
import { type FileHandle, open } from "node:fs/promises"
import {
  type Collected,
  type Decode,
  HEAD_BYTES,
  LF,
  Progress,
  type ReadOptions,
  rowError,
  type TextFormat
} from "../../../internal/io/formats/index.ts"
import type { Stretch } from "../../../internal/io/source/index.ts"
import type { Chunk, RowError } from "../../../Source.ts"
import { isGzipped, isPipe } from "./bytes.ts"
import { changed, checksumAfter, readAt } from "./system.ts"
import type { TextPosition } from "./textReader.ts"
import { utf8StartOf } from "./unicode.ts"

/** How a file is divided. */
export interface Blocking {
  readonly blockBytes: number
  /** A file with less than this left to read stays with one worker. */
  readonly leastBytes: number
}

export const BLOCKING: Blocking = { blockBytes: 1 << 21, leastBytes: 1 << 22 }

/** How many of its blocks a worker decodes before their turn. */
const AHEAD = 2
/** How far before a block the guess looks for a line end. */
const LOOK_BACK = 1 << 14

type TextChunk<A> = Chunk<A, TextPosition> & { readonly next?: Stretch }

/** A file of plain UTF-8, whose offsets therefore are those of positions, but for a byte order mark. */
interface Opened<A> {
  readonly handle: FileHandle
  readonly mark: number
  /** What shows that another worker has the same file: its size so far, and the checksum of its head. */
  readonly facts: readonly [size: number, head: number]
  readonly progress: Progress<A>
  readonly decode: Decode<A>
}

/** The records of a block, as if they started at `offset` and on `line`. */
interface Block<A> {
  readonly offset: number
  readonly line: number
  /** The bytes of the records. */
  readonly bytes: Uint8Array
  readonly lineCount: number
  readonly records: Collected<A>
  readonly rejected: ReadonlyArray<RowError>
  readonly isLast: boolean
  readonly fault: { readonly error: unknown } | undefined
}

export class TextBlocks<A> {
  private readonly path: string
  private readonly format: TextFormat<A>
  private readonly options: ReadOptions & Blocking & { readonly encoding?: string | undefined; readonly peers: number }
  /** The memory of blocks that have had their turn. */
  private readonly spares: Array<ArrayBufferLike> = []
  private handle: FileHandle | undefined = undefined
  private opening: Promise<Opened<A> | undefined> | undefined = undefined
  private readonly guesses: Map<number, Promise<Block<A> | undefined>> = new Map()

  constructor(path: string, format: TextFormat<A>, options: TextBlocks<A>["options"]) {
    this.path = path
    this.format = format
    this.options = options
  }

  /** Passes on the chunks of an ordinary reader: the first of them if the rest is worth dividing, and otherwise all. */
  async *start(chunks: AsyncIterable<Chunk<A, TextPosition>>): AsyncGenerator<TextChunk<A>> {
    let isFirst = true
    for await (const chunk of chunks) {
      const { head, offset } = chunk.position
      const file = isFirst && head === HEAD_BYTES ? await this.open() : undefined
      isFirst = false
      if (file === undefined || file.facts[0] - offset < this.options.leastBytes) yield chunk
      else return yield { ...chunk, next: { index: Math.floor(offset / this.options.blockBytes), facts: file.facts } }
    }
  }

  /** The records of a block, from the position that those before it have reached. */
  async *read(from: TextPosition, { facts, index }: Stretch): AsyncGenerator<TextChunk<A>> {
    const file = await this.open()
    if (file?.facts[1] !== facts[1]) throw changed(this.path, "is not the same on every worker, or has changed")
    const guess = await this.guesses.get(index)
    this.guesses.delete(index)
    const block = guess?.offset === from.offset && guess.fault === undefined
      ? guess
      : this.decode(file, await this.bytesOf(file, from.offset, index), from, index)
    const { bytes, fault, isLast, lineCount, records: { lines, ...content } } = block
    const [offset, shift] = [from.offset + bytes.length, from.line - block.line]
    if (isLast && fault === undefined && file.mark + offset < facts[0]) throw changed(this.path, "has been shortened")
    yield {
      ...content,
      rejected: block.rejected.map(({ field, line, reason, source, text }) =>
        rowError({ source, line: line + shift, field, reason, text })
      ),
      position: { ...from, offset, line: from.line + lineCount, checksum: checksumAfter(from.checksum, bytes) },
      locate: (row) => ({ source: this.path, line: lines[row] + shift }),
      ...!isLast && fault === undefined && { next: { index: index + 1, facts } }
    }
    if (fault !== undefined) throw fault.error
    this.spares.push(bytes.buffer)
    for (let ahead = 1; ahead <= AHEAD && !isLast; ahead++) {
      const own = index + ahead * this.options.peers
      // Whatever goes wrong with a guess goes wrong again, and is reported, when its turn comes.
      if (!this.guesses.has(own)) this.guesses.set(own, this.guess(file, own).catch(() => undefined))
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.opening, ...this.guesses.values()])
    await this.handle?.close()
  }

  private open(): Promise<Opened<A> | undefined> {
    const { format, options, path } = this
    const opened = async (): Promise<Opened<A> | undefined> => {
      if (isPipe(path)) return undefined
      const handle = this.handle = await open(path)
      const { size } = await handle.stat()
      const start = await readAt(handle, size, 0, Math.min(size, HEAD_BYTES + 3))
      const mark = isGzipped(start) ? undefined : utf8StartOf(start, options.encoding, path)
      if (mark === undefined) return undefined
      const head = start.subarray(mark, mark + HEAD_BYTES)
      const progress = new Progress<A>(path, options)
      return {
        handle,
        mark,
        facts: [size, checksumAfter(0, head)],
        progress,
        decode: format.open(head, "cut", progress)!
      }
    }
    return this.opening ??= opened()
  }

  private endOf(index: number): number {
    return (index + 1) * this.options.blockBytes
  }

  /** The bytes from `offset` to the end of a block, or of the file. */
  private async bytesOf({ handle, mark }: Opened<A>, offset: number, index: number): Promise<Uint8Array> {
    const wanted = this.endOf(index) - offset
    const spare = this.spares.pop()
    const fits = spare !== undefined && spare.byteLength >= wanted
    const bytes = new Uint8Array(fits ? spare : new ArrayBuffer(wanted + LOOK_BACK), 0, wanted)
    let length = 0
    for (let read = 1; read > 0 && length < bytes.length; length += read) {
      read = (await handle.read(bytes, length, bytes.length - length, mark + offset + length)).bytesRead
    }
    return bytes.subarray(0, length)
  }

  private async guess(file: Opened<A>, index: number): Promise<Block<A> | undefined> {
    const start = this.endOf(index - 1)
    const back = Math.min(LOOK_BACK, start)
    const bytes = await this.bytesOf(file, start - back, index)
    const skipped = bytes.lastIndexOf(LF, back - 1) + 1
    if (skipped === 0) return undefined
    return this.decode(file, bytes.subarray(skipped), { offset: start - back + skipped, line: 1, isGuess: true }, index)
  }

  private decode(
    { decode, progress }: Opened<A>,
    all: Uint8Array,
    { isGuess = false, line, offset }: { readonly offset: number; readonly line: number; readonly isGuess?: boolean },
    index: number
  ): Block<A> {
    const isLast = offset + all.length < this.endOf(index)
    let fault: Block<A>["fault"]
    Object.assign(progress, { at: 0, line, rejected: [], isGuess })
    try {
      decode(all, isLast, progress)
    } catch (error) {
      fault = { error }
    }
    const { at, records, rejected } = progress
    const lineCount = progress.line - line
    return { offset, line, bytes: all.subarray(0, at), lineCount, records: records.take(), rejected, isLast, fault }
  }
}
