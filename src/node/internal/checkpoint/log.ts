/**
 * The parts of a log as files. One is made in the lease's folder and renamed out of it, as a checkpoint is. Later entries
 * cannot be fenced by a rename, so each looks for the lease after it has been synced. If the lease is there, the next run
 * has yet to remove it and so to read the log, and will find the entry. If not, the entry is never acknowledged.
 */
import { statSync, writeSync } from "node:fs"
import { type FileHandle, open, readFile, rename } from "node:fs/promises"
import { join } from "node:path"
import { numbered, syncDirectory, type Tenancy } from "./directory.ts"

const partName = /^log-(\d{1,15})$/

/** A file grows by zeros, so much at a time. A sync that leaves its size alone need not wait for the file system's journal. */
const step = 2 ** 16

const writeAll = ({ fd }: FileHandle, bytes: Uint8Array, offset: number): void => {
  for (let at = 0; at < bytes.length;) at += writeSync(fd, bytes, at, bytes.length - at, offset + at)
}

export class LogFiles {
  private readonly tenancy: Tenancy
  private file: FileHandle | undefined = undefined
  private size: number = 0

  constructor(tenancy: Tenancy) {
    this.tenancy = tenancy
  }

  list(): Promise<Array<number>> {
    return numbered(this.tenancy.path, partName)
  }

  /** A killed run may have left an entry in the system's cache alone, and readers are about to see it. */
  async read(part: number): Promise<Uint8Array> {
    const file = await open(this.pathOf(part), "r+")
    return file.datasync().then(() => file.readFile()).finally(() => file.close())
  }

  /** As it is, with no sync and no right to write. */
  peek(part: number): Promise<Uint8Array> {
    return readFile(this.pathOf(part))
  }

  async append(part: number, offset: number, bytes: Uint8Array): Promise<void> {
    const { folder, path } = this.tenancy
    const draft = join(folder, "log")
    if (offset === 0) {
      await this.close()
      this.file = await open(draft, "w")
      this.size = 0
    }
    const [file, end] = [this.file!, offset + bytes.length]
    if (end > this.size) {
      this.size = Math.ceil(end / step) * step
      writeAll(file, new Uint8Array(this.size - end), end)
    }
    // Writing to the cache takes less time than handing the bytes to another thread would.
    writeAll(file, bytes, offset)
    await file.datasync()
    if (offset > 0) return void statSync(folder)
    await rename(draft, this.pathOf(part))
    await syncDirectory(path)
  }

  remove(part: number): Promise<void> {
    return this.tenancy.prune(this.pathOf(part))
  }

  async close(): Promise<void> {
    const { file } = this
    this.file = undefined
    await file?.close()
  }

  private pathOf(part: number): string {
    return join(this.tenancy.path, `log-${String(part).padStart(9, "0")}`)
  }
}
