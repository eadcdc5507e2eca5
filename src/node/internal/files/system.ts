/** Where the file system's promises and errors become Effects, Streams and `FileError`s. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as EffectStream from "effect/Stream"
import type { Stats } from "node:fs"
import type { FileHandle } from "node:fs/promises"
import { crc32 } from "node:zlib"
import { revivable } from "../../../internal/engine/runtime/index.ts"
import { FileError, reasonOf } from "../../../internal/io/formats/index.ts"

revivable.set("FileError", FileError)

/** The path that stands for standard input or output. */
export const STANDARD = "-"

/** What messages call an input. */
export const nameOf = (path: string): string => path === STANDARD ? "standard input" : path

const SYSTEM_REASONS: Record<string, string> = {
  EACCES: "permission denied",
  EISDIR: "a directory, not a file",
  EMFILE: "the process has too many files open",
  ENOSPC: "no space left on the device",
  EPIPE: "the reader has closed the pipe"
}

/** The system's code for a failure, such as `ENOENT`. */
export const codeOf = (thrown: unknown): string =>
  String((thrown as { code?: string | number } | undefined)?.code ?? "")

/** Whatever went wrong with a file. `failure` introduces an error that neither we nor the system raised. */
export const errorOf = (path: string, failure: string) => (cause: unknown): FileError => {
  if (cause instanceof FileError) return cause
  const code = codeOf(cause)
  if (code === "ENOENT") return new FileError({ path, kind: "NotFound", reason: "no such file" })
  if (/^E[A-Z]+$/.test(code)) {
    return new FileError({ path, kind: "System", reason: SYSTEM_REASONS[code] ?? reasonOf(cause), cause })
  }
  const reason = `${code.startsWith("Z_") ? "not valid gzip" : failure}: ${reasonOf(cause)}`
  return new FileError({ path, kind: "Malformed", reason, cause })
}

/** The error for a file that is not the one that a position or a checkpoint was taken in. */
export const changed = (path: string, how: string = "has changed"): FileError =>
  new FileError({ path, kind: "Changed", reason: `the file ${how} since the run last used it` })

/** Changes whenever a file is written. */
export const stampOf = ({ mtimeMs, size }: Stats): string => [size, mtimeMs].join(":")

const SLICE_MILLIS = 4

/**
 * Runs a short blocking step for each item, and lets other work in between. A `stat` costs several times as much when it
 * goes through the thread pool.
 */
export const inSlices = async <A>(items: Iterable<A>, step: (item: A) => void): Promise<void> => {
  let until = performance.now() + SLICE_MILLIS
  for (const item of items) {
    step(item)
    if (performance.now() < until) continue
    await new Promise((resolve) => setImmediate(resolve))
    until = performance.now() + SLICE_MILLIS
  }
}

/** The checksum of whatever no later run will resume from. It stays as it is, and costs nothing. */
export const NO_CHECKSUM = -1

/** Extends a running checksum. zlib would restart it on an empty array. */
export const checksumAfter = (checksum: number, bytes: Uint8Array): number =>
  bytes.length === 0 || checksum === NO_CHECKSUM ? checksum : crc32(bytes, checksum)

/** Without a reason, each abort would make an error with a stack, and there is one for each block of a split file. */
const stopped = new Error("reading was stopped")

/** A generator as a Stream. It must stop waiting once `signal` aborts, and has cleaned up when the Stream ends. */
export const streamOf = <A>(
  generate: (signal: AbortSignal) => AsyncGenerator<A>,
  onError: (thrown: unknown) => FileError
): EffectStream.Stream<A, FileError> => {
  const start = Effect.sync(() => {
    const controller = new AbortController()
    return { controller, generator: generate(controller.signal) }
  })
  const running = Effect.acquireRelease(start, ({ controller, generator }) =>
    Effect.promise(() => {
      controller.abort(stopped)
      return generator.return(undefined)
    }))
  return EffectStream.unwrap(Effect.map(running, ({ generator }) =>
    EffectStream.fromEffectRepeat(Effect.flatMap(
      Effect.tryPromise({ try: () => generator.next(), catch: onError }),
      (step) => step.done === true ? Cause.done() : Effect.succeed(step.value)
    ))))
}

/** Exactly `length` bytes from `position`, in a buffer of their own. */
export const readAt = async (
  handle: FileHandle,
  size: number,
  position: number,
  length: number
): Promise<Uint8Array<ArrayBuffer>> => {
  if (!(position >= 0 && length >= 0 && position + length <= size)) throw new Error("it refers to bytes past its end")
  const bytes = new Uint8Array(length)
  for (let done = 0; done < length;) {
    const { bytesRead } = await handle.read(bytes, done, Math.min(length - done, 1 << 30), position + done)
    if (bytesRead === 0) throw new Error("it was shortened while it was being read")
    done += bytesRead
  }
  return bytes
}
