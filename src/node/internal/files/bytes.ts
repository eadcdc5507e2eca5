/** The bytes of a file, a pipe or standard input, decompressed. */
import { constants, createReadStream, openSync } from "node:fs"
import { type FileHandle, open, stat } from "node:fs/promises"
import { Socket } from "node:net"
import { addAbortSignal, type Readable } from "node:stream"
import { setTimeout as sleep } from "node:timers/promises"
import { isMainThread } from "node:worker_threads"
import { createGunzip } from "node:zlib"
import { concat } from "../../../internal/io/formats/index.ts"
import { changed, STANDARD } from "./system.ts"

export type Bytes = AsyncGenerator<Uint8Array, void>

const READ_BYTES = 1 << 17
const POLL_MILLIS = 100
/** How much of what was last read must still be there when a followed file grows. */
const OVERLAP_BYTES = 64

/** Waits until a followed file has grown. One that is cut, rewritten or replaced instead is refused. */
const growth = async (
  path: string,
  handle: FileHandle,
  offset: number,
  last: Uint8Array,
  signal: AbortSignal
): Promise<void> => {
  for (;;) {
    await sleep(POLL_MILLIS, undefined, { signal })
    const [held, named] = await Promise.all([handle.stat(), stat(path).catch(() => undefined)])
    if (held.size < offset) throw changed(path, "has been shortened")
    const { buffer } = await handle.read(Buffer.alloc(last.length), 0, last.length, offset - last.length)
    if (!buffer.equals(last)) throw changed(path)
    if (held.size > offset) return
    if (named?.ino !== held.ino) throw changed(path, "has been moved or replaced")
  }
}

async function* fileBytes(path: string, follow: boolean, signal: AbortSignal, reuses: boolean): Bytes {
  const handle = await open(path)
  try {
    let last: Uint8Array = new Uint8Array(0)
    const only = reuses ? Buffer.allocUnsafeSlow(READ_BYTES) : undefined
    for (let offset = 0;;) {
      const buffer = only ?? Buffer.allocUnsafeSlow(READ_BYTES)
      const { bytesRead } = await handle.read(buffer, 0, READ_BYTES, offset)
      if (bytesRead > 0) {
        offset += bytesRead
        last = new Uint8Array(buffer.subarray(Math.max(0, bytesRead - OVERLAP_BYTES), bytesRead))
        yield new Uint8Array(buffer.buffer, 0, bytesRead)
      } else if (follow) await growth(path, handle, offset, last, signal)
      else if ((await handle.stat()).size < offset) throw changed(path, "has been shortened")
      else return
    }
  } finally {
    await handle.close()
  }
}

async function* rawBytes(path: string, follow: boolean, signal: AbortSignal, reuses: boolean): Bytes {
  let stream: Readable
  if (path === STANDARD) stream = isMainThread ? process.stdin : createReadStream("", { fd: 0, autoClose: false })
  else {
    const entry = await stat(path)
    if (entry.isFile()) return yield* fileBytes(path, follow, signal, reuses)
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

/** It reads ahead, so it calls `stop` when it is done, to end a read that is waiting. */
async function* gunzipped(bytes: Bytes, stop: () => void): Bytes {
  const gunzip = createGunzip({ chunkSize: READ_BYTES })
  const feed = async (): Promise<void> => {
    for await (const chunk of bytes) {
      await new Promise((resolve) => gunzip.write(chunk, resolve))
      if (gunzip.destroyed) return
    }
    gunzip.end()
  }
  feed().catch((error: Error) => gunzip.destroy(error))
  try {
    for await (const chunk of gunzip) yield plain(chunk)
  } finally {
    stop()
  }
}

export const isGzipped = (start: Uint8Array): boolean => start[0] === 0x1f && start[1] === 0x8b

/**
 * The bytes at `path`. Gzip is known by its content. With `follow` they never end, and with `reuses` a chunk may be
 * overwritten once the next is asked for.
 */
export const bytesOf = (path: string, follow: boolean, signal: AbortSignal, reuses: boolean = false): Bytes => {
  const done = new AbortController()
  return sniffing(
    rawBytes(path, follow, AbortSignal.any([signal, done.signal]), reuses),
    (start, all) => isGzipped(start) ? gunzipped(all, () => done.abort()) : all
  )
}

/** Whether `path` is a file on disk, and no pipe or device. */
export const isRegular = async (path: string): Promise<boolean> => path !== STANDARD && (await stat(path)).isFile()
