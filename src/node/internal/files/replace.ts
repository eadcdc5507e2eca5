/**
 * A sink opens before its run's sources do. So it leaves a file's old content until it has something to put there, and
 * meanwhile sources refuse the file: neither a run that cannot start nor one that would overwrite its input loses it.
 */
import * as Effect from "effect/Effect"
import * as EffectStream from "effect/Stream"
import type { BigIntStats } from "node:fs"
import { type FileHandle, stat } from "node:fs/promises"
import { FileError } from "../../../internal/io/formats/index.ts"
import { errorOf, STANDARD } from "./system.ts"

const doomed = new Set<BigIntStats>()

/** The old content of a file that a sink has opened. */
export interface OldContent {
  /** Empties the file, the first time that it is called. */
  discard(): Promise<void>
  /** Leaves the file as it is from now on. */
  release(): void
}

/** Has sources refuse a file. The function that it gives ends that, and says whether it was the first to. */
export const doom = (file: BigIntStats | undefined): () => boolean => {
  if (file === undefined || !file.isFile() || file.size === 0n) return () => false
  doomed.add(file)
  return () => doomed.delete(file)
}

export const oldContentOf = async (handle: FileHandle): Promise<OldContent> => {
  const release = doom(await handle.stat({ bigint: true }))
  return { discard: async () => release() ? handle.truncate(0) : undefined, release }
}

/** Refuses to read a file that a sink is about to replace, under whatever name. */
export const checkNotDoomed = async (path: string): Promise<void> => {
  if (doomed.size === 0 || path === STANDARD) return
  const { dev, ino } = await stat(path, { bigint: true })
  if (![...doomed].some((file) => file.dev === dev && file.ino === ino)) return
  throw new FileError({ path, kind: "Invalid", reason: "the file is both an input and the output; write to another" })
}

/** Checks again as reading begins, because under checkpoints a source lists its files before the sink opens. */
export const unlessDoomed = <A>(
  path: string,
  reading: EffectStream.Stream<A, FileError>
): EffectStream.Stream<A, FileError> =>
  Effect.tryPromise({ try: () => checkNotDoomed(path), catch: errorOf(path, "cannot be read") }).pipe(
    Effect.as(reading),
    EffectStream.unwrap
  )
