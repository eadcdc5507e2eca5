/** A source whose partitions are whole files. */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { statSync } from "node:fs"
import type { FileError } from "../../../internal/io/formats/index.ts"
import { readingFields, type ReadOptions } from "../../../internal/io/source/index.ts"
import * as Source from "../../../Source.ts"
import { isPipe } from "./bytes.ts"
import { liveSource } from "./live/liveSource.ts"
import { expand, listOf, type Paths } from "./paths.ts"
import type { FileReader } from "./reader.ts"
import { unlessDoomed } from "./replace.ts"
import { errorOf, nameOf, stampOf, STANDARD, streamOf } from "./system.ts"

export interface WatchOptions {
  /** Takes up the files that come to match the paths, so the source never ends. None need match at the start. */
  readonly watch?: boolean | undefined
  /**
   * How long a watched or rotated file must stay unchanged before its end counts as final, so that a last line without
   * a line end is read and an incomplete file is an error. 3 seconds by default.
   */
  readonly settle?: Duration.Input | undefined
}

export interface FileSourceOptions extends WatchOptions {
  /** The files follow each other in time, so a worker reads its own one at a time, not all at once. */
  readonly sequential?: boolean | undefined
  /** Waits at the end of each file for more, and goes on through rotations, so the source never ends. */
  readonly follow?: boolean | undefined
}

/** The size and age of the file when it was opened, by which a restart knows that it need not be read again. */
export interface Stamped {
  readonly stamp?: string
}

/** The chunks of a file that is read once, with their stamps. */
export async function* readOnce<A, P extends object>(
  path: string,
  { backlog }: Pick<ReadOptions<unknown>, "backlog">,
  chunks: AsyncGenerator<Source.Chunk<A, P>>
): AsyncGenerator<Source.Chunk<A, P>> {
  const stats = path === STANDARD ? undefined : statSync(path)
  if (stats?.isFile() !== true) {
    backlog?.(0)
    return yield* chunks
  }
  const stamp = stampOf(stats)
  backlog?.(Math.max(1, stats.size))
  for await (const chunk of chunks) {
    const { position } = chunk
    if ("offset" in position) backlog?.(Math.max(1, stats.size - Number(position.offset)))
    yield { ...chunk, position: { ...position, stamp } }
  }
}

/** Whether a file that was read to its end may have changed. Reading it on then gives what is new, or refuses it. */
export const hasChanged = (path: string, position: Stamped | undefined): Effect.Effect<boolean, FileError> =>
  Effect.try({
    try: () => {
      const stats = path === STANDARD ? undefined : statSync(path, { throwIfNoEntry: false })
      return stats?.isFile() === true && stampOf(stats) !== position?.stamp
    },
    catch: errorOf(path, "cannot be read")
  })

/** A file this small is read in no more time than its first record, so it is simply read before the others. */
const TINY_BYTES = 2048

/** Has the first record read, except from a pipe, which would lose it. A sequence keeps its order, so it needs them all. */
const earliestOf = (path: string, { sequential }: FileSourceOptions): Effect.Effect<number | undefined, FileError> =>
  Effect.try({
    try: () => {
      const stats = path === STANDARD ? undefined : statSync(path)
      return stats?.isFile() === true && (sequential === true || stats.size > TINY_BYTES) ? undefined : -Infinity
    },
    catch: errorOf(path, "cannot be read")
  })

export const fileSource = <A, P extends Stamped>(
  paths: Paths,
  options: FileSourceOptions,
  reader: FileReader<A, P>
): Source.Source<A, FileError> => {
  if (options.follow === true || options.watch === true) return liveSource(paths, options, reader)
  return Source.make({
    name: listOf(paths).map(nameOf).join(", "),
    schema: reader.schema,
    position: listOf(paths).includes(STANDARD) ? undefined : reader.position,
    sequential: options.sequential,
    endless: listOf(paths).some(isPipe) ? undefined : false,
    partitions: expand(paths),
    hasMore: hasChanged,
    earliest: (path) => earliestOf(path, options),
    read: readingFields<A, FileError, never, P>((path, reading) => {
      const { allocator, fieldsRead, forgets, from } = reading
      const chunks = (signal: AbortSignal) =>
        readOnce(path, reading, reader.read(path, { from, signal, allocator, fieldsRead, forgets }))
      return unlessDoomed(path, streamOf(chunks, errorOf(nameOf(path), reader.failure)))
    })
  })
}
