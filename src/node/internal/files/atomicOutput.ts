/**
 * An output that is written beside its file, and renamed over it at the end.
 *
 * Under checkpoints it is `PATH.pending/0`: a staged output's first segment, which is never published and goes on
 * growing. So either kind of output can resume what the other began.
 */
import { randomUUID } from "node:crypto"
import { constants } from "node:fs"
import {
  access,
  type FileHandle,
  mkdir,
  open,
  readdir,
  readlink,
  realpath,
  rename,
  rm,
  stat,
  truncate
} from "node:fs/promises"
import { basename, dirname, join, resolve } from "node:path"
import { appendTo, committedBlocks, type Extent, nothing, type Output, sync, syncDirectory, verify } from "./outputs.ts"
import { doom } from "./replace.ts"
import { codeOf } from "./system.ts"

const ifAny = <A>(result: Promise<A>): Promise<A | undefined> =>
  result.catch((error: unknown) => codeOf(error) === "ENOENT" ? undefined : Promise.reject(error))

/** The file that a path names, which need not exist. Renaming over a link would replace the link. */
const targetOf = async (path: string): Promise<string> => {
  const target = await ifAny(realpath(path))
  if (target !== undefined) return target
  const link = await ifAny(readlink(path))
  return link === undefined ? path : targetOf(resolve(await realpath(dirname(path)), link))
}

/** Where the bytes wait. */
interface Draft {
  readonly name: string
  readonly handle: FileHandle
  seal(): Promise<void>
  /** Removes what no later run needs. */
  clean(finished: boolean): Promise<void>
}

const temporaryDraft = async (target: string, mode: number): Promise<Draft> => {
  const name = join(dirname(target), `.${basename(target).slice(0, 48)}.${randomUUID()}.partial`)
  return { name, handle: await open(name, "wx", mode), seal: nothing, clean: () => rm(name, { force: true }) }
}

/** Gathers an extent that is in the file itself, as when the run had ended, or had not been atomic. */
const gather = async (path: string, extent: Extent, name: string, mode: number): Promise<void> => {
  const copy = `${name}.copy`
  const handle = await open(copy, "w", mode)
  try {
    for await (const block of committedBlocks(path, `${path}.pending`, extent)) await handle.writeFile(block)
    await sync(handle)
  } finally {
    await handle.close()
  }
  await rename(copy, name)
}

const resumableDraft = async (path: string, target: string, extent: Extent, mode: number): Promise<Draft> => {
  const directory = `${target}.pending`
  const name = join(directory, "0")
  const isWhole = ((await ifAny(stat(name)))?.size ?? 0) >= extent.length
  await verify(path, isWhole ? directory : `${path}.pending`, extent)
  await mkdir(directory, { recursive: true })
  if (!isWhole) await gather(path, extent, name, mode)
  const syncNames = (): Promise<void> => syncDirectory(directory).then(() => syncDirectory(dirname(directory)))
  await syncNames()
  for (const other of await readdir(directory)) if (other !== "0") await rm(join(directory, other))
  await ifAny(truncate(name, extent.length))
  const handle = await open(name, "a", mode)
  return {
    name,
    handle,
    seal: () => sync(handle).then(syncNames),
    clean: async (finished) => {
      if (!finished) return
      for (const pending of [directory, `${path}.pending`]) await rm(pending, { recursive: true, force: true })
    }
  }
}

/** Goes on from `extent`, if a later run may resume this one. There is none for a pipe or a device. */
export const atomicOutput = async (path: string, extent: Extent | undefined): Promise<Output | undefined> => {
  const old = await ifAny(stat(path, { bigint: true }))
  if (old?.isFile() === false) return undefined
  if (old !== undefined) await access(path, constants.W_OK)
  const target = await targetOf(path)
  await mkdir(dirname(target), { recursive: true })
  const mode = old === undefined ? 0o666 : Number(old.mode) & 0o777
  const draft = await (extent === undefined ? temporaryDraft(target, mode) : resumableDraft(path, target, extent, mode))
  const { handle } = draft
  const release = doom(extent === undefined || extent.length === 0 ? old : undefined)
  return {
    append: (bytes) => {
      release()
      return appendTo(handle, bytes)
    },
    seal: () => draft.seal(),
    publish: nothing,
    finish: async () => {
      // The umask has had its say on the mode that the draft was made with.
      if (old !== undefined) await handle.chmod(mode)
      await sync(handle)
      await handle.close()
      await rename(draft.name, target)
      await syncDirectory(dirname(target))
      await draft.clean(true)
    },
    close: async () => {
      release()
      await handle.close().finally(() => draft.clean(false))
    }
  }
}
