/**
 * Checkpoints as files. A run's lease is a folder `lease-EPOCH`, and every change to a checkpoint is a rename out of or into
 * that folder. The next run removes the folder before it reads anything, so the file system itself refuses a stale run.
 */
import { randomUUID } from "node:crypto"
import { mkdir, open, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import { isSegment } from "../../../internal/state/index.ts"
import { codeOf } from "../files/index.ts"
import { livingOwner, type Owner, thisProcess } from "./owner.ts"

const checkpointName = /^(?:checkpoint|segment)-(\d{1,15})$/
const leaseName = /^lease-(\d{1,15})$/
const claimName = /^claim-[0-9a-f-]{36}$/

export const numbered = async (path: string, pattern: RegExp): Promise<Array<number>> =>
  (await readdir(path)).flatMap((name) => pattern.exec(name)?.slice(1).map(Number) ?? [])

const lastEpoch = async (path: string): Promise<number> => Math.max(0, ...await numbered(path, leaseName))

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 5 })

/** Makes renames in a directory durable. Windows cannot open one, and does not need to. */
export const syncDirectory = async (path: string): Promise<void> => {
  if (process.platform === "win32") return
  const handle = await open(path, "r")
  await handle.sync().finally(() => handle.close())
}

export class Tenancy {
  readonly epoch: number
  readonly path: string
  readonly folder: string

  constructor(path: string, epoch: number) {
    this.path = path
    this.epoch = epoch
    this.folder = join(path, `lease-${epoch}`)
  }

  get ownerFile(): string {
    return join(this.folder, "owner.json")
  }

  list(): Promise<Array<number>> {
    return numbered(this.path, checkpointName)
  }

  read(id: number): Promise<Uint8Array> {
    return readFile(this.file(id))
  }

  async write(id: number, bytes: Uint8Array): Promise<void> {
    const draft = join(this.folder, "draft")
    try {
      await writeFile(draft, bytes, { flush: true })
      await rename(draft, this.file(id))
    } catch (error) {
      await remove(draft)
      throw error
    }
    await syncDirectory(this.path)
  }

  remove(id: number): Promise<void> {
    return this.prune(this.file(id))
  }

  async prune(file: string): Promise<void> {
    const pruned = join(this.folder, "pruned")
    await rename(file, pruned).catch(async (error: unknown) => {
      if (codeOf(error) !== "ENOENT" || await this.isLost()) throw error
    })
    await remove(pruned)
  }

  isLost(): Promise<boolean> {
    return stat(this.folder).then(() => false, (error) => codeOf(error) === "ENOENT")
  }

  beat(): Promise<void> {
    return utimes(this.ownerFile, new Date(), new Date())
  }

  /** The folder stays, so that the next epoch is a later one. */
  release(): Promise<void> {
    return remove(this.ownerFile)
  }

  private file(id: number): string {
    return join(this.path, `${isSegment(id) ? "segment" : "checkpoint"}-${String(id).padStart(9, "0")}`)
  }
}

/** Whether this process made the folder, with its owner already in it. A rival's rename finds it not empty. */
const claim = async (path: string, epoch: number, self: Owner): Promise<boolean> => {
  const draft = join(path, `claim-${randomUUID()}`)
  await mkdir(draft)
  try {
    await writeFile(join(draft, "owner.json"), JSON.stringify(self))
    // This stays after a release, as a rename could replace an empty folder and so hand out its epoch again.
    await writeFile(join(draft, "taken"), "")
    await rename(draft, join(path, `lease-${epoch}`))
    return await lastEpoch(path) === epoch
  } catch (error) {
    await remove(draft)
    if (await lastEpoch(path) >= epoch) return false
    throw error
  }
}

/** A new directory, and all that is synced into it, is durable only once the one above it has been synced. */
const makeDirectory = async (path: string): Promise<void> => {
  const outermost = await mkdir(path, { recursive: true })
  if (outermost === undefined) return
  for (let made = path; made.length >= outermost.length; made = dirname(made)) await syncDirectory(dirname(made))
}

/** Takes the directory, whose path is absolute, or says who has it. */
export const take = async (path: string): Promise<Tenancy | Owner> => {
  await makeDirectory(path)
  const self = await thisProcess()
  while (true) {
    const last = await lastEpoch(path)
    const owner = await livingOwner(new Tenancy(path, last).ownerFile, self)
    if (owner !== undefined) return owner
    if (!await claim(path, last + 1, self)) continue
    const tenancy = new Tenancy(path, last + 1)
    try {
      await syncDirectory(path)
      for (const name of await readdir(path)) {
        if (claimName.test(name) || Number(leaseName.exec(name)?.[1]) <= last) await remove(join(path, name))
      }
      return tenancy
    } catch (error) {
      await tenancy.release()
      throw error
    }
  }
}
