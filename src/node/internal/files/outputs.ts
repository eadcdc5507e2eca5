/** Where a sink's bytes go: straight to their file, or held beside it until a checkpoint commits them. */
import { constants } from "node:fs"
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

const nothing = async (): Promise<void> => {}

/** Pipes and devices cannot be synced, and on Windows nor can directories. */
const sync = (handle: FileHandle): Promise<void> =>
  handle.sync().catch((error: unknown) => {
    if (!["EINVAL", "ENOTSUP", "EPERM"].includes(codeOf(error))) throw error
  })

const syncDirectory = async (path: string): Promise<void> => {
  const handle = await open(path)
  await sync(handle).finally(() => handle.close())
}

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
  return {
    append: (bytes) => old.discard().then(() => handle.writeFile(bytes)),
    seal: nothing,
    publish: nothing,
    finish: () => old.discard().then(() => sync(handle)),
    close: () => handle.close().finally(() => old.release())
  }
}

/** The blocks of a file from its start, up to `length` bytes. Each is valid until the next. */
async function* blocksOf(handle: FileHandle, length: number): AsyncGenerator<Uint8Array> {
  const buffer = new Uint8Array(1 << 18)
  for (let at = 0; at < length;) {
    const { bytesRead } = await handle.read(buffer, 0, Math.min(buffer.length, length - at), at)
    if (bytesRead === 0) return
    yield buffer.subarray(0, bytesRead)
    at += bytesRead
  }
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
    await this.segment.writeFile(bytes)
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
    const names = await readdir(this.directory).catch((error: unknown) =>
      codeOf(error) === "ENOENT" ? [] : Promise.reject(error)
    )
    for (const offset of names.map(Number).filter((offset) => offset < length).sort((a, b) => a - b)) {
      const name = join(this.directory, String(offset))
      const segment = await open(name)
      try {
        let at = offset
        for await (const block of blocksOf(segment, length - offset)) {
          for (const start = at; at < start + block.length;) {
            at += (await this.file.write(block, at - start, start + block.length - at, at)).bytesWritten
          }
        }
      } finally {
        await segment.close()
      }
      await sync(this.file)
      await rm(name)
    }
  }

  /** Drops all that was written after `extent`, once the file is known to start with that. */
  async restore(extent: Extent, path: string): Promise<void> {
    await this.publish(extent.length)
    let checksum = 0
    for await (const block of blocksOf(this.file, extent.length)) checksum = checksumAfter(checksum, block)
    if ((await this.file.stat()).size < extent.length) throw changed(path, "has been shortened or removed")
    if (checksum !== extent.checksum) throw changed(path)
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
  await mkdir(dirname(path), { recursive: true })
  const output = new StagedOutput(
    await open(path, constants.O_RDWR | constants.O_CREAT),
    `${path}.pending`,
    extent.length
  )
  try {
    await output.restore(extent, path)
    return output
  } catch (error) {
    await output.close()
    throw error
  }
}
