/** A source whose partitions are whole files, read from start to end. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { FileError } from "../../../internal/io/formats/index.ts"
import { readingFields } from "../../../internal/io/source/index.ts"
import * as Source from "../../../Source.ts"
import { expand, listOf, type Paths } from "./paths.ts"
import { unlessDoomed } from "./replace.ts"
import { errorOf, nameOf, STANDARD, streamOf } from "./system.ts"

export interface FileSourceOptions {
  /** The files follow each other in time, so a worker reads its own one at a time, not all at once. */
  readonly sequential?: boolean | undefined
  /** Waits at the end of each file for more, so the source never ends. */
  readonly follow?: boolean | undefined
}

interface Reader<A, P> {
  /** What it means when the decoder throws. */
  readonly failure: string
  readonly schema: Schema.Schema<A>
  readonly position: Schema.Schema<P>
  /** In chunks of columns, a field that is not among `fieldsRead` may be left blank, but must still be checked. */
  read(
    path: string,
    from: P | undefined,
    signal: AbortSignal,
    fieldsRead: ReadonlySet<string> | undefined
  ): AsyncGenerator<Source.Chunk<A, P>>
}

export const fileSource = <A, P>(
  paths: Paths,
  options: FileSourceOptions,
  reader: Reader<A, P>
): Source.Source<A, FileError> => {
  const name = listOf(paths).map(nameOf).join(", ")
  const starved = new FileError({
    path: name,
    kind: "Invalid",
    reason: "a followed file never ends, so the follow and sequential options exclude each other"
  })
  return Source.make({
    name,
    schema: reader.schema,
    position: listOf(paths).includes(STANDARD) ? undefined : reader.position,
    sequential: options.sequential,
    partitions: options.follow === true && options.sequential === true ? Effect.fail(starved) : expand(paths),
    read: readingFields<A, FileError, never, P>((path, { fieldsRead, from }) =>
      unlessDoomed(
        path,
        streamOf((signal) => reader.read(path, from, signal, fieldsRead), errorOf(nameOf(path), reader.failure))
      )
    )
  })
}
