/** Where a sink's bytes go: straight to their file, or held beside it until a checkpoint commits them. */
import { constants, writeFileSync } from "node:fs"
import { type FileHandle, mkdir, open, readdir, rm } from "node:fs/promises"
import { dirname, join } from "node:path"
import { type OldContent, oldContentOf } from "./replace.ts"
import { changed, checksumAfter, codeOf, STANDARD } from "./system.ts"

/** The first `length` bytes of an output. */
export interface Extent {
  readonly length: number
  readonly checksum: number
}

export interface Output {
  append(bytes: Uint8Array): Promise<void>
  /** Makes what was appended durable. */
  seal(): Promise<void>
  /** Makes the first `length` bytes, which are sealed, the file's. */
  publish(length: number): Promise<void>
  /** Publishes everything. */
  finish(): Promise<void>
  close(): Promise<void>
}

export const nothing = async (): Promise<void> => {}

/** Pipes and devices cannot be synced, and on Windows nor can directories. */
export const sync = (handle: FileHandle): Promise<void> =>
  handle.sync().catch((error: unknown) => {
    if (!["EINVAL", "ENOTSUP", "EPERM"].includes(codeOf(error))) throw error
  })

export const syncDirectory = async (path: string): Promise<void> => {
  const handle = await open(path)
  await sync(handle).finally(() => handle.close())
}

/**
 * Adds to a regular file. That is a copy into the kernel's cache, which takes less than waking another thread to make it,
 * and a dataflow that its sink holds back would stand idle meanwhile.
 */
export const appendTo = async (handle: FileHandle, bytes: Uint8Array): Promise<void> => writeFileSync(handle.fd, bytes)

const standardOutput = (): Output => {
  // A failed write reaches its callback, and also the stream's listeners, of which there must be one.
  const ignore = (): void => {}
  process.stdout.on("error", ignore)
  return {
    append: (bytes) =>
      new Promise((resolve, reject) => process.stdout.write(bytes, (error) => error ? reject(error) : resolve())),
    seal: nothing,
    publish: nothing,
    finish: nothing,
    close: async () => void setImmediate(() => process.stdout.off("error", ignore))
  }
}

/** Replaces the file, and writes to it as records come. */
export const directOutput = async (path: string): Promise<Output> => {
  if (path === STANDARD) return standardOutput()
  await mkdir(dirname(path), { recursive: true })
  const handle = await open(path, constants.O_WRONLY | constants.O_CREAT)
  const old = await oldContentOf(handle)
  const isRegular = (await handle.stat()).isFile()
  return {
    append: (bytes) => old.discard().then(() => isRegular ? appendTo(handle, bytes) : handle.writeFile(bytes)),
    seal: nothing,
    publish: nothing,
    finish: () => old.discard().then(() => sync(handle)),
    close: () => handle.close().finally(() => old.release())
  }
}

/** The blocks of a file from `start` up to `end`, or to its own end. Each is valid until the next. */
async function* blocksOf(path: string, start: number, end: number): AsyncGenerator<Uint8Array> {
  if (start >= end) return
  const handle = await open(path)
  try {
    const buffer = new Uint8Array(1 << 18)
    for (let at = start; at < end;) {
      const { bytesRead } = await handle.read(buffer, 0, Math.min(buffer.length, end - at), at)
      if (bytesRead === 0) return
      yield buffer.subarray(0, bytesRead)
      at += bytesRead
    }
  } finally {
    await handle.close()
  }
}

/** The offsets of the segments that start before `length`, in order. */
const segmentsOf = async (directory: string, length: number): Promise<Array<number>> => {
  const names = await readdir(directory).catch((error: unknown) =>
    codeOf(error) === "ENOENT" ? [] : Promise.reject(error)
  )
  return names.map(Number).filter((offset) => offset < length).sort((a, b) => a - b)
}

/** The bytes of `extent`, from a file and its segments. It only reads, so that a wrong file can be put right. */
export async function* committedBlocks(
  path: string,
  directory: string | undefined,
  extent: Extent
): AsyncGenerator<Uint8Array> {
  let [length, checksum] = [0, 0]
  async function* read(name: string, offset: number, end: number): AsyncGenerator<Uint8Array> {
    for await (const block of blocksOf(name, length - offset, end - offset)) {
      checksum = checksumAfter(checksum, block)
      length += block.length
      yield block
    }
  }
  async function* readFile(end: number): AsyncGenerator<Uint8Array> {
    try {
      yield* read(path, 0, end)
    } catch (error) {
      if (codeOf(error) !== "ENOENT") throw error
    }
    if (length < end) throw changed(path, "has been shortened or removed")
  }
  for (const offset of directory === undefined ? [] : await segmentsOf(directory, extent.length)) {
    yield* readFile(offset)
    yield* read(join(directory!, String(offset)), offset, extent.length)
  }
  yield* readFile(extent.length)
  if (checksum !== extent.checksum) throw changed(path)
}

/** Refuses a file that its segments would not make into `extent`. */
export const verify = async (path: string, directory: string | undefined, extent: Extent): Promise<void> => {
  for await (const _ of committedBlocks(path, directory, extent));
}

/**
 * Bytes wait in `PATH.pending/OFFSET`, a segment for each checkpoint, so the file holds committed records only.
 *
 * Publishing copies a segment to its offset and deletes it once the file is synced. After a crash at any point, each
 * sealed byte is therefore in the file or in its segment, and copying again changes nothing.
 */
class StagedOutput implements Output {
  private readonly file: FileHandle
  private readonly directory: string
  private segment: FileHandle | undefined = undefined
  private old: OldContent | undefined = undefined
  private length: number

  constructor(file: FileHandle, directory: string, length: number) {
    this.file = file
    this.directory = directory
    this.length = length
  }

  async append(bytes: Uint8Array): Promise<void> {
    if (this.segment === undefined) {
      await mkdir(this.directory, { recursive: true })
      this.segment = await open(join(this.directory, String(this.length)), "w")
    }
    await appendTo(this.segment, bytes)
    this.length += bytes.length
  }

  async seal(): Promise<void> {
    const { segment } = this
    if (segment === undefined) return
    this.segment = undefined
    await sync(segment).finally(() => segment.close())
    await syncDirectory(this.directory)
    await syncDirectory(dirname(this.directory))
  }

  async publish(length: number): Promise<void> {
    await this.old?.discard()
    for (const offset of await segmentsOf(this.directory, length)) {
      const name = join(this.directory, String(offset))
      let at = offset
      for await (const block of blocksOf(name, 0, length - offset)) {
        for (const start = at; at < start + block.length;) {
          at += (await this.file.write(block, at - start, start + block.length - at, at)).bytesWritten
        }
      }
      await sync(this.file)
      await rm(name)
    }
  }

  /** Publishes `extent`, and drops all that was written after it. */
  async restore(extent: Extent): Promise<void> {
    await this.publish(extent.length)
    await rm(this.directory, { recursive: true, force: true })
    if (extent.length === 0) this.old = await oldContentOf(this.file)
    else await this.file.truncate(extent.length)
  }

  async finish(): Promise<void> {
    await this.seal()
    await this.publish(this.length)
    await rm(this.directory, { recursive: true, force: true })
  }

  async close(): Promise<void> {
    this.old?.release()
    await Promise.all([this.segment?.close(), this.file.close()])
  }
}

/** Goes on with the file from the end of `extent`. */
export const stagedOutput = async (path: string, extent: Extent): Promise<Output> => {
  const directory = `${path}.pending`
  await verify(path, directory, extent)
  await mkdir(dirname(path), { recursive: true })
  const output = new StagedOutput(await open(path, constants.O_RDWR | constants.O_CREAT), directory, extent.length)
  try {
    await output.restore(extent)
    return output
  } catch (error) {
    await output.close()
    throw error
  }
}
