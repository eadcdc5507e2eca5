/** The bytes of a file, a pipe or standard input, decompressed. */
import { constants, createReadStream, openSync, readFileSync, statSync } from "node:fs"
import { open } from "node:fs/promises"
import type { Readable } from "node:stream"
import { isMainThread } from "node:worker_threads"
import { createGunzip } from "node:zlib"
import { concat } from "../../../internal/value/index.ts"
import { changed, STANDARD } from "./system.ts"

export type Bytes = AsyncGenerator<Uint8Array, void>

export const READ_BYTES = 1 << 17
/** Each chunk has a fixed cost, so a long file is read in larger ones, unless many files are open. */
const LONG_READ_BYTES = 1 << 20
const LONG_AFTER_BYTES = 1 << 21
const MOST_LONG_READERS = 4

/** How many files are being read on this thread. */
let readers = 0

/** The next read is under way while a chunk is used. */
async function* fileBytes(path: string, reuses: boolean): Bytes {
  const handle = await open(path)
  const buffers: Array<Buffer> = []
  const readFrom = (offset: number, turn: number): Promise<Uint8Array> => {
    const isLong = offset >= LONG_AFTER_BYTES && readers <= MOST_LONG_READERS
    const length = isLong ? LONG_READ_BYTES : READ_BYTES
    const kept = reuses && buffers[turn & 1]?.length === length
    const buffer = buffers[turn & 1] = kept ? buffers[turn & 1] : Buffer.allocUnsafeSlow(length)
    const reading = handle.read(buffer, 0, length, offset).then(({ bytesRead }) => plain(buffer.subarray(0, bytesRead)))
    // Its failure is met when it is awaited, if it ever is.
    reading.catch(() => {})
    return reading
  }
  readers++
  try {
    let offset = 0
    for (let turn = 0, bytes = await readFrom(0, 0); bytes.length > 0;) {
      const next = readFrom(offset += bytes.length, ++turn)
      yield bytes
      bytes = await next
    }
    if ((await handle.stat()).size < offset) throw changed(path, "has been shortened")
  } finally {
    readers--
    await handle.close()
  }
}

async function* rawBytes(path: string, signal: AbortSignal, reuses: boolean): Bytes {
  const entry = path === STANDARD ? undefined : statSync(path)
  // Three trips through the thread pool would cost a short file more than decoding it does.
  if (entry?.isFile() && entry.size < READ_BYTES) return yield plain(readFileSync(path))
  if (entry?.isFile()) return yield* fileBytes(path, reuses)
  const [{ Socket }, { addAbortSignal }] = await Promise.all([import("node:net"), import("node:stream")])
  let stream: Readable
  if (entry === undefined) stream = isMainThread ? process.stdin : createReadStream("", { fd: 0, autoClose: false })
  else {
    // A blocking read of a pipe could not be interrupted.
    stream = entry.isFIFO()
      ? new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false })
      : createReadStream(path)
  }
  for await (const chunk of addAbortSignal(signal, stream)) yield plain(chunk)
}

/** Decoders stay fast by seeing one class of array, and never a Buffer. */
const plain = (buffer: Uint8Array): Uint8Array => new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.length)

/** Passes bytes through whatever `choose` picks once it has seen the first four, or all that there are. */
export async function* sniffing(bytes: Bytes, choose: (start: Uint8Array, all: Bytes) => Bytes): Bytes {
  try {
    let start: Uint8Array = new Uint8Array(0)
    while (start.length < 4) {
      const next = await bytes.next()
      if (next.done === true) break
      start = concat([start, next.value])
    }
    const all = async function*(): Bytes {
      yield start
      yield* bytes
    }
    yield* choose(start, all())
  } finally {
    await bytes.return()
  }
}

/** It gives all that a chunk holds before it asks for the next, and passes an empty chunk on. */
export async function* gunzipped(bytes: Bytes): Bytes {
  let wake = (): void => {}
  let isBusy = false
  const rest = (): void => {
    isBusy = false
    wake()
  }
  const gunzip = createGunzip({ chunkSize: READ_BYTES }).on("readable", () => wake()).on("close", rest).on(
    "error",
    rest
  )
  async function* output(start: () => void): Bytes {
    isBusy = !gunzip.destroyed
    for (start();;) {
      if (gunzip.errored !== null) throw gunzip.errored
      const chunk: Buffer | null = gunzip.read()
      if (chunk !== null) yield plain(chunk)
      else if (isBusy) await new Promise<void>((resolve) => wake = resolve)
      else return
    }
  }
  try {
    for await (const chunk of bytes) {
      if (chunk.length === 0) yield chunk
      else yield* output(() => gunzip.write(chunk, rest))
    }
    yield* output(() => gunzip.end())
  } finally {
    gunzip.destroy()
  }
}

export const isGzipped = (start: Uint8Array): boolean => start[0] === 0x1f && start[1] === 0x8b

/** The bytes at `path`. Gzip is known by its content. With `reuses` a chunk may be overwritten once the next is asked for. */
export const bytesOf = (path: string, signal: AbortSignal, reuses: boolean = false): Bytes =>
  sniffing(rawBytes(path, signal, reuses), (start, all) => isGzipped(start) ? gunzipped(all) : all)

/** Whether `path` is a pipe or a device. Whatever is wrong with a path comes out when it is read. */
export const isPipe = (path: string): boolean => {
  try {
    return path === STANDARD || statSync(path, { throwIfNoEntry: false })?.isFile() === false
  } catch {
    return false
  }
}
