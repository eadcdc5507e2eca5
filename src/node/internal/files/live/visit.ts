/**
 * Reading one tracked file while it may grow, move or be truncated.
 *
 * No byte reaches the format's reader unless it continues the bytes before it: the file's start is compared with its
 * print, and each later read takes in the end of the one before. So two files are never spliced.
 */
import { readSync } from "node:fs"
import { type FileHandle, open, stat } from "node:fs/promises"
import { CR, LF } from "../../../../internal/io/formats/index.ts"
import { concat } from "../../../../internal/value/index.ts"
import type { Chunk } from "../../../../Source.ts"
import { type Bytes, gunzipped, READ_BYTES } from "../bytes.ts"
import type { FileReader, Reading } from "../reader.ts"
import { codeOf } from "../system.ts"
import { entryOf } from "./entries.ts"
import { continues, printOf, START_BYTES } from "./print.ts"
import type { TrackedFile } from "./trackedFile.ts"

const OVERLAP_BYTES = 1 << 12
const NOTHING = new Uint8Array(0)

/**
 * Why no more chunks come. `dry`: there is no more for now. `end`: the file is complete. `cut`: it is a copy that stops
 * in the middle of a line. `moved`: the file is not there, or what is there is another.
 */
export type Halt = "dry" | "end" | "cut" | "moved"

/** Thrown through the format's reader, so that it does not take what it holds for a last record. */
class Halted extends Error {
  readonly halt: Halt

  constructor(halt: Halt) {
    super(halt)
    this.halt = halt
  }
}

export class Visit<A, P> {
  /** Of the copy that it reads. */
  readonly id: string
  /** The file's stamp when it last had the end of the file in sight. */
  stamp: string
  /** How far into that copy it is. */
  offset: number = 0
  private readonly file: TrackedFile<P>
  private readonly reader: FileReader<A, P>
  private readonly signal: AbortSignal
  private readonly isSettled: () => boolean
  private readonly chunks: AsyncGenerator<Chunk<A, P>>
  private handle: FileHandle | undefined = undefined
  /** How much content has been passed on. */
  private length: number = 0
  private isDry: boolean = false
  private caller: { resolve(step: Chunk<A, P> | Halt): void; reject(error: unknown): void } | undefined = undefined
  private paused: { resolve(): void; reject(error: unknown): void } | undefined = undefined

  /** `isSettled` says whether the end of the file, as it is at that moment, is final. */
  constructor(
    file: TrackedFile<P>,
    reader: FileReader<A, P>,
    { name, ...reading }: Pick<Reading<P>, "fieldsRead" | "signal"> & { readonly name: string },
    isSettled: () => boolean
  ) {
    this.id = file.id
    this.stamp = file.stamp
    this.file = file
    this.reader = reader
    this.signal = reading.signal
    this.isSettled = isSettled
    const feed = { bytes: this.content(), isDry: () => this.isDry }
    this.chunks = reader.read(reader.unit === "file" ? file.path : name, { ...reading, from: file.at, feed })
  }

  /** After any halt but `dry`, it must be closed. */
  async next(): Promise<Chunk<A, P> | Halt> {
    if (this.reader.unit === "file") return this.nextOfWhole()
    try {
      return await new Promise((resolve, reject) => {
        const { paused } = this
        this.caller = { resolve, reject }
        this.paused = undefined
        if (paused !== undefined) return paused.resolve()
        this.chunks.next().then(
          (step) => this.caller!.resolve(step.done === true ? "end" : step.value),
          (error) => this.caller!.reject(error)
        )
      })
    } catch (error) {
      if (error instanceof Halted) return error.halt
      if (codeOf(error) === "ENOENT") return "moved"
      throw error
    }
  }

  /** Closes its descriptor, which it opens again by name when it needs it. */
  async release(): Promise<void> {
    const { handle } = this
    this.handle = undefined
    this.file.isHeld = false
    await handle?.close()
  }

  async close(): Promise<void> {
    this.paused?.reject(new Halted("dry"))
    await this.chunks.return(undefined)
    await this.release()
  }

  /** A format that is read from its end fails on a file that is still being written, and is then tried again. */
  private async nextOfWhole(): Promise<Chunk<A, P> | Halt> {
    const { file } = this
    const isSame = async (): Promise<boolean> => {
      const entry = await stat(file.path).then((stats) => entryOf(file.path, stats), () => undefined)
      return entry?.id === this.id && entry.stamp === this.stamp
    }
    if (this.offset === 0 && !await isSame()) return "moved"
    this.offset = 1
    try {
      const step = await this.chunks.next()
      return step.done === true ? "end" : step.value
    } catch (error) {
      if (!await isSame()) return "moved"
      if (this.isSettled()) throw error
      file.drained = this.stamp
      return "dry"
    }
  }

  private async opened(): Promise<FileHandle> {
    if (this.handle !== undefined) return this.handle
    const handle = this.handle = await open(this.file.path)
    if (entryOf("", await handle.stat()).id !== this.id) throw new Halted("moved")
    this.file.isHeld = true
    return handle
  }

  /** The bytes on disk, with an empty chunk each time that they run dry. */
  private async *stored(): Bytes {
    const { file } = this
    this.offset = file.hole
    for (let last: Uint8Array = NOTHING;;) {
      this.signal.throwIfAborted()
      const handle = await this.opened()
      const wanted = last.length + Math.min(READ_BYTES, Math.max(OVERLAP_BYTES, file.size - this.offset))
      const [buffer, from] = [Buffer.allocUnsafeSlow(wanted), this.offset - last.length]
      // Bytes that may extend the print are read at once. A scan in between could see the file truncated and refilled
      // with all that the print has so far, and would then take the copy for a new file.
      const bytesRead = file.print.length < START_BYTES
        ? readSync(handle.fd, buffer, 0, wanted, from)
        : (await handle.read(buffer, 0, wanted, from)).bytesRead
      if (bytesRead < last.length || !buffer.subarray(0, last.length).equals(last)) throw new Halted("moved")
      if (bytesRead > last.length) {
        const bytes = new Uint8Array(buffer.buffer, last.length, bytesRead - last.length)
        last = new Uint8Array(buffer.subarray(Math.max(0, bytesRead - OVERLAP_BYTES), bytesRead))
        this.offset += bytes.length
        yield bytes
        if (bytesRead === wanted) continue
      }
      const entry = entryOf(file.path, await handle.stat())
      if (entry.size < this.offset || file.id !== this.id) throw new Halted("moved")
      file.observe(entry)
      if (entry.size > this.offset) continue
      file.drained = this.stamp = file.stamp
      if (this.isSettled()) return
      yield NOTHING
      // While the chunks so far were being taken, it may have grown.
      if (file.drained === file.stamp) await this.pause()
    }
  }

  private pause(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.paused = { resolve, reject }
      this.caller!.resolve("dry")
    })
  }

  /** What the format's reader gets. */
  private async *content(): Bytes {
    const { file } = this
    let start: Uint8Array | undefined = NOTHING
    let endsLine = true
    for await (let bytes of file.isGzip ? gunzipped(this.stored()) : this.stored()) {
      this.isDry = bytes.length === 0
      if (start !== undefined && !this.isDry) {
        const all: Uint8Array = start = concat([start, bytes])
        if (all.length < file.print.length) continue
        if (!continues(all, file.print) || file.id !== this.id) throw new Halted("moved")
        if (Math.min(all.length, START_BYTES) > file.print.length) file.print = printOf(all.subarray(0, START_BYTES))
        if (all.length >= START_BYTES) start = undefined
        bytes = all.subarray(this.length)
      }
      if (this.isDry && start !== undefined && start.length > this.length) throw new Halted("moved")
      if (!this.isDry) endsLine = bytes.at(-1) === LF || bytes.at(-1) === CR
      file.isWhole = endsLine && !file.isGzip
      file.length = Math.max(file.length, this.length += bytes.length)
      yield bytes
    }
    if (start !== undefined && start.length > this.length) throw new Halted("moved")
    // A copy lacks what was written between the copying and the truncation, though that may have been read.
    const isShort = this.length < file.length
    if (!isShort && (file.fate !== "copied" || endsLine || this.reader.unit !== "line")) return
    this.isDry = true
    yield NOTHING
    throw new Halted(isShort ? "end" : "cut")
  }
}
